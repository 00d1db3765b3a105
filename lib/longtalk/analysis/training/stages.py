"""The stages of Nishida et al.'s algorithm: what each learns from, and where it is kept."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.training.repetition import repeats_its_past
from longtalk.core.blinding import bare, bare_turn
from longtalk.core.experiment import System
from longtalk.core.ranking import Ranker, Retriever, ranked_turns, ranking, score_queries
from longtalk.core.recalls import Recall, item_columns
from longtalk.core.rows import score
from longtalk.core.scoring import context_that_fits, reply_pair
from longtalk.core.setup import Setup
from longtalk.corpora.languages import shared_language
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Reply, Session, Turn
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.model import LanguageModel
from longtalk.lm.training.lora import Lora, train_adapter
from longtalk.lm.training.stages import Training, loss_curves
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.training import Pool, train_keynext, train_retriever

Settings = Mapping[str, Any]
"""The fields of a `Training`, or of a `Lora`."""
_Sessions = list[tuple[Episode, Session]]
_LAYOUT = "before_context"


@dataclass
class Chain:
    """What all stages share. A stage is trained unless `folder` holds it already.

    encoder: every retriever starts from it. By default a MiniLM for the corpus's language.
    last_session: take replies from each episode's last session only, as the paper does.
    among: take only replies with these keys, as in `sample_replies`.
    """

    splits: Splits
    lm: LanguageModel
    folder: Path
    encoder: str | None = None
    max_context: int | None = None
    last_session: bool = True
    among: Collection[tuple[str, str]] | None = None
    seed: int = 0
    _trained: dict[str, dict[str, Path]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.max_context is not None:
            require_count("max_context", self.max_context, minimum=0)
        self.language, self._cache = shared_language(self.splits.train), self.lm.cache.path or False
        self._encoder = self.encoder or encoder_for(self.language)
        self.untrained = Dense(self._encoder, cache=self._cache)

    def training_replies(self, n: int | None) -> list[Reply]:
        """A seeded draw from the training episodes, for the response models."""
        among = self._keys(self._sessions(self.splits.train))
        return sample_replies(self.splits.train, n, seed=self.seed, among=among)

    def replies(
        self, episodes: Sequence[Episode], n: int | None, every_session: bool = False, **draw: Any
    ) -> list[Reply]:
        """A seeded draw to label or to measure. `draw` holds options of `sample_replies`.

        A session that mostly repeats its past is left out: a retriever could find the very reply.
        """
        sessions = self._sessions(episodes, every_session)
        fresh = [(e, s) for e, s in sessions if not repeats_its_past(e, s)]
        if copies := len(sessions) - len(fresh):
            warn(f"{copies} sessions mostly repeat their past, and are not labelled or measured.")
        draw.setdefault("seed", self.seed)
        return sample_replies(episodes, n, among=self._keys(fresh), **draw)

    def train_keynext(
        self, name: str, episodes: Sequence[Episode], n_triplets: int | None, settings: Settings
    ) -> Dense:
        """KeyNext, from that many of the episodes' triplets."""
        folder, training = self._place("retriever", name), self._training(settings)
        return train_keynext(
            episodes, self._encoder, folder, training, n_triplets=n_triplets, cache=self._cache
        )

    def train_responder(
        self,
        name: str,
        replies: Sequence[Reply],
        ranker: Ranker | None,
        settings: Settings,
        lora: Settings,
    ) -> LanguageModel:
        """A response model that learns these replies, each after `ranker`'s turn or after none."""
        training, pairs, cut = self._training(settings), [], 0
        limit = training.max_length
        for recall in System(name, self.lm, ranker).recalls(replies):
            reply = recall.reply
            most = reply.position if self.max_context is None else self.max_context
            most = min(most, reply.position)
            kept = context_that_fits(self.lm, (reply, [recall.text]), most, _LAYOUT, limit)
            cut += 0 <= kept < most
            pairs.append(reply_pair(reply, recall.text, max(kept, 0), _LAYOUT))
        if cut:
            warn(f"{cut} of {name}'s examples lost their oldest context to fit {limit} tokens.")
        folder = self._place("response model", name)
        return train_adapter(self.lm, pairs, folder, training, Lora(**lora), episodes=replies)

    def train_retriever(self, name: str, pools: Sequence[Pool], settings: Settings) -> Dense:
        """A retriever that learns to order each pool by its labels."""
        folder, training = self._place("retriever", name), self._training(settings)
        return train_retriever(pools, self._encoder, folder, training, cache=self._cache)

    def losses(self) -> pd.DataFrame:
        """The training loss at each step of each stage so far, with its `kind`."""
        curves = (loss_curves(stages).assign(kind=kind) for kind, stages in self._trained.items())
        return pd.concat(curves, ignore_index=True)

    def _training(self, settings: Settings) -> Training:
        return Training(**{"seed": self.seed, **settings})

    def _place(self, kind: str, name: str) -> Path:
        folder = self.folder / ("retrievers" if kind == "retriever" else "adapters") / name
        self._trained.setdefault(kind, {})[name] = folder
        return folder

    def _sessions(self, episodes: Sequence[Episode], every: bool = False) -> _Sessions:
        first = -1 if self.last_session and not every else 0
        return [(episode, session) for episode in episodes for session in episode.sessions[first:]]

    def _keys(self, sessions: _Sessions) -> set[tuple[str, str]]:
        keys = {(episode.id, u.id) for episode, session in sessions for u in session.utterances}
        return keys if self.among is None else keys.intersection(self.among)


def top_turns(
    replies: Sequence[Reply], retriever: Retriever, size: int
) -> list[tuple[Reply, Turn]]:
    """Each reply with each of the retriever's `size` best turns, which differ in their text.

    A reply with fewer is left out, so that chance is the same in every pool.
    """
    require_count("A pool's size", size, minimum=2)
    pairs = []
    for reply, turns in zip(replies, ranked_turns(retriever, replies), strict=True):
        distinct: dict[str, Turn] = {}
        for turn in turns:
            distinct.setdefault(turn.text, turn)
        if len(distinct) >= size:
            pairs += [(reply, turn) for turn in list(distinct.values())[:size]]
    _count_lost(len(pairs) // size, len(replies), f"they have fewer than {size} past turns")
    return pairs


def label_pools(
    pairs: Sequence[tuple[Reply, Turn]], targets: Mapping[str, Sequence[str]], setup: Setup
) -> dict[str, list[Pool]]:
    """For each kind of target, the same pools, labelled with each turn's PI on its own target.

    pairs: from `top_turns`.
    targets: under each name, a text for each pair, which is scored in place of its real reply.
    """
    recalls = {}
    for kind, texts in targets.items():
        for place, ((reply, turn), text) in enumerate(zip(pairs, texts, strict=True)):
            if text:
                saying = replace(reply, utterance=replace(reply.utterance, text=text))
                recalls[kind, place] = Recall(saying, kind, (turn,))
    # In one call, since a pair's targets all follow the same prompt.
    keys, scored = list(recalls), score(list(recalls.values()), setup)["pi"] if recalls else {}
    pi = {keys[row]: float(value) for row, value in scored.items()}

    by_reply = [list(own) for _, own in groupby(range(len(pairs)), lambda p: pairs[p][0].key)]
    whole = [own for own in by_reply if all((kind, p) in pi for kind in targets for p in own)]
    _count_lost(len(whole), len(by_reply), "a reply is empty, or does not fit the window")
    pools: dict[str, list[Pool]] = {kind: [] for kind in targets}
    for places in whole:
        reply, turns = pairs[places[0]][0], tuple(pairs[place][1] for place in places)
        for kind in targets:
            pools[kind].append(Pool(reply, turns, tuple(pi[kind, place] for place in places)))
    return pools


def rank_pools(pools: Sequence[Pool], retrievers: Mapping[str, Retriever]) -> pd.DataFrame:
    """A row for each pool and retriever, and for `chance`: is its first turn the best-labelled?"""
    # In the order of time, as candidates always are: the pool's own would give KeyNext's away.
    orders = [
        sorted(range(len(p.turns)), key=[(t.session, t.position) for t in p.turns].__getitem__)
        for p in pools
    ]
    queries = [
        (bare(p.reply.context), [bare_turn(p.turns[i]) for i in order])
        for p, order in zip(pools, orders, strict=True)
    ]
    best = [np.take(p.labels, o) == max(p.labels) for p, o in zip(pools, orders, strict=True)]
    hits = {"chance": [is_best.mean() for is_best in best]}
    for name, retriever in retrievers.items():
        scores = score_queries(retriever, queries)
        hits[name] = [float(b[ranking(own)[0]]) for b, own in zip(best, scores, strict=True)]
    return pd.DataFrame(
        item_columns(pool.reply) | {"condition": name, "oracle": False, "recall@1": hit}
        for name, own in hits.items()
        for pool, hit in zip(pools, own, strict=True)
    )


def _count_lost(kept: int, given: int, cause: str) -> None:
    message = f"{given - kept} of {given} contexts have no labels: {cause}."
    if not kept:
        raise LongtalkError(message)
    if kept < given:
        warn(message)
