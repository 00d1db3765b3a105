from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.report.privacy import HIDDEN, Aliases
from made_up import numbered

RECORD = {"parameters": {}, "warnings": [], "reason": "", "corpora": [], "results": []}


def learnt(id, *speakers, data="talk.csv", corpus="talk.csv"):
    aliases = Aliases()
    aliases.learn([replace(numbered(id, 2, speakers=speakers), corpus=corpus)], data)
    return aliases


@pytest.mark.parametrize(
    ("id", "speaker"),
    [
        *((id, "Ann Lee") for id in ("Chat with Ann", "ann_2024", "LEE", "annlee_10293", "AnnLee")),
        ("Chat with +44 7700 900123", "+44 7700 900123"),
        ("chatWithAnn", "Ann Lee"),
        *((id, "Zoë") for id in ("Zoe\u0308 chat", "zoe_2024")),
        ("Чат с Аня", "Аня"),
        ("与小林的聊天", "小林"),
        ("민수와의 대화", "민수"),
        ("अमित चैट", "अमित"),
        ("film: JO & AL", "JO"),
    ],
)
def test_an_id_that_names_a_speaker_gets_a_stand_in(id, speaker):
    aliases = learnt(id, speaker, "Me")
    frame = pd.DataFrame({"episode": [id], id: [0.5], "gains": [[1.0]]}, index=[id])
    wanted = {"episode": ["private-1"], "private-1": [0.5], "gains": [[1.0]]}
    pd.testing.assert_frame_equal(aliases.frame(frame), pd.DataFrame(wanted, index=["private-1"]))
    assert aliases.text(f"Of {id}, session 2.") == "Of private-1, session 2."
    assert frame["episode"].tolist() == [id]


@pytest.mark.parametrize(
    ("id", "speakers"),
    [("channel", ("Ann", "Bob")), ("user_17", ("user", "assistant")), ("a-1", ("A", "1"))],
)
def test_any_other_id_stays(id, speakers):
    assert learnt(id, *speakers).text(id) == id


def test_a_published_corpus_keeps_its_ids_and_warnings():
    record = RECORD | {"warnings": ["Reading share: pairs: 1 (ANN & BO)."]}
    aliases = learnt("ANN & BO", "ANN", "BO", data="share", corpus="share")
    assert aliases.text("ANN & BO") == "ANN & BO" and aliases.record(record) == record


def test_a_record_keeps_neither_a_chats_title_nor_a_readers_examples():
    aliases = learnt("whatsapp-1", "Ann", "Bob", data="Book club.zip", corpus="WhatsApp export")
    given = {"data": "Book club.zip", "reader": {"chats": ["Ann"]}, "retrievers": ["random"]}
    warnings = ["Reading x: stray lines: 1 (my secret).", "mine failed on Bob's turn."]
    found = aliases.record(RECORD | {"parameters": given, "warnings": warnings})
    assert found["parameters"] == given | {"data": "WhatsApp export", "reader": {"chats": HIDDEN}}
    assert "secret" not in found["warnings"][0]
    assert found["warnings"][1] == f"mine failed on {HIDDEN}'s turn."


@given(st.text("bdfжя林ü", min_size=2, max_size=8), st.text("1 ._-()$\\", max_size=3))
def test_no_name_is_left_in_a_record(name, sign):
    file = f"chat {sign}{name}{sign}.csv"
    aliases = learnt(file[:-4], name, "Me", data=file, corpus=file)
    results = [{"kind": "figure", "name": "x", "caption": f"Of {file[:-4]}; see {file}."}]
    record = RECORD | {"parameters": {"data": file}, "corpora": [{"name": file}]}
    assert name not in str(aliases.record(record | {"results": results}))
