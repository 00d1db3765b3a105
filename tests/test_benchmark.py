"""The benchmark's bookkeeping and verdicts. Nothing here depends on how long anything takes."""

import math
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from longtalk.files import bundled


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(bundled("benchmarks"))
    return import_module("speed")


@pytest.mark.parametrize(
    ("row", "other", "theirs", "changes", "verdict"),
    [
        ("embed", "sentence-transformers", 2.5, {}, "Yes"),
        ("embed", "sentence-transformers", 1.5, {}, "**No**"),
        ("embed", "sentence-transformers", 1.5, {"share": 0.85}, "Yes"),
        ("embed", "sentence-transformers", 0.9, {"share": 0.85}, "**No**"),
        ("embed", "sentence-transformers", 2.5, {"difference": 0.1}, "differ by 0.1"),
        ("busy", "alone", 0.6, {}, "Yes"),
        ("busy", "alone", 0.4, {}, "**No**"),
        ("default", "release 0.2.0", 2.5, {"peak_gb": 4.5}, "**No**"),
        ("chat-resume", "10 sessions", 1, {"computed": 1}, "**No**"),
    ],
)
def test_a_target_is_met_only_by_an_equal_result(speed, row, other, theirs, changes, verdict):
    results = pd.DataFrame({"condition": ["longtalk", other], "seconds": [1, theirs]})
    usual = {"workload": row, "repeat": 0, "n": 1, "peak_gb": 1, "difference": 0, "computed": 0}
    usual |= {"share": 0.5, "limit": "flop", "gflops": 9, "gb_per_s": 9, "setting": "Made up"}
    line = speed.table(results.assign(**usual | changes)).splitlines()[2]
    assert verdict in line.split("|")[-2]


def test_sides_that_share_nothing_or_give_no_number_do_not_agree(speed):
    assert speed.gap({"a": 1.0, "b": 5.0}, {"a": 1.5, "c": 0.0}) == 0.5
    assert speed.gap(["Tea.", "No."], ["Tea.", "Yes."]) == 1
    for ours, theirs in [({"a": 1}, {"b": 1}), ([1, 2], [1]), ([1.0], [math.nan])]:
        assert speed.gap(ours, theirs) == math.inf


def test_the_command_saves_a_row_and_does_not_measure_it_again(tmp_path):
    command = [sys.executable, bundled("benchmarks/speed.py"), "loading", "--resume"]
    command += ["--data=sample", "--scale=0.001", "--rounds=2", "--results=r.csv", "--folder=work"]
    first, second = (subprocess.check_output(command, cwd=tmp_path, text=True) for _ in range(2))
    results = pd.read_csv(tmp_path / "r.csv")
    assert list(results["condition"]) == ["longtalk", "a tenth of that"] * 2
    assert first == second and "| Loading" in first and "at 0.001 of the sizes" in first


def test_a_sides_peak_memory_leaves_out_its_parents(speed):
    held = b"x" * 400_000_000
    side = "load", {"words": ["tea", "cake"], "utterances": 100}
    with speed.process(side, Path(speed.lt.__file__).parents[1]) as run:
        assert run()["peak"] < len(held)
