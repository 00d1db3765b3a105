import sys

import pytest

from longtalk.runner import progress


@pytest.fixture(autouse=True)
def nothing_is_running(monkeypatch):
    monkeypatch.setattr(progress.Progress, "running", {})


def test_a_log_gets_a_bar_only_now_and_then_and_each_warning_once(capsys, monkeypatch):
    shown = progress.Progress("one", set())
    shown.at("cell 2/5")
    for _ in range(2):
        shown.write("\rScoring: 10%\rScoring: 20%Warning: Dropped two.\nnoise\n")
    monkeypatch.setattr(progress, "LOG_EVERY", 0)
    shown.write("\rScoring: 30%\rScoring: 40%\x1b[A")
    lines = ["  one: Warning: Dropped two.", "  one cell 2/5  Scoring: 40%"]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_terminal_redraws_one_line_for_all_that_run(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    one, two = (progress.Progress(name, set()) for name in ("one", "two"))
    one.at("cell 2/5")
    two.at("cell 1/3")
    one.write("\rScoring: 10%")
    assert capsys.readouterr().out.endswith("\r\x1b[K  one cell 2/5  Scoring: 10%  two cell 1/3")
