"""Where and in what precision a model runs."""

import ctypes
import os
import platform
from functools import cache
from typing import TypeVar

import torch
from transformers.pytorch_utils import Conv1D

from longtalk.errors import LongtalkError, unknown

Model = TypeVar("Model", bound=torch.nn.Module)
DTYPES = ("float32", "bfloat16", "float16")


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def choose(device: str | None, dtype: str | None) -> tuple[str, str]:
    """Fill in the device and dtype that the caller left open."""
    device = device or best_device()
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise LongtalkError(f"The device {device!r} cannot be used: {cause}") from error
    if dtype is None:
        # A checkpoint's own dtype is ignored: bfloat16 on a CPU makes scores depend on batching.
        halve = device.startswith("cuda") and torch.cuda.is_bf16_supported(False)
        dtype = "bfloat16" if halve else "float32"
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    return device, dtype


def smaller_batch(size: int, error: BaseException) -> int:
    """The batch size to try after `error`. Any error but a lack of memory is raised again."""
    signs = ("out of memory", "can't allocate memory")
    if not isinstance(error, MemoryError) and not any(s in str(error).lower() for s in signs):
        raise error
    if size <= 1:
        raise LongtalkError(
            "Out of memory even at the smallest batch. Use a smaller model or less history."
        ) from error
    return size // 2


@cache
def _kernel() -> str:
    """Which library multiplies float32 matrices fastest on this CPU. Torch's own is MKL."""
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        # MKL leaves AVX-512 unused on AMD processors, at less than half the speed.
        onednn = torch.backends.mkldnn.is_available()
        return "onednn" if onednn and hasattr(torch.ops.mkldnn, "_linear_pointwise") else "torch"
    # NumPy's OpenBLAS is a quarter faster on AMD with AVX2, but its threads fight with torch's.
    alone = os.environ.get("OMP_NUM_THREADS") == "1" and "OPENBLAS_NUM_THREADS" not in os.environ
    return "numpy" if alone else "torch"


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`torch.nn.functional.linear`, by the fastest kernel. The arithmetic is float32 in each."""
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and x.numel() > 0
    kernel = _kernel() if plain and not torch.is_grad_enabled() else "torch"
    if kernel == "onednn":
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    if kernel == "numpy":
        rows = x.reshape(-1, x.shape[-1]).numpy() @ weight.numpy().T
        product = torch.from_numpy(rows).view(*x.shape[:-1], -1)
        return product if bias is None else product.add_(bias)
    return torch.nn.functional.linear(x, weight, bias)


class _FastLinear(torch.nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(x, self.weight, self.bias)


class _FastConv1D(Conv1D):
    """GPT-2's linear layer, whose weight is stored transposed."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(x, self.weight.T, self.bias)


@cache
def _tune_memory() -> None:
    # oneDNN keeps a compiled kernel for every shape, and attention has many: gigabytes, uncapped.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    # glibc would hand each large tensor back to the system, only to fault it in again.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(m_mmap_threshold, 128 << 20)
        mallopt(m_trim_threshold, 512 << 20)


def speed_up(model: Model) -> Model:
    """Send a model's linear layers through `linear`, in place. Its weights are untouched."""
    _tune_memory()
    faster = {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))
    return model
