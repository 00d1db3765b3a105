"""Asking each condition and its placebo twin, and holding all to the same `k` or budget."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, tee
from typing import Any

from longtalk.core.blinding import Leaks, blinded
from longtalk.core.budget import Budget
from longtalk.core.conditions import PLACEBO, Condition, ConditionFailed, History, Pieces
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import as_lines, transcript
from longtalk.core.ranking import Ranked
from longtalk.core.setup import Setup
from longtalk.core.tasks import item_columns, task_named
from longtalk.dialogue import Episode, Item, Turn, Utterance
from longtalk.errors import LongtalkError, warn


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
        own = {"condition": self.condition, **budget, "recalled": ids, "age": self.age}
        return item_columns(self.reply) | own | task_named(self.reply.task).rate_recall(self)


def recall(
    items: Sequence[Item],
    conditions: Mapping[str, Condition],
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> list[Recall]:
    """What each condition recalls for each item, each followed by its placebo twin's.

    `episodes` are the items' own. A condition that fails is left out, with a warning.
    """
    strangers, failures = setup.strangers, []
    recalls: list[Recall] = []
    budget = Budget(setup, items) if setup.budgets else None
    for name, condition in conditions.items():
        asked = [(name, item) for item in items]
        if setup.placebo and condition.has_placebo:
            strangers = strangers or Strangers(episodes, setup.seed)
            several, twinned = not condition.costly, () if strangers.missing else items
            asked += [(name + PLACEBO, strangers.swap(item, several)) for item in twinned]
        try:
            found = dict(_ask(condition, asked, setup.k, budget, episodes))
        except ConditionFailed as failure:
            failures.append(failure)
            if len(failures) == len(conditions):
                raise
            warn(f"{failure} It is left out, and the other conditions are kept.")
            continue
        for place in range(len(items)):
            sides = [found[side] for side in (place, place + len(items)) if side in found]
            if budget and len(sides) == 2 and not (condition.oracle or condition.unbroken):
                sides[1] = [_as_long(twin, own, budget) for own, twin in zip(*sides, strict=True)]
            recalls += chain.from_iterable(zip(*sides, strict=True))
    return recalls


def _as_long(twin: Recall, own: Recall, budget: Budget) -> Recall:
    """A placebo that ran out of texts is filled up to its twin's length with the stranger's turns.

    Otherwise a store could raise its net by staying silent where it finds nothing that matches.
    """
    if twin.limit != "past" or twin.passages or not own.budget:
        return twin
    length = budget.count(own.text)
    if budget.count(twin.text) >= length:
        return twin
    size = min(length + len(own.notes), own.budget) if own.limit == "past" else own.budget
    notes = budget.topped_up(twin.reply, twin.notes, size)
    return replace(twin, notes=notes) if len(notes) > len(twin.notes) else twin


def _ask(
    condition: Condition,
    asked: Sequence[tuple[str, Item]],
    k: int | None,
    budget: Budget | None,
    episodes: Sequence[Episode],
) -> Iterator[tuple[int, list[Recall]]]:
    """By each item's place, its recall at each budget."""
    items = [item for _, item in asked]
    leaks = Leaks(episodes, items)
    most = k or (1 if condition.ranks and not budget else None)
    for place, pieces in condition.recall_all(items if condition.oracle else blinded(items)):
        name, item = asked[place]
        if isinstance(pieces, str) or not isinstance(pieces, Iterable):
            raise LongtalkError(f"{name} must recall a list of turns or texts, not {pieces!r:.60}.")
        if not (condition.oracle or isinstance(condition, Ranked | History)):
            pieces = _without_leaks(pieces, leaks, name, item)
        best: Iterator[Any] = islice(pieces, most)
        if budget is None:
            yield place, [_shown(item, name, list(best), condition)]
            continue
        recalls = []
        for tokens, offered in zip(budget.sizes, tee(best, len(budget.sizes)), strict=True):
            kept, limit, cut = budget.fill(item, offered, tokens, condition.unbroken)
            whole = replace(_shown(item, name, kept, condition), budget=tokens, limit=limit)
            recalls.append(replace(whole, notes=(cut,)) if cut else whole)
        yield place, recalls


def _without_leaks(pieces: Pieces, leaks: Leaks, name: str, item: Item) -> Iterable[Any]:
    """All of a condition's texts are checked, since a leak may rank too low to be shown here."""
    rest: Iterator[Any] = iter(pieces)
    first = list(islice(rest, 1))
    if first and isinstance(first[0], str):
        leaks.check(name, item, texts := [*first, *rest])
        return texts
    return (leaks.checked_turn(name, item, turn) for turn in chain(first, rest))


def _shown(item: Item, name: str, pieces: list[Any], condition: Condition) -> Recall:
    if pieces and isinstance(pieces[0], str):
        return Recall(item, name, notes=tuple(pieces))
    if not condition.unbroken:
        return Recall.of(item, name, pieces)
    sessions = groupby(reversed(pieces), key=lambda turn: turn.session)
    passages = tuple(tuple(u for turn in turns for u in turn.utterances) for _, turns in sessions)
    return replace(Recall.of(item, name, pieces[::-1]), passages=passages, age=None)
