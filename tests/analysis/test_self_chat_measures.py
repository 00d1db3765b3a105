import json
import math
from dataclasses import replace

import pandas as pd
import pytest

from longtalk.analysis import memory
from longtalk.analysis.memory.trials import openings
from longtalk.analysis.ratings import Key, read_ratings, statistics, write_sheets
from longtalk.analysis.ratings.self_chats import self_chats_to_rate
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.memory import Responder
from longtalk.report.page import Folders
from longtalk.report.tables import to_parquet
from made_up import Scripted, numbered

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
PAIRS = {"a": ("Ann", "Bob"), "b": ("Cleo", "Dirk"), "c": ("Edna", "Finn"), "d": ("Gus", "Hana")}


def remembering(id, speakers):
    """Each session has a shared memory that says whose it is."""
    made = numbered(id, *[4] * 6, speakers=speakers)
    shared = [f"{speakers[0]} and {speakers[1]} saw {id}{n}." for n in range(1, 7)]
    sessions = (
        replace(session, memories=(Memory(text, "shared_memory"),))
        for session, text in zip(made.sessions, shared, strict=True)
    )
    return replace(made, sessions=tuple(sessions))


EPISODES = [remembering(*pair) for pair in PAIRS.items()]


class Says:
    def __init__(self, word):
        self.remember, self.recall = (lambda *_: 1), (lambda *_: [word])


@pytest.fixture(scope="module")
def chats():
    responder = Responder(Scripted(lambda body: "=Fine." if "good" in body else "Dull."))
    return memory.self_chat(EPISODES[:2], {"x": Says("bad"), "y": Says("good")}, responder)


def passage(*texts):
    first = openings(EPISODES)[2]
    said = [replace(u, text=text) for u, text in zip(first.said, texts, strict=False)]
    return first._replace(said=said)


def mean_logprob(lm, before, line):
    return lm.token_logprobs([(f"A conversation between Ann and Bob.\n\n{before}", line)])[0].mean()


def test_coherence_is_the_net_pi_of_the_predecessor_and_an_echo_gains_nothing(tiny):
    fresh, echo, silent = memory.Likelihoods(tiny, EPISODES).coherence(
        [passage("Tea?", "No.", "", last) for last in ("Why not", "Tea?", "")]
    )
    true, distant = (mean_logprob(tiny, f"Now:\nAnn: {t}\nBob:", " Why not") for t in ("", "Tea?"))
    assert fresh == pytest.approx(true - distant, abs=1e-4) and abs(fresh) > 0.01
    assert echo == 0 and math.isnan(silent)


@pytest.mark.parametrize(("foil", "whose"), [(False, "a"), (True, "d")])
def test_reflectiveness_is_net_of_strangers_memories_under_our_names(tiny, foil, whose):
    def after(id):
        past = f"Earlier:\nAnn and Bob saw {id}1.\nAnn and Bob saw {id}2.\n\nNow:\nAnn:"
        return mean_logprob(tiny, past, " Why not")

    likelihoods = memory.Likelihoods(tiny, EPISODES)
    [found] = likelihoods.reflectiveness([passage("Tea?", "No.", "Why not")], foil)
    assert found == pytest.approx(after(whose) - after("b"), abs=1e-5) and found != 0


@pytest.mark.parametrize("episodes", [EPISODES[:2], [numbered(id, *[4] * 6) for id in "abc"]])
def test_without_shared_memories_or_strangers_reflectiveness_does_not_pass(tiny, episodes):
    trials = memory.Likelihoods(tiny, episodes).trials(3)
    assert not trials["reflectiveness_pi"].passed and trials["coherence_pi"].auc.n == 3
    assert "Reflectiveness by PI has a score for no pair" in memory.about_trials(trials)
    assert list(memory.verdicts(trials)["n"]) == [3, 0] and len(memory.trial_scores(trials)) >= 3


def test_every_system_is_measured_beside_the_real_sessions(tiny, chats):
    likelihoods = memory.Likelihoods(tiny, EPISODES)
    rows = likelihoods.measure(chats)
    means = memory.likelihood_means(rows)
    assert list(means["condition"].unique()) == ["x", "y", "real_sessions"]
    assert len(means) == 6 and set(means["n"]) == {8}
    real = rows.query("condition == 'real_sessions' and episode == 'a'")["coherence_pi"]
    assert list(real) == list(likelihoods.coherence(openings(EPISODES[:1])[2:]))
    assert memory.about_likelihoods(rows, means).count("Of 1 pair(s)") == 2
    none = likelihoods.measure(chats, [])
    assert "none ranks" in memory.about_likelihoods(none, memory.likelihood_means(none))


@pytest.fixture
def folders(chats, tmp_path):
    folders = Folders(tmp_path, "tiny")
    (home := folders.runs / "rows/11_multi_session").mkdir(parents=True)
    (home / "self_chats.parquet").write_bytes(to_parquet(memory.as_rows(chats)))
    return folders


def test_self_chats_are_rated_blind_and_unblinded_by_their_key(folders, tmp_path):
    table = self_chats_to_rate(folders, ["x", "y"], sessions=[3, 4], n=3)
    study = write_sheets(table, tmp_path, "kim_self_chats", n_raters=1)
    sheet = study / "sheets/rater_1.csv"
    blank = sheet.read_bytes().decode()
    assert blank.count('","Ann: Dull.\nBob: Dull.\n') + blank.count('","Cleo: Dull.\n') == 3
    assert "good" not in blank and json.loads((study / "key.json").read_text())["format"] == 2
    filled = blank.replace('Fine.","","",""', 'Fine.","3","3","3"')
    sheet.write_bytes(filled.replace('Dull.","","",""', 'Dull.","1","1","1"').encode())
    means = statistics.rating_means(read_ratings(study))
    assert set(zip(means["condition"], means["mean"], strict=True)) == {("x", 1), ("y", 3)}
    assert Key.load(study).rubric.unit == "self-chats" and set(means["n"]) == {3}


@pytest.mark.parametrize(
    ("systems", "sessions", "cause"),
    [
        (["x"], None, "takes two systems"),
        (["x", "episode"], None, "Unknown system"),
        (["x", "y"], [2], r"Only sessions \[3, 4, 5, 6\]"),
    ],
)
def test_a_wrong_choice_of_self_chats_is_named(folders, systems, sessions, cause):
    with pytest.raises(LongtalkError, match=cause):
        self_chats_to_rate(folders, systems, sessions)


def test_what_each_line_recalled_is_kept_and_counted():
    once = Says("")
    once.recall = lambda _, context, speaker: ["A fact."] * (len(context) == 3)
    chats = memory.self_chat(EPISODES[:1], {"x": once}, Responder(Scripted("Dull.")))
    assert set(memory.variety(chats)["with_memory"]) == {1 / 8}
    assert set(memory.as_rows(chats)["recalled_text"]) == {"\nA fact." + "\n" * 6}


def test_systems_that_wrote_the_same_sessions_are_named():
    rows = pd.DataFrame(
        {"episode": "e", "session": number, "condition": name, "generated": text}
        for name, texts in {"episode": "abc", "comedy": "xyz", "accumulation": "abd"}.items()
        for number, text in enumerate(texts)
    ).assign(recalled_text=[*"mmm", *"mmm", *"mnm"])
    same = ": EPISODE and Accumulation in 2 of 3 (1 from the same memories)."
    assert memory.about_sameness(rows).endswith(same)
    assert memory.about_sameness(rows[:6]) == "No two systems wrote the same session."


def test_self_chats_must_be_made_first(tmp_path):
    with pytest.raises(LongtalkError, match="run 11_multi_session"):
        self_chats_to_rate(Folders(tmp_path, "tiny"), ["x", "y"])
