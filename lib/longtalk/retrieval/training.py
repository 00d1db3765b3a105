"""Training bi-encoders: KeyNext from the sessions alone, and others from labelled pools."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import TripletDistanceMetric, TripletLoss
from sentence_transformers.sentence_transformer.modules import Normalize

from longtalk.dialogue import Episode, Reply, Turn
from longtalk.errors import require_count
from longtalk.lm.cache import CacheChoice
from longtalk.lm.engine.devices import chosen_device
from longtalk.lm.training.stages import Training, run_stage
from longtalk.retrieval.dense import Dense

_TEXTS_PER_PASS = 384  # on a GPU


@dataclass(frozen=True)
class Pool:
    """Some of a reply's past turns, with a label for each: the higher, the better the turn."""

    reply: Reply
    turns: tuple[Turn, ...]
    labels: tuple[float, ...]


def session_triplets(
    episodes: Sequence[Episode], n: int | None = None, seed: int = 0
) -> list[tuple[str, str, str]]:
    """Up to `n` utterances, each with another of its speaker's from its session, and a past one.

    What the speaker also says in the session, such as a greeting, is never the past one.
    """
    if n is not None:
        require_count("The number of triplets", n)
    rng, triplets = random.Random(seed), []
    for episode in episodes:
        for speaker in episode.speakers:
            past: list[str] = []
            for session in episode.sessions:
                own = (u.content for u in session.utterances if u.speaker == speaker and u.content)
                said = list(dict.fromkeys(own))
                negatives = [text for text in past if text not in said]
                for query in said if negatives and len(said) > 1 else ():
                    positive = rng.choice([text for text in said if text != query])
                    triplets.append((query, positive, rng.choice(negatives)))
                past += said
    rng.shuffle(triplets)
    return triplets[:n]


def train_keynext(
    episodes: Sequence[Episode],
    encoder: str,
    folder: str | Path,
    training: Training,
    *,
    n_triplets: int | None = None,
    cache: CacheChoice = True,
) -> Dense:
    """A retriever that finds the turn whose cue lies nearest to the last utterance."""
    rows = [list(row) for row in session_triplets(episodes, n_triplets, training.seed)]
    about = {"key": "cue", "similarity": "euclidean", "loss": "triplet"}
    return _train(encoder, folder, training, rows, None, distance_loss, about, episodes, cache)


def train_retriever(
    pools: Sequence[Pool],
    encoder: str,
    folder: str | Path,
    training: Training,
    *,
    cache: CacheChoice = True,
) -> Dense:
    """A retriever whose dot product of the last utterance and a whole turn follows the labels.

    A batch counts pools.
    """
    rows, labels = [], []
    width = max((len(pool.turns) for pool in pools), default=0)
    for pool in pools:
        # By text, so that a turn which was said twice is never its own negative.
        own = dict(zip((turn.text for turn in pool.turns), pool.labels, strict=True))
        if len(set(own.values())) > 1:
            rows.append([pool.reply.context[-1].content, *own, *[""] * (width - len(own))])
            labels.append([*own.values(), *[math.nan] * (width - len(own))])
    replies = [pool.reply for pool in pools]
    about = {"key": "turn", "similarity": "dot", "loss": "triplet"}
    return _train(encoder, folder, training, rows, labels, PoolLoss, about, replies, cache)


def triplet_loss(scores: torch.Tensor, labels: torch.Tensor, margin: float = 1.0) -> torch.Tensor:
    """The hinge for each pair of turns, the one with the higher label being the positive.

    It is averaged within a pool, then over pools. Equal labels make no pair. Each row is a pool,
    and a NaN label marks a place that holds no turn.
    """
    pairs = labels[:, :, None] > labels[:, None, :]
    hinges = (scores[:, None, :] - scores[:, :, None] + margin).relu()
    return ((hinges * pairs).sum((1, 2)) / pairs.sum((1, 2)).clamp(min=1)).mean()


def distance_loss(model: SentenceTransformer) -> TripletLoss:
    return TripletLoss(model, TripletDistanceMetric.EUCLIDEAN, triplet_margin=1)


class PoolLoss(torch.nn.Module):
    """`triplet_loss` of each column of turns, scored against the first column, the queries."""

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, columns: Iterable[dict[str, Any]], labels: torch.Tensor) -> torch.Tensor:
        query, *turns = (self.model(column)["sentence_embedding"].float() for column in columns)
        return triplet_loss(torch.stack([(query * turn).sum(1) for turn in turns], 1), labels)


def _train(
    encoder: str,
    folder: str | Path,
    training: Training,
    rows: list[list[str]],
    labels: list[list[float]] | None,
    make_loss: Callable[[SentenceTransformer], torch.nn.Module],
    about: dict[str, Any],
    episodes: Sequence[Episode | Reply],
    cache: CacheChoice,
) -> Dense:
    start = Dense(encoder)

    def make_trainer(checkpoints: Path, training: Training) -> SentenceTransformerTrainer:
        model = start.load()
        # Both margins of 1 are meant for vectors whose length is free.
        if isinstance(model[-1], Normalize):
            del model[-1]
        model.similarity_fn_name = about["similarity"]
        model.max_seq_length = min(training.max_length, model.max_seq_length)
        if start.prefixes:
            model.prompts |= dict(zip(("query", "document"), start.prefixes, strict=True))
        names = ["query", *(f"key{place}" for place in range(1, len(rows[0])))]
        prompts = {n: model.prompts.get("query" if n == "query" else "document", "") for n in names}
        columns: dict[str, Any] = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        device = chosen_device()
        fitting = 4 if device == "cpu" else max(1, _TEXTS_PER_PASS // len(names))
        return _Trainer(
            model,
            training.arguments(
                SentenceTransformerTrainingArguments, checkpoints, device, fitting, prompts=prompts
            ),
            Dataset.from_dict(columns | ({"label": labels} if labels else {})),
            loss=make_loss(model),
        )

    about = {"base": start.checkpoint.source, "revision": start.checkpoint.revision, **about}
    about |= start.splitting  # A retriever that was trained with other words is not reused.
    examples = list(zip(rows, labels, strict=True)) if labels else rows
    saved = run_stage(
        folder, training, make_trainer, examples=examples, episodes=episodes, about=about
    )
    return Dense(str(saved), name=saved.name, cache=cache)


class _Trainer(SentenceTransformerTrainer):
    def add_model_card_callback(self, default_args_dict: dict[str, Any]) -> None:
        """The card would quote the corpus, and its making looks names up on the hub."""
