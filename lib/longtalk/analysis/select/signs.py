"""Two signs of a callback that need no language model: particular words, and a like meaning."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import regex

from longtalk.core.placebo import Strangers
from longtalk.corpora.names import name_words
from longtalk.dialogue import Episode, Reply, Utterance
from longtalk.retrieval.dense import Dense
from longtalk.words import content_words, sentences

# A word is taken to have been said this often more elsewhere, so that no ratio is infinite.
_SMOOTHING = 3
# A word must be this much commoner with the pair than with others, in nats, before it counts.
_USUAL = 0.5


def signs(
    episodes: Sequence[Episode], replies: Sequence[Reply], encoder: Dense
) -> Iterator[dict[str, Any]]:
    """For each reply: `particular`, `meaning`, and the past utterance that is its `evidence`."""
    strangers = Strangers.of_select(episodes)
    counts = {episode.id: _count(episode.utterances, episode.language) for episode in episodes}
    everyone, said = sum(counts.values(), Counter()), sum(len(e.utterances) for e in episodes)
    by_id = {episode.id: episode for episode in episodes}
    for id, own in groupby(replies, key=lambda reply: reply.episode):
        episode = by_id[id]
        elsewhere, size = everyone - counts[id], said - len(episode.utterances)
        if not size:
            lent = [u for lender in strangers.lenders(id) for u in lender.utterances]
            elsewhere, size = _count(lent, episode.language), len(lent)
        pair = _Pair(episode, elsewhere, size, encoder)
        for reply in own:
            particular, by_words = pair.particular(reply)
            meaning, by_meaning = pair.meaning(reply, strangers.swap(reply))
            evidence = by_words or by_meaning
            yield {"particular": particular, "meaning": meaning, "evidence": evidence}


class _Pair:
    """One episode's words beside those of everyone else."""

    def __init__(
        self, episode: Episode, elsewhere: Counter[str], size: int, encoder: Dense
    ) -> None:
        self._language, self._encoder = episode.language, encoder
        self._elsewhere, self._size = elsewhere, size
        self._names = name_words(episode.utterances, episode.speakers)
        # A session's replies all have the same two pasts.
        self._past_sentences = lru_cache(maxsize=2)(self._embedded)

    def particular(self, reply: Reply) -> tuple[float, str | None]:
        """The most that the reply shares with one past utterance, and that utterance's id.

        A word weighs by how much commoner it is in this past than in other people's talk. One that
        the current session has already supplied weighs nothing, which turns away habits of speech.
        """
        past = [u for session in reply.past for u in session.utterances]
        supplied = self._words(" ".join(self._names)).union(
            *(self._words(u.content) for u in reply.context)
        )
        new = self._words(reply.utterance.text) - supplied
        shared = [new.intersection(content_words(u.content, self._language)) for u in past]
        weights = {
            word: math.log(
                (count / len(past) * self._size + _SMOOTHING) / (self._elsewhere[word] + _SMOOTHING)
            )
            for word, count in Counter(word for words in shared for word in words).items()
        }
        # fsum, because a set's order differs from one process to the next.
        sums = [math.fsum(max(weights[word] - _USUAL, 0) for word in words) for words in shared]
        best = max(sums, default=0.0)
        return best, past[sums.index(best)].id if best else None

    def meaning(self, reply: Reply, twin: Reply) -> tuple[float, str | None]:
        """How much nearer one of its sentences is to its past than to a stranger's or its session.

        That is a difference of cosines, and 0 at the least. A pleasantry is near to any past.
        """
        _, asked = self._embedded((reply.utterance,))
        (ids, own), (_, theirs) = (
            self._past_sentences(tuple(u for session in item.past for u in session.utterances))
            for item in (reply, twin)
        )
        if not len(asked) or not len(own):
            return 0.0, None
        rivals = [v for v in (theirs, self._embedded(tuple(reply.context))[1]) if len(v)]
        nearest_rival = (asked @ np.concatenate(rivals).T).max(axis=1) if rivals else 0
        cosines = asked @ own.T
        margins = cosines.max(axis=1) - nearest_rival
        return max(float(margins.max()), 0.0), ids[cosines[margins.argmax()].argmax()]

    def _embedded(self, said: tuple[Utterance, ...]) -> tuple[list[str], np.ndarray]:
        """For each sentence with something to say, its utterance's id and its vector."""
        found = [(u.id, sentence) for u in said for sentence in self._sentences(u.text)]
        vectors = self._encoder.embed([sentence for _, sentence in found], query=False)
        return [id for id, _ in found], vectors

    def _sentences(self, text: str) -> list[str]:
        nameless = regex.sub(r"\w+", lambda m: "" if m[0].lower() in self._names else m[0], text)
        return [s for s in sentences(nameless) if len(content_words(s, self._language)) > 1]

    def _words(self, text: str) -> set[str]:
        return set(content_words(text, self._language))


def _count(said: Iterable[Utterance], language: str) -> Counter[str]:
    """In how many utterances each word stands."""
    return Counter(word for u in said for word in set(content_words(u.content, language)))
