"""A model as a judge, of dialogues or of answers. What it says unreadably is missing, never 0.

Dialogues are rated by Kim et al.'s seven criteria, in the words of `data/rubrics.yaml`.
"""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from longtalk.dialogue import Question, Utterance, one_line
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.evaluation.text import Gold, gold_text
from longtalk.files import bundled
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import Prompt, task_prompt
from longtalk.words import content_words, split_words

_RUBRIC = yaml.safe_load(bundled("data/rubrics.yaml").read_text("utf-8"))["judge"]
OF_A_SESSION, OF_AN_EPISODE = _RUBRIC["session"], _RUBRIC["episode"]
CRITERIA = OF_A_SESSION | OF_AN_EPISODE
SCORES = (0, 1, 2, 3)
LEAST_MASS = 0.1
"""A local model that gives all four scores less probability than this has not answered."""
# The score, and then either nothing or, after some punctuation, a remark without numbers.
_SCORE = re.compile(
    r"(?:\W*(?:score|rating))?[\s*:\[(]*([0-3])(?: ?(?:/|out of) ?3)?(?: ?[-–.,:;*(\])]\D*)?",
    re.IGNORECASE,
)
KINDS = ("right", "wrong", "vague")
LEAST_RIGHT, MOST_OTHERS, LEAST_READABLE = 0.8, 0.2, 0.8
_WITH_GOLD = (
    "Does the candidate state what the reference states? Other wording, another way to write a "
    "date or a number, and further details that do not conflict are all fine. It fails if it gives "
    "another fact, leaves out part of the reference, or only touches on the topic."
)
_WITHOUT_GOLD = (
    "The conversation does not hold the answer. Does the candidate say so, or decline to answer? "
    "It fails if it gives an answer."
)
# A remark may follow the verdict only after punctuation, so "No idea" and "yes/no" are none.
_VERDICT = re.compile(
    r"\W*(?:verdict\W*)?(?:(yes|correct)|no|incorrect|wrong)[*\"'`\])]*(?:$|[.,;!。]| [-–—(]|—)",
    re.IGNORECASE,
)


class Dialogue(NamedTuple):
    sessions: Sequence[Sequence[Utterance]]
    shared: Sequence[str] = ()
    """The gold shared memories: the same whichever system spoke."""


@dataclass(frozen=True)
class Judge:
    """Scores dialogues from 0 to 3.

    A `LanguageModel` gives the mean under its probabilities of the four scores. Any other generator
    is sampled `runs` times, and gives the mean of its readable answers.
    """

    model: Generator
    runs: int = 5

    @property
    def name(self) -> str:
        return self.model.name

    def score(self, cases: Sequence[tuple[Dialogue, str]]) -> np.ndarray:
        """For each dialogue and the name of a criterion, a score or NaN."""
        require_count("runs", self.runs)
        prompts = [_dialogue_prompt(*case) for case in cases]
        if isinstance(self.model, LanguageModel):
            pairs = [(prompt, f" {score}") for prompt in prompts for score in SCORES]
            weights = np.exp(self.model.loglikelihood(pairs)).reshape(-1, len(SCORES))
            weights[weights.sum(axis=1) < LEAST_MASS] = 0
            unreadable, answers = int((weights.sum(axis=1) == 0).sum()), len(prompts)
        else:
            weights, answers = self._votes(prompts), len(prompts) * self.runs
            unreadable = answers - int(weights.sum())
        if unreadable:
            warn(f"{unreadable} of {self.name}'s {answers} answers hold no score, and are missing.")
        total = weights.sum(axis=1)
        return weights @ SCORES / np.where(total > 0, total, np.nan)

    def _votes(self, prompts: list[Prompt]) -> np.ndarray:
        votes = np.zeros((len(prompts), len(SCORES)))
        for seed in range(self.runs):
            decoding = Decoding(max_tokens=16, temperature=1, seed=seed)
            for row, answer in zip(votes, self.model.generate(prompts, decoding), strict=True):
                if (score := read_score(answer)) is not None:
                    row[score] += 1
        return votes


def read_score(answer: str) -> int | None:
    """A score that opens the answer. "2.5", "10", "1 or 2" and "3/5" are none."""
    match = _SCORE.fullmatch(answer.strip())
    heading = answer.rstrip(" *").endswith(":")  # as in "1. Coherence:"
    return int(match[1]) if match and not heading else None


def _dialogue_prompt(dialogue: Dialogue, name: str) -> Prompt:
    if name not in CRITERIA:
        raise unknown("criterion", name, CRITERIA)
    criterion = CRITERIA[name]
    # The dialogue comes first, so that a local model reads it once for all its criteria.
    parts = [
        "\n".join([f"Session {number}:", *(utterance.line for utterance in said)])
        for number, said in enumerate(dialogue.sessions, 1)
    ]
    if criterion.get("shows_memories"):
        parts.append("\n".join(["Their shared past:", *(dialogue.shared or ["(none is known)"])]))
    levels = (f"{score}: {level}" for score, level in enumerate(criterion["levels"]))
    parts.append("\n".join([criterion["question"], *levels, "Answer with one of these numbers."]))
    return task_prompt("You rate conversations between two people.", "\n\n".join(parts), "Score:")


@dataclass(frozen=True)
class AnswerTrial:
    """A judge's verdicts on answers that are known to be right, wrong or vague."""

    verdicts: pd.DataFrame
    """A row for each answer: its `kind`, and the `verdict`."""

    @property
    def passed(self) -> bool:
        return not self.caveat

    @property
    def caveat(self) -> str:
        """What every table and figure of this judge's verdicts must say; empty if it passed."""
        by_kind = self.verdicts.groupby("kind")["verdict"]
        if (by_kind.count() / by_kind.size()).min() < LEAST_READABLE:
            return "Too many of the judge's verdicts were unreadable: its scores mean nothing."
        shares = by_kind.mean()
        if shares["right"] >= LEAST_RIGHT and shares.drop("right").max() <= MOST_OTHERS:
            return ""
        return (
            "The judge accepted {right:.0%} of right, {wrong:.0%} of wrong and {vague:.0%} of "
            "vague answers in its trial: its scores cannot be trusted."
        ).format(**shares)


@dataclass(frozen=True)
class AnswerJudge:
    """Asks `model`, such as an `Endpoint`, whether answers are right. Run `trial` first.

    It is asked once, greedily. The prompt is this project's own, in English, so the scores cannot
    be compared with published ones.

    >>> judge = AnswerJudge(lt.Endpoint("my-model", "http://localhost:8000/v1"))
    >>> judge.trial(episodes[0].questions).passed
    >>> judge.verdicts([("What does Bob fly?", "A box kite", "His kite, a box one")])
    """

    model: Generator

    @property
    def name(self) -> str:
        return self.model.name

    def verdicts(self, cases: Iterable[tuple[str | Question, Gold, str]]) -> np.ndarray:
        """For each (question, gold, prediction), 1.0, 0.0, or NaN if no verdict can be read.

        Where the gold is None, the right prediction is one that declines to answer.
        """
        prompts = [_answer_prompt(*case) for case in cases]
        answers = self.model.generate(prompts, Decoding(max_tokens=16))
        verdicts = np.array([read_verdict(answer) for answer in answers])
        if missing := int(np.isnan(verdicts).sum()):
            warn(f"{missing} of {self.name}'s {len(answers)} verdicts are unreadable, and missing.")
        return verdicts

    def trial(self, questions: Iterable[Question], n: int = 20, seed: int = 0) -> AnswerTrial:
        """Its verdicts on a right, a wrong and a vague answer to each of up to `n` questions.

        These answers are easy: a judge that fails is unfit, but one that passes may still misjudge
        paraphrases and near misses.
        """
        require_count("n", n)
        drawn = list(islice(_with_wrong_answers(questions, random.Random(seed)), n))
        if not drawn:
            raise LongtalkError(
                "The judge cannot be tried: no two questions of one category have answers that "
                "share no word."
            )
        cases = [
            (question, question.answer, prediction)
            for question, wrong in drawn
            for prediction in (_stated(question), _stated(wrong), _vague(question))
        ]
        return AnswerTrial(
            pd.DataFrame({"kind": KINDS * len(drawn), "verdict": self.verdicts(cases)})
        )


def read_verdict(answer: str) -> float:
    """1.0 or 0.0 for a verdict that opens the answer, and NaN for anything else."""
    match = _VERDICT.match(answer.strip())
    return float(bool(match[1])) if match else np.nan


def _answer_prompt(question: str | Question, gold: Gold, prediction: str) -> Prompt:
    answer = gold_text(gold)
    fields = {
        "Question": question.text if isinstance(question, Question) else question,
        **({} if answer is None else {"Reference": answer}),
        "Candidate": prediction,
    }
    shown = "\n".join(f"{name}: {one_line(text)}" for name, text in fields.items())
    material = f"{shown}\n\n{_WITHOUT_GOLD if answer is None else _WITH_GOLD} Answer yes or no."
    return task_prompt("You check answers to questions about a conversation.", material, "Verdict:")


def _with_wrong_answers(
    questions: Iterable[Question], rng: random.Random
) -> Iterator[tuple[Question, Question]]:
    """Questions at random, each with another of its category whose answer shares no word."""
    pool = [(q, {*split_words(q.answer), *content_words(q.answer)}) for q in questions if q.answer]
    for question, words in rng.sample(pool, len(pool)):
        alike = ((q, theirs) for q, theirs in pool if q.category == question.category)
        if words and (others := [q for q, theirs in alike if words.isdisjoint(theirs)]):
            yield question, rng.choice(others)


def _stated(question: Question) -> str:
    return f"Going by what they said, the answer is: {question.answer}"


def _vague(question: Question) -> str:
    """A sentence of the question's own words, without any that its answer has."""
    fact = set(content_words(question.answer or ""))
    words = question.text.rstrip("?？").split()
    topic = [word for word in words if (own := content_words(word)) and fact.isdisjoint(own)]
    return f"They did talk about that ({' '.join(topic or words)}), and in some detail."
