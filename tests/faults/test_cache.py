import multiprocessing
import os
import resource
import signal
import sqlite3
import warnings
from contextlib import closing

import pytest
from filelock import FileLock

from faults.children import PATIENCE, Child, full_disk
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.lm import cache

pytestmark = pytest.mark.filterwarnings("error::longtalk.errors.LongtalkWarning")
PAGE = 4096
STORED = range(200)


def value(number):
    """The last is longer than a page, so the file ends in bytes that SQLite cannot check."""
    return cache.digest(number) * (400 if number == STORED[-1] else 8)


def fetch(path, numbers, before_batch=lambda: None):
    """Checks the results, and returns the numbers that had to be computed."""
    computed = []

    def compute(missing):
        for first in range(0, len(missing), 20):
            before_batch()
            computed.extend(batch := missing[first : first + 20])
            yield dict(enumerate(map(value, batch), first))

    keys = [cache.digest(number) for number in numbers]
    assert cache.ResultCache(path).fetch(keys, numbers, compute) == [*map(value, numbers)]
    return computed


@pytest.fixture
def path(tmp_path):
    fetch(tmp_path / "results.sqlite", STORED)
    return tmp_path / "results.sqlite"


def set_aside(path):
    return sorted(found.name.removeprefix(path.name) for found in path.parent.glob("*damaged*"))


def together(*calls):
    """Each call in a process of its own, all at once. Gives the warnings of them all."""
    barrier = multiprocessing.get_context("fork").Barrier(len(calls), timeout=PATIENCE)

    def run(call):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LongtalkWarning)
            barrier.wait()
            call(barrier.wait)
        return [str(warning.message) for warning in caught]

    children = [Child(run, call) for call in calls]
    return [message for child in children for message in child.result()]


def test_two_processes_share_a_cache(tmp_path):
    path = tmp_path / "new" / "results.sqlite"
    # They meet before each batch, so neither can hold the file while it computes.
    assert not together(
        lambda meet: fetch(path, range(400), meet), lambda meet: fetch(path, range(200, 600), meet)
    )
    assert fetch(path, range(600)) == []


DAMAGE = {
    "header": lambda data: b"garbage " * 20 + data[160:],
    "one field": lambda data: data[:44] + b"junk" + data[48:],
    "schema": lambda data: data.replace(b"TABLE results", b"TABLE \xff\xfe (( ("),
    "half": lambda data: data[: len(data) // 2],
    "last bytes": lambda data: data[:-100],
    "one page": lambda data: data[: 9 * PAGE] + b"\xff" * PAGE + data[10 * PAGE :],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_cache_is_set_aside_with_a_message(path, kind):
    path.write_bytes(damaged := DAMAGE[kind](path.read_bytes()))
    with pytest.warns(LongtalkWarning, match=r"damaged .* as results\.sqlite\.damaged-1"):
        assert fetch(path, STORED) == [*STORED]
    assert path.with_suffix(".sqlite.damaged-1").read_bytes() == damaged
    assert fetch(path, STORED) == []


def test_damage_met_while_storing_costs_the_call_nothing(path):
    def damage():
        if not set_aside(path):
            path.write_bytes(path.read_bytes()[:PAGE].ljust(path.stat().st_size, b"\xff"))

    with pytest.warns(LongtalkWarning, match="malformed"):
        assert fetch(path, range(300), damage) == [*range(200, 300)]
    assert fetch(path, range(200, 300)) == [*range(200, 220)]  # The batch that met it.


def test_a_journal_goes_with_its_file_and_nothing_set_aside_is_written_over(path):
    for _ in range(2):
        path.write_bytes(b"garbage " * 999)
        path.with_suffix(".sqlite-journal").write_bytes(bytes(999))
        with pytest.warns(LongtalkWarning, match="not a database"):
            fetch(path, STORED)
    assert set_aside(path) == [f".damaged-{n}{end}" for n in (1, 2) for end in ("", "-journal")]


def test_processes_that_find_damage_at_once_set_it_aside_once(path):
    path.write_bytes(DAMAGE["header"](path.read_bytes()))
    calls = [lambda meet, n=n: fetch(path, range(n, 200, 4), meet) for n in range(4)]
    assert len(together(*calls)) == 1
    assert set_aside(path) == [".damaged-1"] and fetch(path, STORED) == []


def test_a_run_under_way_goes_on_in_the_cache_that_another_began(path):
    def another():
        if not set_aside(path):
            path.write_bytes(b"garbage " * 999)
            assert len(together(lambda _: fetch(path, STORED))) == 1

    fetch(path, range(200, 300), another)
    assert fetch(path, range(300)) == []


def test_a_kill_in_the_middle_of_a_commit_is_no_damage(path):
    def killed_as_the_file_grows():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        with full_disk(path.stat().st_size + 100):
            fetch(path, range(300))

    assert Child(killed_as_the_file_grows).result() == -signal.SIGXFSZ
    assert path.with_suffix(".sqlite-journal").exists() and path.stat().st_size % PAGE
    assert fetch(path, range(300)) == [*range(200, 300)]


@pytest.mark.parametrize("room", [0, 1.01])
def test_a_cache_on_a_full_disk_still_answers_and_is_left_as_it_is(path, room):
    before = path.read_bytes()

    def run(numbers):
        with full_disk(int(room * len(before))):
            return fetch(path, numbers)

    assert Child(run, STORED).result() == []
    error = Child(run, range(300)).result()
    assert isinstance(error, LongtalkError) and "disk has space" in str(error)
    assert fetch(path, STORED) == [] and path.read_bytes() == before


def test_a_locked_cache_is_left_as_it_is(path, monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.01)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(LongtalkError, match=r"locked.*other process"):
            fetch(path, STORED)
    turn = FileLock(path.with_name(f".{path.name}.lock"))
    with turn, pytest.raises(LongtalkError, match=r"lock.*other process"):
        fetch(path, STORED)
    assert fetch(path, STORED) == []


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_cache_still_answers(path):
    path.with_name(f".{path.name}.lock").unlink(missing_ok=True)
    path.parent.chmod(0o555)
    assert fetch(path, STORED) == []
