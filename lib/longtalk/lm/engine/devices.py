"""Where and in what precision a model runs. Choosing the CPU does not import torch."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import psutil

from longtalk.errors import LongtalkError, unknown

if TYPE_CHECKING:
    import torch
    from transformers import PreTrainedModel

DTYPES = ("float32", "tf32", "bfloat16", "float16", "nf4")
"""tf32 rounds the inputs of products to 10 bits of mantissa. bfloat16 has 7 bits, and float16 has
10 but a range that some models overflow. nf4 holds weights in 4 bits, and computes in bfloat16."""
Numbers: TypeAlias = "np.ndarray | Sequence[int] | torch.Tensor"
# What CUDA, its libraries, MPS, Linux, Windows and C++ say when an allocation fails.
_NO_MEMORY = r"out of memory|alloc\w*_failed|invalid buffer size|(allocate|enough) memory|bad.alloc"
# Linux reaches a GPU only through one of these: NVIDIA's, a Jetson's, AMD's or WSL's.
_GPU_FILES = ("nvidia*", "nvgpu*", "nvhost*", "kfd", "dxg")


def chosen_device(device: str | None = None) -> str:
    """The one device of every model: as given, or LONGTALK_DEVICE, or the best at hand."""
    device = device or os.environ.get("LONGTALK_DEVICE")
    may_have_gpu = sys.platform != "linux" or any(any(Path("/dev").glob(f)) for f in _GPU_FILES)
    if device == "cpu" or not (device or may_have_gpu or "torch" in sys.modules):
        return "cpu"
    import torch

    if not device or device == "auto":
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise LongtalkError(f"The device {device!r} cannot be used: {cause}") from error
    return device


def choose(device: str | None, dtype: str | None) -> tuple[str, str]:
    """A language model's device and dtype, where the caller left them open.

    "auto", which spreads a model over the CUDA devices, stays only where there is one. The dtype is
    float32 whatever the device or the checkpoint, since half precision can round PI away.
    """
    spread = (device or os.environ.get("LONGTALK_DEVICE")) == "auto"
    device, dtype = chosen_device(device), dtype or "float32"
    cuda = device.startswith("cuda")
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    if dtype == "tf32" and not cuda:
        raise LongtalkError(f"dtype='tf32' needs a CUDA GPU, not {device!r}. Use 'float32'.")
    return "auto" if spread and cuda else device, dtype


def set_precision(model: "torch.nn.Module", dtype: str) -> None:
    """Note on a model whether the engine's passes through it use TF32. Its weights do not say."""
    vars(model)["uses_tf32"] = dtype == "tf32"


def running(model: "torch.nn.Module") -> AbstractContextManager[None]:
    """The `precision` for passes through this model."""
    return precision("tf32" if getattr(model, "uses_tf32", False) else "ieee")


@contextmanager
def precision(products: str = "ieee") -> Iterator[None]:
    """Torch's global settings for a GPU's float32 products. The user's own come back after."""
    from torch.backends import cuda

    usual, cudnn = cuda.matmul.fp32_precision, cuda.cudnn_sdp_enabled()
    try:
        cuda.matmul.fp32_precision = products
        # cuDNN is torch's first choice on an H100, but it builds a plan for every new shape.
        cuda.enable_cudnn_sdp(False)
        yield
    finally:
        cuda.matmul.fp32_precision = usual
        cuda.enable_cudnn_sdp(cudnn)


def tolerance(model: "PreTrainedModel") -> float:
    """By how much rounding alone may shift a log-probability between two ways to compute it."""
    import torch

    return 2e-3 if model.dtype == torch.float32 and not getattr(model, "uses_tf32", False) else 0.5


def send(values: Numbers, device: "torch.device", dtype: type = np.int64) -> "torch.Tensor":
    """Numbers on a device, or a tensor as it is. A copy from unpinned memory would wait."""
    import torch

    if isinstance(values, torch.Tensor):
        return values
    tensor = torch.from_numpy(np.array(values, dtype))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def hardware(device: str) -> str:
    """The name of a GPU; with several, of the first."""
    import torch

    gpu = device.startswith(("cuda", "auto"))
    return torch.cuda.get_device_name(None if device == "auto" else device) if gpu else device


def capacity(device: str) -> int:
    """All of a device's memory, in bytes."""
    import torch

    if device == "auto":
        return sum(capacity(f"cuda:{index}") for index in range(torch.cuda.device_count()))
    if device.startswith("cuda"):
        return torch.cuda.get_device_properties(device).total_memory
    return torch.mps.recommended_max_memory() if device == "mps" else psutil.virtual_memory().total


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed, on any device."""
    import torch

    known = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return known or bool(re.search(_NO_MEMORY, str(error), re.IGNORECASE))


def smaller_batch(size: int, error: BaseException) -> int:
    """The batch size to try after `error`. Any error but a lack of memory is raised again."""
    if not is_out_of_memory(error):
        raise error
    if size <= 1:
        raise LongtalkError(
            "Out of memory even at the smallest batch. Use a smaller model or less history."
        ) from error
    return size // 2
