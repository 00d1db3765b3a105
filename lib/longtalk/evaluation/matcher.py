"""BERTScore's model: texts to token vectors, which bert-score then matches.

Loading and tokenizing are done here because under transformers 5 bert-score's own crashes on an
empty text or a tokenizer without a length limit, and silently drops RoBERTa's leading space.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from bert_score.utils import greedy_cos_idf
from transformers import AutoConfig, AutoModel, AutoTokenizer, GPT2Tokenizer, RobertaTokenizer
from transformers.utils import logging

from longtalk.bars import tqdm
from longtalk.errors import LongtalkError
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.engine.devices import chosen_device
from longtalk.lm.engine.kernels import speed_up
from longtalk.lm.vocabulary import encoder_options

BATCH_TOKENS = 2048


class Embedded(NamedTuple):
    vectors: torch.Tensor
    weights: torch.Tensor  # 0 for the start and end tokens, which can be matched but do not count
    cut: bool


class Matcher:
    """An encoder cut off at `layer`, or whole if that is None, with its tokenizer."""

    def __init__(self, checkpoint: Checkpoint, layer: int | None) -> None:
        with checkpoint.loading():
            options = encoder_options(checkpoint) | checkpoint.pin
            self.tokenizer = AutoTokenizer.from_pretrained(checkpoint.source, **options)
            # bert-score takes any text of exactly two tokens to be empty.
            if self.tokenizer.num_special_tokens_to_add() != 2:
                raise LongtalkError(
                    "BERTScore needs an encoder that adds a start and an end token, as BERT and "
                    f"RoBERTa do; {checkpoint.name} does not."
                )
            self.model = speed_up(_load_encoder(checkpoint, layer)).to(chosen_device())
        self.limit = min(self.tokenizer.model_max_length, _positions(self.model))
        self.prefix = " " if isinstance(self.tokenizer, GPT2Tokenizer | RobertaTokenizer) else ""

    def match(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[float, float, float, bool]]:
        """For each pair its precision, recall and F1, and whether either text was too long."""
        embedded = self._embed(list(dict.fromkeys(text for pair in pairs for text in pair)))
        for prediction, reference in pairs:
            left, right = embedded[prediction], embedded[reference]
            if not (left.weights.any() and right.weights.any()):
                yield 0.0, 0.0, 0.0, False
                continue
            # One pair at a time: in a batch, padding has a similarity of 0 and beats any below it.
            precision, recall, f1 = greedy_cos_idf(*_arguments(right), *_arguments(left))
            yield precision.item(), recall.item(), f1.item(), left.cut or right.cut

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> dict[str, Embedded]:
        spaced = [self.prefix + text if text else "" for text in texts]
        # One token more than fits shows which texts are too long.
        probe = self.tokenizer(spaced, truncation=True, max_length=self.limit + 1)
        lengths = [len(ids) for ids in probe["input_ids"]]
        waiting = sorted(range(len(texts)), key=lambda index: -lengths[index])
        embedded = {}
        with tqdm(total=len(texts), desc="BERTScore", unit="text", delay=3, leave=False) as bar:
            while waiting:
                size = max(BATCH_TOKENS // lengths[waiting[0]], 1)
                batch, waiting = waiting[:size], waiting[size:]
                encoded = self._encode([spaced[index] for index in batch])
                for index, (vectors, weights) in zip(batch, encoded, strict=True):
                    embedded[texts[index]] = Embedded(vectors, weights, lengths[index] > self.limit)
                bar.update(len(batch))
        return embedded

    def _encode(self, texts: list[str]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        inputs = self.tokenizer(
            texts,
            truncation=True,
            max_length=self.limit,
            padding=True,
            padding_side="right",
            return_special_tokens_mask=True,
            return_tensors="pt",
        )
        ids, mask = (inputs[name].to(self.model.device) for name in ("input_ids", "attention_mask"))
        states = self.model(ids, attention_mask=mask)[0].cpu()
        weights = 1.0 - inputs["special_tokens_mask"]
        for row, real in enumerate(inputs["attention_mask"].bool()):
            yield states[row, real], weights[row, real]


def _arguments(text: Embedded) -> tuple[torch.Tensor, ...]:
    """A text as a batch of one. These are copies, because bert-score scales them in place."""
    weights = text.weights[None].clone()
    return text.vectors[None].clone(), torch.ones_like(weights), weights


def _load_encoder(checkpoint: Checkpoint, layer: int | None) -> Any:
    """The model up to `layer`, in float32."""
    config = AutoConfig.from_pretrained(checkpoint.source, **checkpoint.pin)
    if layer is not None:
        if layer > config.num_hidden_layers:
            raise LongtalkError(
                f"{checkpoint.name} has {config.num_hidden_layers} layers, so no layer {layer}."
            )
        config.num_hidden_layers = layer
    # transformers would list every weight of the layers left out; only missing ones matter.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        model, report = AutoModel.from_pretrained(
            checkpoint.source,
            config=config,
            dtype=torch.float32,
            output_loading_info=True,
            use_kernels=False,
            **checkpoint.pin,
        )
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise LongtalkError(
            f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}."
        )
    return (model.encoder if config.is_encoder_decoder else model).eval()


def _positions(model: Any) -> int:
    """How many tokens the model can read."""
    positions = getattr(model.config, "max_position_embeddings", 0)
    # RoBERTa numbers its positions from just after the padding token's id.
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", -1)
    return positions - padding - 1 if positions > 0 else 512
