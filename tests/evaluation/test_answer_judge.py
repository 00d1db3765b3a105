import math
import re

import pytest

import longtalk as lt
from longtalk.dialogue import Question
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.evaluation import AnswerJudge
from longtalk.evaluation.judge import read_verdict
from made_up import Scripted
from servers import asked, completion

QUESTIONS = [
    Question("What does Bob fly?", "a red kite", "thing", ()),
    Question("What did Ann mend?", "kites", "thing", ()),
    Question("Does Ann keep hens or ducks?", "hens", "thing", ()),
    Question("When did Bob move?", "2021", "time", ()),
    Question("When did Ann sail?", "last May", "time", ()),
    Question("Where is the boat?", "Leith", "place", ()),
    Question("Which car has Bob?", None, "thing", ()),
]


def fields(body):
    return dict(re.findall(r"^(Question|Reference|Candidate): (.*)", body, re.MULTILINE))


def fair(body):
    shown = fields(body)
    return "Yes." if shown.get("Reference", "not mentioned") in shown["Candidate"] else "No."


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *dict.fromkeys(["yes", " Yes.", "**Verdict:** Yes", "CORRECT", "Yes, it does."], 1).items(),
        *dict.fromkeys(["No", "**No**", "Incorrect.", "No - it is vague", "wrong"], 0).items(),
        *dict.fromkeys(["", "No idea", "yes/no", "Yes or no", "Not sure", "Now"], math.nan).items(),
        ("Correct answer: hens", math.nan),
    ],
)
def test_only_a_plain_verdict_is_read(answer, verdict):
    assert read_verdict(answer) == pytest.approx(verdict, nan_ok=True)


def test_a_served_judge_gives_verdicts_and_an_unreadable_one_is_missing(mock):
    mock.answer = lambda body: completion("Hmm" if "Eh?" in asked(body) else fair(asked(body)))
    judge = AnswerJudge(lt.Endpoint("m", mock.url, cache=False))
    cases = [("When?", 2021, "In\n2021"), ("When?", "May", "June"), ("Eh?", "May", "May")]
    cases += [(QUESTIONS[-1], None, "not mentioned"), ("Which car?", None, "A van")]
    with pytest.warns(LongtalkWarning, match="1 of m's 5 verdicts"):
        assert judge.verdicts(cases) == pytest.approx([1, 0, math.nan, 1, 0], nan_ok=True)
    assert len(judge.verdicts([])) == 0


def test_a_fair_judge_passes_its_trial(mock):
    mock.answer = lambda body: completion(fair(asked(body)))
    trial = AnswerJudge(lt.Endpoint("m", mock.url, cache=False)).trial(QUESTIONS)
    assert trial.passed and not trial.caveat
    shares = trial.verdicts.groupby("kind")["verdict"].mean()
    assert shares.to_dict() == {"right": 1, "wrong": 0, "vague": 0} and len(trial.verdicts) == 15


def test_wrong_answers_are_of_the_category_and_vague_ones_lack_the_fact():
    model = Scripted("No")
    for seed in range(5):
        AnswerJudge(model).trial(QUESTIONS, seed=seed)
    shown = [fields(prompt.body) for prompt in model.prompts]
    wrong = {(s["Reference"], s["Candidate"].partition(": ")[2]) for s in shown[1::3]}
    assert {other for gold, other in wrong if "kite" in gold} == {"hens"}
    assert {other for gold, other in wrong if gold == "2021"} == {"last May"}
    [vague] = {s["Candidate"] for s in shown[2::3] if s["Reference"] == "hens"}
    assert "Ann keep" in vague and "hens" not in vague


def test_a_trial_follows_its_seed_and_size():
    models = [Scripted("No"), Scripted("No")]
    for model in models:
        AnswerJudge(model).trial(iter(QUESTIONS), n=2, seed=1)
    assert models[0].prompts == models[1].prompts and len(models[0].prompts) == 6


@pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
@pytest.mark.parametrize(
    ("answer", "caveat"),
    [
        ("Yes", "100% of wrong"),
        ("No", " 0% of right"),
        (
            lambda body: "Yes" if "did talk" in body else fair(body),
            "100% of vague",
        ),
        (lambda body: "Hmm" if "did talk" in body else fair(body), "unreadable"),
        ("Hmm", "unreadable"),
    ],
)
def test_a_poor_judge_fails_and_the_caveat_says_how(answer, caveat):
    trial = AnswerJudge(Scripted(answer)).trial(QUESTIONS)
    assert not trial.passed and caveat in trial.caveat


def test_a_trial_needs_answers_that_differ():
    with pytest.raises(LongtalkError, match="cannot be tried"):
        AnswerJudge(Scripted("Yes")).trial(QUESTIONS[:2])
