"""The Llama family's forward pass, in fewer calls than transformers' and mostly in place.

It reads the model's own layers, so an adapter takes part. It records no gradients.
"""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.activations import SiLUActivation

from longtalk.lm.engine.attention import Pass, Slots
from longtalk.lm.engine.devices import Numbers, running, send
from longtalk.lm.engine.kernels import MANY_ROWS, SplitProducts

if TYPE_CHECKING:
    from transformers.models.llama.modeling_llama import LlamaRMSNorm


def applies(model: PreTrainedModel) -> bool:
    """Whether this pass is the model's own. It would bypass a hook, or a part that was replaced."""
    if model.config.model_type not in ("llama", "qwen2"):
        return False
    parts = [model.model, model.model.norm, *model.model.layers]
    parts += [part for layer in model.model.layers for part in layer.children()]
    return (
        (model.device.type == "cuda" or (model.device.type, model.dtype) == ("cpu", torch.float32))
        and all(type(part).__module__ == type(model).__module__ for part in parts)
        and all(type(layer.mlp.act_fn) is SiLUActivation for layer in model.model.layers)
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
    sin[:, :, 0].neg_()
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
    with ExitStack() as settings:
        if model.device.type == "cuda":  # A CPU's lanes would put the settings back out of turn.
            settings.enter_context(running(model))
            if isinstance(own, Pass) and len(tokens) > MANY_ROWS and _splits(model):
                settings.enter_context(SplitProducts(model, len(tokens)))
        return model.lm_head(hidden_states(model, own, tokens, positions, wanted))


def _splits(model: PreTrainedModel) -> bool:
    """Split products have been measured on an H100 alone. On many cards they would be slower."""
    hopper = torch.version.cuda and torch.cuda.get_device_capability(model.device) == (9, 0)
    return bool(hopper) and model.dtype == torch.float32 and not getattr(model, "uses_tf32", False)


def _normalise(x: Tensor, norm: "LlamaRMSNorm") -> Tensor:
    return torch.rms_norm(x, x.shape[-1:], norm.weight, norm.variance_epsilon)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """From (tokens, heads * size) to (heads, tokens, size)."""
    halves = x.view(len(x), -1, *cos.shape[2:])
    return halves.flip(2).mul_(sin).addcmul_(halves, cos).flatten(2).transpose(0, 1)
