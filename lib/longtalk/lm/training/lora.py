"""Fine-tuning a causal model with LoRA, on the tokens of the replies alone."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import torch
from peft import LoraConfig, get_peft_model
from pydantic import Field
from transformers import PreTrainedModel, Trainer, TrainingArguments
from transformers.pytorch_utils import Conv1D

from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, unknown, warn
from longtalk.lm.engine.weights import borrow
from longtalk.lm.model import LanguageModel
from longtalk.lm.scoring import Pair
from longtalk.lm.training.stages import Training, run_stage
from longtalk.settings import AS_WRITTEN, Count, Number, Texts, settings

# What model families call the query, key and value projections; most but the first fuse them.
_QUERY_KEY_VALUE = (
    ("q_proj", "k_proj", "v_proj"),
    *((name,) for name in ("c_attn", "query_key_value", "qkv_proj", "Wqkv")),
)
_IGNORED = -100
Example = tuple[list[int], int]
"""Token ids, and how many of the last are learnt."""


@settings
class Lora:
    """The shape of an adapter. Its output is scaled by `alpha` over `rank`."""

    rank: Count = 8
    alpha: Count = 16
    dropout: Annotated[Number, Field(ge=0, lt=1), AS_WRITTEN] = 0.05
    targets: Annotated[Texts, Field(min_length=1)] | None = None
    """The names of linear layers. By default the model's own query, key and value."""


def train_adapter(
    lm: LanguageModel,
    pairs: Iterable[Pair],
    folder: str | Path,
    training: Training,
    lora: Lora | None = None,
    *,
    episodes: Iterable[Episode | Item | str] = (),
    by_token: bool = False,
) -> LanguageModel:
    """`lm` with an adapter that has learnt each (prompt, reply), and to end the reply there.

    `lm` itself is left as it is. Give the pairs' `episodes` or replies, so that `measure` leaves
    them out.
    Each reply weighs alike, as in PI, or with `by_token` each token: else, among long answers, a
    one-word one such as "none" would outweigh them all.
    With `lm` in dtype="nf4" this is 4-bit LoRA, which is lossy.

    >>> training = Training(epochs=1, batch_size=2, learning_rate=1e-3, max_length=512)
    >>> tuned = train_adapter(lm, [("Ann: Hi.\\nBob:", " Hello.")], "adapters/mine", training)
    """
    if lm.adapter:
        raise LongtalkError(f"{lm.name} has an adapter already; train from its base model.")
    lora, examples = lora or Lora(), _examples(lm, list(pairs), training.max_length)
    usual = fmean(learnt for _, learnt in examples) if by_token and examples else None

    def make_trainer(checkpoints: Path, training: Training) -> Trainer:
        if lm.dtype == "nf4":
            warn(f"{Path(folder).name} is trained on weights rounded to 4 bits, which is lossy.")
        # On a CPU, padding costs more than a batch saves.
        micro_batch = 1 if lm.device == "cpu" else 8
        return _ReplyTrainer(
            _with_lora(lm, lora),
            training.arguments(TrainingArguments, checkpoints, lm.device, micro_batch),
            data_collator=partial(collate, length=usual),
            train_dataset=examples,
        )

    base = {"base": lm.checkpoint.source, "revision": lm.checkpoint.revision, "dtype": lm.dtype}
    about = base | {"chat": lm.tokens.chat, "lora": asdict(lora), "by_token": by_token}
    saved = run_stage(
        folder, training, make_trainer, examples=examples, episodes=episodes, about=about
    )
    if lm.scheduler:  # The workers score, so the weights are needed here no more.
        lm.unload()
    return lm.with_adapter(saved)


def _examples(lm: LanguageModel, pairs: list[Pair], max_length: int) -> list[Example]:
    # The same ids as in scoring, so the end of the line is encoded apart.
    end = [lm.tokens.tokenizer.eos_token_id] if lm.tokens.chat else lm.tokens.replies(["\n"])[0]
    whole = [
        ([*prompt.tolist(), *reply.tolist(), *map(int, end)], len(reply) + len(end))
        for prompt, reply in lm.encode(pairs)
    ]
    limit = min(max_length, lm.window)
    examples = [example for example in whole if len(example[0]) - len(end) <= limit]
    if long := len(whole) - len(examples):
        warn(f"{long} of {len(whole)} training examples exceed {limit} tokens, and are left out.")
    return examples


def _with_lora(lm: LanguageModel, lora: Lora) -> torch.nn.Module:
    model = borrow(lm)
    layers = {
        name.rpartition(".")[2]: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
    }
    usual = (names for names in _QUERY_KEY_VALUE if layers.keys() >= set(names))
    targets = lora.targets or next(usual, _QUERY_KEY_VALUE[0])
    for name in targets:
        if name not in layers:  # peft would skip it, so long as another matches
            raise unknown("LoRA target", name, layers)
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(targets),
        fan_in_fan_out=isinstance(layers[targets[0]], Conv1D),
    )
    # peft makes a set of these, whose order would give the same adapter another revision each time.
    config.target_modules = sorted(targets)
    return get_peft_model(model, config, revision=lm.checkpoint.pin.get("revision"))


def collate(examples: Sequence[Example], length: float | None = None) -> dict[str, torch.Tensor]:
    """Padded on the left, so that all replies end together and few positions need logits.

    `length` divides each reply's summed loss, in place of its own.
    """

    def padded(rows: list[list[int]], filler: int) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([[filler] * (width - len(row)) + row for row in rows])

    mask = padded([[1] * (len(ids) - 1) for ids, _ in examples], 0)
    return {
        "input_ids": padded([ids[:-1] for ids, _ in examples], 0),
        "attention_mask": mask,
        "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
        "targets": padded([ids[-learnt:] for ids, learnt in examples], _IGNORED),
        "lengths": torch.tensor([length or learnt for _, learnt in examples]),
    }


def reply_loss(model: PreTrainedModel, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """The mean, over examples, of each reply's cross-entropy per token."""
    targets = batch["targets"]
    base = model.get_base_model() if hasattr(model, "get_base_model") else model
    offered = batch | {"logits_to_keep": targets.shape[1], "use_cache": False}
    takes = inspect.signature(base.forward).parameters
    logits = model(**{name: value for name, value in offered.items() if name in takes}).logits
    losses = torch.nn.functional.cross_entropy(
        logits[:, -targets.shape[1] :].float().flatten(0, 1),
        targets.flatten(),
        ignore_index=_IGNORED,
        reduction="none",
    )
    return (losses.view_as(targets).sum(1) / batch["lengths"]).mean()


class _ReplyTrainer(Trainer):
    def compute_loss(
        self, model: torch.nn.Module, inputs: dict[str, torch.Tensor], **_: object
    ) -> torch.Tensor:
        return reply_loss(model, inputs)
