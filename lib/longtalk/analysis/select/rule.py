"""The rule that finds replies which draw on an earlier session, and its mirror image."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from longtalk.core import Scored, Strangers, score_cases, transcript
from longtalk.core.ranking import ranking
from longtalk.core.recalls import item_columns
from longtalk.corpora import sample_replies
from longtalk.corpora.languages import shared_language
from longtalk.corpora.names import name_words
from longtalk.dialogue import Episode, Reply, Turn, Utterance
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.retrieval import BM25
from longtalk.words import FUNCTION_WORDS, WORD, content_words, split_words

EVIDENCE = {"word_start": "Int64", "word_end": "Int64", "evidence": "str", "distance": "Int64"}
EVIDENCE |= {"evidence_gain": "float64", "evidence_pi": "float64", "confirmed": "boolean"}


class Word(NamedTuple):
    text: str
    start: int  # in the reply as it is scored: on one line, without the leading space
    tokens: slice


def select_replies(
    episodes: Sequence[Episode],
    lm: Scorer,
    replies: Sequence[Reply] | None = None,
    *,
    threshold: float | None = None,
    evidence: bool = True,
    budget: int = 1000,
    language: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Apply the Select rule: a row for each reply, with the columns of `data/README.md`.

    The threshold is found from the mirror rule unless it is given. `evidence=False` leaves the
    evidence columns empty, and saves their passes. `budget` is the tokens of each past. `seed` is
    only recorded: the rule's strangers are fixed, so that every placebo can avoid them.
    """
    budget, language = min(budget, lm.window // 2), language or shared_language(episodes)
    replies = sample_replies(episodes) if replies is None else replies
    cover, strangers = Cover(episodes, lm, budget, language), Strangers.of_select(episodes)
    pasts = [(reply, [cover(reply), cover(strangers.swap(reply))]) for reply in replies]
    cases = [(reply, [transcript([[u] for u in past]) for past in two]) for reply, two in pasts]
    rows, key_words = [], []
    for reply, scored in zip(replies, score_cases(lm, cases), strict=True):
        pieces = lm.tokens.pieces(continuation(reply.utterance.text))
        words = list(words_of(pieces, cover.names[reply.episode]))
        (margin, word), (mirror, _) = (key_word(scored, words, past) for past in (0, 1))
        rows.append(item_columns(reply) | {"margin": margin, "mirror_margin": mirror})
        key_words.append(word)
    table = pd.DataFrame(rows)
    threshold = find_threshold(table) if threshold is None else threshold
    table["selected"] = table["margin"] > threshold
    table["mirror"] = table["mirror_margin"] > threshold
    found = {
        place: _evidence(reply, word, cover(reply), lm, language)
        for place, (reply, word) in enumerate(zip(replies, key_words, strict=True))
        if evidence and word and table["selected"][place]
    }
    table = table.join(pd.DataFrame([*found.values()], [*found], [*EVIDENCE])).astype(EVIDENCE)
    table.attrs = {"model": lm.name, "revision": lm.checkpoint.revision, "dtype": lm.dtype}
    table.attrs |= {"threshold": threshold, "budget": budget, "language": language, "seed": seed}
    return table


def words_of(pieces: Sequence[str], names: Collection[str] = ()) -> Iterator[Word]:
    """The words in a reply's token pieces, but for `names`, each with the tokens it overlaps."""
    ends, text = np.cumsum([len(piece) for piece in pieces]), "".join(pieces)
    indent = len(text) - len(text.lstrip())
    for match in WORD.finditer(text):
        if not set(split_words(match[0])) <= set(names):
            first = int(np.searchsorted(ends, match.start(), side="right"))
            while first and not pieces[first - 1]:  # a character's earlier bytes
                first -= 1
            last = int(np.searchsorted(ends, match.end()))
            yield Word(match[0], match.start() - indent, slice(first, last + 1))


def key_word(scored: Scored | None, words: list[Word], past: int) -> tuple[float, Word | None]:
    """The largest margin of a word under one `past` of the two, and that word."""
    if scored is None or not words:
        return np.nan, None
    margins = scored.recalled[past] - np.maximum(scored.alone, scored.recalled[1 - past])
    word = max(words, key=lambda word: margins[word.tokens].sum())
    # Rounded here, so that the stored margins give the stored labels.
    return round(float(margins[word.tokens].sum()), 4), word


def find_threshold(table: pd.DataFrame) -> float:
    """The lowest step of 0.25 from 3 nats up at which the mirror picks at most a fifth as many."""
    own, mirror = table["margin"], table["mirror_margin"]
    return next(t for t in count(3.0, 0.25) if 5 * (mirror > t).sum() <= (own > t).sum())


class Cover:
    """Picks the past utterances that cover the rare words of all the replies of a session."""

    def __init__(self, episodes: Sequence[Episode], lm: Scorer, budget: int, language: str) -> None:
        self._lm, self._budget, self._language = lm, budget, language
        said = [u for episode in episodes for u in episode.utterances]
        counts = Counter(word for u in said for word in self._words(u.content))
        self._weights = {word: math.log(len(said) / n) ** 2 for word, n in counts.items()}
        self._sessions = {(e.id, s.number): s for e in episodes for s in e.sessions}
        self._picks: dict[tuple[str, int, int], list[Utterance]] = {}
        self.names = {e.id: name_words(e.utterances, e.speakers) for e in episodes}

    def __call__(self, reply: Reply) -> list[Utterance]:
        """What is picked of the reply's past, in time order."""
        if (key := (reply.episode, reply.session, id(reply.past))) not in self._picks:
            replies = self._sessions[key[:2]].utterances[1:]
            wanted = {word for u in replies for word in self._words(u.text)}
            wanted -= self._words(" ".join(self.names[reply.episode]))
            self._picks[key] = self._pick([u for s in reply.past for u in s.utterances], wanted)
        return self._picks[key]

    def _pick(self, said: list[Utterance], wanted: set[str]) -> list[Utterance]:
        """Greedily, the most uncovered weight per token; then the latest, to fill the budget."""
        offers = {i: self._words(u.content) & wanted for i, u in enumerate(said)}
        costs = [self._lm.tokens.count(u.line) + 2 for u in said]

        def worth(i: int) -> tuple[float, int]:
            # fsum, because a set's order differs from one process to the next.
            return math.fsum(self._weights[word] for word in offers[i]) / costs[i], i

        picked, left = [], self._budget
        while affordable := [i for i in offers if costs[i] <= left]:
            picked.append(best := max(affordable, key=worth))
            left -= costs[best]
            covered = offers.pop(best)
            offers = {i: words - covered for i, words in offers.items()}
        return [said[i] for i in sorted(picked)]

    def _words(self, text: str) -> set[str]:
        return set(content_words(text, self._language))


def _evidence(
    reply: Reply, word: Word, recalled: list[Utterance], lm: Scorer, language: str
) -> dict[str, object]:
    """Of three suspects, the utterance whose turn alone raises the key word most.

    They are those most like the reply, of the past's holders of the word or else of the `recalled`.
    """
    stems = set(content_words(word.text, language))
    said = (u for session in reply.past for u in session.utterances)
    pool = [u for u in said if stems & set(content_words(u.content, language))] or recalled
    bm25 = BM25(language=language, stop_words=FUNCTION_WORDS)
    turn_of = {u.id: turn for turn in reply.candidates() for u in turn.utterances}
    suspects: dict[Turn, Utterance] = {}
    for index in ranking(bm25.match(reply.utterance.text, [u.content for u in pool]))[:3]:
        suspects.setdefault(turn_of[pool[index].id], pool[index])
    # These passes share nothing, so the whole session as their context would be dear.
    (scored,) = score_cases(lm, [(reply, [turn.text for turn in suspects])], max_context=2)
    row: dict[str, object] = {"word_start": word.start, "word_end": word.start + len(word.text)}
    if not (scored and suspects):
        return row
    gains = scored.gains[:, word.tokens].sum(axis=1)
    turn, gain, pi = max(zip(suspects, gains, scored.pi, strict=True), key=lambda own: own[1])
    row |= {"evidence": suspects[turn].id, "distance": reply.age(turn)}
    row |= {"evidence_gain": round(gain, 4), "evidence_pi": round(pi, 4)}
    return row | {"confirmed": bool(gain > 0 and pi > 0)}
