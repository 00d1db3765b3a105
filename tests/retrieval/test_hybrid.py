from datetime import datetime

import numpy as np
import pytest

from longtalk.analysis import evidence_recall, searches
from longtalk.dialogue import Turn, Utterance
from longtalk.errors import LongtalkError
from longtalk.retrieval import BM25, Hybrid
from longtalk.retrieval.hybrid import SIGNALS, signals
from longtalk.retrieval.weighted import fit_weights

MAY, JUNE = datetime(2023, 5, 8), datetime(2023, 6, 8)
TURNS = [
    Turn(None, Utterance("1", "Ann", "Hello."), 1, 0, MAY),
    Turn(None, Utterance("2", "Bob", "A kite?"), 1, 1, MAY),
    Turn(None, Utterance("3", "Ann", "Morning."), 2, 0, JUNE),
]


def columns(query):
    return dict(zip(SIGNALS, signals(query, TURNS, np.zeros(3), BM25()).T.tolist(), strict=True))


def test_neighbours_lend_their_scores_within_a_session_only():
    found = columns("kite")
    match = found["bm25"][1]
    assert match > 0 and found["bm25_after"] == [match, 0, 0] and found["bm25_before"][2] == 0
    assert found["bm25_session_best"][:2] == [match, match] and found["asks"] == [0, 1, 0]
    assert columns("Did Ann call?")["speaker"] == [1, 0, 1]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("in May 2023?", 1),
        ("on 7th May, 2023?", 2),
        ("on May 20?", 1),
        ("in May 2022?", 0),
        ("what may help?", 0),
    ],
)
def test_a_date_in_the_query_marks_its_session(query, expected):
    assert columns(query)["date"] == [expected, expected, 0]


def test_fitting_recovers_planted_weights():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 10, 3))
    picks = (features @ [1.0, -0.5, 0.0] + rng.gumbel(size=(2000, 10))).argmax(axis=1)
    assert fit_weights(list(features), list(np.eye(10)[picks])) == pytest.approx(
        [1, -0.5, 0], abs=0.08
    )


def test_the_shipped_weights_find_the_samples_evidence(sample):
    found = evidence_recall(sample[:1], searches(sample[:1], 6), [Hybrid()], ks=[5])["recall"] > 0
    assert sum(found) >= 4


def test_fitting_weighs_only_the_signals_given():
    rows = np.random.default_rng(0).normal(size=(50, 10, len(SIGNALS)))
    best = [[own[:, SIGNALS.index("dense")].argmax()] for own in rows]
    weights = Hybrid(weights={"dense": 0, "bm25": 1}).fitted(list(rows), best).weights
    assert list(weights) == ["dense", "bm25"] and weights["dense"] > 3 * abs(weights["bm25"])
    with pytest.raises(LongtalkError, match="dense"):
        Hybrid(weights={"dens": 1})
