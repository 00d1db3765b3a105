"""A mock chat server and a real one, both on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PROBE = "lighthouse keeper"
INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def completion(text, reason="stop"):
    choice = {"text": text, "message": {"content": text}, "finish_reason": reason}
    return 200, {"choices": [choice]}


def letter_by_letter(answer):
    """The chunks in which a completion is streamed."""
    [choice] = answer["choices"]
    letters = choice.get("message", {}).get("content") or ""
    steps = [{"delta": {"role": "assistant"}}, *({"delta": {"content": c}} for c in letters)]
    steps.append({"delta": {"content": None}, "finish_reason": choice["finish_reason"]})
    usage = {"choices": [], "usage": answer.get("usage")}
    return [*({"choices": [step]} for step in steps), usage]


def asked(body):
    return body["messages"][-1]["content"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if PROBE in str(body.get("messages") or body.get("prompt")):
            status, answer = completion(self.server.weights)
        else:
            self.server.bodies.append(body)
            self.server.logins.append(self.headers["Authorization"])
            status, answer = self.server.answer(body)
        data, kind = json.dumps(answer).encode(), "application/json"
        if body.get("stream") and status == 200:
            chunks = answer if isinstance(answer, list) else letter_by_letter(answer)
            data = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()
            kind = "text/event-stream"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        with suppress(ConnectionError):  # a client that timed out has left
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        """Keeps the test output quiet."""


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def mock():
    """A server whose `answer` maps a request's body to a status and a JSON value.

    It answers an `Endpoint`'s probe with its `weights`, and keeps that request out of `bodies`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.bodies, server.logins, server.weights = [], [], "first"
        server.answer = lambda body: completion(asked(body).upper())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The address of a real `transformers serve`."""
    port, log = free_port(), tmp_path_factory.mktemp("serve") / "log"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", INSTRUCT]
    command += ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 300
            while "running on" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
