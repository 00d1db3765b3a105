"""Rankers that see the reply, and go by its words, its marked evidence or its PI.

`Likelihood` is no oracle: it is `PIOracle` with the last observed utterance in the reply's place.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial

import numpy as np

from longtalk.core.conditions import Condition, ConditionFailed, Pieces
from longtalk.core.ranking import (
    Batched,
    Query,
    Retriever,
    candidates_of,
    ranking,
    score_candidates,
)
from longtalk.core.scoring import score_cases
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Reply, Turn, Utterance
from longtalk.errors import require_count
from longtalk.evaluation.bertscore import BertScore
from longtalk.lm.cache import CacheChoice
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.retrieval.baselines import BM25, bm25_content
from longtalk.words import split_words

VERIFIED = 12
TUNED_ON = ("conv-26", "conv-30")
"""The LoCoMo episodes on which `VERIFIED` was chosen and the two constants below were fitted."""
# What a turn adds to a token's odds by holding it, the pair that ends in it, and the triple.
_BONUSES = (0.03, 0.04, 0.14)
# An unlikely token gains more from being shown, but less than in proportion.
_RARITY = 0.55

Gram = tuple[int, ...]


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


class PIOracle:
    """PI itself, over the whole past: no single turn does better."""

    name = "pi_oracle"

    def __init__(
        self, lm: Scorer, *, max_context: int | None = None, layout: str = "before_context"
    ) -> None:
        self.lm, self.max_context, self.layout = lm, max_context, layout

    def scores_in_hindsight(self, replies: Sequence[Item]) -> list[np.ndarray]:
        return self.improvements(list(zip(replies, candidates_of(replies), strict=True)))

    def improvements(self, cases: Sequence[tuple[Item, Sequence[Turn]]]) -> list[np.ndarray]:
        """For each reply, the PI of each of these turns. If it cannot fit the window, all tie."""
        found = turn_improvements(self.lm, cases, self.max_context, self.layout)
        return [np.nan_to_num(pi) for pi in found]


class Likelihood(Batched):
    """The PI that each turn gives the last observed utterance. It costs a pass for each turn."""

    name = "likelihood"

    def __init__(
        self,
        lm: Scorer,
        *,
        max_context: int | None = None,
        layout: str = "before_context",
        language: str = "en",
    ) -> None:
        self._pi, self.language = PIOracle(lm, max_context=max_context, layout=layout), language

    def scores_many(self, queries: Sequence[Query]) -> list[np.ndarray]:
        cases = [(last_observed(said, turns, self.language), turns) for said, turns in queries]
        return self._pi.improvements(cases)


class ShortlistOracle(PIOracle):
    """For long pasts: the turn with the highest PI, among the `verified` that `estimates` favours.

    A score is the exact PI for those turns. The others follow in the order of their estimates.
    """

    name = "shortlist_oracle"

    def __init__(
        self,
        lm: Scorer,
        verified: int = VERIFIED,
        *,
        max_context: int | None = None,
        layout: str = "before_context",
    ) -> None:
        super().__init__(lm, max_context=max_context, layout=layout)
        require_count("verified", verified)
        self.verified = verified
        self._grams_in = lru_cache(maxsize=20_000)(self._grams_in_turn)

    def scores_in_hindsight(self, replies: Sequence[Item]) -> list[np.ndarray]:
        guesses = self.estimates(replies)
        shortlists = [ranking(guess)[: self.verified] for guess in guesses]
        cases = [
            (reply, [turns[place] for place in best])
            for reply, turns, best in zip(replies, candidates_of(replies), shortlists, strict=True)
        ]
        results = []
        for guess, best, pi in zip(guesses, shortlists, self.improvements(cases), strict=True):
            scores = guess - guess.max() + pi.min() - 1
            scores[best] = pi
            results.append(scores)
        return results

    def estimates(self, replies: Sequence[Item], budget: int | None = None) -> list[np.ndarray]:
        """For each reply, a guess at each turn's PI. It takes one pass, with nothing recalled.

        A model copies what it has just read. So each of the reply's tokens is taken to gain
        log(1 + q / p ** `_RARITY`), where p is its probability and q the turn's `_BONUSES` for it.
        With a `budget`, only that many of a turn's first tokens count.
        """
        bare: list[tuple[Item, list[str]]] = [(reply, []) for reply in replies]
        scored = score_cases(self.lm, bare, max_context=self.max_context, layout=self.layout)
        guesses = []
        for reply, turns, alone in zip(replies, candidates_of(replies), scored, strict=True):
            if alone is None:
                guesses.append(np.zeros(len(turns)))
                continue
            endings = self._endings(reply)
            held = [
                [[gram in grams for gram in ending] for ending in endings]
                for grams in (self._grams_in(turn.text, budget) for turn in turns)
            ]
            odds = np.array(held) @ _BONUSES * np.exp(-_RARITY * alone.alone)
            guesses.append(np.log1p(odds).mean(axis=1))
        return guesses

    def _endings(self, reply: Item) -> list[list[Gram]]:
        """For each of its tokens, the one, two and three that end there. Its tag leads in."""
        tag, text = f"{reply.utterance.speaker}:", continuation(reply.utterance.text)
        lead, own = self.lm.tokens.encode([tag])[0], self.lm.tokens.replies([text])[0]
        ids = [-1, -1, *lead.tolist(), *own.tolist()]
        ends = range(len(ids) - len(own) + 1, len(ids) + 1)
        return [[tuple(ids[end - n : end]) for n in (1, 2, 3)] for end in ends]

    def _grams_in_turn(self, text: str, budget: int | None) -> set[Gram]:
        ids = self.lm.tokens.encode([text])[0][:budget].tolist()
        return {tuple(ids[at : at + n]) for n in (1, 2, 3) for at in range(len(ids) - n + 1)}


def last_observed(context: Sequence[Utterance], candidates: Sequence[Turn], language: str) -> Reply:
    """The context's last utterance, as a reply to those before it."""
    said = [*context, *(u for turn in candidates for u in turn.utterances)]
    speakers = tuple(dict.fromkeys(u.speaker for u in said))
    return Reply("observed", speakers, 0, context[-1], tuple(context[:-1]), (), language)


def turn_improvements(
    lm: Scorer,
    cases: Sequence[tuple[Reply, Sequence[Turn]]],
    max_context: int | None = None,
    layout: str = "before_context",
) -> list[np.ndarray]:
    """For each reply, the PI of each of its turns; NaN if the reply cannot fit the window."""
    texts = [(reply, [turn.text for turn in turns]) for reply, turns in cases]
    scored = score_cases(lm, texts, max_context=max_context, layout=layout)
    return [
        result.pi if result else np.full(len(turns), np.nan)
        for result, (_, turns) in zip(scored, cases, strict=True)
    ]
