"""Models in processes that are killed or short of room, and whose only hub is a mock."""

import hashlib
import json
import multiprocessing.forkserver
import os
import shutil
import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from faults import runs
from faults.children import KILLED, Child, listing
from longtalk.errors import LongtalkError

WEIGHTS = "model.safetensors"
PRELOADED = ["pytest", "faults.runs", "transformers.models.llama.modeling_llama"]


class Hub(BaseHTTPRequestHandler):
    """Serves the tiny model as `open/*`. With `cut` set, half of its weights arrive."""

    def do_GET(self):
        owner = self.path.removeprefix("/api/models").split("/")[1]
        file = self.server.model / self.path.rpartition("/")[2]
        if owner != "open":
            self.answer(401, {"X-Error-Code": "GatedRepo" if owner == "gated" else "RepoNotFound"})
        elif "/resolve/" not in self.path or not file.is_file():
            self.answer(404, {"X-Error-Code": "EntryNotFound"})
        else:
            body = file.read_bytes()
            sent = len(body) // 2 if self.server.cut and file.name == WEIGHTS else None
            self.answer(200, {"ETag": hashlib.sha256(body).hexdigest()}, body, sent)

    do_HEAD = do_GET

    def answer(self, status, headers, body=b"", sent=None):
        self.send_response(status)
        for header in (headers | {"X-Repo-Commit": "a" * 40, "Content-Length": len(body)}).items():
            self.send_header(*header)
        with suppress(ConnectionError):  # a client without room has left
            self.end_headers()
            self.wfile.write(body[:sent] if self.command == "GET" else b"")

    def log_message(self, *_):
        """Keeps the test output quiet."""


@pytest.fixture(scope="module")
def model(tiny_model):
    return tiny_model("llama")


@pytest.fixture(scope="module")
def hub(model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model, server.cut = model, False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def run(hub, tmp_path_factory):
    """Calls a function in a fork of an interpreter that has imported torch, but never used it."""
    endpoint = f"http://127.0.0.1:{hub.server_port}"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            patch.delenv(name)
        patch.delenv("TRANSFORMERS_OFFLINE", raising=False)
        patch.setenv("HF_ENDPOINT", endpoint)
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
        patch.setenv("no_proxy", "127.0.0.1")
        multiprocessing.set_forkserver_preload(PRELOADED)
        multiprocessing.forkserver.ensure_running()

    def call(function, *arguments, **options):
        return Child(partial(function, *arguments, **options), method="forkserver").result()

    assert call(runs.endpoints) == {endpoint}
    return call


def one_line(error):
    assert isinstance(error, LongtalkError) and "\n" not in str(error), repr(error)
    return str(error)


def test_killed_generation_loses_only_the_batch_in_hand(run, model, tmp_path):
    whole, _ = run(runs.generate, model, False)
    assert run(runs.generate, model, tmp_path / "cache", killed_in=3) == KILLED
    replies, written = run(runs.generate, model, tmp_path / "cache")
    assert replies == whole and len(set(whole)) > 1 and 0 < written <= len(whole) - 2


@pytest.fixture(scope="module")
def trained(run, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage") / "kite"
    assert run(runs.train, model, folder) == 4
    return folder


def learnt(folder):
    record = json.loads((folder / "longtalk.json").read_text())
    return (folder / "adapter_model.safetensors").read_bytes(), record


@pytest.mark.parametrize(("moment", "redone"), [(4, 1), ("rename", 0)])
def test_killed_training_resumes_to_the_same_adapter(run, model, trained, tmp_path, moment, redone):
    folder = tmp_path / "kite"
    assert run(runs.train, model, folder, killed_in=moment) == KILLED and not folder.exists()
    assert run(runs.train, model, folder) == redone
    assert learnt(folder) == learnt(trained)


def test_an_adapter_killed_as_it_replaces_another_is_kept(run, model, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "kite")
    assert run(runs.train, model, folder, 1, "rename", checkpoint_seconds=999) == KILLED
    assert run(runs.train, model, folder, 1) == 0
    assert learnt(folder)[1]["training"]["seed"] == 1


def test_a_full_disk_stops_training_in_one_line_and_spoils_nothing(run, model, trained, tmp_path):
    folder, size = tmp_path / "kite", len(learnt(trained)[0])
    # There is room for a checkpoint's weights, but not for its optimiser.
    error = run(runs.train, model, folder, room=size * 3 // 2)
    assert "checkpoint of kite cannot be saved" in one_line(error) and not folder.exists()
    assert run(runs.train, model, folder) == 4 and learnt(folder) == learnt(trained)
    before = listing(folder)
    error = run(runs.train, model, folder, seed=1, room=size - 1, checkpoint_seconds=999)
    assert "disk has space" in one_line(error) and listing(folder) == before


@pytest.mark.parametrize("kind", runs.USES)
def test_an_unknown_or_gated_model_gets_a_cause_and_a_remedy(run, kind):
    assert one_line(run(runs.use, kind, "nobody/model")) == (
        "The model 'nobody/model' cannot be loaded: it is neither a folder nor a model on the hub. "
        "Check the name; for a private model, run `hf auth login`."
    )
    assert "gated. Accept its terms" in one_line(run(runs.use, kind, "gated/model"))


def test_a_model_that_arrives_in_part_is_not_trusted(run, hub, model, monkeypatch):
    use = partial(run, runs.use, "language model")
    assert "no room" in one_line(use("open/model", room=(model / WEIGHTS).stat().st_size - 1))
    with monkeypatch.context() as patch:
        patch.setattr(hub, "cut", True)
        assert "connection" in one_line(use("open/model"))
    assert use("open/model") == use(model)


def test_damaged_weights_get_a_cause_and_a_remedy(run, model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model")
    os.truncate(folder / WEIGHTS, 9999)
    assert "weights are damaged" in one_line(run(runs.use, "language model", folder))
