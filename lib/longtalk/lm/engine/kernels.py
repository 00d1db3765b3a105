"""Faster matrix products on a CPU. The arithmetic stays float32.

Fused attention, other block sizes, huge pages and skipping the last layer gain too little on a CPU
to be worth their code.
"""

import ctypes
import itertools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar
from weakref import WeakSet

import torch
from transformers.pytorch_utils import Conv1D

from longtalk.lm.engine.threads import share_cores

Model = TypeVar("Model", bound=torch.nn.Module)
PACKED_BYTES = 1 << 30
"""The most memory to spend on a second copy of the weights."""
_GLIBC = platform.libc_ver()[0] == "glibc"
_passes = itertools.count(1)
_packed: WeakSet["_Fast"] = WeakSet()


@cache
def _kernel() -> str:
    """Which library multiplies float32 matrices fastest on this CPU. Torch's own is MKL."""
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        # MKL leaves AVX-512 unused on AMD processors, at less than half the speed.
        return "onednn" if _onednn_works(packed=False) else "torch"
    # NumPy's OpenBLAS is a quarter faster on AMD with AVX2, but its threads fight with torch's.
    alone = os.environ.get("OMP_NUM_THREADS") == "1" and "OPENBLAS_NUM_THREADS" not in os.environ
    return "numpy" if alone else "torch"


@cache
def _onednn_works(packed: bool) -> bool:
    """These calls are private to torch, so any release may drop or change them."""
    values = torch.arange(96, dtype=torch.float32, device="cpu").sin()
    x, weight, bias = values[:48].view(2, 3, 8), values[48:88].view(5, 8), values[88:93]
    # Attention's values and GPT-2's weights come transposed.
    cases = (weight, bias), (weight.T.contiguous().T, None)
    try:
        return all(
            torch.allclose(
                _onednn(x, _pack(matrix) if packed else matrix, added),
                torch.nn.functional.linear(x, matrix, added),
                atol=1e-5,
            )
            for matrix, added in cases
        )
    except Exception:
        return False


def _onednn(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _pack(weight: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, 512)


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`torch.nn.functional.linear`, by the fastest kernel."""
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and x.numel() > 0
    kernel = _kernel() if plain and not torch.is_grad_enabled() else "torch"
    if kernel == "onednn" or weight.is_mkldnn:
        return _onednn(x, weight, bias)
    if kernel == "numpy":
        rows = x.reshape(-1, x.shape[-1]).numpy() @ weight.numpy().T
        product = torch.from_numpy(rows).view(*x.shape[:-1], -1)
        return product if bias is None else product.add_(bias)
    return torch.nn.functional.linear(x, weight, bias)


class _Fast(torch.nn.Module):
    weight: torch.Tensor
    bias: torch.nn.Parameter
    packed: tuple[float, torch.Tensor] | None = None
    """The weight's sum when it was packed, and the result."""
    uses_packed = False

    @property
    def matrix(self) -> torch.Tensor:
        return self.weight.T if isinstance(self, Conv1D) else self.weight  # GPT-2's is transposed

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(
            x, self.packed[1] if self.packed and self.uses_packed else self.matrix, self.bias
        )


class _FastLinear(_Fast, torch.nn.Linear):
    pass


class _FastConv1D(_Fast, Conv1D):
    pass


@cache
def tune_memory() -> None:
    """Set oneDNN's caches and glibc's allocator for large tensors, in the whole process."""
    # oneDNN keeps a compiled kernel for every shape, and attention has many: gigabytes, uncapped.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    # glibc would hand each large tensor back to the system, only to fault it in again.
    if _GLIBC:
        m_trim_threshold, m_mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(m_mmap_threshold, 128 << 20):
            mallopt(m_mmap_threshold, 32 << 20)  # the most that an older glibc takes
        mallopt(m_trim_threshold, 512 << 20)


def tidy_memory(every: int = 6) -> None:
    """Call after each pass. Logits of many sizes leave holes in the heap, which glibc keeps."""
    if _GLIBC and next(_passes) % every == 0:  # the next pass is an eighth slower
        ctypes.CDLL(None).malloc_trim(0)


def speed_up(model: Model) -> Model:
    """Send a model's linear layers through `linear`, in place. Its weights are untouched."""
    tune_memory()
    share_cores()
    tidy_memory(every=1)  # what training or loading has left
    faster = {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))
    return model


@contextmanager
def packed_weights(model: torch.nn.Module) -> Iterator[None]:
    """Within this, oneDNN reads a small model's weights from copies in its own layout.

    The copies are kept until another model is run, and made anew if someone has changed a weight.
    """
    layers = [module for module in model.modules() if isinstance(module, _Fast)]
    fit = all(layer.weight.is_cpu and layer.weight.dtype == torch.float32 for layer in layers)
    small = sum(layer.weight.nbytes for layer in layers) <= PACKED_BYTES
    for idle in [layer for layer in set(_packed).difference(layers) if not layer.uses_packed]:
        idle.packed = None
    _packed.update(layers)
    packs = fit and small and _kernel() == "onednn" and _onednn_works(packed=True)
    try:
        for layer in layers if packs else ():
            total = float(layer.weight.detach().sum())
            if not layer.packed or layer.packed[0] != total:
                layer.packed = total, _pack(layer.matrix.detach())
            layer.uses_packed = True
        yield
    finally:
        for layer in layers:
            layer.uses_packed = False
