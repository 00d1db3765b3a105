"""Fine-tuning a causal model with LoRA, on the tokens of the replies alone."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from pydantic import Field
from transformers.pytorch_utils import Conv1D

from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, unknown, warn
from longtalk.lm.engine.attention import Pass
from longtalk.lm.engine.devices import send
from longtalk.lm.engine.scorer import reply_logits
from longtalk.lm.engine.tree import PrefixTree, Request
from longtalk.lm.engine.weights import borrow
from longtalk.lm.model import LanguageModel
from longtalk.lm.scoring import Pair
from longtalk.lm.training import Learner, Training, run_stage
from longtalk.settings import AS_WRITTEN, Count, Number, Texts, settings

# What model families call the query, key and value projections; most but the first fuse them.
_QUERY_KEY_VALUE = (
    ("q_proj", "k_proj", "v_proj"),
    *((name,) for name in ("c_attn", "query_key_value", "qkv_proj", "Wqkv")),
)
_CPU_TOKENS, _GPU_EXAMPLES = 512, 8  # in a pass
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
    learner = partial(lora_learner, lm, lora, usual, training.gradient_checkpointing)
    base = {"base": lm.checkpoint.source, "revision": lm.checkpoint.revision, "dtype": lm.dtype}
    about = base | {"chat": lm.tokens.chat, "lora": asdict(lora), "by_token": by_token}
    saved = run_stage(folder, training, learner, examples, episodes, about)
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


def lora_learner(
    lm: LanguageModel, lora: Lora, length: float | None = None, recompute: bool | None = None
) -> Learner:
    """A new adapter over `lm`'s weights, with `reply_loss` as its loss."""
    if lm.dtype == "nf4":
        warn(f"The adapter of {lm.name} is trained on weights rounded to 4 bits, which is lossy.")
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
    tuned = get_peft_model(model, config, revision=lm.checkpoint.pin.get("revision"))
    if lm.device != "cpu":
        return Learner(
            tuned, partial(reply_loss, tuned, length, False), lambda b: len(b) / _GPU_EXAMPLES
        )
    # A pass over the tree cannot be computed again, and its attention has no dropout.
    drops = any(getattr(lm.config, name, 0) for name in ("attention_dropout", "attn_pdrop"))
    loss = partial(reply_loss, tuned, length, not (recompute or drops) and lm.shares_prefixes)
    return Learner(tuned, loss, lambda batch: sum(len(ids) for ids, _ in batch) / _CPU_TOKENS)


def reply_loss(
    tuned: PeftModel, length: float | None, share: bool, examples: Sequence[Example]
) -> torch.Tensor:
    """The mean, over examples, of each reply's cross-entropy, divided by `length` or by its own.

    With `share`, one pass over their prefix tree has no padding, and logits at the replies alone.
    """
    model, sizes = tuned.get_base_model(), [size for _, size in examples]
    requests = [Request(np.array(ids), size) for ids, size in examples]
    if share:
        tree = PrefixTree(requests)
        logits = Pass(tree, None, len(tree.tokens)).run(model, np.concatenate(tree.predictors))
    else:
        logits = torch.cat([*reply_logits(model, requests)])
    targets = send([token for ids, size in examples for token in ids[-size:]], logits.device)
    losses = torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")
    return torch.stack([own.sum() / (length or len(own)) for own in losses.split(sizes)]).mean()
