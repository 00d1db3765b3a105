"""The GPU memory that each notebook of the `paper` profile needs, worked out on the meta device.

    python tests/paper_memory.py

longtalk's own scorer, generator and loss run on tensors that have shapes but no contents, and the
most bytes that are alive at once are counted. It fails if a notebook would not fit the card.

Scoring and generation are counted at the default batch, with requests of `LONGEST` tokens or the
model's window, and training at one example of `max_length`. The models' shapes are those written
out in paper_models.py. CUDA itself, the English encoders and a peer's logits are allowances, and
fragmentation is not counted.
"""

import sys
import weakref
from copy import deepcopy
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import transformers as tf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from longtalk.lm import Decoding
from longtalk.lm.engine import room, weights
from longtalk.lm.engine.generation import PASSES_HELD, generate_batches
from longtalk.lm.engine.scorer import score_shared
from longtalk.lm.engine.tree import Request
from longtalk.lm.model import LEAST_FOR_SCORING
from longtalk.lm.shapes import byte_tokenizer
from longtalk.lm.tokens import Tokens
from longtalk.lm.training import lora
from paper_models import CONFIGS, settings

GB = 2**30
CARD = 22 * GB  # Cards that are sold as 24 GB have from this much to 24.
LONGEST = 8192  # tokens in a request: the profile's largest budget
# These two are allowances, which the meta device cannot tell.
CUDA = GB // 2  # for its context, in each process
ENCODERS = 2 * GB  # for roberta-large, which takes 1.3, and the small English encoders
RETRIEVERS = 6  # that 08_pi_retriever holds at its end


class Peak(TorchDispatchMode):
    """Counts the storages on a model's device as they come and go, beginning with its weights."""

    def __init__(self, model):
        super().__init__()
        self.most, self._now, self._alive, self._device = 0, 0, set(), model.device
        self._count(list(model.parameters()))

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        try:
            result = function(*args, **kwargs or {})
        except (NotImplementedError, RuntimeError) as error:
            if "meta tensor" not in str(error):
                raise
            # The code asked for contents. No size depends on them, so zeros will do.
            return 0 if args[0].ndim == 0 else torch.zeros_like(args[0], device="cpu")
        self._count(tree_leaves(result))
        return result

    def _count(self, values):
        for value in values:
            if isinstance(value, torch.Tensor) and value.device == self._device:
                storage = value.untyped_storage()
                if id(storage) not in self._alive:
                    self._alive.add(id(storage))
                    self._now += storage.nbytes()
                    weakref.finalize(storage, self._free, id(storage), storage.nbytes())
        self.most = max(self.most, self._now)

    def _free(self, key, size):
        self._alive.remove(key)
        self._now -= size


def hollow(config, dtype, kind=tf.AutoModelForCausalLM):
    with torch.device("meta"):
        return kind.from_config(deepcopy(config), dtype=weights.arithmetic(dtype)).eval()


@cache
def running(name, dtype):
    """The peak at the default `batch_tokens`, over the longest request and the fullest batch."""
    config = CONFIGS[name]
    model, size = hollow(config, dtype), room.tokens_in_a_pass(config, dtype, CARD)
    ids = np.full(min(config.max_position_embeddings, LONGEST), 2, np.int32)
    tokens, peak = Tokens(byte_tokenizer(258), False), Peak(model)
    # Prompts that differ only at their ends are all read at once, which is the worst case.
    replies = min(64, max(1, PASSES_HELD * size // len(ids)))
    prompts = [np.append(ids[:-3], np.int32(last)) for last in range(replies)]
    with peak:
        list(score_shared(model, [Request(ids, len(ids) - 1)], max(size, LEAST_FOR_SCORING)))
        list(generate_batches(model, tokens, prompts, Decoding(max_tokens=2), 64, size, True))
    return peak.most


def _learning(model, loss):
    """The peak of one pass with gradient checkpointing, with AdamW's two moments."""
    model.train().activation_checkpointing_enable()
    with Peak(model) as peak:
        loss().backward()
    return peak.most + 2 * sum(p.nbytes for p in model.parameters() if p.requires_grad)


@cache
def training(name, dtype, length, rank):
    """One example of the greatest length, all of it learnt. A micro-batch can shrink to that."""
    lm = SimpleNamespace(checkpoint=SimpleNamespace(pin={}))
    with patch.object(lora, "borrow", lambda _: hollow(CONFIGS[name], dtype)), torch.device("meta"):
        model = lora._with_lora(lm, lora.Lora(rank=rank))
        batch = lora.collate([([2] * (length + 1), length)])
    return _learning(model, lambda: lora.reply_loss(model, batch))


@cache
def training_encoder(name, texts, length):
    model = hollow(CONFIGS[name], "float32", tf.AutoModel)
    ids = torch.zeros(texts, length, dtype=torch.long, device="meta")
    return _learning(model, lambda: model(ids).last_hidden_state.sum())


def models_of(values):
    """Each language model that a notebook may load, with its dtype."""
    name = values["model"]
    if name not in CONFIGS:  # It is an adapter from 07_response_models.
        name = settings()["07_response_models"]["model"]
    found = {(name, values["dtype"])}
    if "second_model" in values:
        found.add((values["second_model"], values.get("second_dtype", values["dtype"])))
    if values.get("answer_model"):
        found.add((values["answer_model"], values["dtype"]))
    return found


def need(values):
    """In bytes: the largest model's weights, and the whole of the notebook's worst moment."""
    sizes = {pair: weights.weight_bytes(CONFIGS[pair[0]], pair[1]) for pair in models_of(values)}
    largest, together = max(sizes.values()), sum(sizes.values())
    if "peers" in values:  # A peer's batch takes four times its logits.
        peer = largest + 4 * values["logits_gb"] * 10**9 + CUDA
        return largest, running(*min(sizes)) + len(values["peers"]) * peer + 2 * CUDA
    # Models that would crowd the card take turns on it.
    crowded = together > room.MOST_FOR_WEIGHTS * CARD
    peaks = [running(*pair) + (0 if crowded else together - size) for pair, size in sizes.items()]
    for stage in {"training", "response_training"} & values.keys():
        length = (values.get("training", {}) | values[stage])["max_length"]
        peaks.append(training(values["model"], values["dtype"], length, values["lora"]["rank"]))
    beside = ENCODERS
    if encoder := values.get("encoder"):
        model = hollow(CONFIGS[encoder], "float32", tf.AutoModel)
        beside = RETRIEVERS * 4 * model.num_parameters()
        texts = 1 + values.get("wide_pool_size", 2)
        length = values["retriever_training"]["max_length"]
        peaks.append(largest + training_encoder(encoder, texts, length))
    return largest, max(peaks) + beside + CUDA


if __name__ == "__main__":
    print("| Notebook | Largest weights, GB | Need, GB |\n|---|---|---|")
    needs = []
    for notebook, values in settings(defaults=True).items():
        # Some have no model, and these two only count its tokens.
        if "model" in values and notebook not in ("01_corpus", "13_build_dataset"):
            largest, most = need(values)
            print(f"| `{notebook}` | {largest / GB:.1f} | {most / GB:.1f} |", flush=True)
            needs.append(most)
    if max(needs) > CARD:
        sys.exit(f"The profile does not fit {CARD // GB} GB.")
