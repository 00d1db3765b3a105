"""Asking each condition and its placebo twin, and holding all to the same `k` or budget."""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, groupby, islice, tee, zip_longest

import regex

from longtalk.core.blinding import Leaks, blinded, letters
from longtalk.core.conditions import PLACEBO, Condition, ConditionFailed, History
from longtalk.core.items import category_of
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import as_lines, build_prompt, dated, transcript
from longtalk.core.ranking import Ranked
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Item, Turn, Utterance, collecting_seldom, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.evaluation.text import answer_overlap
from longtalk.usage import announce
from longtalk.words import UNSPACED

Piece = Turn | str
_LABEL_TOKENS = 16  # for the label above recalled text
_MOST_MARGIN = 128  # tokens, at two for each past session
_MOST_CHARACTERS = 20  # No token is longer on average.
# A text is cut between these. Without spaces a character counts as a word, and so do 40 of a run.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]{{1,40}}\p{{M}}*")


@dataclass(frozen=True)
class Recall:
    """What one condition puts before one item."""

    reply: Item
    condition: str
    pieces: tuple[Piece, ...] = ()
    """All turns or all texts, best first."""
    source: Condition = field(default_factory=Condition, compare=False, repr=False)
    budget: int | None = None
    limit: str = ""
    """`past` or `window`, where that ran out before the budget did."""

    @property
    def turns(self) -> list[Turn]:
        """Its turns in the order in which they are shown; none if it holds texts."""
        turns = [piece for piece in self.pieces if isinstance(piece, Turn)]
        return turns[::-1] if self.source.unbroken else turns

    @property
    def passages(self) -> list[tuple[Utterance, ...]]:
        """Each turn's utterances, or each session's if the turns are one stretch of the past."""
        if not self.source.unbroken:
            return [turn.utterances for turn in self.turns]
        sessions = groupby(self.turns, key=lambda turn: turn.session)
        return [tuple(u for turn in turns for u in turn.utterances) for _, turns in sessions]

    @cached_property
    def text(self) -> str:
        """What the prompt shows. For a question, each turn stands after its date."""
        if not self.turns:
            return as_lines(map(str, self.pieces))
        if self.reply.task == "questions":
            return as_lines(map(dated, self.turns))
        return transcript(self.passages)

    def row(self) -> dict[str, object]:
        """The columns that say whose result this is. They hold no corpus text."""
        item, answer, oracle = self.reply, self.reply.utterance.text, bool(self.source.oracle)
        row = item_columns(item) | {"condition": self.condition, "oracle": oracle}
        if self.budget is not None:
            row |= {"budget": self.budget, "limit": self.limit}
        row["recalled"] = " ".join("+".join(u.id for u in passage) for passage in self.passages)
        row["age"] = item.age(self.turns[0]) if self.turns and not self.source.unbroken else None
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


@collecting_seldom()
def recall(
    items: Sequence[Item],
    conditions: Mapping[str, Condition],
    setup: Setup,
    episodes: Sequence[Episode] = (),
) -> list[Recall]:
    """What each condition recalls for each item, each followed by its placebo twin's.

    `episodes` are the items' own. A condition that fails is left out and reported, unless all do.
    """
    strangers, recalls, failures = setup.strangers, list[Recall](), 0
    for name, condition in conditions.items():
        twins = {}
        if setup.placebo and condition.has_placebo:
            strangers = strangers or Strangers(episodes, setup.seed)
            twins = strangers.twins(items, several=not condition.costly)
        own = setup.for_condition(condition)
        try:
            recalls += _ask(name, condition, items, twins, own, episodes)
        except ConditionFailed as failure:
            if (failures := failures + 1) == len(conditions):
                raise
            announce("failures", {"condition": name, "error": str(failure)})
            warn(f"{failure} It is left out, and the other conditions are kept.")
    return recalls


def _ask(
    name: str,
    condition: Condition,
    items: Sequence[Item],
    twins: Mapping[int, Item],
    setup: Setup,
    episodes: Sequence[Episode],
) -> list[Recall]:
    """One condition's recalls: for each item and budget the real one, and then any twin's."""
    asked, places = [*items, *twins.values()], [*range(len(items)), *twins]
    leaks = Leaks(episodes, asked)
    limits = Limits(condition, setup, items)
    picks_turns, trusted = isinstance(condition, Ranked | History), _is_trusted(condition)
    # PI is defined for one turn, and so that turn's twin is always one turn too.
    by_length = picks_turns and not setup.budgets and limits.k != 1
    uneven = _uneven_pasts(items, twins) if by_length else ()
    real: dict[int, list[Recall]] = {}
    placebos: dict[int, list[Recall]] = {}
    for nth, pieces in condition.recall_all(asked if condition.oracle else blinded(asked)):
        place, is_twin = places[nth], nth >= len(items)
        empty = Recall(asked[nth], name + PLACEBO if is_twin else name, source=condition)
        if isinstance(pieces, str) or not isinstance(pieces, Iterable):
            raise LongtalkError(f"{name} must recall a list of turns or texts, not {pieces!r:.60}.")
        if not trusted:
            pieces = leaks.checked(empty.condition, empty.reply, pieces)
        if is_twin and place in uneven:
            # The real recall, which has come first, serves as the twin's budget.
            taken = [fill(empty, pieces, len(real[place][0].text), len)[0]]
        else:
            taken = limits.take(empty, pieces)
        (placebos if is_twin else real)[place] = taken
    recalls = []
    for place in sorted(real):
        for own, twin in zip_longest(real[place], placebos.get(place, ())):
            if twin and not trusted:
                twin = _padded(twin, own, limits.count)
            recalls += [own, twin] if twin else [own]
    return recalls


def _is_trusted(condition: Condition) -> bool:
    """Whether it is an oracle, or only orders the past and so can neither leak nor stay silent."""
    return condition.oracle or isinstance(condition, Ranked | History)


def with_random_padded(recalls: Sequence[Recall], setup: Setup) -> list[Recall]:
    """Where `random` stands in for all placebos, it is padded as the longest of them would be."""
    count = setup.model().tokens.count if setup.budgets else len
    rivals = sorted((r for r in recalls if not _is_trusted(r.source)), key=lambda r: count(r.text))
    longest = {(id(rival.reply), rival.budget): rival for rival in rivals}
    return [
        _padded(r, longest.get((id(r.reply), r.budget), r), count) if r.condition == "random" else r
        for r in recalls
    ]


def _uneven_pasts(items: Sequence[Item], twins: Mapping[int, Item]) -> set[int]:
    """The places of the items whose past is under half or over twice as long as the stranger's.

    As many turns of the two would differ in length, and more text alone raises the likelihood.
    """
    pasts = {id(item.past): item.past for item in (*items, *twins.values())}
    sessions = {id(session): session for past in pasts.values() for session in past}
    lengths = {key: sum(len(u.line) for u in s.utterances) for key, s in sessions.items()}
    sizes = {key: sum(lengths[id(session)] for session in past) for key, past in pasts.items()}
    pairs = {n: (sizes[id(items[n].past)], sizes[id(twin.past)]) for n, twin in twins.items()}
    return {place for place, pair in pairs.items() if max(pair) > 2 * min(pair)}


def _padded(twin: Recall, own: Recall, count: Callable[[str], int]) -> Recall:
    """A placebo that is shorter than its twin, filled up with random turns of the stranger's past.

    Otherwise a store could raise its net by saying little or nothing on a stranger's past.
    """
    if count(twin.text) >= count(own.text):
        return twin
    turns, said = twin.reply.candidates(), letters(twin.text)
    random.Random(" ".join(twin.reply.key)).shuffle(turns)
    filler: Iterator[Piece] = (turn for turn in turns if letters(turn.text) not in said)
    if isinstance((twin.pieces or own.pieces)[0], str):
        filler = (one_line(replace(twin, pieces=(turn,)).text) for turn in filler)
    return fill(twin, chain(twin.pieces, filler), count(own.text), count)[0]


class Limits:
    """The setup's `k` and budgets, within the room that the window leaves beside each item."""

    def __init__(self, condition: Condition, setup: Setup, items: Sequence[Item]) -> None:
        self._sizes = setup.budgets
        self.k = setup.k or (1 if condition.ranks and not self._sizes else None)
        self.count: Callable[[str], int] = len
        if not self._sizes:
            return
        lm = setup.model()
        # The model's own `count` would keep every text that was tried.
        self.count = lru_cache(2048)(lambda text: len(lm.tokens.encode([text])[0]))
        # A session's items all get the least of their room, so that they can share one pass.
        self._room: dict[tuple[str, int], int] = {}
        prompts = lm.tokens.prompts([build_prompt(i, max_context=setup.max_context) for i in items])
        for item, prompt in zip(items, prompts, strict=True):
            taken = len(prompt) + self.count(item.utterance.line) + _LABEL_TOKENS
            key, margin = (item.episode, item.session), min(2 * len(item.past), _MOST_MARGIN)
            self._room[key] = min(self._room.get(key, lm.window), lm.window - taken - margin)

    def take(self, empty: Recall, pieces: Iterable[Piece]) -> list[Recall]:
        """The recall with as much as is allowed: one for each budget, or one if there is none."""
        pieces = islice(pieces, self.k)
        if not self._sizes:
            return [replace(empty, pieces=tuple(pieces))]
        room, taken = self._room[empty.reply.episode, empty.reply.session], []
        for size, offered in zip(self._sizes, tee(pieces, len(self._sizes)), strict=True):
            filled, overflowed = fill(empty, offered, min(size, room), self.count)
            limit = "past" if not overflowed else "window" if room < size else ""
            taken.append(replace(filled, budget=size, limit=limit))
        return taken


def fill(
    recall: Recall, pieces: Iterable[Piece], size: int, count: Callable[[str], int]
) -> tuple[Recall, bool]:
    """The recall with these pieces, in order, until its text counts `size`; and if more was left.

    The piece that overflows is cut to fit at a word's end, or in an unbroken stretch loses its
    opening words. No later piece takes its place.
    """

    def length(*pieces: Piece) -> int:
        return count(replace(recall, pieces=pieces).text)

    kept, estimate, keep_end = list[Piece](), 0, recall.source.unbroken
    for piece in pieces:
        kept.append(piece)
        estimate += length(piece) + 2  # and a blank line
        if estimate > size and (estimate := length(*kept)) > size:
            break
    overflowed = False
    while kept and length(*kept) > size:
        last, overflowed = kept.pop(), True
        cuts = [n for n in _word_ends(last, keep_end) if n <= _MOST_CHARACTERS * size]
        fitting = bisect_right(cuts, size, key=lambda n: length(*kept, _cut(last, n, keep_end)))
        if fitting:
            kept.append(_cut(last, cuts[fitting - 1], keep_end))
    return replace(recall, pieces=tuple(kept)), overflowed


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
