"""Loading weights: one copy for a model and its adapters, and no more copies than fit."""

import gc
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol
from weakref import WeakKeyDictionary

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, PreTrainedConfig, PreTrainedModel

from longtalk.errors import LongtalkError
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.engine.devices import capacity, is_out_of_memory, tolerance

# The share of a device that several models' weights may fill. The rest is for their passes.
MOST_FOR_WEIGHTS = 0.75


class Borrower(Protocol):
    """What is needed here of a `LanguageModel`."""

    checkpoint: Checkpoint
    adapter: Checkpoint | None
    config: PreTrainedConfig
    device: str
    dtype: str

    def unload(self) -> None: ...


@dataclass(eq=False)
class _Copy:
    model: PreTrainedModel
    key: tuple[str, ...] | None
    """None for a copy that is lent to nobody else."""
    sums: list[float]

    def has_changed(self) -> bool:
        """A user may change a plain model's weights in place."""
        return self.key is not None and self.sums != _sums(self.model)


# A copy lives as long as some model has borrowed it.
borrowed: WeakKeyDictionary[Borrower, _Copy] = WeakKeyDictionary()


def borrow(lm: Borrower, private: bool = False) -> PreTrainedModel:
    """A model's base, over weights that are in memory already if there are any.

    Two plain models never share a copy. A `private` one has weights that its user may rewrite.
    """
    key = None if private else (lm.checkpoint.source, lm.checkpoint.revision, lm.device, lm.dtype)
    owned = {c for user, c in borrowed.items() if not (user is lm or user.adapter or lm.adapter)}
    alike = (c for c in borrowed.values() if key and c.key == key and c not in owned)
    copy = next((c for c in alike if not c.has_changed()), None)
    del owned, alike  # They would keep weights alive that must make way.
    if copy is None:
        _make_room(lm)
        model = load(lm.checkpoint, lm.config, lm.device, lm.dtype)
        copy = _Copy(model, key, _sums(model))
    borrowed[lm] = copy
    return copy.model if private else _with_same_weights(copy.model)


def _make_room(lm: Borrower) -> None:
    """Unload other models, the earliest first, until there is room for this one."""
    with lm.checkpoint.explained():
        size = weight_bytes(lm.config, lm.dtype)
    if size > capacity(lm.device):  # Linux would end the process without an error.
        raise LongtalkError(too_large(lm.checkpoint.name, lm.config, lm.device, lm.dtype))
    most = MOST_FOR_WEIGHTS * capacity(lm.device) - size
    users = [user for user in borrowed if user.device == lm.device]
    while (
        users
        and sum(c.model.get_memory_footprint() for c in {*map(borrowed.get, users)} if c) > most
    ):
        users.pop(0).unload()
        gc.collect()  # Hooks tie a model's layers in cycles.
        torch.cuda.empty_cache()


def _sums(model: PreTrainedModel) -> list[float]:
    return [float(weight.data.sum(dtype=torch.float32)) for weight in model.parameters()]


def load(found: Checkpoint, config: PreTrainedConfig, device: str, dtype: str) -> PreTrainedModel:
    """A new transformers model, checked to be complete and causal. If it does not fit, the error
    gives its size in each smaller dtype."""
    # The fused kernel leaves out Gemma-2's cap on attention scores.
    capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
    with found.loading():
        try:
            model, loading = AutoModelForCausalLM.from_pretrained(
                found.source,
                dtype=arithmetic(dtype),
                device_map=device,
                attn_implementation="eager" if capped else None,
                output_loading_info=True,
                use_kernels=False,  # On CUDA it would download them.
                quantization_config=_four_bits() if dtype == "nf4" else None,
                **found.pin,
            )
            # What the GPUs cannot hold would be fetched again for every pass.
            if device == "auto" and any(p.is_meta or p.is_cpu for p in model.parameters()):
                raise MemoryError
            _require_causal(model.eval(), found.name, sorted(loading["missing_keys"]))
        except (RuntimeError, MemoryError, OSError) as error:
            if is_out_of_memory(error):
                cause = "Out of memory while loading"
            elif "during automatic conversion" in str(error):  # transformers only logs the cause.
                cause = "The weights could not be converted, most often for lack of memory"
            else:
                raise
            advice = too_large(found.name, config, device, dtype)
            raise LongtalkError(f"{cause}. {advice}") from error
    return model


def arithmetic(dtype: str) -> torch.dtype:
    """The type of a model's activations, keys and values."""
    return getattr(torch, {"nf4": "bfloat16", "tf32": "float32"}.get(dtype, dtype))


def weight_bytes(config: PreTrainedConfig, dtype: str) -> int:
    """Worked out on the meta device, so that nothing is downloaded or allocated."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(deepcopy(config))
    if dtype != "nf4":
        return model.num_parameters() * arithmetic(dtype).itemsize
    # The embeddings and the head keep 16 bits, and the other weights' scales add an eighth of one.
    ends = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    return sum(p.numel() * (128 if p in ends else 33) for p in model.parameters()) // 64


def too_large(name: str, config: PreTrainedConfig, device: str, dtype: str) -> str:
    """A model's size, and the ways to make it fit."""

    def size(dtype: str) -> str:
        return f"{weight_bytes(config, dtype) / 2**30:.3g} GB"

    smaller = {4: ["bfloat16", "nf4"], 2: ["nf4"] * (dtype != "nf4")}
    ways = [f"dtype={d!r} ({size(d)}, lossy)" for d in smaller[arithmetic(dtype).itemsize]]
    ways += ["several GPUs (device='auto' or LONGTALK_DEVICE=auto)"] * device.startswith("cuda")
    return (
        f"{name}'s weights take {size(dtype)} in {dtype} on {device}. Free that much, or use "
        f"{' or '.join([*ways, 'a smaller model'])}."
    )


def _with_same_weights(model: PreTrainedModel) -> PreTrainedModel:
    """A model with layers of its own, which peft may replace, over the same memory."""
    # Some quantised models keep their weights in buffers.
    kept: dict[int, object] = {id(buffer): buffer.detach() for buffer in model.buffers()}
    for weight in model.parameters():
        if type(weight) is torch.nn.Parameter:
            kept[id(weight)] = torch.nn.Parameter(weight.data, weight.requires_grad)
        else:  # A quantised weight comes with its scales.
            kept |= {id(part): part for part in (weight, *vars(weight).values())}
    return deepcopy(model, kept)


def changes_its_base(adapter: Checkpoint) -> bool:
    """Some adapters bring biases or embeddings, and PiSSA and its kin rewrite the weights."""
    from peft import PeftConfig, load_peft_weights

    with adapter.loading():
        config = PeftConfig.from_pretrained(adapter.source)
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise LongtalkError(f"{adapter.name} acts on the prompt, which is not supported.")
        only_lora = all(".lora_" in name for name in load_peft_weights(adapter.source, "cpu"))
    start = getattr(config, "init_lora_weights", "")
    return adapter.has_tokenizer or not only_lora or start not in (True, False, "gaussian")


def adapted(model: PreTrainedModel, adapter: Checkpoint, vocabulary: int) -> PreTrainedModel:
    """The adapter stays beside the weights and is never merged, since other models read them.

    The embeddings take the size that they were saved in, or grow to the tokenizer's `vocabulary`.
    """
    from peft import PeftModel, load_peft_weights

    embeddings = model.get_input_embeddings()
    layer = next(name for name, module in model.named_modules() if module is embeddings)
    with adapter.loading():
        saved = (
            len(weight)
            for name, weight in load_peft_weights(adapter.source, "cpu").items()
            if f".{layer}." in name and name.endswith(".weight")
        )
        rows = len(embeddings.weight)
        if (size := next(saved, max(rows, vocabulary * adapter.has_tokenizer))) != rows:
            model.resize_token_embeddings(size)
        # peft would read the adapter onto the first GPU.
        tuned = PeftModel.from_pretrained(model, adapter.source, torch_device="cpu")
        return tuned.get_base_model().eval()


def _four_bits() -> BitsAndBytesConfig:
    if not find_spec("bitsandbytes"):
        raise LongtalkError("dtype='nf4' needs bitsandbytes: pip install '.[nf4]' in the checkout.")
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=torch.bfloat16,
    )


def _require_causal(model: PreTrainedModel, name: str, missing: list[str]) -> None:
    """transformers also opens encoders as causal models, and fills missing weights at random."""
    if missing:
        raise LongtalkError(f"{name} is no complete causal language model: it lacks {missing[0]}.")
    with torch.inference_mode():
        ids = torch.tensor([[5, 6, 7], [5, 8, 9]], device=model.device)
        first, second = model(ids, use_cache=False).logits[:, 0].float()
    if (first - second).abs().max() > tolerance(model):
        raise LongtalkError(f"{name} reads ahead, so it is no causal language model.")
