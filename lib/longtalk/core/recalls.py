"""Asking each condition and its placebo twin, and holding all to the same `k` or budget."""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, islice, tee
from typing import Any, NamedTuple

import regex

from longtalk.core.blinding import Leaks, blinded, letters
from longtalk.core.conditions import PLACEBO, Condition, ConditionFailed, History, Pieces
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import as_lines, build_prompt, dated, transcript
from longtalk.core.questions import category_of
from longtalk.core.ranking import Ranked
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Item, Turn, Utterance, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.evaluation.answers import answer_overlap
from longtalk.usage import announce
from longtalk.words import UNSPACED

Piece = Turn | str
_LABEL_TOKENS = 16  # for the label above recalled text
_MOST_CHARACTERS = 20  # No token is longer on average.
# A text is cut between these. Without spaces a character counts as a word, and so do 40 of a run.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]{{1,40}}\p{{M}}*")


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
    def of(cls, reply: Item, condition: str, turns: Sequence[Turn]) -> "Recall":
        """The recall of these turns, best first. For a question, each is shown with its date."""
        passages = tuple(turn.utterances for turn in turns)
        notes = tuple(map(dated, turns)) if reply.task == "questions" else ()
        return cls(reply, condition, passages, reply.age(turns[0]) if turns else None, notes=notes)

    @property
    def text(self) -> str:
        """What the prompt shows."""
        return as_lines(self.notes) or transcript(self.passages)

    def row(self) -> dict[str, object]:
        """The columns that say whose result this is. They hold no corpus text."""
        item, answer = self.reply, self.reply.utterance.text
        row = item_columns(item) | {"condition": self.condition, "oracle": self.oracle}
        if self.budget is not None:
            row |= {"budget": self.budget, "limit": self.limit}
        ids = " ".join("+".join(u.id for u in passage) for passage in self.passages)
        row |= {"recalled": ids, "age": self.age}
        if item.task == "questions":
            overlap = answer_overlap(self.text, answer, item.language) if answer else math.nan
            row |= {"answer_overlap": overlap, "evidence_recall": evidence_share(self)}
        return row


def item_columns(item: Item) -> dict[str, object]:
    """The columns that say which item a row is about. They hold no corpus text."""
    episode, id = item.key
    if item.task == "questions":
        return {"episode": episode, "question": int(id), "category": category_of(item)}
    return {"episode": episode, "session": item.session, "reply": id, "position": item.position}


def evidence_share(recall: Recall) -> float:
    """How much of a question's marked evidence a recall holds; NaN if none is marked."""
    item = recall.reply
    marked = set(item.question.evidence if item.question else ())
    said = (u for session in item.past for u in session.utterances)
    quotes = {u.id: letters(u.text or u.caption) for u in said if u.id in marked}
    # Evidence counts where it is quoted whole: a store gives no ids, and a budget may cut a turn.
    text = letters(recall.text)
    ids = {u.id for passage in recall.passages for u in passage}
    found = [id for id, quote in quotes.items() if quote in text and (id in ids if ids else quote)]
    return len(found) / len(marked) if marked else math.nan


class _Taken(NamedTuple):
    """As much of a condition's answer as `k` and one budget allow."""

    pieces: list[Piece]
    budget: int | None = None
    limit: str = ""


_TakenByPlace = dict[int, list[_Taken]]
"""For an item's place, what is taken at each budget."""


class _Budget:
    """The setup's budgets, within the room that the model's window leaves beside each item."""

    def __init__(self, setup: Setup, items: Sequence[Item]) -> None:
        lm, self.sizes = setup.model(), setup.budgets
        # The model's own `count` would keep every text that was tried.
        self.count = lru_cache(2048)(lambda text: len(lm.tokens.encode([text])[0]))
        # A session's items all get the least of their room, so that they can share one pass.
        self._room: dict[tuple[str, int], int] = {}
        prompts = lm.tokens.prompts([build_prompt(i, max_context=setup.max_context) for i in items])
        for item, prompt in zip(items, prompts, strict=True):
            taken = len(prompt) + self.count(item.utterance.line) + _LABEL_TOKENS
            key, left = (item.episode, item.session), lm.window - taken - 2 * len(item.past)
            self._room[key] = min(self._room.get(key, left), left)

    def room(self, item: Item) -> int:
        """How many recalled tokens fit in the window beside this item."""
        return self._room[item.episode, item.session]


def recall(
    items: Sequence[Item],
    conditions: Mapping[str, Condition],
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> list[Recall]:
    """What each condition recalls for each item, each followed by its placebo twin's.

    `episodes` are the items' own. A condition that fails is left out and reported, unless all do.
    """
    budget = _Budget(setup, items) if setup.budgets else None
    strangers, recalls, failures = setup.strangers, list[Recall](), 0
    for name, condition in conditions.items():
        twins = {}
        if setup.placebo and condition.has_placebo:
            strangers = strangers or Strangers(episodes, setup.seed)
            twins = strangers.twins(items, several=not condition.costly)
        try:
            real, placebos = _ask(name, condition, items, twins, setup.k, budget, episodes)
        except ConditionFailed as failure:
            if (failures := failures + 1) == len(conditions):
                raise
            report_failure(name, failure)
            continue
        for place in sorted(real):
            for nth, own in enumerate(real[place]):
                recalls.append(_as_recall(items[place], name, own, condition))
                if place in placebos:
                    twin = placebos[place][nth]
                    if not (condition.oracle or _picks_turns(condition)):
                        count = budget.count if budget else len
                        twin = _padded(twin, own, twins[place], condition, count)
                    recalls.append(_as_recall(twins[place], name + PLACEBO, twin, condition))
    return recalls


def report_failure(name: str, failure: ConditionFailed) -> None:
    """Tell the user and the run that this condition has no rows."""
    announce("failures", {"condition": name, "error": str(failure)})
    warn(f"{failure} It is left out, and the other conditions are kept.")


def _ask(
    name: str,
    condition: Condition,
    items: Sequence[Item],
    twins: Mapping[int, Item],
    k: int | None,
    budget: _Budget | None,
    episodes: Sequence[Episode],
) -> tuple[_TakenByPlace, _TakenByPlace]:
    """What is taken of a condition's answers for the items, and for their twins."""
    asked, places = [*items, *twins.values()], [*range(len(items)), *twins]
    real: _TakenByPlace = {}
    placebos: _TakenByPlace = {}
    leaks = Leaks(episodes, asked)
    most = k or (1 if condition.ranks and not budget else None)
    # PI is defined for one turn, and so that turn's twin is always one turn too.
    several_turns = _picks_turns(condition) and not budget and most != 1
    uneven = _uneven_pasts(items, twins) if several_turns else ()
    for nth, pieces in condition.recall_all(asked if condition.oracle else blinded(asked)):
        item, place, is_twin = asked[nth], places[nth], nth >= len(items)
        who = name + PLACEBO if is_twin else name
        if isinstance(pieces, str) or not isinstance(pieces, Iterable):
            raise LongtalkError(f"{who} must recall a list of turns or texts, not {pieces!r:.60}.")
        if not (condition.oracle or _picks_turns(condition)):
            pieces = _without_leaks(pieces, leaks, who, item)
        if budget:
            taken = list(_at_each_budget(islice(pieces, most), item, condition, budget))
        elif is_twin and place in uneven:
            # The real recall, which has come first, serves as the twin's budget.
            length = _length_as_shown(item, condition, len)
            size = length(real[place][0].pieces)
            taken = [_Taken(fill(pieces, size, length, keep_end=condition.unbroken)[0])]
        else:
            taken = [_Taken(list(islice(pieces, most)))]
        (placebos if is_twin else real)[place] = taken
    return real, placebos


def _picks_turns(condition: Condition) -> bool:
    """Whether it only puts an item's own past in order, and so can neither leak nor stay silent."""
    return isinstance(condition, Ranked | History)


def _uneven_pasts(items: Sequence[Item], twins: Mapping[int, Item]) -> set[int]:
    """The places of the items whose past is under half or over twice as long as the stranger's.

    As many turns of the two would differ in length, and more text alone raises the likelihood.
    """
    pasts = {id(item.past): item.past for item in (*items, *twins.values())}
    sizes = {key: sum(len(u.line) for s in p for u in s.utterances) for key, p in pasts.items()}
    pairs = {n: (sizes[id(items[n].past)], sizes[id(twin.past)]) for n, twin in twins.items()}
    return {place for place, pair in pairs.items() if max(pair) > 2 * min(pair)}


def _at_each_budget(
    pieces: Iterator[Piece], item: Item, condition: Condition, budget: _Budget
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
    turns, said = item.candidates(), letters(_shown(item, twin.pieces, condition).text)
    random.Random(" ".join(item.key)).shuffle(turns)
    filler: Iterator[Piece] = (turn for turn in turns if letters(turn.text) not in said)
    if isinstance((twin.pieces or own.pieces)[0], str):
        filler = (one_line(_shown(item, [turn], condition).text) for turn in filler)
    return twin._replace(pieces=fill(chain(twin.pieces, filler), size, length)[0])


def _without_leaks(pieces: Pieces, leaks: Leaks, name: str, item: Item) -> Pieces:
    """All of a condition's texts are checked, since a leak may rank too low to be shown here."""
    rest: Iterator[Any] = iter(pieces)
    first = list(islice(rest, 1))
    if first and isinstance(first[0], str):
        leaks.check(name, item, texts := [*first, *rest])
        return texts
    return (leaks.checked_turn(name, item, turn) for turn in chain(first, rest))


def _as_recall(item: Item, name: str, taken: _Taken, condition: Condition) -> Recall:
    shown = _shown(item, taken.pieces, condition)
    oracle = bool(condition.oracle)
    return replace(shown, condition=name, budget=taken.budget, limit=taken.limit, oracle=oracle)


def _shown(item: Item, pieces: list[Any], condition: Condition) -> Recall:
    """Pieces, which are all texts or all turns, as a prompt shows them."""
    if pieces and isinstance(pieces[0], str):
        return Recall(item, "", notes=tuple(pieces))
    if not condition.unbroken:
        return Recall.of(item, "", pieces)
    sessions = groupby(reversed(pieces), key=lambda turn: turn.session)
    passages = tuple(tuple(u for turn in turns for u in turn.utterances) for _, turns in sessions)
    return replace(Recall.of(item, "", pieces[::-1]), passages=passages, age=None)


def _length_as_shown(
    item: Item, condition: Condition, count: Callable[[str], int]
) -> Callable[[list[Piece]], int]:
    return lambda pieces: count(_shown(item, pieces, condition).text)


def fill(
    pieces: Iterable[Piece], size: int, length: Callable[[list[Piece]], int], keep_end: bool = False
) -> tuple[list[Piece], bool]:
    """The pieces in their order until their `length` is `size`, and whether any was cut or left.

    The piece that overflows is cut to fit at a word's end, or with `keep_end` loses its opening
    words. No later piece takes its place.
    """
    kept, estimate = list[Piece](), 0
    for piece in pieces:
        kept.append(piece)
        estimate += length([piece]) + 2  # and a blank line
        if estimate > size and (estimate := length(kept)) > size:
            break
    overflowed = False
    while kept and length(kept) > size:
        last, overflowed = kept.pop(), True
        cuts = [n for n in _word_ends(last, keep_end) if n <= _MOST_CHARACTERS * size]
        fitting = bisect_right(cuts, size, key=lambda n: length([*kept, _cut(last, n, keep_end)]))
        if fitting:
            kept.append(_cut(last, cuts[fitting - 1], keep_end))
    return kept, overflowed


def _said(piece: Piece) -> str:
    """What can be cut: a turn's dates and speakers stay with whatever is left of its words."""
    if isinstance(piece, str):
        return one_line(piece)
    return "\n".join(u.content for u in piece.utterances)


def _word_ends(piece: Piece, from_end: bool) -> list[int]:
    """The rising numbers of characters that make whole words."""
    words = list(_WORD.finditer(text := _said(piece)))
    return [len(text) - w.start() for w in words[::-1]] if from_end else [w.end() for w in words]


def _cut(piece: Piece, characters: int, keep_end: bool) -> Piece:
    text = _said(piece)[-characters:] if keep_end else _said(piece)[:characters]
    if isinstance(piece, str):
        return text
    lines = text.split("\n")
    whole = piece.utterances[-len(lines) :] if keep_end else piece.utterances[: len(lines)]
    left = {id(u): replace(u, text=line, caption="") for u, line in zip(whole, lines, strict=True)}
    return replace(piece, cue=left.get(id(piece.cue)), answer=left.get(id(piece.answer)))
