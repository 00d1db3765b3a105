"""The Llama family's forward pass on a CPU, in a third of transformers' calls and mostly in place.

It reads the model's own layers, so an adapter takes part. It records no gradients.
"""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from longtalk.lm.engine.attention import Pass, Slots
from longtalk.lm.engine.devices import Numbers, send
from longtalk.lm.engine.kernels import linear

# The logits of this many words at a time stay in the processor's cache until they are summed.
WORDS_AT_A_TIME = 1536


def applies(model: PreTrainedModel) -> bool:
    """Whether this pass is the model's own. It would bypass a hook, or a part that was replaced."""
    if model.config.model_type not in ("llama", "qwen2") or model.config.hidden_act != "silu":
        return False
    parts = [model.model, model.model.norm, *model.model.layers]
    parts += [part for layer in model.model.layers for part in layer.children()]
    return (
        (model.device.type, model.dtype) == ("cpu", torch.float32)
        and all(type(part).__module__ == type(model).__module__ for part in parts)
        and isinstance(model.lm_head, torch.nn.Linear)
        and model.lm_head.bias is None
        and not any(
            m._forward_hooks or m._forward_pre_hooks or "forward" in vars(m)
            for m in model.modules()
        )
    )


def hidden_states(
    model: PreTrainedModel, own: Pass | Slots, tokens: Numbers, positions: Numbers, wanted: Numbers
) -> Tensor:
    """What the output layer reads at the `wanted` of these tokens."""
    body, device = model.model, model.device
    x = body.embed_tokens(send(tokens, device))
    # A head's two halves turn about each other, so they get a dimension of their own.
    cos, sin = (
        part.view(len(x), 1, 2, -1) for part in body.rotary_emb(x, send(positions, device)[None])
    )
    sin = sin * torch.tensor([[-1.0], [1.0]])
    layers = list(body.layers)[: model.config.num_hidden_layers]
    size, scaling = layers[0].self_attn.head_dim, layers[0].self_attn.scaling
    scaled = cos * scaling, sin * scaling
    for layer in layers:
        attention, mlp = layer.self_attn, layer.mlp
        normed = _normalise(x, layer.input_layernorm)
        query = _rotate(attention.q_proj.forward(normed), *scaled)
        key = _rotate(attention.k_proj.forward(normed), cos, sin)
        value = attention.v_proj.forward(normed).view(len(x), -1, size).transpose(0, 1)
        mixed = own.attend(query, key, value, vars(attention).get("sliding_window"), None)
        if layer is layers[-1]:  # The other tokens were needed only for their keys and values.
            kept = send(wanted, device)
            x, mixed = x[kept], mixed[kept]
        x += attention.o_proj.forward(mixed.flatten(1))
        normed = _normalise(x, layer.post_attention_layernorm)
        gate = torch.nn.functional.silu(mlp.gate_proj.forward(normed), inplace=True)
        x += mlp.down_proj.forward(gate.mul_(mlp.up_proj.forward(normed)))
    return _normalise(x, body.norm)


def logits(
    model: PreTrainedModel, own: Pass | Slots, tokens: Numbers, positions: Numbers, wanted: Numbers
) -> Tensor:
    """As `attention.feed` gives them."""
    return model.lm_head(hidden_states(model, own, tokens, positions, wanted))


def logprobs(
    model: PreTrainedModel, hidden: Tensor, rows: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """The log-probability of each target after its row of the `hidden_states`."""
    words, (row, target) = model.lm_head.weight, send(np.stack([rows, targets]), model.device)
    chosen, totals = torch.empty(len(row)), []
    for first in range(0, len(words), WORDS_AT_A_TIME):
        part = linear(hidden, words[first : first + WORDS_AT_A_TIME])
        here = (first <= target) & (target < first + WORDS_AT_A_TIME)
        chosen[here] = part[row[here], target[here] - first]
        top = part.amax(-1, keepdim=True)
        totals.append(part.sub_(top).exp_().sum(-1, keepdim=True).double().log_().add_(top))
    return (chosen - torch.cat(totals, -1).logsumexp(-1)[row]).numpy()


def _normalise(x: Tensor, norm: torch.nn.Module) -> Tensor:
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    mean_square = length.square_().div_(x.shape[-1]).add_(norm.variance_epsilon)
    return (x * mean_square.rsqrt_()).mul_(norm.weight)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """From (tokens, heads * size) to (heads, tokens, size)."""
    halves = x.view(len(x), -1, *cos.shape[2:])
    return halves.flip(2).mul_(sin).addcmul_(halves, cos).flatten(2).transpose(0, 1)
