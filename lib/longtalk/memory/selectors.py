"""Before a reply: which memories to use, if any."""

import random
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Protocol, Self

import numpy as np

from longtalk.core.ranking import ranking
from longtalk.dialogue import Memory, Utterance
from longtalk.lm.decoding import Decoding
from longtalk.lm.prompts import Prompt
from longtalk.memory.prompted import Prompted, Task, lines, numbered
from longtalk.retrieval.dense import Dense

_TASK = Task(
    "Choose the memories that the next line should draw on.",
    "Answer with their numbers, separated by commas. Most lines need no memory: then answer none.",
    "Chosen:",
    Decoding(max_tokens=24, stop=("\n\n",)),
)
_CONTEXT = 8  # utterances that a prompted selector is shown


class Choice(NamedTuple):
    """What a selector is told. It never sees the reply."""

    context: Sequence[Utterance]
    speaker: str
    pool: Sequence[Memory]


class Selector(Protocol):
    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        """For each, places in its pool. None at all is SHARE's "Everyday Language"."""


@dataclass(frozen=True)
class RandomSelector:
    """The baseline: any one memory; with `own`, any that is not about the other speaker."""

    seed: int = 0
    own: bool = False

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        offered = (
            [i for i in _shuffled(c, self.seed) if not self.own or _is_own(c.pool[i], c.speaker)]
            for c in choices
        )
        return [places[:1] for places in offered]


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
        embed = self.encoder.embed
        embed([u.content for choice in choices for u in choice.context], query=True)  # in batches
        embed(list({m.text: 0 for choice in choices for m in choice.pool}), query=False)
        found = []
        for context, speaker, pool in choices:
            if not (context and pool):
                found.append(np.zeros((0, 3)))
                continue
            said = embed([u.content for u in context], query=True)
            cosines = embed([memory.text for memory in pool], query=False) @ said.T
            own = [_is_own(memory, speaker) for memory in pool]
            found.append(np.column_stack([cosines[:, -1], cosines[:, :-1].max(1, initial=0), own]))
        return found


class PromptedSelector(Prompted):
    """Shows the pool shuffled, so that its order tells nothing. An unreadable answer is none."""

    task, role = _TASK, "Next to speak"

    def select(self, choices: Sequence[Choice]) -> list[list[int]]:
        materials = [self.material(choice) for choice in choices if choice.pool]
        answers = iter(zip(materials, self._ask(self.task, materials), strict=True))
        return [self._read(choice, *next(answers)) if choice.pool else [] for choice in choices]

    @classmethod
    def material(cls, choice: Choice) -> str:
        """What the model is shown of a choice: the shuffled pool, and the latest utterances."""
        memories = numbered(choice.pool[place] for place in _shuffled(choice))
        said = lines(choice.context[-_CONTEXT:])
        return f"Memories:\n{memories}\n\nConversation:\n{said}\n\n{cls.role}: {choice.speaker}"

    def _read(self, choice: Choice, material: str, answer: str) -> list[int]:
        answer = re.sub(r"memor(y|ies):?", "", answer.lower()).strip(" .,*[]\n")
        if answer == "none":
            return []
        numbers = [int(number) for number in re.findall(r"\d{1,9}", answer)]
        listed = re.fullmatch(r"\d+((,|\s|and)+\d+)*", answer)
        if not listed or not all(1 <= number <= len(choice.pool) for number in numbers):
            self._count_unreadable(material)
            return []
        order = _shuffled(choice)
        return [order[number - 1] for number in dict.fromkeys(numbers)]


def selection_example(choice: Choice, right: Collection[int]) -> tuple[Prompt, str]:
    """What a `PromptedSelector` is fine-tuned on."""
    numbers = [str(n) for n, place in enumerate(_shuffled(choice), 1) if place in right]
    return _TASK.example(PromptedSelector.material(choice), ", ".join(numbers) or "none")


def _is_own(memory: Memory, speaker: str) -> bool:
    return memory.owner in (speaker, None)


def _shuffled(choice: Choice, seed: int = 0) -> list[int]:
    """Seeded by the context, so that it does not depend on what else is asked."""
    places = range(len(choice.pool))
    return random.Random(f"{seed} {lines(choice.context)}").sample(places, len(places))
