"""What the modules share in the paper's form: a language model, asked or fine-tuned for a task."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from longtalk.dialogue import Episode, Memory, Utterance, one_line
from longtalk.errors import warn
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import Prompt, task_prompt

SENTENCE_ENDS = tuple(".!?。！？\"'”’)")
# A small model may never end a sentence by itself, so its words are limited, and their letters.
_LETTERS = r"[^\s\x00-\x1f]{1,24}"
_SENTENCE = rf"[\p{{L}}\p{{N}}](?:{_LETTERS})?(?: {_LETTERS}){{0,39}}[.!?][\"'”’)]?"


@dataclass(frozen=True)
class Task:
    title: str
    explanation: str
    """A fine-tuned model has learnt this, and is spared the tokens."""
    cue: str
    decoding: Decoding

    def prompt(self, material: str, trained: bool, pattern: str = "") -> Prompt:
        """`pattern` is that of the answer alone, without what may begin and end any answer."""
        instruction = self.title if trained else f"{self.title}\n{self.explanation}"
        whole = pattern and rf"[ \n]?(?:{pattern})(?:\n|{re.escape(self.decoding.stop[0])})?"
        return replace(task_prompt(instruction, material, self.cue), pattern=whole)

    def example(self, material: str, answer: str) -> tuple[Prompt, str]:
        """A pair for `train_adapter`, which itself teaches a line break after the answer."""
        ending = "" if self.decoding.stop == ("\n",) else self.decoding.stop[0]
        return self.prompt(material, trained=True), f" {answer}{ending}"


class Prompted:
    """A module that asks a model, local or behind an endpoint, and counts what it cannot read.

    A local model is held to the format of its answer, where the module has one.

    trained: whether the model was fine-tuned on this module's `examples`. By default, whether it
        is an adapter; say so yourself for one behind an endpoint.
    """

    def __init__(self, generator: Generator, trained: bool | None = None) -> None:
        self.generator = generator
        self.trained = bool(getattr(generator, "adapter", None)) if trained is None else trained
        self._answers: dict[tuple[Task, str], str] = {}
        self._unreadable: set[str] = set()

    @property
    def asked(self) -> int:
        """How many different questions it has put."""
        return len(self._answers)

    @property
    def unreadable(self) -> int:
        """How many of their answers it could not read, wholly or in part."""
        return len(self._unreadable)

    def _ask(self, task: Task, materials: Sequence[str], patterns: Sequence[str] = ()) -> list[str]:
        held = dict(zip(materials, patterns, strict=True)) if patterns else {}
        if new := [m for m in dict.fromkeys(materials) if (task, m) not in self._answers]:
            prompts = [task.prompt(m, self.trained, held.get(m, "")) for m in new]
            answers = self.generator.generate(prompts, task.decoding)
            self._answers |= {(task, m): answer for m, answer in zip(new, answers, strict=True)}
        return [self._answers[task, material] for material in materials]

    def _count_unreadable(self, material: str) -> None:
        if not self._unreadable:
            name = type(self).__name__
            warn(f"{name} cannot read some answers of {self.generator.name}; it counts them.")
        self._unreadable.add(material)


def warn_unless_english(episodes: Iterable[Episode]) -> None:
    if others := sorted({episode.language for episode in episodes} - {"en"}):
        warn(
            f"This corpus is in {others[0]!r}, but the memory modules' prompts, encoders and word "
            "splitting are for English. Do not rely on these results."
        )


def listed(openings: Iterable[str]) -> str:
    """A pattern for lines that each hold one of these openings, in any case, and a sentence."""
    line = f"(?i:{'|'.join(map(re.escape, sorted(set(openings))))}){_SENTENCE}"
    return rf"{line}(?:\n{line})*"


def lines(utterances: Iterable[Utterance]) -> str:
    return "\n".join(utterance.line for utterance in utterances)


def attributed(memory: Memory) -> str:
    """Its text, after its owner's name unless it holds that: "I swim" does not say who does."""
    named = re.search(rf"(?i)(?<!\w){re.escape(memory.owner or '')}(?!\w)", memory.text)
    return memory.text if named or not memory.owner else f"{memory.owner}: {memory.text}"


def with_labels(utterances: Iterable[Utterance]) -> tuple[Utterance, ...]:
    """Each with its labels at the start of its line, where a reply has nothing to imitate."""
    return tuple(
        replace(u, speaker=f"({one_line(' '.join(u.labels))}) {u.speaker}") if u.labels else u
        for u in utterances
    )


def numbered(memories: Iterable[Memory]) -> str:
    shown = "\n".join(f"{n}. {one_line(attributed(m))}" for n, m in enumerate(memories, 1))
    return shown or "(empty)"


def sentence(text: str) -> str:
    """With its full stop, by which a whole answer is told from one that was cut off."""
    text = one_line(text)
    return text if text.endswith(SENTENCE_ENDS) else f"{text}."
