"""Training bi-encoders: KeyNext from the sessions alone, and others from labelled pools."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize
from sentence_transformers.util import batch_to_device

from longtalk.dialogue import Episode, Reply, Turn
from longtalk.errors import require_count
from longtalk.lm.training import Learner, Training, run_stage
from longtalk.retrieval.dense import Dense

_CPU_TEXTS, _GPU_TEXTS = 32, 384  # in a pass
Labelled = tuple[Sequence[str], Sequence[float]]
"""A query and its keys, and a label for each key."""
Prompted = tuple[str, str]


@dataclass(frozen=True)
class Pool:
    """Some of a reply's past turns, with a label for each: the higher, the better the turn."""

    reply: Reply
    turns: tuple[Turn, ...]
    labels: tuple[float, ...] = ()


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
    episodes: Sequence[Episode], start: Dense, folder: Path, training: Training, n: int | None
) -> Path:
    """From `n` triplets, a retriever of the turn whose cue lies nearest to the last utterance."""
    triplets = session_triplets(episodes, n, training.seed)
    about = {"key": "cue", "similarity": "euclidean"}
    return _train(start, folder, training, triplets, episodes, about)


def train_retriever(pools: Sequence[Pool], start: Dense, folder: Path, training: Training) -> Path:
    """A retriever whose dot product of the last utterance and a whole turn follows the labels.

    A batch counts pools.
    """
    examples = []
    for pool in pools:
        # By text, so that a turn which was said twice is never its own negative.
        own = dict(zip((turn.text for turn in pool.turns), pool.labels, strict=True))
        if len(set(own.values())) > 1:
            examples.append(([pool.reply.context[-1].content, *own], [*own.values()]))
    about = {"key": "turn", "similarity": "dot"}
    return _train(start, folder, training, examples, [pool.reply for pool in pools], about)


def triplet_loss(model: SentenceTransformer, pools: Sequence[Labelled]) -> torch.Tensor:
    """The hinge, with a margin of 1, for each pair of keys: the higher label is the positive.

    It is averaged within a pool, then over pools. Equal labels make no pair.
    """
    query, document = (model.prompts.get(kind) or "" for kind in ("query", "document"))
    asked = [[(query, texts[0]), *((document, key) for key in texts[1:])] for texts, _ in pools]
    vectors, losses = _embed(model, {text for own in asked for text in own}), []
    for own, (_, given) in zip(asked, pools, strict=True):
        first, keys = vectors[own[0]], torch.stack([vectors[key] for key in own[1:]])
        by_dot, labels = model.similarity_fn_name == "dot", torch.tensor(given, dtype=torch.double)
        scores = (keys * first).sum(1) if by_dot else -(keys - first).norm(dim=1)
        losses.append((scores - scores[:, None] + 1).relu()[labels[:, None] > labels].mean())
    return torch.stack(losses).mean()


def _embed(model: SentenceTransformer, texts: set[Prompted]) -> dict[Prompted, torch.Tensor]:
    """Texts run beside those of like length, as one long text would pad all the others."""
    groups, vectors = defaultdict(list), {}
    for prompt, text in sorted(texts):
        groups[prompt, (len(text) // 64).bit_length()].append(text)
    for (prompt, _), group in groups.items():
        features = batch_to_device(model.preprocess(group, prompt), model.device)
        for text, vector in zip(group, model(features)["sentence_embedding"], strict=True):
            vectors[prompt, text] = vector.float()
    return vectors


def _train(
    start: Dense,
    folder: Path,
    training: Training,
    examples: list[Any],
    episodes: Sequence[Episode | Reply],
    about: dict[str, Any],
) -> Path:
    def labelled(batch: list[Any]) -> list[Labelled]:
        return [(triplet, (1, 0)) for triplet in batch] if about["key"] == "cue" else batch

    def make_learner() -> Learner:
        model = start.load()
        if isinstance(model[-1], Normalize):  # The margin is meant for vectors of any length.
            del model[-1]
        model.similarity_fn_name = about["similarity"]
        model.max_seq_length = min(training.max_length, model.max_seq_length)
        if start.prefixes:
            model.prompts |= dict(zip(("query", "document"), start.prefixes, strict=True))
        most = _CPU_TEXTS if (cpu := model.device.type == "cpu") else _GPU_TEXTS
        # A pass adds to its own words' rows, and makes no gradient of the whole vocabulary's size.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Embedding):
                layer.sparse = cpu
        return Learner(
            model,
            lambda batch: triplet_loss(model, labelled(batch)),
            lambda batch: sum(len(texts) for texts, _ in labelled(batch)) / most,
        )

    about = {"base": start.checkpoint.source, "revision": start.checkpoint.revision, **about}
    about |= {"loss": "triplet"} | start.splitting  # One that split words otherwise is not reused.
    return run_stage(folder, training, make_learner, examples, episodes, about)
