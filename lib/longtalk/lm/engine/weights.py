"""Loading weights: one copy for a model and its adapters, and no more copies than fit."""

import gc
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, PreTrainedConfig, PreTrainedModel

from longtalk.errors import LongtalkError
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.engine.devices import capacity, is_out_of_memory, tolerance
from longtalk.lm.engine.kernels import return_free_memory, speed_up

if TYPE_CHECKING:
    from longtalk.lm.model import LanguageModel

# The share of a device that several models' weights may fill. The rest is for their passes.
MOST_FOR_WEIGHTS = 0.75
_TOO_LARGE = (
    "That is too much for the device. Use a smaller model, several GPUs (device='auto' or "
    "LONGTALK_DEVICE=auto), or a lossy dtype: 'bfloat16' takes half of float32, and 'nf4' a sixth."
)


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
borrowed: WeakKeyDictionary["LanguageModel", _Copy] = WeakKeyDictionary()


def borrow(lm: "LanguageModel", private: bool = False) -> PreTrainedModel:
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
        # This lays some weights out anew, which would change their sums by rounding.
        model = speed_up(load(lm.checkpoint, lm.config, lm.device, lm.dtype))
        copy = _Copy(model, key, _sums(model))
    borrowed[lm] = copy
    # Its layers are its own, so that peft may replace them, but their tensors are shared.
    tensors = (*copy.model.parameters(), *copy.model.buffers())
    return copy.model if private else deepcopy(copy.model, {id(x): x for x in tensors})


def give_back(lm: "LanguageModel") -> None:
    """End a model's loan. The last to do so frees the weights."""
    if borrowed.pop(lm, None):
        return_free_memory()


def _make_room(lm: "LanguageModel") -> None:
    """Unload other models, the earliest first, until there is room for this one."""
    with lm.checkpoint.explained(), torch.device("meta"):  # Nothing is downloaded or allocated.
        parameters = AutoModelForCausalLM.from_config(deepcopy(lm.config)).num_parameters()
    size = parameters * (0.5 if lm.dtype == "nf4" else arithmetic(lm.dtype).itemsize)
    if size > capacity(lm.device):  # Linux would end the process without an error.
        raise LongtalkError(f"{lm.checkpoint.name} takes {size / 2**30:.3g} GB. {_TOO_LARGE}")
    others = [user for user in borrowed if user.device == lm.device]
    while others:
        held = sum(copy.model.get_memory_footprint() for copy in {borrowed[o] for o in others})
        if held + size <= MOST_FOR_WEIGHTS * capacity(lm.device):
            break
        others.pop(0).unload()
        gc.collect()  # Hooks tie a model's layers in cycles.
        torch.cuda.empty_cache()


def _sums(model: PreTrainedModel) -> list[float]:
    return [float(weight.data.sum(dtype=torch.float32)) for weight in model.parameters()]


def load(found: Checkpoint, config: PreTrainedConfig, device: str, dtype: str) -> PreTrainedModel:
    """A new transformers model, checked to be complete and causal."""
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
                trust_remote_code=False,
                use_kernels=False,  # On CUDA it would download them.
                quantization_config=_four_bits() if dtype == "nf4" else None,
                **found.pin,
            )
            # What the GPUs cannot hold would be fetched again for every pass.
            if device == "auto" and any(p.is_meta or p.is_cpu for p in model.parameters()):
                raise MemoryError
        except (RuntimeError, MemoryError, OSError) as error:
            # transformers only logs why a conversion failed, which is most often this.
            if is_out_of_memory(error) or "during automatic conversion" in str(error):
                raise LongtalkError(f"Out of memory loading {found.name}. {_TOO_LARGE}") from error
            raise
    # On some CPUs bitsandbytes would repack 4-bit weights into a layout that spoils gradients.
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            vars(module)["support_avx512bf16_for_cpu"] = False
    _require_causal(model.eval(), found.name, sorted(loading["missing_keys"]))
    return model


def arithmetic(dtype: str) -> torch.dtype:
    """The type of a model's activations, keys and values."""
    return getattr(torch, {"nf4": "bfloat16", "tf32": "float32"}.get(dtype, dtype))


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
