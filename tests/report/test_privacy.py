"""Nothing of a user's own corpus reaches figures/, which people publish."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
import seaborn as sns
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import longtalk as lt
from longtalk.errors import warn
from longtalk.records.privacy import Privacy
from made_up import numbered

EPISODES = ["+44 7700 900123", "kim@example.org"]
SAID = ["The biopsy came back clear on Tuesday.", "See you at 9", "ok", "Любишь ли ты чай?"]
SECRETS = ["900123", "example.org", "Marjorie", "Zelda", "biopsy", "See you", "чай", "msg"]


@pytest.fixture
def chats(tmp_path):
    rows = [
        (episode, n // 2, f"msg-{episode}-{n}", ["Zelda", "Bob"][n % 2], text)
        for episode in EPISODES
        for n, text in enumerate(SAID)
    ]
    table = pd.DataFrame(rows, columns=["episode", "session", "id", "speaker", "text"])
    table.to_csv(path := tmp_path / "About Marjorie.csv", index=False)
    return path


def published(run):
    texts = (
        pd.read_parquet(f).to_csv()
        if f.suffix == ".parquet"
        else f.read_bytes().decode(errors="ignore")
        for f in run.folder.rglob("*.*")
        if f.suffix not in (".pdf", ".png")
    )
    return " ".join(texts)


@pytest.mark.parametrize("loader", ["run", "lt"])
def test_no_id_name_or_message_is_published(start, chats, loader):
    run = start(data=str(chats), reader={"columns": {"speaker": "speaker"}})
    episodes = run.load(chats) if loader == "run" else lt.load(chats)
    rows = pd.DataFrame(
        {"episode": e.id, "reply": u.id, "recalled": f"{u.id}+{u.id}", "who": u.speaker}
        | {"said": u.text, "lines": [u.line], "limit": "ok", "pi": 0.5}
        for e in episodes
        for u in e.utterances
    )
    run.rows("all", rows)
    run.table("all", rows, caption=f"Of {EPISODES[0]}.")
    run.table("wide", rows.pivot_table("pi", "who", "episode"))
    ax = sns.stripplot(rows, x="episode", y="pi", hue="who", ax=plt.subplots()[1])
    run.figure("drawn", ax, rows.drop(columns="reply"))
    run.answer(f"Zelda of {EPISODES[1]} leads.")
    warn(f"Stray line: {SAID[1]}")
    run.finish()

    drawn = " ".join(text.get_text() for text in ax.figure.findobj(Text))
    assert [secret for secret in SECRETS if secret in published(run) + drawn] == []
    saved = lt.load_rows(run.folder, "all")
    assert list(saved) == ["episode", "reply", "recalled", "who", "limit", "pi"]
    assert saved["episode"].nunique() == 2 and not saved.duplicated(["episode", "reply"]).any()
    assert "episode-1" in drawn
    assert "biopsy" in pd.read_parquet(run.folders.runs / "rows/nb/all.parquet").to_csv()


def test_a_published_corpus_keeps_its_ids_but_not_its_text(start):
    run = start()
    [episode, *_] = run.load("sample")
    table = pd.DataFrame({"episode": episode.id, "said": [u.text for u in episode.utterances]})
    run.table("t", table)
    run.finish()
    assert pd.read_csv(run.folder / "t.csv").equals(table[["episode"]])


@given(st.text("bdfжя林ü", min_size=3, max_size=8), st.text("1 ._-()$\\", max_size=3))
def test_no_name_is_left_in_a_text(name, sign):
    privacy, id = Privacy(), f"chat {sign}{name}{sign}"
    privacy.learn([numbered(id, 2, speakers=(name, "Me"))], published=False)
    assert name not in privacy.text(f"Of {id}; see {name}'s turn.")


def test_an_id_that_is_a_small_number_changes_no_other_number():
    privacy = Privacy()
    privacy.learn([numbered("2", 2), numbered("128", 2)], published=False)
    table = privacy.table(pd.DataFrame({"episode": ["2", "128"], "band": ["2", "128"]}))
    assert table.to_numpy().tolist() == [["episode-1", "2"], ["episode-2", "128"]]


def test_a_chat_that_is_called_as_one_of_our_words_changes_no_column_or_group():
    privacy = Privacy()
    privacy.learn([numbered("group", 2), numbered("train", 2)], published=False)
    rows = pd.DataFrame({"episode": ["group", "train"], "group": ["train", "test"], "pi": 1})
    assert privacy.table(rows).equals(rows.assign(episode=["episode-1", "episode-2"]))
    wide = privacy.table(rows.pivot_table("pi", "group", "episode"))
    assert list(wide) == ["episode-1", "episode-2"]


def test_short_bits_of_a_chat_stay_private_wherever_they_stand(start, tmp_path):
    said = ["My scan came back positive, call 07700 900456", "I want a divorce"]
    table = {"episode": "447700900123", "speaker": ["Petra Yonder", "Olaf"], "text": said}
    pd.DataFrame(table).to_csv(path := tmp_path / "Chat with Wilhelmina.csv", index=False)
    asked = pd.DataFrame({"question": "Who?", "answer": "Olaf", "category": ["of Maria", "health"]})
    run = start()
    lt.load(path, questions=asked)
    columns = {
        "clipped": [text[:22] for text in said],
        "word": ["scan", "900456"],
        "who": ["Petra", "Yonder"],
        "episode": 447700900123,
        "category": asked["category"],
        "condition": ["recalls Wilhelmina", "bm25"],
        said[1]: 1,
    }
    run.table("t", pd.DataFrame(columns))
    (ax := plt.subplots()[1]).barh(said, [1, 2])
    run.figure("bars", ax)
    run.finding(f"The worst reply is: {said[1]}")
    run.finish()
    shown = published(run) + " ".join(text.get_text() for text in ax.figure.findobj(Text))
    secrets = ["scan", "divorce", "900456", "900123", "Petra", "Yonder", "Maria", "Wilhelmina"]
    assert [secret for secret in secrets if secret in shown] == [] and "health" in shown


def test_a_label_of_ours_stays_though_a_chat_has_its_words():
    label = lt.report.label("no_shared")
    said = lt.Session(1, (lt.Utterance("D1:1", "Ann", f"We have {label} at all."),))
    privacy = Privacy()
    privacy.learn([lt.Episode("chat", (said,))], published=False)
    assert privacy.text(label) == label and privacy.text("We have no shared") == "(private)"
