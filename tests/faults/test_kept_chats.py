import os
import random
import signal
import sqlite3
import time
from contextlib import closing

import pytest

import longtalk as lt
from faults.children import KILLED, Child, die, full_disk
from longtalk import LongtalkError
from made_up import Scripted, numbered

# Its reply depends on the whole prompt, so any difference in a resumed chat shows.
MODEL = Scripted(lambda body: f"I heard {hash(body)}.")
TURNS = 60


def start(folder):
    chat = lt.Chat("bm25", ["Ann", "Bob"], lm=MODEL, k=2)
    chat.save(folder)
    chat.close()


def lines(chat):
    return [u for session in chat.sessions for u in session.utterances] + chat.context


def go_on(folder, until=TURNS, after_each=lambda n: None):
    """One fixed talk, from wherever the folder has got to."""
    chat = lt.Chat.load(folder, lm=MODEL)
    for n in range(len(lines(chat)), until):
        if len(chat.context) == 6:
            chat.end_session()
        if n % 2:
            chat.reply("Bob")
        else:
            chat.say("Ann", f"Thing {n % 7} and thing {n % 5}. " + "So. " * 300)
        after_each(n + 1)
    chat.close()
    return lines(chat), chat.recalled, chat.number


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    start(folder := tmp_path_factory.mktemp("unbroken"))
    return go_on(folder)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_chat_that_is_stopped_at_any_time_goes_on_as_an_unbroken_one(how, unbroken, tmp_path):
    start(tmp_path)
    rng = random.Random(0)
    for _ in range(8):
        reading, writing = os.pipe()
        child = Child(go_on, tmp_path, TURNS - 1, lambda n: os.write(writing, bytes([n])))  # noqa: B023
        os.close(writing)
        with os.fdopen(reading, "rb", buffering=0) as finished:
            told = finished.read(1)
            time.sleep(rng.uniform(0, 0.005))
            os.kill(child.process.pid, how)
            child.result()
            told += finished.read()
        kept = go_on(tmp_path, 0)[0]
        assert len(kept) >= max(told, default=0) and kept == unbroken[0][: len(kept)]
    assert go_on(tmp_path) == unbroken


def test_a_kill_within_a_write_changes_nothing(unbroken, tmp_path):
    def forget_and_die():
        connect = sqlite3.connect

        def dying(path):
            db = connect(path)
            db.execute("PRAGMA cache_size = 1")  # so that the file itself is half written
            db.set_trace_callback(lambda statement: statement == "COMMIT" and die())
            return db

        chat = lt.Chat.load(tmp_path, lm=MODEL)
        sqlite3.connect = dying
        chat.forget("D1:1")

    start(tmp_path)
    go_on(tmp_path, 40)
    before = (tmp_path / "chat.sqlite").read_bytes()
    assert Child(forget_and_die).result() == KILLED
    assert (tmp_path / "chat.sqlite").read_bytes() != before
    assert go_on(tmp_path) == unbroken


def test_a_full_disk_loses_no_finished_turn(unbroken, tmp_path):
    def fill():
        with full_disk(30_000):
            go_on(tmp_path, TURNS, lambda n: done.append(n))

    def count_finished():
        with pytest.raises(LongtalkError, match=r"is unchanged: .* disk has room"):
            fill()
        with full_disk(0):
            return done[-1], len(go_on(tmp_path, 0)[0])

    start(tmp_path)
    done = []
    finished, kept = Child(count_finished).result()
    assert 0 < finished == kept < TURNS
    assert go_on(tmp_path) == unbroken


def test_a_second_process_is_refused(tmp_path):
    start(tmp_path)
    chat = lt.Chat.load(tmp_path, lm=MODEL)
    assert "open in another process" in str(Child(go_on, tmp_path, 0).result())
    chat.say("Ann", "Still mine.")
    chat.close()
    assert len(Child(go_on, tmp_path, 0).result()[0]) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda old: old[: len(old) // 2], "is damaged"),
        (lambda old: old[:-100], "is damaged"),
        (lambda old: b"not a database" * 99, "is damaged"),
        (lambda old: old.replace(b'"speaker"', b'"spxaker"'), "is damaged"),
        ("PRAGMA user_version = 2", "newer longtalk"),
        ("DELETE FROM header", "is damaged"),
        ('UPDATE header SET value = replace(value, \':"bm25","k\', \':"a.py:A","k\')', "neither"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left_alone(damage, cause, tmp_path):
    start(tmp_path)
    go_on(tmp_path, 20)
    path = tmp_path / "chat.sqlite"
    if callable(damage):
        path.write_bytes(damage(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(damage)
    before = path.read_bytes()
    with pytest.raises(LongtalkError, match=cause):
        lt.Chat.load(tmp_path, lm=MODEL)
    assert path.read_bytes() == before


def test_a_turn_writes_as_little_after_a_long_past(tmp_path):
    chat = lt.Chat("bm25", numbered("e", *[10] * 300), lm=MODEL)
    chat.save(tmp_path)
    before = (tmp_path / "chat.sqlite").read_bytes()
    chat.say("Ann", "Well?")
    chat.reply("Bob")
    after = (tmp_path / "chat.sqlite").read_bytes()
    pages = range(0, len(after), 4096)
    assert sum(before[n : n + 4096] != after[n : n + 4096] for n in pages) <= 4 < len(pages) / 20
