"""Rankers that see the reply, and go by its words or its marked evidence."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from longtalk.core.conditions import Condition, ConditionFailed, Pieces
from longtalk.core.ranking import Retriever, candidates_of, ranking, score_candidates
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Reply, Turn
from longtalk.evaluation.bertscore import BertScore
from longtalk.lm.cache import CacheChoice
from longtalk.retrieval.baselines import BM25, bm25_content
from longtalk.words import split_words


class BowOracle:
    """How many distinct words the reply shares with the replier's utterance in the turn.

    Ties go to the turn that `tie_breaker` prefers, by default BM25.
    """

    name = "bow_oracle"

    def __init__(self, tie_breaker: Retriever | None = None, language: str = "en") -> None:
        self.tie_breaker = tie_breaker or BM25(language=language)
        self.language = language

    def scores_in_hindsight(self, replies: Sequence[Reply]) -> list[np.ndarray]:
        results, seconds = [], score_candidates(self.tie_breaker, replies)
        words_in = cache(partial(split_words, language=self.language))
        for reply, turns, second in zip(replies, candidates_of(replies), seconds, strict=True):
            words = set(words_in(reply.utterance.text))
            answers = (words_in(_answer(turn)) for turn in turns)
            shared = np.array([len(words.intersection(answer)) for answer in answers], dtype=float)
            less_than_a_word = np.arange(len(shared)) / len(shared)
            shared[ranking(second)[::-1]] += less_than_a_word
            results.append(shared)
        return results


class BertScoreOracle:
    """BERTScore F1 between the reply and the replier's utterance in the turn."""

    name = "bertscore_oracle"

    def __init__(
        self, model: str | None = None, language: str = "en", cache: CacheChoice = True
    ) -> None:
        self.scorer = BertScore(model, language=language, cache=cache)

    def scores_in_hindsight(self, replies: Sequence[Reply]) -> list[np.ndarray]:
        answers = [list(map(_answer, turns)) for turns in candidates_of(replies)]
        references = [
            r.utterance.text for r, own in zip(replies, answers, strict=True) for _ in own
        ]
        f1 = self.scorer.score([a for own in answers for a in own], references)["f1"].to_numpy()
        return np.split(f1, np.cumsum([len(own) for own in answers])[:-1])


class Evidence(Condition):
    """A stranger's past has no marks, so the placebo takes as many of its turns: those that are
    most like the question with its answer."""

    name, oracle, ranks = "evidence", True, False

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Pieces]]:
        if not any(map(_marked, items)):
            raise ConditionFailed(f"{self.name} needs marked evidence, and these items have none.")
        return enumerate(map(_evidence, items, candidates_of(items)))


def _evidence(item: Item, turns: list[Turn]) -> list[Turn]:
    marked = _marked(item)
    if own := [turn for turn in turns if any(u.id in marked for u in turn.utterances)]:
        return own
    query = f"{item.context[-1].content} {item.utterance.text}"
    order = ranking(bm25_content(item.language).match(query, [turn.text for turn in turns]))
    return [turns[place] for place in order[: len(marked)]]


def _marked(item: Item) -> set[str]:
    return set(item.question.evidence if item.question else item.utterance.callbacks)


def bertscore_oracle(setup: Setup) -> BertScoreOracle:
    return BertScoreOracle(setup.bertscore_model, setup.language or "en", setup.cache or False)


def _answer(turn: Turn) -> str:
    return turn.answer.text if turn.answer else ""
