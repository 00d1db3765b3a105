"""Asking each condition and its placebo twin, and holding all to the same `k` or budget."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, tee
from typing import Any, NamedTuple

from longtalk.core.blinding import Leaks, blinded, letters
from longtalk.core.budget import Budget, Piece, fill
from longtalk.core.conditions import PLACEBO, Condition, ConditionFailed, History, Pieces
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import as_lines, transcript
from longtalk.core.ranking import Ranked
from longtalk.core.setup import Setup
from longtalk.core.tasks import item_columns, task_named
from longtalk.dialogue import Episode, Item, Turn, Utterance, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.usage import announce


@dataclass(frozen=True)
class Recall:
    """What one condition puts before one item."""

    reply: Item
    condition: str
    passages: tuple[tuple[Utterance, ...], ...] = ()
    age: int | None = None
    """How many sessions back the best-ranked turn lies."""
    budget: int | None = None
    limit: str = ""
    """`past` or `window`, where that ran out before the budget did."""
    notes: tuple[str, ...] = ()
    """Lines that the prompt shows in place of passages, such as a store's texts."""
    oracle: bool = False

    @classmethod
    def of(cls, reply: Item, condition: str, turns: Sequence[Turn], **details: Any) -> "Recall":
        """The recall of these turns, best first."""
        age = reply.age(turns[0]) if turns else None
        details = {"notes": task_named(reply.task).reworded(turns)} | details
        return cls(reply, condition, tuple(turn.utterances for turn in turns), age, **details)

    @property
    def text(self) -> str:
        return as_lines(self.notes) or transcript(self.passages)

    def row(self) -> dict[str, Any]:
        """The columns that say whose result this is. They hold no corpus text."""
        ids = " ".join("+".join(u.id for u in passage) for passage in self.passages)
        budget = {} if self.budget is None else {"budget": self.budget, "limit": self.limit}
        own = {"condition": self.condition, "oracle": self.oracle, **budget}
        own |= {"recalled": ids, "age": self.age}
        return item_columns(self.reply) | own | task_named(self.reply.task).rate_recall(self)


class _Taken(NamedTuple):
    """As much of a condition's answer as `k` and one budget allow."""

    pieces: list[Piece]
    budget: int | None = None
    limit: str = ""


def recall(
    items: Sequence[Item],
    conditions: Mapping[str, Condition],
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> list[Recall]:
    """What each condition recalls for each item, each followed by its placebo twin's.

    `episodes` are the items' own. A condition that fails is left out and reported, unless all do.
    """
    budget = Budget(setup, items) if setup.budgets else None
    strangers, recalls, failures = setup.strangers, list[Recall](), 0
    for name, condition in conditions.items():
        twins = {}
        if setup.placebo and condition.has_placebo:
            strangers = strangers or Strangers(episodes, setup.seed)
            twins = strangers.twins(items, several=not condition.costly)
        asked = {(name, place): item for place, item in enumerate(items)}
        asked |= {(name + PLACEBO, place): twin for place, twin in twins.items()}
        try:
            found = _ask(condition, asked, setup.k, budget, episodes)
        except ConditionFailed as failure:
            if (failures := failures + 1) == len(conditions):
                raise
            report_failure(name, failure)
            continue
        for place, item in enumerate(items):
            for nth, own in enumerate(found.get((name, place), ())):
                recalls.append(_as_recall(item, name, own, condition))
                if (name + PLACEBO, place) in found:
                    twin = found[name + PLACEBO, place][nth]
                    if not (condition.oracle or isinstance(condition, Ranked | History)):
                        count = budget.count if budget else len
                        twin = _padded(twin, own, twins[place], condition, count)
                    recalls.append(_as_recall(twins[place], name + PLACEBO, twin, condition))
    return recalls


def report_failure(name: str, failure: ConditionFailed) -> None:
    """Tell the user and the run that this condition has no rows."""
    announce("failures", {"condition": name, "error": str(failure)})
    warn(f"{failure} It is left out, and the other conditions are kept.")


def _ask(
    condition: Condition,
    asked: Mapping[tuple[str, int], Item],
    k: int | None,
    budget: Budget | None,
    episodes: Sequence[Episode],
) -> dict[tuple[str, int], list[_Taken]]:
    """What is taken at each budget, by the keys of `asked`: a name and an item's place."""
    keys, items, found = list(asked), list(asked.values()), {}
    leaks = Leaks(episodes, items)
    most = k or (1 if condition.ranks and not budget else None)
    for place, pieces in condition.recall_all(items if condition.oracle else blinded(items)):
        (name, _), item = keys[place], items[place]
        if isinstance(pieces, str) or not isinstance(pieces, Iterable):
            raise LongtalkError(f"{name} must recall a list of turns or texts, not {pieces!r:.60}.")
        if not (condition.oracle or isinstance(condition, Ranked | History)):
            pieces = _without_leaks(pieces, leaks, name, item)
        best: Iterator[Any] = islice(pieces, most)
        found[keys[place]] = (
            list(_at_each_budget(best, item, condition, budget)) if budget else [_Taken([*best])]
        )
    return found


def _at_each_budget(
    pieces: Iterator[Piece], item: Item, condition: Condition, budget: Budget
) -> Iterator[_Taken]:
    length, room = _length_as_shown(item, condition, budget.count), budget.room(item)
    for size, offered in zip(budget.sizes, tee(pieces, len(budget.sizes)), strict=True):
        kept, overflowed = fill(offered, min(size, room), length, keep_end=condition.unbroken)
        yield _Taken(kept, size, "past" if not overflowed else "window" if room < size else "")


def _padded(
    twin: _Taken, own: _Taken, item: Item, condition: Condition, count: Callable[[str], int]
) -> _Taken:
    """A placebo that is shorter than its twin, filled up with random turns of the stranger's past.

    Otherwise a store could raise its net by saying little or nothing on a stranger's past.
    """
    length = _length_as_shown(item, condition, count)
    size = length(own.pieces)
    if length(twin.pieces) >= size:
        return twin
    turns, said = item.candidates(), letters(_text(item, twin.pieces, condition))
    random.Random(" ".join(item.key)).shuffle(turns)
    filler: Iterator[Piece] = (turn for turn in turns if letters(turn.text) not in said)
    if isinstance((twin.pieces or own.pieces)[0], str):
        filler = (one_line(_text(item, [turn], condition)) for turn in filler)
    return twin._replace(pieces=fill(chain(twin.pieces, filler), size, length)[0])


def _without_leaks(pieces: Pieces, leaks: Leaks, name: str, item: Item) -> Iterable[Any]:
    """All of a condition's texts are checked, since a leak may rank too low to be shown here."""
    rest: Iterator[Any] = iter(pieces)
    first = list(islice(rest, 1))
    if first and isinstance(first[0], str):
        leaks.check(name, item, texts := [*first, *rest])
        return texts
    return (leaks.checked_turn(name, item, turn) for turn in chain(first, rest))


def _as_recall(item: Item, name: str, taken: _Taken, condition: Condition) -> Recall:
    pieces: list[Any] = taken.pieces
    details: dict[str, Any] = {"budget": taken.budget, "limit": taken.limit}
    details["oracle"] = bool(condition.oracle)
    if pieces and isinstance(pieces[0], str):
        return Recall(item, name, notes=tuple(pieces), **details)
    if not condition.unbroken:
        return Recall.of(item, name, pieces, **details)
    sessions = groupby(reversed(pieces), key=lambda turn: turn.session)
    passages = tuple(tuple(u for turn in turns for u in turn.utterances) for _, turns in sessions)
    return replace(Recall.of(item, name, pieces[::-1], **details), passages=passages, age=None)


def _text(item: Item, pieces: list[Piece], condition: Condition) -> str:
    return _as_recall(item, "", _Taken(pieces), condition).text


def _length_as_shown(
    item: Item, condition: Condition, count: Callable[[str], int]
) -> Callable[[list[Piece]], int]:
    return lambda pieces: count(_text(item, pieces, condition))
