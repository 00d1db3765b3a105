import sys

from longtalk.runner import progress


def test_a_log_gets_a_bar_only_now_and_then_and_each_warning_once(capsys, monkeypatch):
    shown = progress.Progress()
    shown.at("cell 2/5")
    for _ in range(2):
        shown.write("\rScoring: 10%\rScoring: 20%Warning: Dropped two.\nnoise\n")
    monkeypatch.setattr(progress, "LOG_EVERY", 0)
    shown.write("\rScoring: 30%\rScoring: 40%\x1b[A")
    assert capsys.readouterr().out == "  Warning: Dropped two.\n  cell 2/5  Scoring: 40%\n"


def test_a_terminal_redraws_one_line(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = progress.Progress()
    shown.at("cell 2/5")
    shown.write("\rScoring: 10%")
    assert capsys.readouterr().out == "\r\x1b[K  cell 2/5\r\x1b[K  cell 2/5  Scoring: 10%"
