"""A real scheduler and two worker processes, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from unittest.mock import patch

import distributed
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk import runner
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.lm import Decoding, LanguageModel, cluster
from longtalk.lm.engine import weights
from longtalk.lm.lora import train_adapter
from longtalk.lm.training import Training

PAIRS = [
    (f"{story} was told on a long and rainy day by the sea. " * 2 + f"{n}:", f" reply {n}")
    for story in range(12)
    for n in range(12)
]
PROMPTS = [context for context, _ in PAIRS[::9]]
SAMPLED = Decoding(max_tokens=4, temperature=1.0, stop=())


@pytest.fixture(scope="module")
def scheduler():
    before = dict(os.environ)
    with runner.on_cluster(2, None):
        address = os.environ.pop(cluster.VARIABLE)
        assert os.environ.get("MKL_NUM_THREADS") == before.get("MKL_NUM_THREADS")
        yield address


@pytest.fixture(scope="module")
def alone(tiny_model):
    return LanguageModel(tiny_model("llama"), cache=False)


def in_this_process(workers=1):
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    local |= {"dashboard": False}
    worker = {"cls": distributed.Worker, "options": local | {"nthreads": 1, "memory_limit": 0}}
    scheduler = {"cls": distributed.Scheduler, "options": local | {"port": 0}}
    return distributed.SpecCluster(dict.fromkeys(range(workers), worker), scheduler)


def worker_ids(scheduler):
    with cluster.connect(scheduler) as client:
        client.wait_for_workers(2)
        return list(client.run(os.getpid).values())


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=30), min_size=1, max_size=30))
def test_shards_hold_everything_once_and_repeat_little(sequences):
    def nodes(indices):
        own = [sequences[index] for index in indices]
        return len({tuple(ids[:n]) for ids in own for n in range(1, len(ids) + 1)})

    groups = cluster.shards([np.array(ids, np.int32) for ids in sequences], 2, 10)
    assert sorted(index for group in groups for index in group) == list(range(len(sequences)))
    assert sum(map(nodes, groups)) <= 1.1 * nodes(range(len(sequences)))


def test_requests_under_one_long_prefix_stay_together():
    sequences = [np.array([first] * 100 + [n], np.int32) for n in range(3) for first in range(4)]
    assert cluster.shards(sequences, 2, 50) == [[0, 4, 8], [1, 5, 9], [2, 6, 10], [3, 7, 11]]


def test_workers_give_a_single_processs_results_and_the_client_caches_them(
    scheduler, alone, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setenv(cluster.VARIABLE, scheduler)
    lm = LanguageModel(tiny_model("llama"), cache=tmp_path / "results.sqlite")
    scores, replies = lm.loglikelihood(PAIRS), lm.generate(PROMPTS, SAMPLED)
    assert scores == pytest.approx(alone.loglikelihood(PAIRS), abs=1e-4)
    assert replies == alone.generate(PROMPTS, SAMPLED)
    warm = LanguageModel(tiny_model("llama"), cache=lm.cache.path, scheduler="")
    assert (warm.loglikelihood(PAIRS), warm.generate(PROMPTS, SAMPLED)) == (scores, replies)
    assert "model" not in vars(lm) | vars(warm)


def test_everything_listens_on_loopback(scheduler):
    processes = map(psutil.Process, [os.getpid(), *worker_ids(scheduler)])
    sockets = [c for process in processes for c in process.net_connections()]
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_only_this_process_and_its_children_hold_the_key(scheduler):
    assert scheduler.startswith("tls://")
    code = f"import os; from longtalk.lm import cluster; cluster.ask({scheduler!r}, os.getpid)"
    subprocess.run([sys.executable, "-c", code], check=True)
    stranger = distributed.Security.temporary()
    stranger.tls_ca_file = distributed.Security().tls_ca_file  # It trusts the scheduler.
    with pytest.raises((OSError, RuntimeError)):
        distributed.Client(scheduler, security=stranger, timeout=0.5, set_as_default=False)


def test_a_scheduler_on_another_machine_must_have_tls(tmp_path):
    """Only the addresses' text is looked at."""
    (tmp_path / "file").write_text('{"address": "tcp://node.invalid:8786"}')
    for open_to_all in ("node.invalid:8786", str(tmp_path / "file")):
        with pytest.raises(LongtalkError, match="Start it with TLS"):
            cluster.private_address(open_to_all)
    for private in ("tls://node.invalid:8786", "localhost:8786"):
        assert cluster.private_address(private) == private


def test_a_workers_warning_reaches_the_user(scheduler, tiny_model):
    lm = LanguageModel(tiny_model("llama"), dtype="bfloat16", cache=False, scheduler=scheduler)
    with pytest.warns(LongtalkWarning, match="scores in bfloat16"):
        lm.loglikelihood(PAIRS[:1])


def test_workers_run_an_adapter(scheduler, alone, tiny_model, tmp_path):
    lm = LanguageModel(tiny_model("llama"), cache=False, scheduler=scheduler)
    brief = Training(epochs=1, batch_size=2, learning_rate=0.1, max_length=64, warmup=0)
    scores = train_adapter(lm, PAIRS[:4], tmp_path / "a", brief).loglikelihood(PAIRS[:2])
    expected = alone.with_adapter(tmp_path / "a").loglikelihood(PAIRS[:2])
    assert scores == pytest.approx(expected, abs=1e-4)
    assert scores != pytest.approx(alone.loglikelihood(PAIRS[:2]), abs=1e-2)


def test_a_worker_keeps_its_adapters_on_one_copy_of_the_weights(tiny_model, tmp_path):
    base = LanguageModel(tiny_model("neox"), cache=False)
    brief = Training(epochs=1, batch_size=2, learning_rate=0.1, max_length=64, warmup=0)
    models = [base, *(train_adapter(base, PAIRS[:n], tmp_path / str(n), brief) for n in (1, 2))]
    expected = [lm.generate(PROMPTS[:1], SAMPLED) for lm in models]
    for lm in models:
        lm.unload()
    with (
        patch.object(weights, "load", wraps=weights.load) as load,
        patch.object(weights, "adapted", wraps=weights.adapted) as adapted,
        in_this_process() as local,
    ):
        for lm in models:
            lm.scheduler = local.scheduler_address
        assert [lm.generate(PROMPTS[:1], SAMPLED) for lm in models * 2] == expected * 2
    cluster._held.cache_clear()
    assert (load.call_count, adapted.call_count) == (1, 2)


def test_nothing_waits_for_ever_for_a_worker(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    with in_this_process(workers=0) as local:
        address = local.scheduler_address
        with pytest.warns(LongtalkWarning), pytest.raises(LongtalkError, match="No worker joined"):
            cluster.ask(address, os.getpid)
        # The same holds for work that was handed in before the last worker left.
        with distributed.Client(address, set_as_default=False) as client:
            monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.1)
            with pytest.warns(LongtalkWarning), pytest.raises(LongtalkError, match="No worker"):
                cluster._result(client.submit(os.getpid))


def test_a_worker_with_other_weights_is_refused(scheduler, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    lm = LanguageModel(folder, cache=False, scheduler=scheduler)
    shutil.copy(tiny_model("mistral") / "config.json", folder)
    with pytest.raises(LongtalkError, match="another version"):
        lm.loglikelihood(PAIRS[:1])


def test_a_worker_that_is_killed_midway_loses_nothing(scheduler, alone, tiny_model, monkeypatch):
    lm = LanguageModel(tiny_model("llama"), cache=False, batch_tokens=2, scheduler=scheduler)
    before, arrived, spread = worker_ids(scheduler), [], cluster.spread

    def killing(*arguments):
        for shard in spread(*arguments):
            if not arrived:
                os.kill(before[0], signal.SIGKILL)
            arrived.append(shard)
            yield shard

    monkeypatch.setattr(cluster, "spread", killing)
    assert lm.loglikelihood(PAIRS) == pytest.approx(alone.loglikelihood(PAIRS), abs=1e-4)
    assert len(arrived) > 4
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(before[0]).status() == psutil.STATUS_ZOMBIE


def test_bad_options_stop_a_run_before_it_starts(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        for options, cause in [
            ((None, address), "No Dask scheduler answers"),
            ((2, address), "not both"),
            ((0, None), "workers must be"),
        ]:
            with pytest.raises(LongtalkError, match=cause), runner.on_cluster(*options):
                pass
