"""The baselines that keep one summary and always recall it whole: COMEDY and LLM-Rsum."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from longtalk.core.stores import Cue
from longtalk.dialogue import Session, one_line
from longtalk.lm.decoding import Decoding
from longtalk.lm.prompts import Prompt
from longtalk.memory.prompted import FULL_STOP, SENTENCE_ENDS, Prompted, Task, lines
from longtalk.memory.system import Batched
from longtalk.words import content_words

WORDS = 120
_BRIEF = f"Write one paragraph of at most {WORDS} words, in whole sentences and with names."
_SUMMARISE = Task(
    "Summarise this conversation.",
    f"Keep what happened, and what it shows of each speaker. {_BRIEF}",
    "Summary:",
    Decoding(max_tokens=160, stop=("\nend",)),
)
_COMPRESS = Task(
    "Compress these summaries of two people's conversations, oldest first, into one memory.",
    f"Portray each of them, tell how they stand to each other, and keep the main events. {_BRIEF}",
    "Memory:",
    Decoding(max_tokens=240, stop=("\nend",)),
)
_REWRITE = Task(
    "Bring the memory up to date with the new conversation.",
    f"Add what is new, correct what has changed, and keep what still holds. {_BRIEF}",
    "New memory:",
    Decoding(max_tokens=240, stop=("\nend",)),
)


class Digest(NamedTuple):
    text: str = ""
    summaries: tuple[str, ...] = ()
    """Of each session so far."""


class Summariser(Prompted):
    """Gives whole sentences only; an answer without one is unreadable, and gives no text.

    Corpora have summaries of single sessions alone, so a fine-tuned one can do nothing else.
    """

    def write(self, task: Task, materials: Sequence[str]) -> list[str]:
        texts = [" ".join(_sentences(answer)) for answer in self._ask(task, materials)]
        for material, text in zip(materials, texts, strict=True):
            if not text:
                self._count_unreadable(material)
        return texts

    def summarise(self, sessions: Iterable[Session]) -> list[str]:
        return self.write(_SUMMARISE, [lines(session.utterances) for session in sessions])


def summary_examples(sessions: Iterable[Session]) -> Iterator[tuple[Prompt, str]]:
    """What a `Summariser` is fine-tuned on: gold summaries, or else the gold memories in a row."""
    for session in sessions:
        if summary := session.summary or " ".join(memory.text for memory in session.memories):
            yield _SUMMARISE.example(lines(session.utterances), one_line(summary))


@dataclass(frozen=True)
class _OneSummary(Batched):
    summariser: Summariser

    @property
    def name(self) -> str:
        return type(self).__name__.lower() + ("_stand_in" if self.summariser.trained else "")

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        return [[cue.memory.text] for cue in cues]


class Comedy(_OneSummary):
    """Summarises each session, and compresses all the summaries into one memory.

    With a fine-tuned summariser it is a stand-in, which compresses by picking sentences.
    """

    def remember_many(self, ended: Sequence[tuple[Digest | None, Session]]) -> list[Digest]:
        before = [digest or Digest() for digest, _ in ended]
        latest = self.summariser.summarise(session for _, session in ended)
        summaries = [(*old.summaries, new) for old, new in zip(before, latest, strict=True)]
        if self.summariser.trained:
            texts = [_widest_cover(_sentences(" ".join(own))) for own in summaries]
        else:
            texts = self.summariser.write(_COMPRESS, ["\n".join(own) for own in summaries])
        return [
            Digest(text or old.text, own)
            for old, text, own in zip(before, texts, summaries, strict=True)
        ]


class Rsum(_OneSummary):
    """Rewrites its memory from the old one and the latest session.

    With a fine-tuned summariser it is a stand-in: the latest summary, and what still fits of the
    old memory.
    """

    def remember_many(self, ended: Sequence[tuple[Digest | None, Session]]) -> list[Digest]:
        before = [digest.text if digest else "" for digest, _ in ended]
        sessions = [session for _, session in ended]
        if self.summariser.trained:
            pairs = zip(self.summariser.summarise(sessions), before, strict=True)
            texts = [_as_many_as_fit(_sentences(f"{new} {old}")) for new, old in pairs]
        else:
            materials = [
                f"Memory: {old or '(empty)'}\n\nConversation:\n{lines(session.utterances)}"
                for old, session in zip(before, sessions, strict=True)
            ]
            texts = self.summariser.write(_REWRITE, materials)
        return [Digest(new or old) for new, old in zip(texts, before, strict=True)]


def _sentences(text: str) -> list[str]:
    """The different whole ones: a small model repeats itself, and `max_tokens` cuts it off."""
    said = (line for line in text.splitlines() if not line.rstrip(" *").endswith(":"))  # a preamble
    pieces = re.sub(rf"({FULL_STOP}|[!?]) (?=[^a-z])", r"\1\n", one_line(" ".join(said))).split(
        "\n"
    )
    return [piece for piece in dict.fromkeys(pieces) if piece.endswith(SENTENCE_ENDS)]


def _as_many_as_fit(sentences: Iterable[str]) -> str:
    kept, room = [], WORDS
    for sentence in sentences:
        if len(sentence.split()) <= room:
            kept.append(sentence)
            room -= len(sentence.split())
    return " ".join(kept)


def _widest_cover(sentences: list[str]) -> str:
    """Time and again, the sentence with the most words that none so far has; kept in order."""
    left = {sentence: set(content_words(sentence)) for sentence in sentences}
    kept, room = set(), WORDS
    while left := {s: new for s, new in left.items() if new and len(s.split()) <= room}:
        best = max(left, key=lambda sentence: len(left[sentence]))
        kept.add(best)
        room -= len(best.split())
        left = {sentence: new - left[best] for sentence, new in left.items()}
    return " ".join(sentence for sentence in sentences if sentence in kept)
