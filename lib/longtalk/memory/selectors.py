"""Before a reply: which memories to use, if any."""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import NamedTuple, Protocol, Self

import numpy as np

from longtalk.core.ranking import ranking
from longtalk.dialogue import Memory, Utterance
from longtalk.errors import require_count, warn
from longtalk.lm.decoding import Decoding
from longtalk.lm.prompts import Prompt
from longtalk.lm.scoring import Scorer
from longtalk.memory.bank import Entry
from longtalk.memory.prompted import Prompted, Task, lines, numbered
from longtalk.retrieval.baselines import BM25
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.hybrid import date_match
from longtalk.retrieval.weighted import fit_weights, z_scores
from longtalk.words import FUNCTION_WORDS, split_words

_TASK = Task(
    "Choose the memories that the next line should draw on.",
    "Answer with their numbers, separated by commas. Most lines need no memory: then answer none.",
    "Chosen:",
    Decoding(max_tokens=24, stop=("\n\n",)),
)
_CONTEXT = 8  # utterances that a prompted selector is shown
_BM25 = BM25(stop_words=FUNCTION_WORDS)
_AROUND = ("", "_two_before", "_before", "_after", "_two_after", "_session_best")
SIGNALS = (
    *(match + where for match in ("bm25", "dense") for where in _AROUND),
    *("session_bm25", "date", "speaker", "length", "asks", "opens"),
)
"""Of a `PiSelector`, in the order in which its weights are saved."""


class Choice(NamedTuple):
    """What a selector is told. It never sees the reply."""

    context: Sequence[Utterance]
    speaker: str
    pool: Sequence[Memory]


class Selector(Protocol):
    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        """For each, places in its pool. None at all is SHARE's "Everyday Language"."""


@dataclass(frozen=True)
class EncoderSelector:
    """Takes up to `most` memories whose score is above `threshold`, and so may take none.

    A score is the cosine with the last utterance, plus `earlier` times the highest with any before
    it, plus `own` unless the memory is about the other speaker.
    """

    encoder: Dense
    earlier: float = 0.25
    own: float = 0.0
    most: int = 2
    threshold: float = 0.5

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        scores = (self._scores(signals) for signals in self._signals(choices))
        return [[int(i) for i in ranking(s)[: self.most] if s[i] > self.threshold] for s in scores]

    def fitted(self, choices: Sequence[Choice], right: Sequence[Collection[int]]) -> Self:
        """With the settings that give the highest F1 on these; unchanged if none gets one right."""
        signals, wanted = self._signals(choices), sum(map(len, right))
        best, best_f1 = self, 0.0
        for earlier, own, most in product((0, 0.25, 0.5, -0.25, -0.5), (0, 0.1, 0.3), (1, 2, 3)):
            trial = replace(self, earlier=earlier, own=own, most=most)
            scores = map(trial._scores, signals)
            picks = sorted(
                (-s[i], i in answer)
                for s, answer in zip(scores, right, strict=True)
                for i in ranking(s)[:most]
            )
            f1 = 2 * np.cumsum([hit for _, hit in picks]) / (np.arange(len(picks)) + 1 + wanted)
            if picks and f1.max() > best_f1:
                lowest = -float(picks[f1.argmax()][0])
                best, best_f1 = replace(trial, threshold=lowest - 1e-6), f1.max()
        return best

    def _scores(self, signals: np.ndarray) -> np.ndarray:
        return signals @ [1, self.earlier, self.own]

    def _signals(self, choices: Sequence[Choice]) -> list[np.ndarray]:
        found = [np.zeros((0, 3))] * len(choices)
        for place, cosines in _cosines(self.encoder, choices):
            _, speaker, pool = choices[place]
            own = [memory.owner in (speaker, None) for memory in pool]
            found[place] = np.column_stack([cosines[:, -1], cosines[:, :-1].max(1, initial=0), own])
        return found


@dataclass(frozen=True)
class PiSelector:
    """Ranks memories by a weighted sum of `SIGNALS`, and takes them to fill `budget`.

    The last one taken may overrun it, so a budget of 1 takes the best alone. `lm` counts the
    tokens. Until it is `fitted`, it goes by the cosine with the last utterance.
    """

    encoder: Dense
    lm: Scorer
    budget: int = 128
    weights: tuple[float, ...] = tuple(float(name == "dense") for name in SIGNALS)

    def __post_init__(self) -> None:
        require_count("budget", self.budget)

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        found = zip(choices, self._signals(choices), strict=True)
        return [self._filling(choice.pool, ranking(rows @ self.weights)) for choice, rows in found]

    def fitted(self, choices: Sequence[Choice], gains: Sequence[np.ndarray]) -> Self:
        """With the weights that best put first the memory with the highest gain in each pool.

        A choice counts by how far that gain is above its pool's mean, since most replies gain next
        to nothing from any memory.
        """
        lessons = [
            (rows, (best := own == own.max()) / best.sum() * (own.max() - own.mean()))
            for rows, own in zip(self._signals(choices), gains, strict=True)
            if len(rows) and np.ptp(own)
        ]
        if not lessons:
            warn("No memory gains more PI than another in its pool: the selector is not fitted.")
            return self
        usual = np.mean([target.sum() for _, target in lessons])
        weights = fit_weights(
            [rows for rows, _ in lessons], [target / usual for _, target in lessons]
        )
        return replace(self, weights=tuple(weights.tolist()))

    def _filling(self, pool: Sequence[Memory], order: np.ndarray) -> list[int]:
        taken, used = [], 0
        for place in order.tolist():
            if used >= self.budget:
                break
            taken.append(place)
            used += self.lm.tokens.count(pool[place].text)
        return taken

    def _signals(self, choices: Sequence[Choice]) -> list[np.ndarray]:
        latest = [choice._replace(context=choice.context[-1:]) for choice in choices]
        found = [np.zeros((0, len(SIGNALS)))] * len(choices)
        for place, cosines in _cosines(self.encoder, latest):
            [last], _, pool = latest[place]
            found[place] = _memory_signals(last.content, pool, cosines[:, 0])
        return found


class PromptedSelector(Prompted):
    """Shows the pool shuffled, so that its order tells nothing. An unreadable answer is none."""

    task, role = _TASK, "Next to speak"

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        asked = [choice for choice in choices if choice.pool]
        materials = [self.material(choice) for choice in asked]
        answers = self._ask(self.task, materials, [self._pattern(choice) for choice in asked])
        picks = map(self._read, asked, materials, answers)
        return [next(picks) if choice.pool else [] for choice in choices]

    @classmethod
    def material(cls, choice: Choice) -> str:
        """What the model is shown of a choice: the shuffled pool, and the latest utterances."""
        memories = numbered(choice.pool[place] for place in shuffled(choice))
        said = lines(choice.context[-_CONTEXT:])
        return f"Memories:\n{memories}\n\nConversation:\n{said}\n\n{cls.role}: {choice.speaker}"

    def _pattern(self, choice: Choice) -> str:
        return ""

    def _read(self, choice: Choice, material: str, answer: str) -> list[int]:
        answer = re.sub(r"memor(y|ies):?", "", answer.lower()).strip(" .,*[]\n")
        if answer == "none":
            return []
        numbers = [int(number) for number in re.findall(r"\d{1,9}", answer)]
        listed = re.fullmatch(r"\d+((,|\s|and)+\d+)*", answer)
        if not listed or not all(1 <= number <= len(choice.pool) for number in numbers):
            self._count_unreadable(material)
            return []
        order = shuffled(choice)
        return [order[number - 1] for number in dict.fromkeys(numbers)]


class PromptedLabeller(PromptedSelector):
    """A selector whose context ends with the utterance to label."""

    task = replace(
        _TASK,
        title="Choose the memories that the last line tells or uses.",
        explanation="Answer with their numbers, separated by commas, or with none.",
    )
    role = "Last to speak"

    def _pattern(self, choice: Choice) -> str:
        """None, or up to six numbers, which is what the answer has room for."""
        number = f"(?:{'|'.join(str(n + 1) for n in range(len(choice.pool)))})"
        return f"[Nn]one|{number}(?:, {number}){{0,{min(len(choice.pool), 6) - 1}}}"


def selection_example(choice: Choice, right: Collection[int]) -> tuple[Prompt, str]:
    """What a `PromptedSelector` is fine-tuned on."""
    numbers = [str(n) for n, place in enumerate(shuffled(choice), 1) if place in right]
    return _TASK.example(PromptedSelector.material(choice), ", ".join(numbers) or "none")


def shuffled(choice: Choice, seed: int = 0) -> list[int]:
    """The places in its pool, in an order that depends on its context and on nothing else asked."""
    places = range(len(choice.pool))
    return random.Random(f"{seed} {lines(choice.context)}").sample(places, len(places))


def _cosines(encoder: Dense, choices: Sequence[Choice]) -> Iterator[tuple[int, np.ndarray]]:
    """The place of each choice that has a pool and a context, with the cosines between the two."""
    encoder.embed([u.content for c in choices for u in c.context], query=True)  # in batches
    encoder.embed(list({m.text: 0 for c in choices for m in c.pool}), query=False)
    for place, (context, _, pool) in enumerate(choices):
        if context and pool:
            said = encoder.embed([u.content for u in context], query=True)
            yield place, encoder.embed([memory.text for memory in pool], query=False) @ said.T


def _memory_signals(query: str, pool: Sequence[Memory], cosines: np.ndarray) -> np.ndarray:
    """A column for each of `SIGNALS`. Memories that are no bank's entries share one session."""
    origins = [(m.session, m.date) if isinstance(m, Entry) else (0, None) for m in pool]
    numbers, session = np.unique([number for number, _ in origins], return_inverse=True)
    texts, columns = [Utterance("", m.owner or "", m.text).line for m in pool], []
    for scores in (z_scores(_BM25.match(query, texts)), z_scores(cosines)):
        best = np.full(len(numbers), -np.inf)
        np.maximum.at(best, session, scores)
        columns += [*(_neighbour(scores, session, n) for n in (0, -2, -1, 1, 2)), best[session]]
    whole: list[list[str]] = [[] for _ in numbers]
    for place, text in zip(session.tolist(), texts, strict=True):
        whole[place].append(text)
    words = split_words(query)
    columns += [
        z_scores(_BM25.match(query, list(map("\n".join, whole))))[session],
        np.array([date_match(words, date) for _, date in origins]),
        np.array([set(split_words(memory.owner or "")) <= set(words) for memory in pool]),
        np.log1p(_BM25.lengths(texts)),
        np.array([memory.text.endswith(("?", "？")) for memory in pool]),
        np.array([place < 2 for _, run in groupby(session) for place, _ in enumerate(run)]),
    ]
    return np.column_stack(columns).astype(np.float32)


def _neighbour(scores: np.ndarray, session: np.ndarray, step: int) -> np.ndarray:
    """The score of the memory `step` places on, or 0 beyond the session's edge."""
    wanted = np.arange(len(scores)) + step
    there = wanted.clip(0, len(scores) - 1)
    return np.where((there == wanted) & (session[there] == session), scores[there], 0)
