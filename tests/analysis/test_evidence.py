from dataclasses import replace

import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.dialogue import Question
from longtalk.retrieval import Hybrid
from made_up import episode

TALK = replace(
    episode("e", ["A: a red kite", "B: rain"], ["A: snow", "B: wind"]),
    questions=(Question("The kite?", None, "c", ("D1:1", "D1:2")), Question("Why?", None, "c", ())),
)


def test_recall_is_the_share_of_the_evidence_in_the_top_k():
    asked = analysis.searches([TALK])
    table = analysis.evidence_recall([TALK], asked, ["bm25", "recent"], ks=[1, 3, 4])
    assert list(table["recall"]) == [0.5, 0.5, 1, 0, 0.5, 1]
    assert analysis.searches([TALK], among={("e", "D2:1")}) == []
    with pytest.raises(lt.LongtalkError, match="needs a reply"):
        analysis.evidence_recall([TALK], asked, ["bow_oracle"])


def test_bm25_matches_an_independent_run_on_locomo(locomo):
    table = analysis.evidence_recall(locomo, analysis.searches(locomo), ["bm25"], ks=[10])
    assert len(table) == 1982 and table["recall"].mean() == pytest.approx(0.572, abs=0.02)


def test_a_hybrid_is_not_scored_on_the_questions_that_it_was_fitted_on(sample, tiny_encoder):
    fitted = analysis.fit_hybrid(Hybrid(tiny_encoder), analysis.searches(sample[:1]))
    with pytest.warns(UserWarning, match="were in the training of hybrid"):
        table = analysis.evidence_recall(sample[:2], analysis.searches(sample[:2]), [fitted])
    assert set(table["episode"]) == {sample[1].id}


def test_one_of_locomos_episodes_is_not_ranked_with_weights_that_saw_it(sample, monkeypatch):
    alone, used, scores = [replace(sample[0], id="conv-26")], [], Hybrid.scores_many
    monkeypatch.setattr(
        Hybrid, "scores_many", lambda *given: used.append(given[0].weights) or scores(*given)
    )
    analysis.evidence_recall(alone, analysis.searches(alone, 2), ["hybrid"])
    assert used and Hybrid().weights not in used
