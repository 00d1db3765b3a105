"""`longtalk chat`, in a real pseudo-terminal and through a pipe."""

import sys

import pexpect
import pytest
from typer.testing import CliRunner

import longtalk as lt
from longtalk.cli import app
from servers import asked, completion

SERVED = ["--served", "--model", "m"]
pytestmark = pytest.mark.usefixtures("recwarn")  # It restores how warnings are shown.


@pytest.fixture(autouse=True)
def server(mock, monkeypatch, tmp_path):
    mock.answer = lambda body: completion("Fine.")
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.chdir(tmp_path)


def chat(*arguments, typed=""):
    return CliRunner().invoke(app, ["chat", *arguments], input=typed)


def test_a_line_is_edited_answered_in_plain_text_and_outlasts_ctrl_c(mock):
    mock.answer = lambda body: completion("Red\x1b[31m \x9b2J\x07\rtext.")
    command = ["-c", "from longtalk.cli import app; app()", "chat", "bm25", "--keep", "kept"]
    terminal = pexpect.spawn(sys.executable, command + SERVED, encoding="utf-8", timeout=120)
    terminal.expect("User: ")
    terminal.send("keep bees.\x01I \r")  # Ctrl-A goes to the line's start.
    terminal.expect("Partner: (.*)\r\n.*User: ")
    assert terminal.match[1] == "Red [31m  2J  text."
    assert "open in another process" in chat("--keep", "kept").output
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert "Traceback" not in terminal.before
    terminal.close()

    again = chat("--keep", "kept", typed="/memory\n")
    assert "Session 1 with bm25" in again.output and "User: I keep bees." in again.output
    assert "No entry" in again.output and "\x1b" not in again.output
    assert "D1:1  User: I keep bees." in chat("--keep", "kept", typed="/memory BEES\n").output


def test_its_commands(mock):
    answers = [completion("Fine."), (400, {"error": {"message": "down"}}), completion("Bees.")]
    mock.answer = lambda body: answers.pop(0) if "Now:" in asked(body) else completion("5")
    typed = ["I keep bees.", "", "/end", "What do I keep?", "/again", "/recalled", "/forget 7"]
    typed += ["/forget D1:1", "/what", "/quit", "Never read."]
    done = chat("bm25", *SERVED, "--keep", "kept", "--partner", "Bob", typed="\n".join(typed))
    expected = ["line is empty", "Session 2 begins", "down", "/again asks again", "Bob: Bees."]
    expected += ["[session 1, 2", "User: I keep bees.", "no entry '7'", "Forgotten", "/end ends"]
    rest = done.output.partition("Bob: Fine.")[2]
    for text in expected:
        assert text in rest
        rest = rest.partition(text)[2]
    left = [entry.text for entry in lt.Chat.load("kept").entries()]
    assert left == ["Bob: Fine.", "User: What do I keep?", "Bob: Bees."]


def test_bytes_that_are_no_text_spoil_only_their_line():
    done = chat("bm25", *SERVED, typed=b"caf\xe9\nI keep bees.\n")
    assert "bytes that are no text" in done.output and "Partner: Fine." in done.output


def test_a_store_that_fails_leaves_the_session_open(tmp_path):
    (tmp_path / "failing.py").write_text(
        "class Down:\n"
        "    def add(self, session): raise RuntimeError('It is down.')\n"
        "    def search(self, query): return []\n"
        "    def __init__(self): print('opened')\n"
        "    def close(self): print('closed')\n"
    )
    command = "failing.py:Down", *SERVED, "--keep", "kept"
    done = chat(*command, typed="I keep bees.\n/end\nStill here?\n")
    assert done.exit_code == 2 and done.output.count("It is down. The session stays open") == 2
    assert done.output.count("opened") == done.output.count("closed") > 0
    assert "User: I keep bees.\nPartner: Fine.\nUser: Still here?" in chat(*command).output


def test_it_goes_on_from_an_export(mock, tmp_path):
    (tmp_path / "chat.txt").write_text(
        "25/01/2024, 10:00 - Ann: I keep bees.\n25/01/2024, 10:01 - Bob: I keep goats.\n"
    )
    chat("bm25", *SERVED, "--data", "chat.txt", "--me", "Bob", "--keep", "kept")
    done = chat("--keep", "kept", typed="Goats?\n/recalled\n")
    assert (
        "Ann: Fine." in done.output and "[session 1, 2024-01-25] Bob: I keep goats" in done.output
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["."], "no trained system's"),
        (["bm52"], "Did you mean 'bm25'"),
        (["--served"], "needs --model"),
        (["bm25", *SERVED, "--me", "Partner"], "two speakers"),
        (["bm25", *SERVED, "--data", "sample", "--me", "Ann"], "one conversation"),
    ],
)
def test_a_wrong_start_gets_one_line(arguments, cause):
    done = chat(*arguments)
    assert done.exit_code == 2 and cause in done.output and done.output.count("\n") == 1
