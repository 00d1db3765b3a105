"""A cross-encoder's scores for (query, passage) pairs, through the result cache."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.lm.checkpoint import Checkpoint

_BATCH = 16
_PAIRS_PER_COMMIT = 512


class Reranker:
    def __init__(self, model: str, cache: CacheChoice = True) -> None:
        self.checkpoint = Checkpoint(model)
        self._cache = ResultCache(cache)

    def logits(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        keys = [digest("rerank", self.checkpoint.revision, pair) for pair in pairs]
        return np.frombuffer(b"".join(self._cache.fetch(keys, pairs, self._predict)), "<f4")

    def _predict(self, pairs: list[tuple[str, str]]) -> Iterator[dict[int, bytes]]:
        import torch

        order = sorted(range(len(pairs)), key=lambda i: sum(map(len, pairs[i])))
        starts = range(0, len(order), _PAIRS_PER_COMMIT)
        for first in tqdm(starts, desc="Reranking", delay=2, leave=False):
            part = order[first : first + _PAIRS_PER_COMMIT]
            logits = self._model.predict(
                [pairs[i] for i in part],
                batch_size=_BATCH,
                activation_fn=torch.nn.Identity(),
                show_progress_bar=False,
            )
            yield {i: logit.astype("<f4").tobytes() for i, logit in zip(part, logits, strict=True)}

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import CrossEncoder

        from longtalk.lm.devices import speed_up

        found = self.checkpoint
        with found.explained():
            model = CrossEncoder(found.source, model_kwargs={"dtype": "float32"}, **found.pin)
        return speed_up(model)
