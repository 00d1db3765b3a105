import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import longtalk as lt
from longtalk.analysis import leaderboard, validity
from longtalk.core import resolve
from longtalk.evaluation import AnswerJudge
from made_up import Scripted

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")


def rows(**pi):
    who = {"episode": list("abcdef"), "question": 1, "category": ["x", "y"] * 3}
    who["recalled_tokens"] = 8
    who["evidence_recall"] = [1, 1, 1, 0, 0, np.nan]
    return pd.concat(pd.DataFrame(who | {"condition": c, "pi": own}) for c, own in pi.items())


def test_systems_are_ranked_by_their_net_and_the_best_is_no_oracle():
    table = rows(bm25=3.0, bm25_placebo=2.5, recent=1.0, recent_placebo=0.0, file=9.0)
    table = pd.concat([table, rows(evidence=5.0, evidence_placebo=1.0)])
    nets = leaderboard.nets(table)
    assert list(nets["condition"]) == ["evidence", "recent", "bm25"]
    assert list(leaderboard.standings(table)["placebo"].fillna(-1)) == [1, 0, 2.5, -1]
    assert leaderboard.best_real(table, resolve(["bm25", "recent", "evidence"])) == "recent"


def test_a_net_that_comes_from_harming_the_placebo_is_not_granted():
    assert list(leaderboard.standings(rows(a=0.0, a_placebo=-1.0))["net"]) == [0]


def test_failures_tell_missed_evidence_from_evidence_that_did_not_help():
    table = leaderboard.failures(rows(a=[2, 1, -1, 0, 1, 1], a_placebo=0.0), "a")
    assert list(table.iloc[0][1:]) == pytest.approx([1 / 3, 1 / 3, 0.5, 1, 3])
    assert table["no_evidence_found"][1] == 0.5


def test_stores_and_retrievers_are_timed_and_oracles_are_not(tiny, sample):
    class Store:
        def add(self, session):
            pass

        def search(self, query):
            return ["Nothing."]

    given, setup = ["bm25", Store, "evidence"], lt.Setup(lm=tiny)
    systems, items = resolve(given, setup), lt.sample_questions(sample, 16)
    lt.measure(sample, setup, systems, items=items)
    times = leaderboard.time_systems(given, systems, items, setup).set_index("condition")
    assert list(times.index) == ["bm25", "Store"] and (times["search_ms"] > 0).all()
    assert times["utterances"]["Store"] == 2 * sum(len(e.utterances) for e in sample)
    assert list(leaderboard.for_replies(systems)) == ["bm25", "Store"]


def test_each_written_answer_is_judged_against_its_own_question(sample):
    items = lt.sample_questions(sample, 3)
    written = lt.generate(sample, Scripted("So."), ["bm25"], items=items)
    judge = AnswerJudge(Scripted(lambda body: "yes" if items[1].question.text in body else "no"))
    assert list(leaderboard.judged(written, items, judge)["correct"]) == [0, 0, 1, 1, 0, 0]


def test_auc_is_mann_whitneys_with_ties_halved():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"episode": np.repeat(range(6), 20), "question": range(120)})
    table["correct"] = rng.random(120) < 0.6
    table["pi"], table["answer_overlap"] = (table.correct + rng.normal(size=120)).round(), 0.5
    right, wrong = table.pi[table.correct], table.pi[~table.correct]
    auc = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
    found = validity.aucs(table, ["pi", "answer_overlap"])
    assert list(found["mean"]) == pytest.approx([auc, 0.5, auc - 0.5])


def test_agreement_within_a_question_ignores_how_hard_the_question_is():
    hard = np.arange(6.0) * 100
    net = validity.per_question(rows(a=hard + 2, a_placebo=1.0, b=hard, b_placebo=0.0), "pi")
    other = validity.per_question(rows(a=hard, b=hard + 1).rename(columns={"pi": "f1"}), "f1")
    assert list(validity.correlations(net, {"f1": other})["mean"]) == pytest.approx([-1, -1])


def test_padding_goes_before_bm25s_recall_and_is_judged_by_its_net(tiny, sample):
    systems = ["bm25", *validity.padded_systems(sample[:2])]
    table = lt.measure(sample, tiny, systems, task="questions", n=8, budget=200)
    texts = table.groupby("condition")["recalled_text"].first().str.split("\n")
    assert texts["padded_dates"][1] == texts["bm25"][0] and "2024" in texts["padded_dates"][0]
    nets = lt.compare(table).set_index("condition")["net"]
    gains = validity.gains_over(table, "bm25").set_index(["condition", "metric"])["mean"]
    assert gains["padded_names", "net"] == pytest.approx(nets["padded_names"] - nets["bm25"])
