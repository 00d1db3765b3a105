"""BERTScore: which model, layer and baseline, and the cache of its results."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.resources import files
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from longtalk.errors import LongtalkError, require_count, warn
from longtalk.evaluation.inputs import as_pairs, index_of
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.vocabulary import encoder_options
from longtalk.words import LANGUAGES, require_language

if TYPE_CHECKING:
    from longtalk.evaluation.matcher import Matcher

# Part of every score's key. Raise it with any correction that changes scores.
BERTSCORE_VERSION = 1
DEFAULT_MODELS = dict.fromkeys(LANGUAGES, "google-bert/bert-base-multilingual-cased")
DEFAULT_MODELS["en"] = "FacebookAI/roberta-large"
_SMALL_MODELS = DEFAULT_MODELS | {"en": "FacebookAI/roberta-base"}
# bert-score's tables predate these owners' names. Anybody else's "roberta-base" is another model.
_ORIGINAL_OWNERS = ("FacebookAI", "google-bert", "distilbert", "albert", "xlnet")
_PAIRS_PER_COMMIT = 2000


class BertScore:
    """BERTScore without IDF weights. The model is loaded once, and only for pairs not in the cache.

    `model` may be "small", for one that suits a CPU and the language. `layer` defaults to the one
    that bert-score tuned for the model. `rescale` applies bert-score's baseline, which can make a
    score negative, and is an error where it has none.

    >>> BertScore("small").score(["Fetch the kite!"], ["Get the box kite."])
    """

    def __init__(
        self,
        model: str | None = None,
        language: str = "en",
        layer: int | None = None,
        rescale: bool = False,
        cache: CacheChoice = True,
    ) -> None:
        require_language(language)
        if layer is not None:
            require_count("layer", layer, minimum=0)
        self.name = (
            _SMALL_MODELS[language] if model == "small" else str(model or DEFAULT_MODELS[language])
        )
        if language != "en" and self.name.removeprefix("FacebookAI/").startswith("roberta-"):
            raise LongtalkError(
                f"{self.name} reads English only. For {language!r}, name no BERTScore model, or "
                "a multilingual one."
            )
        self.layer = _tuned_layer(self.name) if layer is None else int(layer)
        self.rescale = rescale
        self._baseline = _baseline(self.name, language, self.layer) if rescale else np.zeros(3)
        self._cache = ResultCache(cache)
        if self.layer is None:
            warn(f"bert-score has no tuned layer for {self.name}, so its last layer is used.")

    @property
    def variant(self) -> str:
        """The model, layer and rescaling in words. Only scores of one variant can be compared."""
        layer = "last layer" if self.layer is None else f"layer {self.layer}"
        return f"{self.name}, {layer}, no IDF, {'rescaled' if self.rescale else 'not rescaled'}"

    def score(self, predictions: Iterable[str], references: Iterable[str]) -> pd.DataFrame:
        """Precision, recall and F1, a row per pair. A pair with an empty side scores 0."""
        pairs = [(left.strip(), right.strip()) for left, right in as_pairs(predictions, references)]
        kind = versioned("bertscore", BERTSCORE_VERSION)
        setting = digest(kind, self._checkpoint.revision, self.layer)
        if splitting := encoder_options(self._checkpoint):
            setting = digest(setting, splitting)
        stored = self._cache.fetch([digest(setting, pair) for pair in pairs], pairs, self._compute)
        results = np.array([json.loads(result) for result in stored], dtype=float).reshape(-1, 4)
        raw, cut = results[:, :3], int(results[:, 3].sum())
        if cut:
            warn(f"In {cut} of {len(pairs)} pairs, a text was cut to the length {self.name} reads.")
        # Rescaled, an empty reply's 0 would become about -5 and outweigh many real ones.
        scores = np.where(raw == 0, 0, (raw - self._baseline) / (1 - self._baseline))
        return pd.DataFrame(scores, index_of(predictions), ["precision", "recall", "f1"])

    def _compute(self, pairs: list[tuple[str, str]]) -> Iterator[dict[int, bytes]]:
        self._checkpoint.require_unchanged()
        results = enumerate(json.dumps(match).encode() for match in self._matcher.match(pairs))
        while batch := dict(islice(results, _PAIRS_PER_COMMIT)):
            yield batch

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.name, dtype="float32", layer=self.layer)

    @cached_property
    def _matcher(self) -> "Matcher":
        from longtalk.evaluation.matcher import Matcher

        return Matcher(self._checkpoint, self.layer)


def _table_name(model: str) -> str:
    owner, _, name = model.partition("/")
    return name if name and owner in _ORIGINAL_OWNERS else model


def _tuned_layer(model: str) -> int | None:
    from bert_score.utils import model2layers

    return model2layers.get(_table_name(model))


def _baseline(model: str, language: str, layer: int | None) -> np.ndarray:
    """The mean precision, recall and F1 of unrelated sentences."""
    path = files("bert_score") / "rescale_baseline" / language / f"{_table_name(model)}.tsv"
    if path.is_file():
        with path.open() as file:
            layers = pd.read_csv(file, index_col="LAYER")
        if layer in layers.index:
            return layers.loc[layer, ["P", "R", "F"]].to_numpy()
    where = "" if layer is None else f" at layer {layer}"
    raise LongtalkError(
        f"bert-score has no baseline for {model}{where} in language {language!r}, so its scores "
        "cannot be rescaled. Leave rescale off, or choose a model that has one."
    )
