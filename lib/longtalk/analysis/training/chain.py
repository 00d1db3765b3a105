"""The stages of Nishida et al.'s algorithm: which data each learns from, and where it is kept."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk.analysis.select import strangers_for
from longtalk.core.experiment import System
from longtalk.core.placebo import Strangers
from longtalk.core.ranking import Ranker
from longtalk.core.scoring import context_that_fits, reply_pair
from longtalk.corpora.languages import shared_language
from longtalk.corpora.sampling import sample_replies
from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Reply, Session
from longtalk.errors import require_count, unknown, warn
from longtalk.lm.model import LanguageModel
from longtalk.lm.training.lora import Lora, train_adapter
from longtalk.lm.training.stages import Training, loss_curves
from longtalk.retrieval.dense import Dense, encoder_for
from longtalk.retrieval.oracles import BowOracle
from longtalk.retrieval.training import Pool, train_keynext, train_retriever

_LAYOUT = "before_context"


class Chain:
    """The settings that all stages share. A stage is trained unless `folder` holds it already.

    The `train_` methods are the steps, and the properties are the paper's calls of them.

    n_train: replies for the response models; the proposed one gets those in half A.
    n_triplets: for KeyNext; the one of half A gets half as many.
    last_session: take replies from each episode's last session only, as the paper does.
    among: take only replies with these keys, as in `sample_replies`.
    The three mappings hold the fields of `Training` and `Lora`.
    """

    def __init__(
        self,
        splits: Splits,
        lm: LanguageModel,
        folder: str | Path,
        *,
        response_training: Mapping[str, Any],
        retriever_training: Mapping[str, Any],
        lora: Mapping[str, Any] | None = None,
        encoder: str | None = None,
        n_train: int | None = None,
        n_triplets: int | None = None,
        max_context: int | None = None,
        last_session: bool = True,
        among: Collection[tuple[str, str]] | None = None,
        seed: int = 0,
    ) -> None:
        if max_context is not None:
            require_count("max_context", max_context, minimum=0)
        self.splits, self.lm, self.max_context = splits, lm, max_context
        self.language = shared_language(splits.train)
        self.encoder = encoder or encoder_for(self.language)
        self._folder, self._cache = Path(folder), lm.cache.path or False
        self._responses = Training(**{"seed": seed, **response_training})
        self._retrieval = Training(**{"seed": seed, **retriever_training})
        self._lora = Lora(**(lora or {}))
        self._n_train, self._n_triplets = n_train, n_triplets
        self._last_session, self._among, self._seed = last_session, among, seed
        self._trained: dict[str, dict[str, str]] = {"retriever": {}, "response model": {}}

    def replies(self, episodes: Sequence[Episode], n: int | None, **options: Any) -> list[Reply]:
        """A seeded draw from one split, to measure or to label.

        A session that mostly repeats its past is left out: a retriever could find the very reply.
        """
        sessions = [(e, s) for e in episodes for s in self._sessions(e)]
        fresh = [(e, s) for e, s in sessions if not _repeats_its_past(e, s)]
        if copies := len(sessions) - len(fresh):
            warn(f"{copies} sessions mostly repeat their past, and are not labelled or measured.")
        return sample_replies(episodes, n, seed=self._seed, among=self._keys(fresh), **options)

    def held_out(self, split: str) -> list[Episode]:
        """The `dev` or the `test` episodes."""
        if split not in ("dev", "test"):
            raise unknown("split", split, ("dev", "test"))
        return self.splits.dev if split == "dev" else self.splits.test

    def every_sessions_replies(
        self, episodes: Sequence[Episode], n: int | None, seed: int
    ) -> list[Reply]:
        """A draw of its own for each `seed`. Many come from one session, and so share a past."""
        sessions = [(e, s) for e in episodes for s in e.sessions if not _repeats_its_past(e, s)]
        return sample_replies(episodes, n, seed=seed, per_session=16, among=self._keys(sessions))

    @cached_property
    def strangers(self) -> Strangers:
        """From the held-out episodes, since a model would know a training episode's lines."""
        held_out = self.splits.dev + self.splits.test
        return strangers_for("all" if self._among is None else "select", held_out, self._seed)

    @cached_property
    def untrained(self) -> Dense:
        """The encoder that every retriever here starts from."""
        return Dense(self.encoder, cache=self._cache)

    @cached_property
    def keynext_retriever(self) -> Dense:
        return self.train_keynext("keynext", self.splits.train)

    @cached_property
    def half_a_retriever(self) -> Dense:
        """KeyNext again, without a sight of half B."""
        return self.train_keynext("keynext_half_a", self.splits.half_a, share=0.5)

    @cached_property
    def bow_oracle(self) -> BowOracle:
        return BowOracle(self.half_a_retriever, self.language)

    @cached_property
    def nopast_model(self) -> LanguageModel:
        return self.train_responder("nopast", self.splits.train)

    @cached_property
    def keynext_model(self) -> LanguageModel:
        return self.train_responder("keynext", self.splits.train, self.keynext_retriever)

    @cached_property
    def proposed_model(self) -> LanguageModel:
        return self.train_responder("proposed", self.splits.half_a, self.bow_oracle)

    def train_keynext(self, name: str, episodes: Sequence[Episode], share: float = 1) -> Dense:
        """KeyNext, from that `share` of `n_triplets`."""
        n = self._n_triplets and math.ceil(self._n_triplets * share)
        folder = self._folder / "retrievers" / name
        trained = train_keynext(
            episodes, self.encoder, folder, self._retrieval, n_triplets=n, cache=self._cache
        )
        self._trained["retriever"][name] = str(folder)
        return trained

    def train_responder(
        self, name: str, episodes: Sequence[Episode], ranker: Ranker | None = None
    ) -> LanguageModel:
        """A response model that sees `ranker`'s turn, from those of `n_train` in the episodes."""
        ids = {episode.id for episode in episodes}
        replies = [reply for reply in self._training_replies if reply.episode in ids]
        limit, pairs, cut = self._responses.max_length, [], 0
        for recall in System(name, self.lm, ranker).recalls(replies):
            reply = recall.reply
            most = reply.position if self.max_context is None else self.max_context
            most = min(most, reply.position)
            kept = context_that_fits(self.lm, (reply, [recall.text]), most, _LAYOUT, limit)
            cut += 0 <= kept < most
            pairs.append(reply_pair(reply, recall.text, max(kept, 0), _LAYOUT))
        if cut:
            warn(f"{cut} of {name}'s examples lost their oldest context to fit {limit} tokens.")
        folder = self._folder / "adapters" / name
        trained = train_adapter(
            self.lm, pairs, folder, self._responses, self._lora, episodes=replies
        )
        self._trained["response model"][name] = str(folder)
        return trained

    def retriever(
        self,
        name: str,
        pools: Sequence[Pool],
        changes: Mapping[str, Any] | None = None,
        **loss: Any,
    ) -> Dense:
        """One trained on labelled pools by `train_retriever`, with `changes` to the settings."""
        settings = Training(**{**vars(self._retrieval), **(changes or {})})
        folder = self._folder / "retrievers" / name
        trained = train_retriever(pools, self.encoder, folder, settings, cache=self._cache, **loss)
        self._trained["retriever"][name] = str(folder)
        return trained

    def losses(self) -> pd.DataFrame:
        """The training loss of each stage that has been asked for, at each step."""
        curves = [loss_curves(stages).assign(kind=kind) for kind, stages in self._trained.items()]
        return pd.concat([curve for curve in curves if len(curve)], ignore_index=True)

    @cached_property
    def _training_replies(self) -> list[Reply]:
        train = self.splits.train
        among = self._keys([(e, s) for e in train for s in self._sessions(e)])
        return sample_replies(train, self._n_train, seed=self._seed, among=among)

    def _sessions(self, episode: Episode) -> Sequence[Session]:
        return episode.sessions[-1:] if self._last_session else episode.sessions

    def _keys(self, sessions: list[tuple[Episode, Session]]) -> set[tuple[str, str]]:
        keys = {(episode.id, u.id) for episode, session in sessions for u in session.utterances}
        return keys if self._among is None else keys.intersection(self._among)


def _repeats_its_past(episode: Episode, session: Session) -> bool:
    past = {u.line for s in episode.sessions if s.number < session.number for u in s.utterances}
    return sum(u.line in past for u in session.utterances) > len(session.utterances) / 2
