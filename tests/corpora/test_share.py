import ast
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora import share
from longtalk.corpora.sources import Options, Source
from longtalk.dialogue import Episode, Memory, Session, Utterance


class Notes(Counter):
    def note(self, what, example="", times=1):
        if times:
            self[what] += times


def session(*lines, number=1, **lists):
    said = [{"speaker": who, "text": text, "label": labels} for who, text, labels in lines]
    return {"session": number, "dialogues": said, **lists}


def corpus(*sessions, pair=("ANN", "O'NEIL"), movie="Low Tide"):
    return {repr(pair): {"movie": movie, "dialogue": list(sessions)}}


def source(data, notes):
    return Source(Path("any.json"), Options(), notes).with_document(data)


def read(data):
    notes = Notes()
    return share.join(list(share.read(source(data, notes))), notes), notes


FIRST = session(
    ("ANN", "My shift starts at six.", ["ANN is a nurse."]),
    ("O'NEIL", "Like the night of the flood.", ["They saw a flood.", "O'NEIL has a cold."]),
    **{
        "ANN's persona": ["ANN is a nurse."],
        "O'NEIL's temporary event": ["O'NEIL has a cold."],
        "Shared memory": ["They saw a flood."],
        "Mutual event": ["They share a taxi."],
    },
)
SECOND = session(
    ("O'NEIL", "Hello.", ["Everyday Language"]),
    ("ANN", "Late shift.", ["ANN is a nurse"]),
    number=2,
)


def test_memories_have_a_kind_an_owner_and_their_own_sessions_evidence():
    data = corpus(FIRST, SECOND)
    (episode,), notes = read(data)
    assert share.recognises(source(data, Notes())) and not notes
    assert (episode.id, episode.film) == ("Low Tide: ANN & O'NEIL", "Low Tide")
    assert episode.sessions[0].memories == (
        Memory("ANN is a nurse.", "persona", "ANN", ("D1:1",)),
        Memory("O'NEIL has a cold.", "personal_event", "O'NEIL", ("D1:2",)),
        Memory("They saw a flood.", "shared_memory", None, ("D1:2",)),
        Memory("They share a taxi.", "mutual_event"),
    )
    assert [u.labels for u in episode.sessions[1].utterances] == [(), ("ANN is a nurse.",)]


@pytest.mark.parametrize(
    "label",
    [
        "ann is a  nurse",
        "ANN is a nurse (ANN’s persona)",
        "ANN is a nurse. (ANN's temporal information).",
        ["ANN is a nurse", "ANN is a nurse.", "everyday language."],
    ],
)
def test_a_label_is_matched_tolerantly(label):
    (episode,), notes = read(corpus(FIRST, session(("ANN", "Work.", label), number=2)))
    assert episode.utterances[-1].labels == ("ANN is a nurse.",) and not notes


@pytest.mark.parametrize("label", ["ANN is not a nurse.", "ANN is a nurse (retired)", "They wed."])
def test_a_label_of_no_memory_so_far_is_counted(label):
    later = session(("ANN", "Yes.", None), number=3, **{"Mutual event": ["They wed."]})
    (episode,), notes = read(corpus(FIRST, session(("ANN", "Work.", [label]), number=2), later))
    assert episode.sessions[1].utterances[0].labels == ()
    assert notes == {"labels that match no memory so far, dropped": 1}


def test_a_list_finds_its_owner_without_the_apostrophe():
    odd = {**SECOND, "session": 1, '"ONEIL"\'s persona': ["He rows."]}
    (episode,), _ = read(corpus(odd))
    assert episode.sessions[0].memories == (Memory("He rows.", "persona", "O'NEIL"),)


def test_whatever_is_left_out_is_counted():
    odd = {**SECOND, "BO's persona": ["BO rows."], "Shared memory": "None", "Mood": ["grim"]}
    (episode,), notes = read(corpus(odd, session(("CY", " ", []), number=3), FIRST))
    assert episode == read(corpus(FIRST, SECOND))[0][0]
    assert list(notes.values()) == [2, 1, 1, 1]


def test_namesakes_get_the_same_ids_in_any_order_of_files():
    files = [corpus(FIRST), corpus(SECOND, pair=("O'NEIL", "ANN")), corpus(FIRST, movie="Other")]
    parts = [episode for data in files for episode in share.read(source(data, Notes()))]
    joined = share.join(parts, Notes())
    assert joined == share.join(parts[::-1], Notes())[::-1]
    assert joined[2].id == "Other: ANN & O'NEIL"
    assert len({episode.id for episode in share.join(parts * 2, Notes())}) == 6


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "valid dictionary"),
        ({"('ANN',)": {"dialogue": []}}, "not a pair"),
        ({"(" * 5000: {"dialogue": []}}, "not a pair"),
        (corpus({"dialogues": [{"speaker": "ANN"}]}), "dialogues.0.text"),
    ],
)
def test_a_malformed_file_names_the_cause(data, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        read(data)


@pytest.mark.parametrize("data", [None, {}, [corpus()], {"meta": {"dialogue": []}}, {"(a)": 1}])
def test_other_data_is_not_recognised(data):
    assert not share.recognises(source(data, Notes()))


def content(episode):
    return episode.film, [
        (
            [(u.speaker, u.text, u.labels) for u in s.utterances],
            Counter((m.text, m.kind, m.owner) for m in s.memories),
        )
        for s in episode.sessions
    ]


def rewritten(episodes, path):
    share.write(episodes, path)
    data = json.loads(path.read_text())
    assert [ast.literal_eval(key) for key in data] == [tuple(sorted(e.speakers)) for e in episodes]
    return read(data)


def test_the_sample_survives_writing(tmp_path):
    episodes = lt.load("sample")
    again, notes = rewritten(episodes, tmp_path / "new/sample.json")
    assert list(map(content, again)) == list(map(content, episodes)) and not notes


WORDS = st.text(min_size=1, max_size=8).map(lambda text: f"a{text}z")
NAMES = st.sampled_from(["O'NEIL", "ONEIL", 'AL "ACE", JR.', "MAN (2)", "Ann", "ANN", "李"]) | WORDS


@given(st.lists(NAMES, min_size=2, max_size=2, unique=True), st.lists(WORDS, min_size=1), WORDS)
def test_films_with_the_same_pair_survive_writing(tmp_path, pair, films, text):
    facts = (Memory(text, "persona", pair[0]), Memory(f"{text}.", "personal_event", pair[1]))
    said = tuple(Utterance(m.text, m.owner, text, labels=(m.text,)) for m in facts)
    episodes = [Episode(film, (Session(1, said, memories=facts),), film=film) for film in films]
    again, _ = rewritten(episodes, tmp_path / "films.json")
    assert list(map(content, again)) == list(map(content, episodes))
    assert len({episode.id for episode in again}) == len(films)


@pytest.mark.parametrize(
    ("speakers", "labels", "owner", "cause"),
    [
        ("A", (), "A", "holds pairs"),
        ("ABC", (), "A", "holds pairs"),
        ("AB", ("Sings.",), "A", "no memory so far"),
        ("AB", (), None, "neither speaker"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(tmp_path, speakers, labels, owner, cause):
    said = tuple(Utterance(who, who, "Hi.", labels=labels) for who in speakers)
    episode = Episode("e", (Session(1, said, memories=(Memory("Rows.", "persona", owner),)),))
    with pytest.raises(lt.LongtalkError, match=cause):
        share.write([episode], tmp_path / "out.json")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_disk(self, content):
        self.write_text(content[:9].decode())
        raise OSError("disk full")

    (episode,), path = read(corpus(FIRST))[0], tmp_path / "out.json"
    share.write([episode], path)
    before = path.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(lt.LongtalkError, match="disk full"):
        share.write([replace(episode, film="Other")], path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
