import ctypes
import os
import sys
import time
from copy import deepcopy
from functools import partial
from importlib.util import module_from_spec
from itertools import count
from threading import Event, Thread
from types import SimpleNamespace

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.pytorch_utils import Conv1D

from longtalk.lm.engine import kernels
from longtalk.lm.engine.kernels import packed_weights, speed_up


@pytest.fixture
def all_kernels_win(monkeypatch):
    monkeypatch.setattr(kernels, "_is_faster", lambda *_: True)
    monkeypatch.setattr(kernels, "LEAST_WORK", 1)
    torch.manual_seed(0)


@pytest.mark.skipif(not kernels.FBGEMM, reason="needs FBGEMM")
@pytest.mark.parametrize("kind", [torch.nn.Linear, Conv1D])
@torch.inference_mode()
def test_only_weights_that_lose_nothing_are_read_at_half_size(all_kernels_win, kind):
    halved, full, huge = layers = [speed_up(kind(64, 64)) for _ in range(3)]
    for layer in (halved, huge):
        layer.bfloat16().float().bias.normal_()
    huge.weight[0, 0], x = 2.0**17, torch.randn(1, 3, 64)
    for _ in range(2):
        expected = [layer(x) for layer in layers]
        with packed_weights(torch.nn.Sequential(*layers)):
            assert [isinstance(m.packed, torch.ScriptObject) for m in layers] == [
                True,
                False,
                False,
            ]
            torch.testing.assert_close([layer(x) for layer in layers], expected)
        halved.weight.neg_()
    with packed_weights(full):  # Only the model that wrote last keeps copies.
        assert len(kernels._copies) == 1 and halved.packed is None


@pytest.mark.parametrize("dimension", [0, 1])
@torch.inference_mode()
def test_a_copy_follows_weights_that_trade_places(all_kernels_win, dimension):
    layer, x = speed_up(torch.nn.Linear(64, 64)), torch.randn(1, 64)
    layer.weight.copy_(torch.randint(-9, 9, (64, 64)))
    for _ in range(2):
        expected = layer(x)
        with packed_weights(layer):
            torch.testing.assert_close(layer(x), expected, atol=1e-3, rtol=0)
        layer.weight.copy_(layer.weight.flip(dimension))


def test_a_failed_job_is_raised_once_the_others_have_let_go_of_their_memory():
    raised, ended, threads = Event(), [], torch.get_num_threads()

    def work(job):
        if job == 0:
            raise MemoryError
        ended.append(not raised.wait(0.05))

    with pytest.raises(MemoryError):
        list(kernels.side_by_side(work, range(2), 2))
    raised.set()
    assert ended == [True] and torch.get_num_threads() == threads


@pytest.mark.parametrize("kind", [torch.nn.Linear, Conv1D])
@pytest.mark.parametrize("shape", [(8,), (2, 5, 8)])
def test_the_fast_product_has_torchs_gradients(all_kernels_win, kind, shape):
    plain, x = kind(8, 8), torch.randn(shape, requires_grad=True)
    found, expected = (
        torch.autograd.grad(layer(x).square().sum(), [x, *layer.parameters()])
        for layer in (speed_up(deepcopy(plain)), plain)
    )
    torch.testing.assert_close(found, expected)


@given(*[st.integers(1, 70)] * 3, st.integers(1, 3))
def test_small_products_are_products(depth, width, columns, batch):
    torch.manual_seed(0)
    x, matrices = torch.randn(batch, 2, 3, depth), torch.randn(3, 2, 70, width)
    columns = min(columns, width)
    expected = x @ matrices[:batch, :, :depth, :columns]
    torch.testing.assert_close(kernels.small_products(x, matrices, columns), expected)


@pytest.mark.skipif(not kernels.ONEDNN, reason="needs oneDNN")
def test_a_kernel_that_is_slower_here_is_not_used(monkeypatch):
    monkeypatch.setattr(kernels, "_is_faster", kernels._is_faster.__wrapped__)  # uncached
    for cost, wins in [(2, False), (1, False), (0.5, True)]:
        now = [0.0]

        def take(seconds, *_, now=now):
            now[0] += seconds

        monkeypatch.setattr(kernels, "time", SimpleNamespace(perf_counter=lambda now=now: now[0]))
        monkeypatch.setattr(kernels, "_onednn", partial(take, cost))
        monkeypatch.setattr(torch.nn.functional, "linear", partial(take, 1))
        with torch.no_grad():
            assert kernels.uses_onednn(torch.ones(200, 8)) == wins


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP is tuned")
@pytest.mark.parametrize("chosen", [None, "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"])
def test_the_cores_are_watched_unless_the_user_has_chosen_how_to_wait(monkeypatch, chosen):
    started = []
    monkeypatch.setattr(os, "environ", {chosen: "1"} if chosen else {})
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(kernels, "_share_cores", lambda: started.append(True))
    speed_up(torch.nn.Linear(2, 2))
    assert bool(started) == (chosen is None)


@pytest.fixture
def watcher():
    """A copy of the module to patch, since an earlier test may have started the real watcher."""
    copy = module_from_spec(kernels.__spec__)
    kernels.__spec__.loader.exec_module(copy)
    return copy


def test_idle_threads_are_held_only_while_others_queue_for_a_core(watcher):
    # The watcher reads the clock and the queue before and after each spell.
    queued, spells = iter([0, 0.1, 1, 2, 2, 3, 3, 3, 3, 3]), []
    clock = SimpleNamespace(monotonic=count().__next__, sleep=lambda _: spells.append("look"))
    watcher.time = clock
    watcher._queued_seconds = queued.__next__
    watcher._hold_idle_threads = lambda _: spells.append("hold")
    with pytest.raises(StopIteration):
        watcher._watch(None)
    assert spells == ["look", "look", "hold", "hold", "look"]


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP is tuned")
def test_openmp_gets_more_threads_than_cores_and_none_is_left_behind(watcher):
    def tasks():
        return {thread.id for thread in psutil.Process().threads()}

    try:
        gomp = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    except OSError:
        pytest.skip("this build of torch has another OpenMP")
    before, held = tasks(), set()
    watcher.time = SimpleNamespace(sleep=lambda _: held.update(tasks()))
    holder = Thread(target=watcher._hold_idle_threads, args=[gomp])
    holder.start()
    holder.join()
    idle = held - before - {holder.native_id}
    assert len(idle) + torch.get_num_threads() > len(os.sched_getaffinity(0))
    for _ in range(600):  # They end a moment after their holder.
        if not idle & tasks():
            break
        time.sleep(0.05)
    assert not idle & tasks()
