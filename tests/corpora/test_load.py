import json

import pytest

import longtalk as lt
from longtalk.corpora import checksum, share
from longtalk.corpora.registry import CORPORA
from longtalk.files import bundled


def annotated(**utterance):
    said = [
        {"id": "1", "speaker": "A", "text": "hi"},
        {"id": "2", "speaker": "B", "text": "é", **utterance},
    ]
    return {"id": "e", "speakers": ["A", "B"], "sessions": [{"utterances": said}]}


def test_the_sample_has_all_that_the_notebooks_need(sample):
    assert len(sample) >= 6
    for episode in sample:
        assert len(episode.sessions) >= 6 and len(episode.speakers) == 2
        assert sum(bool(u.callbacks) for u in episode.utterances) >= 10
        assert any(u.labels for u in episode.utterances)
        assert len({m.kind for s in episode.sessions for m in s.memories}) == 4
        assert episode.questions and all(q.evidence for q in episode.questions)


def test_a_name_a_folder_and_a_file_agree(sample):
    assert checksum(lt.load(bundled("data/sample"))) == checksum(sample)
    assert (
        checksum(lt.load(bundled("data/sample/bakery.yaml")))
        == checksum(sample[1:2])
        != checksum(sample[:1])
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_usual_encodings_read_alike(tmp_path, encoding):
    path = tmp_path / "talk.json"
    path.write_text(json.dumps(annotated(), ensure_ascii=False), encoding)
    assert lt.load(path)[0].utterances[1].text == "é"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "cannot be read"),
        ('[{"a": 1', "line 1"),
        ("[" * 100_000, "cannot be read"),
        ('{"a": 1}', "none of the known formats"),
        (
            '[{"sample_id": "x", "conversation": {"session_1": [{"speaker": "A"}]}}]',
            "session_1.*dia_id",
        ),
        (json.dumps(annotated(id="1")), "2 utterances of e have the id '1'"),
        (json.dumps(annotated(callbacks=["1"])), "no earlier session's utterance"),
        (json.dumps(annotated(labels=["m9"])), "'m9'"),
        (json.dumps(annotated(lables=[])), "lables"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.load(tmp_path / "bad.json")


def test_wrong_names_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(lt.LongtalkError, match="Did you mean 'locomo'"):
        lt.load("lokomo")
    with pytest.raises(lt.LongtalkError, match="no conversation"):
        lt.load(tmp_path)
    with pytest.raises(lt.LongtalkError, match="sample_id: Field required"):
        lt.load("sample", format="locomo")


def test_sessions_out_of_date_order_are_refused_unless_published(tmp_path, monkeypatch):
    sessions = [
        {"date": f"2024-0{month}-01", "utterances": [{"id": month, "speaker": "A", "text": "Hi"}]}
        for month in "51"
    ]
    path = tmp_path / "talk.json"
    path.write_text(json.dumps({"id": "e", "speakers": ["A"], "sessions": sessions}))
    with pytest.raises(lt.LongtalkError, match="would hold the future"):
        lt.load(path)
    monkeypatch.setitem(CORPORA, "published", lambda: [path])
    with pytest.warns(UserWarning, match="not in date order"):
        lt.load("published")


def test_a_folder_skips_notes_and_names_episodes_after_their_files(tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "chat.csv").write_text("speaker,text\nA,Hi\n")
    (tmp_path / "README.txt").write_text("The columns:\nspeaker, text\nWho, and what.\n")
    (tmp_path / "LICENSE").touch()
    (tmp_path / "notes.txt").write_text("[draft]\nText, not sound.\nAsk Bob.\n")
    with pytest.warns(UserWarning, match=r"type, skipped: 2.*no known format, skipped: 1 \(notes"):
        assert [e.id for e in lt.load(tmp_path)] == ["ann/chat", "bob/chat"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.csv", "who,what\nA,Hi\n"),
        ("b.txt", "speaker\ttxt\nA\tHi\n"),
        ("b.txt", '{"dialog": ['),
        ("b.parquet", "PAR1"),
        ("b.jsonl", '{"episode": "a", "speaker": "A", "text": "Hi"}'),  # a.csv, converted
    ],
)
def test_a_broken_or_repeated_data_file_fails_its_folder(tmp_path, name, content):
    (tmp_path / "a.csv").write_text("speaker,text\nA,Hi\n")
    (tmp_path / name).write_text(content)
    with pytest.raises(lt.LongtalkError, match=name):
        lt.load(tmp_path)


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
def test_a_screenplay_and_the_share_file_made_of_it_are_recognised(tmp_path):
    scene = "INT. SHED - DAY\n\nANN\nIs that a kite?\n\nBOB\nIt will be.\n\n"
    for name in ("kite.fountain", "kite.txt"):
        (tmp_path / name).write_text(scene * 3)
        [episode] = lt.load(tmp_path / name)
        assert (episode.film, len(episode.sessions)) == ("kite", 3)
    share.write([episode], tmp_path / "kite.json")
    assert checksum(lt.load(tmp_path / "kite.json")) == checksum([episode])
