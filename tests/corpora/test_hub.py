"""Corpora that come from Hugging Face, whose only hub here is a mock on loopback."""

import hashlib
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
from huggingface_hub import constants

import longtalk as lt
from longtalk.corpora import CorpusUnavailable, download
from longtalk.corpora.formats import longmemeval, share

QUESTION = {
    "question_id": "q1",
    "question_type": "multi-session",
    "question": "How many hens?",
    "haystack_session_ids": ["s1"],
    "haystack_dates": ["2023/05/20 (Sat) 17:50"],
    "haystack_sessions": [[{"role": "user", "content": "I keep hens."}]],
}
BODY = json.dumps([QUESTION]).encode()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_response(200 if self.path in self.server.files else 404)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha1(self.path.encode()).hexdigest())
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "corpus_folders", lambda: [tmp_path / "given", tmp_path / "raw"])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        server.files = [f"/datasets/{share.DATASET}/resolve/main/data/{n}" for n in share.FILES]
        address = f"http://127.0.0.1:{server.server_port}"
        # Both, because the library builds the second from the first when it is imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        assert huggingface_hub.hf_hub_url(share.DATASET, "any").startswith(address + "/")
        fetch = partial(huggingface_hub.hf_hub_download, cache_dir=tmp_path / "hub", token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_files_are_downloaded_once(hub, tmp_path):
    paths = share.fetch()
    assert paths == [tmp_path / "raw/share/data" / name for name in share.FILES]
    assert {path.read_bytes() for path in paths} == {BODY}
    hub.asked.clear()
    assert share.fetch() == paths and not hub.asked


@pytest.mark.parametrize("place", ["given/share", "given/share/data", "raw/share"])
def test_supplied_files_are_used(hub, tmp_path, place):
    paths = [tmp_path / place / name for name in share.FILES]
    paths[0].parent.mkdir(parents=True)
    for path in paths:
        path.write_bytes(BODY)
    assert share.fetch() == paths and not hub.asked


def test_a_part_of_the_corpus_is_never_taken_for_the_whole(hub):
    hub.files.pop()
    for _ in range(2):
        with pytest.raises(CorpusUnavailable, match=r"404.*test\.json.*LONGTALK_DATA"):
            share.fetch()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("longmemeval", "longmemeval_s_cleaned.json"),
        ("longmemeval_s", "longmemeval_s_cleaned.json"),
        ("longmemeval_oracle", "longmemeval_oracle.json"),
    ],
)
def test_longmemeval_loads_by_name_at_its_pinned_revision(hub, tmp_path, monkeypatch, name, file):
    with pytest.raises(CorpusUnavailable, match=f"404.*{file}.*LONGTALK_DATA"):
        lt.load(name)
    hub.files = [f"/datasets/{longmemeval.DATASET}/resolve/{longmemeval.REVISION}/{file}"]
    with pytest.raises(lt.LongtalkError, match=f"{file} is not the pinned release"):
        lt.load(name)
    for pinned in (longmemeval.ORACLE, longmemeval.SMALL):
        monkeypatch.setitem(pinned.files, *pinned.files, hashlib.sha256(BODY).hexdigest())
    [episode] = lt.load(name)
    assert episode.corpus == name and (tmp_path / "raw/longmemeval" / file).is_file()
    hub.asked.clear()
    assert lt.load(name) == [episode] and not hub.asked
