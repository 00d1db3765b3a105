"""The one rule that fills a token budget, for every kind of condition."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import regex

from longtalk.core.prompts import build_prompt
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Turn, one_line
from longtalk.words import UNSPACED

Piece = Turn | str
_LABEL_TOKENS = 16  # for the label above recalled text
_MOST_CHARACTERS = 20  # No token is longer on average.
# A text is cut between these. Without spaces a character counts as a word, and so do 40 of a run.
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]{{1,40}}\p{{M}}*")


class Budget:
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
