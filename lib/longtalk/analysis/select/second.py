"""The second version of Select: the first's margin, weighed with two further signs."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import regex

from longtalk.core import Strangers
from longtalk.corpora.names import name_words
from longtalk.dialogue import Episode, Reply, Utterance
from longtalk.retrieval import Dense
from longtalk.words import content_words, sentences

# The threshold and the weights were set on the sample, and on conv-26, conv-30 and conv-41.
THRESHOLD = 4.6


def select_again(episodes: Sequence[Episode], first: pd.DataFrame, encoder: Dense) -> pd.DataFrame:
    """The second version's labels, for the replies that `select_replies` gave the `first` for.

    A reply is selected if its `score` reaches `THRESHOLD`. Words stand out less in a small corpus,
    so the threshold is lowered as far as it takes to pick as many replies as the first version.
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
    threshold = min([THRESHOLD, *table["score"].nlargest(first["selected"].sum())])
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
        for word, count in Counter(word for words in shared for word in words).items():
            elsewhere = self._everyone[word] - self._counts[reply.episode][word]
            ratio = (count / len(past) * others + 3) / (elsewhere + 3)  # The 3 keeps it finite.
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
