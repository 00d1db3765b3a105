import json
from dataclasses import replace

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import leaderboard
from longtalk.core import recalls
from longtalk.corpora import checksum
from longtalk.lm.cache import ResultCache
from longtalk.records.folders import Outcome
from longtalk.records.notebook import RunningNotebook
from longtalk.records.record import RunRecord


def rows(**pi):
    who = {"episode": list("abcdef"), "question": 1}
    return pd.concat(pd.DataFrame(who | {"condition": c, "pi": own}) for c, own in pi.items())


def test_systems_are_ranked_by_their_net_and_one_without_a_placebo_is_not():
    table = rows(bm25=3.0, bm25_placebo=2.5, recent=1.0, recent_placebo=0.0, file=9.0)
    assert list(leaderboard.nets(table)["condition"]) == ["recent", "bm25"]
    assert list(leaderboard.nets(table, against="recent")["mean"]) == [8, 2]


def test_a_net_that_comes_from_harming_the_placebo_is_not_granted():
    assert list(leaderboard.nets(rows(a=0.0, a_placebo=-1.0))["mean"]) == [0]


def test_no_time_is_that_of_a_cached_result_and_a_failure_stops_no_other(sample, tmp_path):
    cache, computed = ResultCache(tmp_path / "cache.sqlite"), []

    class Cached:
        def add(self, session):
            key = bytes([session.number])
            cache.fetch([key], [key], lambda missing: computed.extend(missing) or [{0: b"done"}])

        def search(self, query):
            return ["Something."]

    class Down(Cached):
        def search(self, query):
            raise OSError

    sessions = sample[0].sessions
    for session in sessions:
        Cached().add(session)
    computed.clear()
    with pytest.warns(UserWarning, match="down failed while it was timed"):
        found = leaderboard.seconds({"down": Down, "a": Cached, "b": "bm25"}, sample[0], lt.Setup())
    assert len(computed) == 1 + len(sessions)
    assert found["condition"].value_counts().to_dict() == dict.fromkeys("ab", len(sessions) - 1)


GIVEN = {"budget": 32, "n_questions": 4, "audited": False, "seed": 0}
GIVEN |= {"n_published": 2, "published_budgets": [32]}
STAND_IN = {"name": "stop words", "stand_in": "A local list stood in."}


@pytest.fixture
def join(tiny, sample, tmp_path):
    """Saves a run, with its rows changed by `change`, and joins `recent` to it."""
    setup = lt.Setup(lm=tiny, budget=32)
    record = {"format": 1, "parameters": GIVEN, "hardware": {"processor": "Abacus"}}
    record["models"] = [STAND_IN]
    record["corpora"] = [{"name": "sample", "checksum": checksum(sample)}]
    (tmp_path / "run.json").write_text(json.dumps(record))
    (tmp_path / "rows").mkdir()
    theirs = lt.measure(sample, setup, ["random"], task="questions", n=4)
    theirs.assign(condition="vendor").to_parquet(tmp_path / "rows/published.parquet")

    def join(change=lambda rows: rows, episodes=sample, name="recent", lm=tiny, **given):
        change(theirs).to_parquet(tmp_path / "rows/questions.parquet")
        rivals, own = leaderboard.Rivals(tmp_path), replace(setup, lm=lm)
        rivals.require_same_setup(episodes, own, [name], GIVEN | given)
        items = rivals.questions("questions", episodes)
        return rivals.joined("questions", lt.measure(episodes, own, [name], items=items))

    return join


def test_another_processors_last_digits_are_no_difference(join):
    found = join(lambda rows: rows.assign(pi=rows["pi"] + 1e-3, base_loss=rows["base_loss"] - 1e-3))
    assert set(found["condition"][found["new"]]) == {"recent", "recent_placebo"}
    assert len(found) == 4 * 4


def test_a_rivals_stand_in_is_named_under_the_joined_figures(join, monkeypatch):
    record = RunRecord(Outcome("15"), RunningNotebook("15"), {})
    monkeypatch.setattr("longtalk.usage.listener", record.hear)
    join()
    assert record.stamp("", None).endswith(STAND_IN["stand_in"])


def test_a_setup_that_differs_is_named(join, sample, tiny_model, monkeypatch):
    def last_question_changed(rows):
        return rows.assign(
            base_loss=rows["base_loss"] + (rows["episode"] == rows["episode"].iloc[-1])
        )

    for cause, difference in {
        "budget 32, and this run has 64": {"budget": 64},
        "seed 0, and this run has 1": {"seed": 1},
        "another corpus": {"episodes": sample[1:]},
        "have model .* and this run has": {"lm": lt.LanguageModel(tiny_model("gpt2"))},
        "random is a rival already": {"name": "random"},
        "vendor is a rival already": {"name": "vendor"},
        "n_published 2, and this run has 1": {"n_published": 1},
        "0.2, which filled a budget": {"change": lambda rows: rows.filter(regex="^(?!setup_)")},
        "base_loss of .* differs by 1.000": {"change": last_question_changed},
    }.items():
        with pytest.raises(lt.LongtalkError, match=cause):
            join(**difference)
    fill = recalls.fill
    monkeypatch.setattr(recalls, "fill", lambda r, pieces, size, n: fill(r, pieces, size - 6, n))
    with pytest.raises(lt.LongtalkError, match=r"cannot be reproduced.*budget's rule"):
        join()
