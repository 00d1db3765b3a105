"""Before a reply: which memories to use, if any."""

import random
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from longtalk.core.prompts import as_lines, stamp
from longtalk.core.ranking import ranking
from longtalk.dialogue import Memory, Utterance
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.decoding import Decoding
from longtalk.lm.prompts import Prompt
from longtalk.lm.scoring import Scorer
from longtalk.memory.bank import Entry
from longtalk.memory.prompted import Prompted, Task, attributed, lines, numbered
from longtalk.retrieval.baselines import BM25
from longtalk.retrieval.dense import Dense
from longtalk.retrieval.weighted import fit_weights, z_scores
from longtalk.words import FUNCTION_WORDS, content_words, split_words

_TASK = Task(
    "Choose the memories that the next line should draw on.",
    "Answer with their numbers, separated by commas. Most lines need no memory: then answer none.",
    "Chosen:",
    Decoding(max_tokens=24, stop=("\n\n",)),
)
_CONTEXT = 8  # utterances that a selector reads
SIGNALS = ("dense", "bm25", "topic", "session", "own", "named", "latest", "length", "new")
"""A memory's match with the last utterance, by cosine and by BM25; its mean cosine with the
context; the best match in its session; whether it is about the replier, about somebody whom the
last utterance names, and of the latest session; its words, and those that were not just said."""
_FEWEST_TOKENS = 4  # of a memory
_PRIOR = 30  # The cosine alone counts as so many choices, so that a few cannot unlearn it.
_BM25 = BM25(stop_words=FUNCTION_WORDS)


class Choice(NamedTuple):
    """What a selector is told. It never sees the reply."""

    context: Sequence[Utterance]
    speaker: str
    pool: Sequence[Memory]


class Selector(Protocol):
    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        """For each, places in its pool. None at all is SHARE's "Everyday Language"."""


@dataclass(frozen=True)
class PiSelector:
    """Ranks memories by a weighted sum of `SIGNALS`, and takes those that fit `budget`.

    The best is taken in any case, so a budget of 1 takes that alone. `lm` counts the tokens.
    Until it is `fitted`, it goes by the cosine with the last utterance.
    """

    encoder: Dense
    lm: Scorer
    budget: int = 128
    weights: tuple[float, ...] = tuple(float(name == "dense") for name in SIGNALS)

    def __post_init__(self) -> None:
        require_count("budget", self.budget)
        if len(self.weights) != len(SIGNALS):
            raise LongtalkError("This PI selector was fitted to other signals. Train it again.")

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        found = zip(choices, self._signals(choices), strict=True)
        return [self.fitting(choice.pool, ranking(rows @ self.weights)) for choice, rows in found]

    def fitted(self, choices: Sequence[Choice], gains: Sequence[np.ndarray]) -> Self:
        """With the weights that best put first the memories that gain most for their length.

        A memory counts by how far its gain is above its pool's mean, since most replies gain next
        to nothing from any memory.
        """
        lessons = [
            (rows, (own - own.mean()).clip(0) / np.exp(rows[:, SIGNALS.index("length")]))
            for rows, own in zip(self._signals(choices), gains, strict=True)
            if len(rows) and np.ptp(own)
        ]
        if not lessons:
            warn("No memory gains more PI than another in its pool: the selector is not fitted.")
            return self
        usual, prior = np.mean([target.sum() for _, target in lessons]), _PRIOR / len(lessons)
        targets = [own / usual + prior * softmax(2 * rows[:, 0]) for rows, own in lessons]
        weights = fit_weights([rows for rows, _ in lessons], targets)
        return replace(self, weights=tuple(weights.tolist()))

    def fitting(self, pool: Sequence[Memory], order: Iterable[int]) -> list[int]:
        """The first place in `order`, and each later one whose memory still fits whole."""
        taken: list[int] = []
        for place in islice(order, self.budget // _FEWEST_TOKENS + 1):
            text = as_lines(recalled_lines(pool[i] for i in (*taken, place)))
            if not taken or len(self.lm.tokens.encode([text])[0]) <= self.budget:
                taken.append(int(place))
        return taken

    def _signals(self, choices: Sequence[Choice]) -> list[np.ndarray]:
        return list(map(_signals_of, choices, _cosines(self.encoder, choices)))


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


def recalled_lines(memories: Iterable[Memory], dated: bool = False) -> list[str]:
    """Memories as a model is shown them, in order; with `dated`, after their sessions' dates.

    Those that need one owner's name share a line after it. That saves tokens, and on MSC a line
    for each helped a third less.
    """
    found: dict[object, str] = {}
    for place, memory in enumerate(memories):
        date = stamp(memory.date if dated and isinstance(memory, Entry) else None)
        key = place if attributed(memory) == memory.text else (date, memory.owner)
        found[key] = f"{found[key]} {memory.text}" if key in found else date + attributed(memory)
    return list(found.values())


def _cosines(encoder: Dense, choices: Sequence[Choice]) -> Iterator[np.ndarray]:
    """For each choice, those of its memories with its latest utterances; none if it lacks one."""
    texts = [
        ([m.text for m in c.pool], [u.content for u in c.context[-_CONTEXT:]]) for c in choices
    ]
    encoder.embed(list({text: 0 for pool, _ in texts for text in pool}), query=False)  # in batches
    encoder.embed([text for _, said in texts for text in said], query=True)
    for pool, said in texts:
        if pool and said:
            yield encoder.embed(pool, query=False) @ encoder.embed(said, query=True).T
        else:
            yield np.zeros((0, 0))


def _signals_of(choice: Choice, cosines: np.ndarray) -> np.ndarray:
    """A row for each memory and a column for each of `SIGNALS`."""
    if not cosines.size:
        return np.zeros((0, len(SIGNALS)))
    context, speaker, pool = choice
    query, dense = context[-1].content, z_scores(cosines[:, -1])
    sessions = np.array([m.session if isinstance(m, Entry) else 0 for m in pool])
    best = {number: dense[sessions == number].max() for number in set(sessions)}
    asked, said = set(split_words(query)), content_words(lines(context[-2:]))
    columns: list[ArrayLike] = [
        dense,
        z_scores(_BM25.match(query, [recalled_lines([m], dated=True)[0] for m in pool])),
        z_scores(cosines.mean(axis=1)),
        [best[number] for number in sessions],
        [m.owner == speaker for m in pool],
        [asked.issuperset(split_words(m.owner)) if m.owner else False for m in pool],
        sessions == sessions.max(),
        np.log1p([len(attributed(m).split()) for m in pool]),
        np.log1p([len(set(content_words(m.text)).difference(said)) for m in pool]),
    ]
    return np.column_stack(columns)
