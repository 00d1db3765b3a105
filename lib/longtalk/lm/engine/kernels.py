"""Faster float32 products on a CPU or an H100, and threads that yield to other work."""

import ctypes
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from threading import Thread
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.backends import mkldnn, quantized
from torch.nn.functional import embedding_bag
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary
from transformers.pytorch_utils import Conv1D

from longtalk.lm.engine.devices import precision

Model = TypeVar("Model", bound=torch.nn.Module)
Job = TypeVar("Job")
Done = TypeVar("Done")
ONEDNN = mkldnn.is_available()
FBGEMM = quantized.engine in ("x86", "fbgemm") and "fbgemm" in quantized.supported_engines
# A product of few rows waits for memory, and one of many for arithmetic, so each has its kernel.
FEW_ROWS, MANY_ROWS = 4, 128
LEAST_WORK = 1 << 17
"""A product of fewer multiplications, as in an adapter, is done before oneDNN could begin it."""
LEAST_SPLIT_WORK, SPLIT_TERMS = 1 << 32, 512
_PAST_TF32 = (1 << 13) - 1  # the bits of a float32 that TF32 drops
TILE = 32
"""The width of the matrices of `small_products` is best a multiple of this."""
COPY_BYTES = 1 << 30
"""The most memory to spend on a second copy of the weights."""
# Passes run side by side, one on each core, where their memory allows and each has enough to do.
MOST_LANES, LEAST_IN_A_LANE = 4, 256
LOOK_SECONDS, YIELD_SECONDS = 0.2, 3.0
CROWDED = 0.2
"""The seconds in each second that this process's threads may spend in the queue for a core."""
# For each weight of the model that wrote last: its fingerprint, and its copy if it has one.
_copies = WeakTensorKeyDictionary()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, by the kernel that is fastest on this machine.

    The `weight` may be a transposed view. Where gradients are being recorded, it is torch's own.
    """
    if x.numel() * len(weight) >= LEAST_WORK and x.dtype == weight.dtype and uses_onednn(x):
        return _onednn(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


def uses_onednn(x: Tensor) -> bool:
    """Whether products with this tensor go through oneDNN, which computes no gradients."""
    if ONEDNN and x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled():
        many = x.numel() > FEW_ROWS * x.shape[-1]
        return _is_faster("onednn", False) and (many or _is_faster("onednn", True))
    return False


def uses_fbgemm(x: Tensor) -> bool:
    """Whether FBGEMM, the kernels behind torch's embeddings and float16 weights, takes it."""
    return FBGEMM and x.is_cpu and x.dtype == torch.float32


def small_products(x: Tensor, matrices: Tensor, columns: int) -> Tensor:
    """`x @ matrices[: len(x), :, : x.shape[-1], :columns]`, where each `x` has very few rows.

    A row's product is a weighted sum of a matrix's rows, as is a bag of embeddings, and that kernel
    takes half the time. It reads `matrices`, which must be contiguous, as a table of tiles.
    """
    tile = math.gcd(matrices.shape[-1], 2 * TILE)
    tiles = -(-columns // tile)
    places = _tile_places(x.shape, (*matrices.shape[:3], matrices.shape[3] // tile), tiles)
    weights = x.reshape(-1, 1, x.shape[-1]).expand(-1, tiles, -1).flatten(0, 1)
    sums = embedding_bag(places, matrices.view(-1, tile), mode="sum", per_sample_weights=weights)
    return sums.view(*x.shape[:-1], -1)[..., :columns]


@lru_cache(2)  # All layers ask for the same two.
def _tile_places(shape: torch.Size, table: tuple[int, ...], tiles: int) -> Tensor:
    batch, _, rows, depth = shape
    places = torch.arange(math.prod(table), dtype=torch.int32).view(table)
    return places[:batch, :, None, :depth, :tiles].mT.expand(-1, -1, rows, -1, -1).flatten(0, -2)


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
@torch.no_grad()
def _is_faster(kernel: Literal["onednn", "fbgemm"], few_rows: bool) -> bool:
    """Whether oneDNN beats torch's own kernel here, or FBGEMM the better of those two.

    Torch's own, MKL, has half of oneDNN's speed on AMD's AVX-512, but can win on Intel's. The
    margins lie away from a tie, so that the choice, and a result's last digits, seldom vary.
    """
    # Like a model's, the weights for few rows are too many for the processor's nearest caches.
    weights = [torch.ones(512, 768) for _ in range(16 if few_rows else 1)]
    if kernel == "onednn":
        rows, rivals = MANY_ROWS, [(_onednn, weights), (torch.nn.functional.linear, weights)]
    else:
        copies = [torch.ops.quantized.linear_prepack_fp16(weight) for weight in weights]
        rows, rivals = 32, [(torch.ops.quantized.linear_dynamic_fp16, copies), (linear, weights)]
    x = torch.ones(1 if few_rows else rows, 768)

    def seconds(product: Callable[..., Tensor], operands: list[Any]) -> float:
        start = time.perf_counter()
        for operand in operands:
            product(x, operand)
        return time.perf_counter() - start

    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)  # On a busy machine, several would time their waits for a core.
        challenger, holder = np.min([[seconds(*rival) for rival in rivals] for _ in range(10)], 0)
    finally:
        torch.set_num_threads(threads)
    # With few rows, oneDNN gains far more from memory and threads than this trial can show.
    return bool(challenger < holder * (1 if kernel == "fbgemm" else 1.2 if few_rows else 0.85))


class _Product(torch.autograd.Function):
    """`linear` with gradients, whose backward products take the same kernel."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        return linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), rows = ctx.saved_tensors, gradient.reshape(-1, gradient.shape[-1])
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.T) if for_x else None,
            linear(rows.T, x.reshape(-1, x.shape[-1]).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


class _Fast(torch.nn.Module):
    weight: Tensor
    bias: torch.nn.Parameter
    packed: torch.ScriptObject | Tensor | None = None

    @property
    def matrix(self) -> Tensor:
        return self.weight.T if isinstance(self, Conv1D) else self.weight  # GPT-2's is transposed

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(self.packed, Tensor):
            if x.numel() and uses_onednn(x):
                return _onednn(x, self.packed, self.bias)
        elif self.packed is not None:
            rows = x.numel() // x.shape[-1]
            if 0 < rows <= MANY_ROWS and _is_faster("fbgemm", rows <= FEW_ROWS):
                product = torch.ops.quantized.linear_dynamic_fp16(x, self.packed)
                return product if self.bias is None else product.add_(self.bias)
        if torch.is_grad_enabled() and x.is_cpu and not torch.is_autocast_enabled("cpu"):
            return _Product.apply(x, self.matrix, self.bias)
        return linear(x, self.matrix, self.bias)


class _FastLinear(_Fast, torch.nn.Linear):
    pass


class _FastConv1D(_Fast, Conv1D):
    pass


class SplitProducts(TorchFunctionMode):
    """Within it, large float32 layers run on an H100's tensor cores, as exactly and twice as fast.

    Those read 11 bits of a number. Most published weights have no more, and only they are taken.
    The input goes in two parts. Tensor cores also round a sum towards zero, so each sum has only
    `SPLIT_TERMS` terms: in one piece, a score's error is ten times float32's own.
    """

    def __init__(self, model: torch.nn.Module, rows: int) -> None:
        large = [m.weight for m in model.modules() if isinstance(m, _FastLinear)]
        large = [weight for weight in large if rows * weight.numel() >= LEAST_SPLIT_WORK]
        lossy = [(weight.view(torch.int32) & _PAST_TF32).any() for weight in large]
        self._exact = {id(w) for w, own in zip(large, lossy, strict=True) if not own}

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not torch.nn.functional.linear or id(args[1]) not in self._exact:
            return func(*args, **kwargs or {})
        x, weight = args[:2]
        high = (x.view(torch.int32) & ~_PAST_TF32).view(torch.float32)
        with precision("tf32"):
            product = func(x - high, *args[1:], **kwargs or {})
            for own in zip(high.split(SPLIT_TERMS, 1), weight.T.split(SPLIT_TERMS), strict=True):
                product.addmm_(*own)
        return product


def speed_up(model: Model) -> Model:
    """Send a model's linear layers through `linear`, in place. Its weights keep their values."""
    # oneDNN keeps a compiled kernel for every shape, and attention has many: gigabytes, uncapped.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    # Once it has freed a block this large, glibc reuses smaller ones instead of taking fresh pages.
    torch.empty(31 << 20, dtype=torch.uint8)
    chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    on_cpu = all(weight.is_cpu for weight in model.parameters())
    if sys.platform == "linux" and on_cpu and not chosen and torch.get_num_threads() > 1:
        _share_cores()
    faster = {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))
        if isinstance(module, Conv1D) and module.weight.is_cpu:  # Stored so, it is a tenth faster.
            module.weight.data = module.weight.data.T.contiguous().T
    return model


def return_free_memory() -> None:
    """Passes of many shapes leave hundreds of MB in gaps of the heap, which glibc would keep."""
    with suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@contextmanager
def packed_weights(model: torch.nn.Module) -> Iterator[None]:
    """Within this, a small model reads its weights from copies in a kernel's own layout.

    That pays in writing, which waits for memory. The copies are kept until another model writes,
    and made anew if someone has changed a weight.
    """
    layers = [m for m in model.modules() if isinstance(m, _Fast)]
    layers = [m for m in layers if uses_fbgemm(m.weight) or uses_onednn(m.weight)]
    for other in set(_copies).difference(layer.weight for layer in layers):
        del _copies[other]
    try:
        size, is_first = sum(layer.weight.nbytes for layer in layers), not _copies
        for layer in layers if size <= 2 * COPY_BYTES else ():
            # A plain sum would miss rows or columns that have traded places.
            mark = linear(torch.arange(layer.matrix.shape[1]).float().cos(), layer.matrix.detach())
            if layer.weight not in _copies or not _copies[layer.weight][0].equal(mark):
                _copies[layer.weight] = mark, _pack(layer.matrix, size <= COPY_BYTES)
            layer.packed = _copies[layer.weight][1]
        if is_first and _copies:
            return_free_memory()
        yield
    finally:
        for layer in layers:
            layer.packed = None


def _pack(weight: Tensor, has_room: bool) -> torch.ScriptObject | Tensor | None:
    """Most published weights have 16 bits, and are read twice as fast so. Sums stay in float32.

    float16 lacks bfloat16's very least values, but may lose only less than float32 itself rounds.
    """
    if uses_fbgemm(weight) and _is_faster("fbgemm", True):
        lost = torch.stack([torch.dist(part.half().float(), part) for part in weight.split(512)])
        if lost.norm() <= 2**-24 * weight.norm() < torch.inf:
            return torch.ops.quantized.linear_prepack_fp16(weight)
    if has_room and weight.numel() >= LEAST_WORK and uses_onednn(weight):
        return torch.ops.mkldnn._reorder_linear_weight(weight, 512)
    return None


def lanes_for(tokens: int) -> int:
    """How many of a CPU's passes over so many tokens are best run side by side."""
    threads = torch.get_num_threads()
    return threads if threads <= MOST_LANES and tokens >= threads * LEAST_IN_A_LANE else 1


def side_by_side(work: Callable[[Job], Done], jobs: Iterable[Job], lanes: int) -> Iterator[Done]:
    """`map`, whose jobs begin in order on `lanes` threads of a core each.

    Torch's own threads share out each operation, and so wait through Python and for each other.
    """
    if lanes == 1:
        yield from map(work, jobs)
        return
    threads, begun = torch.get_num_threads(), deque[Future[Done]]()
    pool = ThreadPoolExecutor(lanes, "longtalk-lane", torch.set_num_threads, (1,))
    try:
        for job in jobs:
            begun.append(pool.submit(work, job))
            if len(begun) > lanes:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        # A retry needs the memory of the jobs in hand, but an interrupt need not wait for them.
        pool.shutdown(wait=isinstance(sys.exception(), Exception | None))
        torch.set_num_threads(threads)  # Later threads would start with the lanes' setting.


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
