import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import longtalk as lt
from longtalk.corpora import CorpusUnavailable, download

BODY = b"a corpus" * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits += 1
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write({"/cut": BODY[:100], "/altered": BODY.upper()}.get(self.path, BODY))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "corpus_folders", lambda: [tmp_path / "given", tmp_path / "raw"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.hits = 0
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def pinned(server, path):
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    return download.Download("talk/all.json", url, hashlib.sha256(BODY).hexdigest())


def test_a_corpus_is_downloaded_once(server, tmp_path):
    paths = {pinned(server, "good").fetch() for _ in range(2)}
    assert paths == {tmp_path / "raw/talk/all.json"} and server.hits == 1
    assert paths.pop().read_bytes() == BODY


@pytest.mark.parametrize("path", ["missing", "cut", "altered"])
def test_a_failed_download_says_how_to_supply_the_file_and_leaves_none(server, tmp_path, path):
    with pytest.raises(CorpusUnavailable, match="LONGTALK_DATA"):
        pinned(server, path).fetch()
    assert not [found for found in tmp_path.rglob("*") if found.is_file()]


def test_a_supplied_file_is_used_if_right_and_kept_if_wrong(server, tmp_path):
    supplied = tmp_path / "given/talk/all.json"
    supplied.parent.mkdir(parents=True)
    supplied.write_bytes(BODY)
    assert pinned(server, "good").fetch() == supplied
    supplied.write_bytes(b"edited")
    with pytest.raises(lt.LongtalkError, match="checksum differs"):
        pinned(server, "good").fetch()
    assert supplied.read_bytes() == b"edited" and server.hits == 0
