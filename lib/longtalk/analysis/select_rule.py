"""Select's rule, which finds replies that draw on an earlier session, in its two versions."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex

from longtalk.core import Scored, Strangers, score_cases, transcript
from longtalk.core.ranking import ranking
from longtalk.core.recalls import item_columns
from longtalk.corpora import sample_replies
from longtalk.corpora.languages import shared_language
from longtalk.corpora.names import name_words
from longtalk.dialogue import Episode, Reply, Turn, Utterance
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.retrieval import BM25, Dense
from longtalk.words import FUNCTION_WORDS, WORD, content_words, sentences, split_words

EVIDENCE = {"word_start": "Int64", "word_end": "Int64", "evidence": "str", "distance": "Int64"}
EVIDENCE |= {"evidence_gain": "float64", "evidence_pi": "float64", "confirmed": "boolean"}
# It and the weights of the score were set on the sample, and on conv-26, conv-30 and conv-41.
SECOND_THRESHOLD = 4.6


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


def select_again(episodes: Sequence[Episode], first: pd.DataFrame, encoder: Dense) -> pd.DataFrame:
    """The second version's labels, for the replies that `select_replies` gave the `first` for.

    Its `score` weighs the first's margin with two further signs. Words stand out less in a small
    corpus, so `SECOND_THRESHOLD` is lowered as far as it takes to pick as many as the first.
    """
    known = {reply.key: reply for episode in episodes for reply in episode.replies()}
    replies = [known[key] for key in zip(first["episode"], first["reply"], strict=True)]
    signs = _Signs(episodes, encoder)
    particular, by_words = zip(*map(signs.particular, replies), strict=True)
    meaning, by_meaning = zip(*map(signs.meaning, replies), strict=True)
    table = first[["episode", "session", "reply", "position", "margin"]].reset_index(drop=True)
    # Rounded here, so that the stored numbers give the stored labels.
    table = table.assign(particular=np.round(particular, 4), meaning=np.round(meaning, 4))
    margin = np.log1p(table["margin"].fillna(0).clip(lower=0))
    table["score"] = (1.5 * margin + 0.55 * table["particular"] + 3 * table["meaning"]).round(4)
    threshold = min([SECOND_THRESHOLD, *table["score"].nlargest(first["selected"].sum())])
    table["selected"] = table["score"] >= threshold
    evidence = pd.Series(by_words, dtype="str").fillna(pd.Series(by_meaning, dtype="str"))
    table["evidence"] = evidence.where(table["selected"])
    table.attrs = {key: value for key, value in first.attrs.items() if key != "shipped"}
    table.attrs |= {"version": 2, "threshold": threshold, "encoder": encoder.checkpoint.name}
    return table


class _Signs:
    """Two signs of a callback, each with the id of the past utterance that gives it."""

    def __init__(self, episodes: Sequence[Episode], encoder: Dense) -> None:
        self._encoder, self._strangers = encoder, Strangers.of_select(episodes)
        self._names = {e.id: name_words(e.utterances, e.speakers) for e in episodes}
        self._sizes = Counter({e.id: len(e.utterances) for e in episodes})
        self._counts = {e.id: _holders(e) for e in episodes}
        self._everyone = sum(self._counts.values(), Counter[str]())
        self._embedded = lru_cache(8)(self._embed)  # A session's replies have the same two pasts.

    def particular(self, reply: Reply) -> tuple[float, str | None]:
        """The most that the reply shares with one past utterance.

        A word weighs by how much commoner it is in this past than in other people's talk. One that
        the current session has already supplied weighs nothing, which turns away habits of speech.
        """
        past = [u for session in reply.past for u in session.utterances]
        new = set(content_words(reply.utterance.text, reply.language))
        for supplied in (*self._names[reply.episode], *(u.content for u in reply.context)):
            new -= set(content_words(supplied, reply.language))
        shared = [new.intersection(content_words(u.content, reply.language)) for u in past]
        others, weights = self._sizes.total() - self._sizes[reply.episode], {}
        for word, n in Counter(word for words in shared for word in words).items():
            elsewhere = self._everyone[word] - self._counts[reply.episode][word]
            ratio = (n / len(past) * others + 3) / (elsewhere + 3)  # The 3 keeps it finite.
            weights[word] = max(math.log(ratio) - 0.5, 0)  # A slight excess counts for nothing.
        sums = [math.fsum(weights[word] for word in words) for words in shared]
        best = max(sums, default=0.0)
        return best, past[sums.index(best)].id if best else None

    def meaning(self, reply: Reply) -> tuple[float, str | None]:
        """How much nearer one of its sentences is to its past than to a stranger's or its session.

        That is a difference of cosines, and 0 at the least. A pleasantry is near to any past.
        """
        pasts = reply.past, self._strangers.swap(reply).past
        parts = [[u for session in past for u in session.utterances] for past in pasts]
        (ids, own), (_, theirs), (_, context), (_, asked) = (
            self._embedded(tuple(said), reply.episode, reply.language)
            for said in (*parts, reply.context, [reply.utterance])
        )
        if not len(asked) or not len(own):
            return 0.0, None
        rivals, cosines = [vectors for vectors in (theirs, context) if len(vectors)], asked @ own.T
        nearest_rival = (asked @ np.concatenate(rivals).T).max(axis=1) if rivals else 0
        margins = cosines.max(axis=1) - nearest_rival
        return max(float(margins.max()), 0.0), ids[cosines[margins.argmax()].argmax()]

    def _embed(
        self, said: Sequence[Utterance], episode: str, language: str
    ) -> tuple[list[str], np.ndarray]:
        """For each sentence with more to say than names, its utterance's id and its vector."""
        names, found = self._names[episode], []
        for u in said:
            text = regex.sub(r"\w+", lambda m: "" if m[0].lower() in names else m[0], u.text)
            found += [(u.id, s) for s in sentences(text) if len(content_words(s, language)) > 1]
        return [id for id, _ in found], self._encoder.embed([s for _, s in found], query=False)


def _holders(episode: Episode) -> Counter[str]:
    """In how many utterances each word stands."""
    words = (set(content_words(u.content, episode.language)) for u in episode.utterances)
    return Counter(word for own in words for word in own)
