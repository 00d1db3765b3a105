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


def test_an_episodes_own_evidence_never_shapes_its_ranking(sample, monkeypatch):
    asked, fitted, scores = analysis.searches(sample[:2]), Hybrid.fitted, Hybrid.scores_many
    first, second = [{len(episode.utterances)} for episode in sample[:2]]
    assert first != second  # so the number of candidates tells the episodes apart
    fitted_on, fits = {}, []

    def watch_fit(self, signals, evidence):
        trained = fitted(self, signals, evidence)
        fitted_on[str(trained.weights)] = set(map(len, signals))
        return trained

    def watch_scores(self, queries):
        fits.append((fitted_on[str(self.weights)], {len(turns) for _, turns in queries}))
        return scores(self, queries)

    monkeypatch.setattr(Hybrid, "fitted", watch_fit)
    monkeypatch.setattr(Hybrid, "scores_many", watch_scores)
    table = analysis.evidence_recall(sample[:2], asked, [Hybrid()], ks=[10])
    assert fits == [(second, first), (first, second)] and table["recall"].mean() > 0.4


def test_one_of_locomos_episodes_is_not_ranked_with_weights_that_saw_it(sample, monkeypatch):
    alone, used, scores = [replace(sample[0], id="conv-26")], [], Hybrid.scores_many
    monkeypatch.setattr(
        Hybrid, "scores_many", lambda *given: used.append(given[0].weights) or scores(*given)
    )
    analysis.evidence_recall(alone, analysis.searches(alone, 2), ["hybrid"])
    assert used and Hybrid().weights not in used
