"""A condition is whatever turns an item's past into text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType

from longtalk.dialogue import Item, Turn, one_line, single_utterances
from longtalk.errors import LongtalkError
from longtalk.lm.decoding import Generator
from longtalk.lm.scoring import Scorer

PLACEBO = "_placebo"
"""After the name of a condition, that of its twin."""
Pieces = Iterable[Turn] | Iterable[str]
"""Past turns or texts, best first. The core takes as many as `k` or the budget allows."""


class ConditionFailed(LongtalkError):
    """One condition cannot go on, as when a store raises. The others can go on without it."""


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn whatever a user's code raises into `ConditionFailed`, which first says `what`."""
    try:
        yield
    except ConditionFailed:
        raise
    except Exception as error:
        cause = one_line(f"{type(error).__name__}: {error}")
        raise ConditionFailed(f"{what}. {cause}") from error


class Condition:
    """A subclass gives `name` and `recall`. Retrievers and stores are wrapped in one.

    >>> class FirstLine(lt.Condition):
    ...     name = "first_line"
    ...
    ...     def recall(self, item):
    ...         return [item.past[0].utterances[0].line]
    >>> lt.measure(episodes, lm, [FirstLine()], n=20, max_context=2)
    """

    name: str
    oracle = False
    """Only an oracle's items hold their target and the corpus's annotations."""
    has_placebo = True
    ranks = True
    """False if it chooses how much to recall: with no `k` or budget, all of that is then shown."""
    unbroken = False
    """Its turns are one stretch of the past: none is passed over, and they show in time order."""
    costly = False
    """It pays for each conversation that it reads, so one stranger serves a whole episode."""
    lm: Scorer | Generator | None = None
    """The model that scores and writes for it, if that is not the setup's."""
    trained_for: Mapping[str, object] = MappingProxyType({})
    """The fields of `Setup` that this model was trained with."""

    def recall(self, item: Item) -> Pieces:
        """What to put before this item's context, best first."""
        raise NotImplementedError

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Pieces]]:
        """Each item's place with its `recall`, in any order. Replace this to work in batches."""
        return enumerate(map(self.recall, items))


class Nothing(Condition):
    """No past at all."""

    name, has_placebo = "none", False

    def recall(self, item: Item) -> Pieces:
        return ()


class History(Condition):
    """The end of the past, in whole utterances."""

    name, unbroken = "history", True

    def recall(self, item: Item) -> Iterator[Turn]:
        for session in reversed(item.past):
            yield from reversed(list(single_utterances([session], item.episode)))


def name_of(thing: object) -> str:
    """Its `name`, or else its class's."""
    kind = thing if isinstance(thing, type) else type(thing)
    name = getattr(thing, "name", None)
    return kind.__name__ if name is None or isinstance(name, property) else str(name)
