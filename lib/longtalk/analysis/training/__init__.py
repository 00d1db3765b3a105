"""The stages of Nishida et al.'s algorithm: what each learns from, and where it is kept."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.training.repetition import repeats_its_past
from longtalk.analysis.training.repetition import without_repetitive as without_repetitive
from longtalk.core.blinding import bare, bare_turn
from longtalk.core.experiment import System
from longtalk.core.prompts import shown_context
from longtalk.core.ranking import Ranker, Retriever, ranked_turns, ranking, score_queries
from longtalk.core.recalls import Recall, item_columns
from longtalk.core.rows import score
from longtalk.core.scoring import context_that_fits, reply_pair
from longtalk.core.setup import Setup
from longtalk.corpora.languages import shared_language
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Reply, Turn
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.checkpoint import read_record
from longtalk.lm.decoding import Decoding
from longtalk.lm.lora import Lora, train_adapter
from longtalk.lm.model import LanguageModel
from longtalk.lm.training import Training
from longtalk.memory.saved import save_system
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.reranker import Reranker, train_reranker
from longtalk.retrieval.training import Pool, train_keynext, train_retriever

Settings = Mapping[str, Any]
"""The fields of a `Training`, or of a `Lora`."""
_LAYOUT = "before_context"
_FOLDERS = {"retriever": "retrievers", "reranker": "rerankers", "response model": "adapters"}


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

    def __post_init__(self) -> None:
        if self.max_context is not None:
            require_count("max_context", self.max_context, minimum=0)
        self.language, self._cache = shared_language(self.splits.train), self.lm.cache.path or False
        self.untrained = Dense(self.encoder or encoder_for(self.language), cache=self._cache)
        self._trained: dict[tuple[str, str], Path] = {}

    def replies(
        self, part: Sequence[Episode], n: int | None, to_learn: bool = False, **draw: Any
    ) -> list[Reply]:
        """A seeded draw. `draw` holds options of `sample_replies`, and may override `last_session`.

        Unless a response model is `to_learn` them, a session that mostly repeats its past is left
        out: a retriever could find the very reply.
        """
        first = -1 if draw.pop("last_session", self.last_session) else 0
        sessions = [(e, s) for e in part for s in e.sessions[first:]]
        fresh = [(e, s) for e, s in sessions if to_learn or not repeats_its_past(e, s)]
        if copies := len(sessions) - len(fresh):
            warn(f"{copies} sessions mostly repeat their past, and are not labelled or measured.")
        keys = {(episode.id, u.id) for episode, session in fresh for u in session.utterances}
        among = keys if self.among is None else keys.intersection(self.among)
        return sample_replies(part, n, among=among, **{"seed": self.seed, **draw})

    def train_keynext(
        self, name: str, episodes: Sequence[Episode], n_triplets: int | None, settings: Settings
    ) -> Dense:
        """KeyNext, from that many of the episodes' triplets."""
        folder, training = self._stage("retriever", name, settings)
        saved = train_keynext(episodes, self.untrained, folder, training, n_triplets)
        return Dense(str(saved), name=name, cache=self._cache)

    def train_retriever(self, name: str, pools: Sequence[Pool], settings: Settings) -> Dense:
        """A retriever that learns to order each pool by its labels."""
        saved = train_retriever(pools, self.untrained, *self._stage("retriever", name, settings))
        return Dense(str(saved), name=name, cache=self._cache)

    def train_reranker(
        self, name: str, pools: Sequence[Pool], settings: Settings, temperature: float
    ) -> Reranker:
        """A reranker that learns the softmax of each pool's labels, over `temperature`."""
        ids, stage = {pool.reply.episode for pool in pools}, self._stage("reranker", name, settings)
        episodes = [episode for episode in self.splits.train if episode.id in ids]
        saved = train_reranker(pools, episodes, self.untrained, *stage, temperature)
        return Reranker(saved, self.untrained)

    def train_responder(
        self,
        name: str,
        replies: Sequence[Reply],
        ranker: Ranker | None,
        settings: Settings,
        lora: Settings,
    ) -> LanguageModel:
        """A response model that learns these replies, each after `ranker`'s turn or after none."""
        (folder, training), pairs, cut = self._stage("response model", name, settings), [], 0
        limit = training.max_length
        for recall in System(name, self.lm, ranker).recalls(replies):
            most = len(shown_context(recall.reply, self.max_context))
            kept = context_that_fits(self.lm, (recall.reply, [recall.text]), most, _LAYOUT, limit)
            cut += 0 <= kept < most
            pairs.append(reply_pair(recall.reply, recall.text, max(kept, 0), _LAYOUT))
        if cut:
            warn(f"{cut} of {name}'s examples lost their oldest context to fit {limit} tokens.")
        return train_adapter(self.lm, pairs, folder, training, Lora(**lora), episodes=replies)

    def save_system(self, name: str, lm: LanguageModel, retriever: Retriever) -> None:
        """Keep the two as one folder under `systems/`, with the prompts that `lm` learnt from."""
        system = System(name, lm, retriever, _LAYOUT, self.max_context, Decoding(), self.language)
        save_system(system, self.folder / "systems" / name)

    def losses(self) -> pd.DataFrame:
        """The training loss at each step of each stage so far, with its `kind`."""
        return pd.DataFrame(
            {"condition": name, "step": step, "loss": loss, "kind": kind}
            for (kind, name), folder in self._trained.items()
            for step, loss in enumerate(read_record(folder)["losses"], start=1)
        )

    def _stage(self, kind: str, name: str, settings: Settings) -> tuple[Path, Training]:
        folder = self.folder / _FOLDERS[kind] / name
        self._trained[kind, name] = folder
        return folder, Training(**{"seed": self.seed, **settings})


def top_turns(replies: Sequence[Reply], retriever: Retriever, size: int) -> list[Pool]:
    """For each reply, the retriever's `size` best turns that differ in their text, unlabelled.

    They stand in the order of time, as candidates always do. A reply with fewer is left out, so
    that chance is the same in every pool.
    """
    require_count("A pool's size", size, minimum=2)
    pools = []
    for reply, turns in zip(replies, ranked_turns(retriever, replies), strict=True):
        distinct: dict[str, Turn] = {}
        for turn in turns:
            distinct.setdefault(turn.text, turn)
        if len(best := list(distinct.values())[:size]) == size:
            pools.append(Pool(reply, tuple(sorted(best, key=lambda t: (t.session, t.position)))))
    _count_lost(len(pools), len(replies), f"they have fewer than {size} past turns")
    return pools


def label_pools(
    pools: Sequence[Pool], targets: Mapping[str, Sequence[str]], setup: Setup
) -> dict[str, list[Pool]]:
    """For each kind of target, the pools of `top_turns`, labelled with each turn's PI on its own.

    targets: under each name, a text for each turn of each pool, to score in place of the reply.
    """
    pairs = [(pool.reply, turn) for pool in pools for turn in pool.turns]
    recalls = [
        Recall(replace(reply, utterance=replace(reply.utterance, text=text)), kind, (turn,))
        for kind, texts in targets.items()
        for (reply, turn), text in zip(pairs, texts, strict=True)
    ]
    pi = np.full(len(recalls), np.nan)
    if said := [place for place, recall in enumerate(recalls) if recall.reply.utterance.text]:
        rows = score([recalls[p] for p in said], setup)  # in one call, as they share their prompts
        pi[np.take(said, rows.index)] = rows["pi"]
    labels = pi.reshape(len(targets), len(pools), -1)
    whole = np.flatnonzero(~np.isnan(labels).any((0, 2))).tolist()
    _count_lost(len(whole), len(pools), "a reply is empty, or does not fit the window")
    return {
        kind: [replace(pools[n], labels=tuple(own[n])) for n in whole]
        for kind, own in zip(targets, labels.tolist(), strict=True)
    }


def rank_pools(pools: Sequence[Pool], retrievers: Mapping[str, Retriever]) -> pd.DataFrame:
    """A row for each pool and retriever, and for `chance`.

    It has the `label` of the first choice, and in `recall@1` whether that is the pool's highest.
    """
    queries = [(bare(pool.reply.context), [*map(bare_turn, pool.turns)]) for pool in pools]
    picks = {"chance": [np.array(pool.labels) for pool in pools]}
    for name, retriever in retrievers.items():
        scores = zip(pools, score_queries(retriever, queries), strict=True)
        picks[name] = [np.take(pool.labels, ranking(own)[:1]) for pool, own in scores]
    return pd.DataFrame(
        item_columns(pool.reply)
        | {"condition": name, "oracle": False, "label": labels.mean()}
        | {"recall@1": np.mean(labels == max(pool.labels))}
        for name, own in picks.items()
        for pool, labels in zip(pools, own, strict=True)
    )


def _count_lost(kept: int, given: int, cause: str) -> None:
    message = f"{given - kept} of {given} contexts have no labels: {cause}."
    if not kept:
        raise LongtalkError(message)
    if kept < given:
        warn(message)
