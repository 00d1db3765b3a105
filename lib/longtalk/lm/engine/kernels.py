"""Getting the most from a CPU: faster float32 products, and threads that yield to other work."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.backends import mkldnn
from transformers.pytorch_utils import Conv1D

Model = TypeVar("Model", bound=torch.nn.Module)
ONEDNN = mkldnn.is_available()
FEW_ROWS = 4
"""A product of up to this many rows waits for memory, and not for arithmetic."""
PACKED_BYTES = 1 << 30
"""The most memory to spend on a second copy of the weights."""
LOOK_SECONDS, YIELD_SECONDS = 0.2, 3.0
CROWDED = 0.2
"""The seconds in each second that this process's threads may spend in the queue for a core."""
# For each layer of the model that ran last: its weight's sum, and the weight in oneDNN's layout.
_packed: WeakKeyDictionary["_Fast", tuple[float, Tensor]] = WeakKeyDictionary()


def uses_onednn(x: Tensor) -> bool:
    """Whether products with this tensor go through oneDNN, which computes no gradients."""
    if ONEDNN and x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled():
        return _onednn_is_faster(1 if x.numel() <= FEW_ROWS * x.shape[-1] else 128)
    return False


@cache
def _onednn_is_faster(rows: int) -> bool:
    """Torch's own library, MKL, has half of oneDNN's speed on AMD's AVX-512, and more on Intel's.

    A near tie goes to torch's, so that the choice, and a result's last digits, seldom vary.
    """
    x, weights = torch.ones(rows, 768), torch.ones(8 if rows == 1 else 1, 1024, 768)

    def seconds(product: Callable[[Tensor, Tensor], Tensor]) -> float:
        start = time.perf_counter()
        for weight in weights:
            product(x, weight)
        return time.perf_counter() - start

    rounds = [(seconds(_onednn), seconds(torch.nn.functional.linear)) for _ in range(8)]
    onednn, own = map(min, zip(*rounds, strict=True))
    return onednn < 0.85 * own


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, by the kernel that is fastest on this machine.

    The `weight` may be a transposed view. Where gradients are being recorded, it is torch's own.
    """
    if weight.is_mkldnn or (uses_onednn(x) and x.dtype == weight.dtype and x.numel()):
        return _onednn(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


class _Fast(torch.nn.Module):
    weight: Tensor
    bias: torch.nn.Parameter
    packed: Tensor | None = None

    @property
    def matrix(self) -> Tensor:
        return self.weight.T if isinstance(self, Conv1D) else self.weight  # GPT-2's is transposed

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.matrix if self.packed is None else self.packed, self.bias)


class _FastLinear(_Fast, torch.nn.Linear):
    pass


class _FastConv1D(_Fast, Conv1D):
    pass


def speed_up(model: Model) -> Model:
    """Send a model's linear layers through `linear`, in place. Its weights are untouched."""
    # oneDNN keeps a compiled kernel for every shape, and attention has many: gigabytes, uncapped.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    if sys.platform == "linux" and not chosen and torch.get_num_threads() > 1:
        _share_cores()
    faster = {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))
    return model


@contextmanager
def packed_weights(model: torch.nn.Module) -> Iterator[None]:
    """Within this, oneDNN reads a small model's weights from copies in its own layout.

    The copies are kept until another model is run, and made anew if someone has changed a weight.
    """
    layers = [m for m in model.modules() if isinstance(m, _Fast) and uses_onednn(m.weight)]
    for other in set(_packed).difference(layers):
        del _packed[other]
    try:
        for layer in layers if sum(m.weight.nbytes for m in layers) <= PACKED_BYTES else ():
            total = float(layer.weight.sum())
            if layer not in _packed or _packed[layer][0] != total:
                _packed[layer] = total, torch.ops.mkldnn._reorder_linear_weight(layer.matrix, 512)
            layer.packed = _packed[layer][1]
        yield
    finally:
        for layer in layers:
            layer.packed = None


@cache
def _share_cores() -> None:
    """Keep torch's threads from spinning while another process wants their cores.

    Between operations, GNU OpenMP's threads wait for each other by spinning. Alone, that is the
    fastest way. Beside a busy process, they spin away the turn of the very thread that they wait
    for. The setting is read only as torch is imported. But the library also stops spinning when it
    has more threads than there are cores, so it gets some idle ones while the machine is crowded.
    """
    with suppress(OSError):  # this build of torch has another OpenMP
        gomp = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
        Thread(target=_watch, args=[gomp], name="longtalk-cores", daemon=True).start()


def _watch(gomp: ctypes.CDLL) -> None:
    crowded = False
    while True:
        start, queued = time.monotonic(), _queued_seconds()
        if crowded:
            # The idle threads last as long as the one that made them.
            holder = Thread(target=_hold_idle_threads, args=[gomp], daemon=True)
            with suppress(RuntimeError):  # Python is exiting
                holder.start()
                holder.join()
        else:
            time.sleep(LOOK_SECONDS)
        crowded = _queued_seconds() - queued > CROWDED * (time.monotonic() - start)


def _hold_idle_threads(gomp: ctypes.CDLL) -> None:
    spare = max(0, len(os.sched_getaffinity(0)) - torch.get_num_threads())
    # The team, which includes this thread, runs a function that does nothing and then sleeps.
    gomp.GOMP_parallel(ctypes.CDLL(None).getpid, None, spare + 2, 0)
    time.sleep(YIELD_SECONDS)


def _queued_seconds() -> float:
    """How long this process's threads have been ready to run, but without a core."""
    nanoseconds = 0
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has ended, or the kernel keeps no such count
            nanoseconds += int((task / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9
