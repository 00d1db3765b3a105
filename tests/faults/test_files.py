import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from faults.children import KILLED, Child, die_before, full_disk, listing
from longtalk.files import recover_folder, replacing_folder
from longtalk.memory.bank import Bank
from longtalk.report import Run

OLD, NEW = {"a": b"old", "b": b"old"}, {"a": b"new", "c": b"new"}
CHANGES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir")


def replace(folder, files):
    with replacing_folder(folder) as new:
        for name, content in files.items():
            (new / name).write_bytes(content)


def killed_replacing(folder, step):
    steps = count()
    die_before(lambda event, _: event in CHANGES and next(steps) == step)
    replace(folder, NEW)


def test_a_kill_at_any_step_of_a_replacement_and_then_a_failure_lose_nothing(tmp_path):
    left = []
    for step in count():
        replace(folder := tmp_path / str(step) / "figures", OLD)
        if (ended := Child(killed_replacing, folder, step).result()) != KILLED:
            break
        left.append(listing(folder) if folder.exists() else None)
        with pytest.raises(TypeError):
            replace(folder, {"a": b"newer", "b": None})
        assert listing(folder) == (left[-1] or NEW)
        assert [*folder.parent.iterdir()] == [folder]
    between = left.index(None)
    assert ended is None and left == [OLD] * between + [None] + [NEW] * (step - between - 1)


def test_what_is_half_written_or_half_deleted_is_never_recovered(tmp_path):
    for step in count():
        replace(folder := tmp_path / str(step) / "figures", OLD)
        if Child(killed_replacing, folder, step).result() != KILLED:
            break
        if folder.exists():
            shutil.rmtree(folder)
            recover_folder(folder)
            assert not folder.exists()


def test_two_runs_that_replace_one_folder_take_turns(tmp_path):
    def keep_replacing(files):
        for _ in range(30):
            with replacing_folder(tmp_path / "figures") as new:
                for name, content in files.items():
                    (new / name).write_bytes(content)
                    os.sched_yield()
                assert listing(new) == files

    children = [Child(keep_replacing, files) for files in (OLD, NEW)]
    assert [child.result() for child in children] == [None, None]
    assert listing(tmp_path / "figures") in (OLD, NEW)


def test_ctrl_c_between_the_renames_leaves_a_whole_folder(tmp_path, monkeypatch):
    def interrupted(self, target):
        os.replace(self, target)  # noqa: PTH105
        if target.suffix == ".old":
            raise KeyboardInterrupt

    replace(tmp_path / "figures", OLD)
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace(tmp_path / "figures", NEW)
    assert listing(tmp_path / "figures") == NEW


def test_a_full_disk_leaves_the_earlier_figures_whole(tmp_path):
    def notebook(rows, room):
        run = Run("nb", {"profile": "t", "out": str(tmp_path)})
        run.table("first", pd.DataFrame({"rows": [rows]}))
        run.table("second", pd.DataFrame({"text": ["word " * 200] * rows}))
        with full_disk(room):
            run.finish()

    assert Child(notebook, 1, 10**9).result() is None
    folder = tmp_path / "figures/t/nb"
    before = listing(folder)
    assert Child(notebook, 20, 10_000).result().errno == errno.EFBIG
    assert listing(folder) == before and [*folder.parent.iterdir()] == [folder]


def test_a_full_disk_leaves_the_earlier_bank_whole(tmp_path):
    def save():
        with full_disk(10):
            Bank().save(tmp_path / "bank.json")

    Bank().save(tmp_path / "bank.json")
    before = listing(tmp_path)
    assert Child(save).result().errno == errno.EFBIG
    assert listing(tmp_path) == before
