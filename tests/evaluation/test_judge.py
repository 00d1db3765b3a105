import math

import pytest

import longtalk as lt
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.evaluation.judge import CRITERIA, Dialogue, Judge, read_score
from longtalk.lm import chat_model
from made_up import Scripted, numbered
from servers import completion

DIALOGUE = Dialogue([numbered("a", 4).utterances], ["They once sailed."])


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        *{"0": 0, " 3.": 3, "Score: 2": 2, "**Score:** [1]": 1, "2/3": 2, "2 out of 3": 2}.items(),
        *{"2. The lines connect.": 2, "3: all flow": 3, "1 (a few connect)": 1}.items(),
        *dict.fromkeys(["", "4", "10", "2.5", "-1", "3/5", "3 out of 5", "1 or 2", "1-2"]).items(),
        *dict.fromkeys(
            ["No.", "The 2 speakers are close.", "2 people talk here.", "1. Coherence:"]
        ).items(),
    ],
)
def test_only_a_plain_score_is_read(answer, score):
    assert read_score(answer) == score


def test_a_served_judge_averages_its_readable_runs_and_is_otherwise_missing(mock):
    answers = iter(["3", "Hmm", "2", "Score: 1", "No", *["Sorry"] * 5])
    mock.answer = lambda body: completion(next(answers))
    judge = Judge(lt.Endpoint("m", mock.url, cache=False))
    with pytest.warns(LongtalkWarning, match="2 of m's 5 answers"):
        assert judge.score([(DIALOGUE, "coherence")]).tolist() == [2]
    with pytest.warns(LongtalkWarning, match="5 of m's 5 answers"):
        assert math.isnan(judge.score([(DIALOGUE, "coherence")])[0])
    assert len({body["seed"] for body in mock.bodies}) == 5


def test_a_filtered_answer_is_missing_and_stops_nothing(mock, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    mock.answer = lambda body: completion(None, "content_filter")
    with pytest.warns(LongtalkWarning):
        assert math.isnan(
            Judge(chat_model("m", served=True), 1).score([(DIALOGUE, "coherence")])[0]
        )


def test_a_local_judge_gives_the_mean_under_its_probabilities(tiny, monkeypatch):
    logprobs = [math.log(p) for p in (0.1, 0.1, 0.2, 0.4, 0.01, 0.01, 0.01, 0.01)]
    monkeypatch.setattr(tiny, "loglikelihood", lambda pairs: logprobs)
    with pytest.warns(LongtalkWarning, match="1 of .* 2 answers"):
        sure, silent = Judge(tiny).score([(DIALOGUE, "coherence"), (DIALOGUE, "closeness")])
    assert sure == pytest.approx(1.7 / 0.8) and math.isnan(silent)


def test_there_are_seven_criteria_and_two_show_the_shared_past():
    model = Scripted("1")
    Judge(model, runs=1).score([(DIALOGUE, name) for name in CRITERIA])
    assert len({prompt.body for prompt in model.prompts}) == 7
    showing = [n for n, p in zip(CRITERIA, model.prompts, strict=True) if "sailed" in p.body]
    assert showing == ["closeness", "reflectiveness"]
    with pytest.raises(LongtalkError, match="Did you mean 'coherence'"):
        Judge(model).score([(DIALOGUE, "coherance")])
