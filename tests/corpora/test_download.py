import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
import requests

import longtalk as lt
from faults.children import KILLED, Child, die_before, full_disk
from longtalk.corpora import CorpusUnavailable, download
from longtalk.corpora.formats import gapchat, msc, real_persona_chat
from longtalk.dialogue import Question
from longtalk.memory import RecallFile, published

BODY = b"a corpus" * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits += 1
        self.send_response(404 if self.path == "/missing" else 200)
        body = self.server.files.get(self.path, BODY)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"/cut": body[:100], "/altered": body.upper()}.get(self.path, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "corpus_folders", lambda: [tmp_path / "given", tmp_path / "raw"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    send = requests.Session.send

    def to_loopback_only(session, request, **options):
        assert urlsplit(request.url).hostname == "127.0.0.1" and not options["proxies"].get("http")
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", to_loopback_only)
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        assert running.server_address[0] == "127.0.0.1"
        running.hits, running.files = 0, {}
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def pinned(server, path):
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    return download.Download("talk/all.json", url, hashlib.sha256(BODY).hexdigest())


def test_a_corpus_is_downloaded_once(server, tmp_path, capfd):
    paths = {pinned(server, "good").fetch() for _ in range(2)}
    assert paths == {tmp_path / "raw/talk/all.json"} and server.hits == 1
    assert paths.pop().read_bytes() == BODY and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("path", "cause"), [("missing", "404"), ("cut", "IncompleteRead"), ("altered", "SHA256")]
)
def test_a_failed_download_says_how_to_supply_the_file_and_leaves_none(
    server, tmp_path, path, cause
):
    with pytest.raises(CorpusUnavailable, match=f"{cause}.*LONGTALK_DATA"):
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


def served(server, name, body):
    server.files[f"/{name}"] = body
    return f"http://127.0.0.1:{server.server_port}/{name}"


def test_only_the_missing_files_of_gapchat_are_downloaded(server, tmp_path, monkeypatch):
    downloads = []
    for part in ("eval", "test"):
        line = {"speaker": "speaker_1", "text": part}
        body = json.dumps([{"gap": [], "sessions": [[line]]}]).encode()
        sha256 = hashlib.sha256(body).hexdigest()
        downloads.append(download.Download(f"g/{part}.json", served(server, part, body), sha256))
    monkeypatch.setattr(gapchat, "DOWNLOADS", downloads)
    (tmp_path / "given/g").mkdir(parents=True)
    (tmp_path / "given/g/test.json").write_bytes(body)
    assert [e.utterances[0].text for e in lt.load("gapchat")] == ["eval", "test"]
    assert server.hits == 1


def chat(number, *pair):
    line = {"interlocutor_id": pair[0], "text": "やあ", "timestamp": "2022-08-01T10:00:00"}
    return json.dumps({"dialogue_id": number, "interlocutors": pair, "utterances": [line]}).encode()


def packed(**dialogues):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("top/real_persona_chat/interlocutors.json", "{}")
        for name, content in dialogues.items():
            archive.writestr(f"top/real_persona_chat/dialogues/{name}.json", content)
    return buffer.getvalue()


KEPT = chat(1, "AE", "AD")
WHOLE = packed(a=KEPT, b=chat(2, "YY", "ZZ"))


def serve_archive(server, monkeypatch, body, name="all.zip"):
    listing = f"{hashlib.sha256(KEPT).hexdigest()}  a.json\n"
    sha256 = hashlib.sha256(listing.encode()).hexdigest()
    archive = replace(real_persona_chat.DOWNLOAD, url=served(server, name, body), sha256=sha256)
    monkeypatch.setattr(real_persona_chat, "DOWNLOAD", archive)


def test_an_archive_gives_its_pinned_files_once(server, tmp_path, monkeypatch):
    serve_archive(server, monkeypatch, WHOLE)
    (tmp_path / "given/real_persona_chat").mkdir(parents=True)  # an empty folder is no corpus
    for _ in range(2):
        assert [episode.id for episode in lt.load("real_persona_chat")] == ["AD-AE"]
    files = [found for found in tmp_path.rglob("*") if found.is_file()]
    assert files == [tmp_path / "raw/real_persona_chat/dialogues/a.json"] and server.hits == 1


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("missing", WHOLE, "404"),
        ("cut", WHOLE, "IncompleteRead"),
        ("all.zip", WHOLE[:100], "not a zip file"),
        ("all.zip", packed(a=b"{}"), "interlocutors"),
        ("all.zip", packed(a=KEPT + b" "), "wrong checksum"),
        ("all.zip", packed(), "wrong checksum"),
    ],
    ids=range(6),
)
def test_a_bad_archive_leaves_no_file(server, tmp_path, monkeypatch, name, body, cause):
    serve_archive(server, monkeypatch, body, name)
    with pytest.raises(CorpusUnavailable, match=f"{cause}.*LONGTALK_DATA"):
        lt.load("real_persona_chat")
    assert not [found for found in tmp_path.rglob("*") if found.is_file()]


@pytest.fixture(params=["file", "archive"])
def wanted(request, server, monkeypatch):
    """A corpus to download, and the content of its one file."""
    if request.param == "file":
        return pinned(server, "good"), BODY
    serve_archive(server, monkeypatch, WHOLE)
    return real_persona_chat.DOWNLOAD, KEPT


def test_a_full_disk_leaves_no_file(wanted, tmp_path):
    def fetch():
        with full_disk(100):
            wanted[0].fetch()

    error = Child(fetch).result()
    assert isinstance(error, CorpusUnavailable) and "too large" in str(error)
    assert not [found for found in tmp_path.rglob("*") if found.is_file()]


def test_what_a_killed_download_leaves_is_not_trusted(wanted, server):
    corpus, content = wanted

    def fetch():
        die_before(lambda event, _: event == "os.rename")
        corpus.fetch()

    assert Child(fetch).result() == KILLED
    place = corpus.fetch()
    files = [place] if place.is_file() else place.rglob("*.json")
    assert [file.read_bytes() for file in files] == [content] and server.hits == 2


def test_a_supplied_folder_is_read_as_it_is(server, tmp_path, monkeypatch):
    serve_archive(server, monkeypatch, WHOLE)
    (tmp_path / "given/real_persona_chat").mkdir(parents=True)
    (tmp_path / "given/real_persona_chat/2.json").write_bytes(chat(2, "YY", "ZZ"))
    assert [e.id for e in lt.load("real_persona_chat")] == ["YY-ZZ"] and server.hits == 0


def test_the_real_files_packed_as_upstream_pass_the_pinned_checksum(request):
    archive = real_persona_chat.DOWNLOAD
    folder = archive.find()
    files = {file.stem: file.read_bytes() for file in folder.rglob("*.json")} if folder else {}
    if len(files) != 631:
        pytest.skip("RealPersonaChat's 20 pairs are not on disk; set LONGTALK_DATA")
    server = request.getfixturevalue("server")  # only now, as it hides the real folders
    url = served(server, "all.zip", packed(**files, other=chat(0, "YY", "ZZ")))
    assert len(list(replace(archive, url=url).fetch().rglob("*.json"))) == 631


@pytest.mark.parametrize("altered", [False, True])
def test_a_tar_archive_is_checked_whole_and_keeps_its_folders(server, tmp_path, altered):
    buffer, names = io.BytesIO(), ["a/session_1/test.txt", "b/session_1/test.txt"]
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name in [*names, "a/side.json"]:
            archive.addfile(tarfile.TarInfo(f"msc/{name}"))
    body = buffer.getvalue()
    url = served(server, "all.tar.gz", body + b"\0" * altered)
    corpus = replace(msc.DOWNLOAD, url=url, sha256=hashlib.sha256(body).hexdigest())
    with pytest.raises(CorpusUnavailable, match="SHA256") if altered else nullcontext():
        corpus.fetch()
    files = sorted(found for found in tmp_path.rglob("*") if found.is_file())
    assert files == ([] if altered else [tmp_path / "raw/msc/msc" / name for name in names])


def published_files():
    """The four runs' files in their sources' shapes. Each episode has one question that counts."""
    boat, kite = (
        {"memory": "Ann has a boat.", "timestamp": "9:32 am on 8 February, 2023", "score": 0.5},
        {"memory": "Bob’s kite flew.", "timestamp": "May 08, 2023", "score": 0.9},
    )
    asked, adversarial = {"question": "What flew?", "category": 4}, {"category": 5}
    context = "<FACTS>\n  - A (red) kite. (event_time: 2023-05-07T00:00:00Z)\n"
    context += (
        "  - It flew. (event_time: None)\n</FACTS>\n<ENTITIES>\n  - kite: Bob's.\n</ENTITIES>"
    )
    users = [f"locomo_experiment_user_{n}" for n in range(10)]
    zep = "benchmarks/locomo-zep/results/round2_7e3n/zep_locomo"
    files = {
        f"{zep}_search_results": dict.fromkeys(users, ({"context": context},)),
        f"{zep}_grades": dict.fromkeys(users, (asked | {"answer": "A kite", "grade": True},)),
    }
    mem0 = {"speaker_1_memories": [boat], "speaker_2_memories": [kite], "llm_score": 1}
    mflow = {"memories": [boat, kite], "mflow_response": "A kite", "llm_judge_score": 1}
    cognitive = {"retrieved_contents": ["A kite."], "prediction": "A kite", "llm_correct": True}
    for n in range(10):
        files[f"benchmarks/locomo-mem0/results/per_conversation/conv{n}_full_eval"] = {
            "results": [asked | mem0 | {"response": "A kite"}]
        }
        files[f"benchmarks/locomo-mflow/results/authoritative/FULL_REPORT_conv{n}"] = {
            n: [asked | mflow, adversarial]
        }
        files[f"locomo/results/v6/parallel/conv{n}"] = {
            "per_question": [asked | cognitive, adversarial]
        }
    return {f"/{path}.json": json.dumps(content).encode() for path, content in files.items()}


BOAT, KITE = "[8 February 2023] Ann has a boat.", "[8 May 2023] Bob’s kite flew."


@pytest.mark.parametrize(
    ("name", "count", "texts"),
    [
        ("zep_cloud", 10, ["[7 May 2023] A (red) kite.", "It flew.", "kite: Bob's."]),
        ("mem0_cloud", 9, [KITE, BOAT]),
        ("mflow", 10, [BOAT, KITE]),
        ("cognitive_memory_v6", 10, ["A kite."]),
    ],
)
def test_a_published_run_is_reshaped_and_kept_only_if_it_is_the_pinned_one(
    server, tmp_path, monkeypatch, name, count, texts
):
    server.files = published_files()
    source = replace(published.download(name), url=f"http://127.0.0.1:{server.server_port}")
    with pytest.raises(CorpusUnavailable, match=r"wrong checksum.*LONGTALK_DATA"):
        source.fetch()
    assert not list(tmp_path.rglob("*.jsonl"))

    records = list(source.records(lambda path: json.loads(server.files[f"/{path}"])))
    content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    source = replace(source, sha256=hashlib.sha256(content.encode()).hexdigest())
    path, hits = source.fetch(), server.hits
    assert source.fetch() == path and server.hits == hits and len(records) == count
    episode = lt.Episode("conv-50", (), (Question("What flew?", "A kite", "single-hop", ()),))
    [question] = lt.sample_questions([episode])
    record = RecallFile(path).record(question)
    assert (record.texts, record.correct) == (texts, True)


def test_published_runs_are_not_fetched_for_another_corpus_and_a_misspelt_one_is_named(server):
    assert published.published_recalls(["mflow"], lt.load("sample")) == [] and not server.hits
    with pytest.raises(lt.LongtalkError, match="zep_cloud"):
        published.published_recalls(["zep_clod"], [])


def test_recalls_that_match_no_question_are_refused_and_any_iso_date_is_shown_as_ours(tmp_path):
    episode = lt.Episode("talk", (), (Question("What flew?", "A kite", "single-hop", ()),))
    line = {"question": "What flew?", "recalled": "A kite.", "dates": ["2023-05-08T13:56:00.5"]}
    for id in ("talk", "0"):
        (tmp_path / f"{id}.jsonl").write_text(json.dumps(line | {"episode": id}))
    right, wrong = RecallFile(tmp_path / "talk.jsonl"), RecallFile(tmp_path / "0.jsonl")
    [question] = published.shared_questions([right], [episode], None)
    assert right.record(question).texts == ["[8 May 2023] A kite."]
    with pytest.raises(lt.LongtalkError, match="No question of this corpus"):
        published.shared_questions([right, wrong], [episode], None)
