"""BERTScore, behind the result cache.

bert-score matches the tokens. Loading and tokenizing are done here, since under transformers 5 its
own crashes on an empty text or a tokenizer without a limit, and drops RoBERTa's leading space.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from importlib.metadata import distribution
from logging import getLogger
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

import numpy as np
import pandas as pd

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm import engine
from longtalk.lm.cache import CacheChoice, ResultCache, digest, versioned
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.vocabulary import encoder_options
from longtalk.words import LANGUAGES, require_language

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# Part of every score's key. Raise it with any correction that changes scores.
BERTSCORE_VERSION = 1
DEFAULT_MODELS = dict.fromkeys(LANGUAGES, "google-bert/bert-base-multilingual-cased")
DEFAULT_MODELS["en"] = "FacebookAI/roberta-large"
# bert-score's tables predate these owners' names. Anybody else's "roberta-base" is another model.
_ORIGINAL_OWNERS = ("FacebookAI", "google-bert", "distilbert", "albert", "xlnet")
_PAIRS_PER_COMMIT, _TEXTS_PER_PASS = 2000, 32


class BertScore:
    """BERTScore without IDF weights. The model is loaded once, and only for pairs not in the cache.

    `model` may be "small", for one that suits a CPU and the language. `layer` defaults to the one
    that bert-score tuned for the model, or else the last. `rescale` applies bert-score's baseline,
    which can make a score negative, and is an error where it has none.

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
        if model == "small":  # The other languages' default is small already.
            model = "FacebookAI/roberta-base" if language == "en" else None
        self.name = str(model or DEFAULT_MODELS[language])
        if language != "en" and self.name.removeprefix("FacebookAI/").startswith("roberta-"):
            raise LongtalkError(f"{self.name} reads English only. Name a multilingual model.")
        self._cache = ResultCache(cache)
        self.layer = _tuned_layer(self.name, self._cache) if layer is None else int(layer)
        self.rescale = rescale
        self._baseline = _baseline(self.name, language, self.layer) if rescale else np.zeros(3)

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
        index = predictions.index if isinstance(predictions, pd.Series) else None
        return pd.DataFrame(scores, index, ["precision", "recall", "f1"])

    def _compute(self, pairs: list[tuple[str, str]]) -> Iterator[dict[int, bytes]]:
        """For each pair its precision, recall and F1, and whether either text was too long."""
        from bert_score.utils import greedy_cos_idf

        self._checkpoint.require_unchanged()
        for first in range(0, len(pairs), _PAIRS_PER_COMMIT):
            batch, results = pairs[first : first + _PAIRS_PER_COMMIT], {}
            embedded, cut = self._embed(sorted({text for pair in batch for text in pair} - {""}))
            for index, (prediction, reference) in enumerate(batch, first):
                scores = [0.0] * 3
                if prediction in embedded and reference in embedded:
                    # One pair at a time: padding has a similarity of 0, and beats any below it.
                    # bert-score scales its arguments in place.
                    both = [x[None].clone() for x in embedded[reference] + embedded[prediction]]
                    scores = [score.item() for score in greedy_cos_idf(*both)]
                results[index] = json.dumps([*scores, bool(cut & {prediction, reference})]).encode()
            yield results

    def _embed(self, texts: list[str]) -> tuple[dict[str, list["Tensor"]], set[str]]:
        """Each text's token vectors, mask and weights, if it has tokens; and the texts too long."""
        import torch
        from transformers import GPT2Tokenizer, RobertaTokenizer

        (tokenizer, model), embedded = self._encoder, {}
        space = " " if isinstance(tokenizer, GPT2Tokenizer | RobertaTokenizer) else ""
        lengths = {text: len(tokenizer.encode(space + text, verbose=False)) for text in texts}
        texts = sorted((text for text in texts if lengths[text] > 2), key=lengths.__getitem__)
        options = {"truncation": True, "padding": True, "return_special_tokens_mask": True}
        for start in tqdm(range(0, len(texts), _TEXTS_PER_PASS), "BERTScore", delay=3, leave=False):
            batch = texts[start : start + _TEXTS_PER_PASS]
            inputs = tokenizer([space + text for text in batch], return_tensors="pt", **options)
            ids, masks = inputs["input_ids"], inputs["attention_mask"]
            with torch.no_grad(), engine.devices.precision():
                states = model(ids.to(model.device), attention_mask=masks.to(model.device))[0].cpu()
            # The start and end tokens can be matched, but do not count.
            parts = states, masks.float(), 1.0 - inputs["special_tokens_mask"]
            for row, text in enumerate(batch):
                embedded[text] = [part[row, masks[row].bool()] for part in parts]
        return embedded, {text for text in texts if lengths[text] > tokenizer.model_max_length}

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.name, dtype="float32", layer=self.layer)

    @cached_property
    def _encoder(self) -> tuple["PreTrainedTokenizerBase", "PreTrainedModel"]:
        """The tokenizer, which knows the model's limit, and the model up to `layer`."""
        from transformers import AutoModel, AutoTokenizer

        found, config = self._checkpoint, self._checkpoint.config()
        if (self.layer or 0) > (layers := config.num_hidden_layers):
            raise LongtalkError(f"{found.name} has {layers} layers, so no layer {self.layer}.")
        config.num_hidden_layers = layers if self.layer is None else self.layer
        options = {"dtype": "float32", "use_kernels": False, "output_loading_info": True}
        # transformers would list every weight of the layers left out; only missing ones matter.
        with (
            found.loading(),
            patch.object(getLogger("transformers.modeling_utils"), "disabled", True),
        ):
            splitting = encoder_options(found) | {"padding_side": "right"}
            tokenizer = AutoTokenizer.from_pretrained(found.source, **splitting, **found.pin)
            # bert-score takes any text of exactly two tokens to be empty.
            if tokenizer.num_special_tokens_to_add() != 2:
                raise LongtalkError(
                    "BERTScore needs an encoder that adds a start and an end token, as BERT and "
                    f"RoBERTa do; {found.name} does not."
                )
            model, report = AutoModel.from_pretrained(
                found.source, config=config, **options, **found.pin
            )
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise LongtalkError(f"{found.name} lacks {len(missing)} weights, such as {missing[0]}.")
        model = (model.encoder if config.is_encoder_decoder else model).eval()
        # RoBERTa numbers its positions from just after the padding token's id.
        padding = getattr(getattr(model, "embeddings", None), "padding_idx", -1)
        positions = getattr(config, "max_position_embeddings", 0)
        limit = positions - padding - 1 if positions > 0 else 512
        tokenizer.model_max_length = min(tokenizer.model_max_length, limit)
        return tokenizer, engine.kernels.speed_up(model).to(engine.devices.chosen_device())


def as_texts(name: str, texts: Iterable[str]) -> list[str]:
    """The texts as a list, or an error that calls them `name`."""
    # Each of these iterates, but over letters, keys or column names, or in no order.
    if isinstance(texts, str | Mapping | Set | pd.DataFrame) or not isinstance(texts, Iterable):
        raise LongtalkError(f"{name} must be a list of strings, not a {type(texts).__name__}.")
    items = list(texts)
    for position, text in enumerate(items):
        if not isinstance(text, str):
            raise LongtalkError(f"{name}[{position}] is {text!r}, not a string. '' would score 0.")
    return items


def as_pairs(predictions: Iterable[str], references: Iterable[str]) -> list[tuple[str, str]]:
    left, right = as_texts("predictions", predictions), as_texts("references", references)
    if len(left) != len(right):
        raise LongtalkError(f"There are {len(left)} predictions but {len(right)} references.")
    return list(zip(left, right, strict=True))


def _table_name(model: str) -> str:
    owner, _, name = model.partition("/")
    return name if name and owner in _ORIGINAL_OWNERS else model


def _tuned_layer(model: str, cache: ResultCache) -> int | None:
    """bert-score's choice. It is cached, since to import that package is to import torch."""

    def look_up(names: list[str]) -> Iterator[dict[int, bytes]]:
        from bert_score.utils import model2layers

        yield {0: json.dumps(model2layers.get(names[0])).encode()}

    return json.loads(cache.fetch([digest("tuned layer", model)], [_table_name(model)], look_up)[0])


def _baseline(model: str, language: str, layer: int | None) -> np.ndarray:
    """The mean precision, recall and F1 of unrelated sentences."""
    name = f"bert_score/rescale_baseline/{language}/{_table_name(model)}.tsv"
    path = Path(str(distribution("bert-score").locate_file(name)))
    baselines = pd.read_csv(path, index_col="LAYER") if path.is_file() else pd.DataFrame()
    if layer not in baselines.index:
        raise LongtalkError(
            f"bert-score has no baseline for {model} at this layer in language {language!r}. Leave "
            "rescale off, or choose a model that has one."
        )
    return baselines.loc[layer, ["P", "R", "F"]].to_numpy()
