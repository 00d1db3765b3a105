import ctypes
import os
import sys
import time
from importlib.util import module_from_spec
from itertools import count
from threading import Thread
from types import SimpleNamespace

import psutil
import pytest
import torch

from longtalk.lm.engine import kernels
from longtalk.lm.engine.kernels import packed_weights, speed_up


@pytest.mark.skipif(not kernels.ONEDNN, reason="only oneDNN packs weights")
def test_only_the_model_that_ran_last_keeps_a_second_copy_of_its_weights():
    first, second = (speed_up(torch.nn.Linear(8, 8)) for _ in range(2))
    x = torch.ones(2, 8)
    with torch.inference_mode():
        expected = first(x)
        for model in (first, second):
            with packed_weights(model):
                model(x)
        assert list(kernels._packed) == [second]
        with packed_weights(first), packed_weights(second):
            assert first.packed.is_mkldnn and torch.allclose(first(x), expected, atol=1e-6)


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
