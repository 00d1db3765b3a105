from datetime import datetime

import numpy as np
import pytest

from longtalk import load_rows
from longtalk.analysis import evidence_recall, searches
from longtalk.dialogue import Session, Utterance, single_utterances, turns
from longtalk.errors import LongtalkError
from longtalk.retrieval import Hybrid
from longtalk.retrieval.hybrid import HELD_OUT, SIGNALS, WEIGHTS
from longtalk.retrieval.weighted import fit_weights

MAY, JUNE = datetime(2023, 5, 8), datetime(2023, 6, 8)


def session(number, date, *lines):
    return Session(number, tuple(Utterance("", *line.split(": ")) for line in lines), date)


PAST = [
    session(
        1, MAY, "Ann: Hello.", "Bob: A kite?", "Bob: Red too.", "Ann: Yes.", "Ann: It is mine."
    ),
    session(2, JUNE, "Ann: Morning."),
]
TURNS = list(single_utterances(PAST))


def columns(query, candidates=TURNS, language="en"):
    context, cosines = [Utterance("", "", query)], np.zeros(len(candidates))
    found = Hybrid(language=language)._signals(context, candidates, cosines)
    return dict(zip(SIGNALS, found.T, strict=True))


def marked(*given):
    return {name: np.flatnonzero(column).tolist() for name, column in columns(*given).items()}


def test_a_match_is_shared_within_its_burst_and_passage_but_not_across_sessions():
    found = marked("kite")
    assert found["bm25"] == [1] and found["bm25_burst"] == [1, 2]
    assert found["bm25_passage"] == [0, 1, 2, 3, 4] and marked("morning")["bm25_passage"] == [5]
    assert marked("Did Ann call?")["speaker"] == [0, 3, 4, 5] and found["about_self"] == [4]


def test_words_that_are_spread_over_a_burst_add_up():
    found = columns("red kite")
    assert found["bm25_burst"][1] == pytest.approx(found["bm25"][1] + found["bm25"][2])


def test_only_a_question_lends_its_match_to_the_answer():
    assert marked("red")["bm25_question"] == [3, 4] and not marked("hello")["bm25_question"]
    assert marked("hello")["bm25_two_before"] == [3, 4]


def test_a_repliers_turns_form_bursts_too():
    assert marked("kite", list(turns(PAST, "Ann")))["bm25_burst"] == [1, 2, 3]


def test_other_languages_have_their_question_marks_and_no_english_pronouns():
    talk = session(1, None, "甲: 你有风筝吗？", "乙: i 有。")
    found = marked("风筝", list(single_utterances([talk])), "zh")
    assert found["bm25_question"] == [1] and not found["about_self"]


def test_a_long_message_on_the_topic_does_not_crowd_out_the_short_one_that_answers():
    advice = "A kite flies best on an open beach, and a light kite needs less wind. " * 30
    lines = ["user: My new kite cost me 40 euros.", f"assistant: {advice}", "user: Thanks."]
    candidates = list(single_utterances([session(1, None, *lines)]))
    assert Hybrid().scores([Utterance("", "", "How much was my kite?")], candidates).argmax() == 0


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
    assert columns(query)["date"].tolist() == [expected] * 5 + [0]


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


def test_the_shipped_weights_are_those_that_the_reference_run_fitted():
    fitted = load_rows("06_evidence_recall", "weights").set_index("signal")
    assert fitted.to_dict() == {"none": WEIGHTS} | HELD_OUT


def test_fitting_weighs_only_the_signals_given():
    rows = np.random.default_rng(0).normal(size=(50, 10, len(SIGNALS)))
    best = [[own[:, SIGNALS.index("dense")].argmax()] for own in rows]
    weights = Hybrid(weights={"dense": 0, "bm25": 1}).fitted(list(rows), best).weights
    assert list(weights) == ["dense", "bm25"] and weights["dense"] > 3 * abs(weights["bm25"])
    with pytest.raises(LongtalkError, match="dense"):
        Hybrid(weights={"dens": 1})
