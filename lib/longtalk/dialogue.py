"""The types that every corpus is read into. All are frozen."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Literal, overload

MemoryKind = Literal["persona", "personal_event", "mutual_event", "shared_memory"]
GAP_HOURS = 6.0
"""Where a corpus has times but no sessions, a longer pause begins one."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """One thing that a speaker says. Its `line` is `speaker: text`, as a prompt shows it."""

    id: str
    speaker: str
    text: str
    caption: str = ""
    """What an attached picture shows. It is context, never part of a scored reply."""
    labels: tuple[str, ...] = field(default=(), repr=False)
    """The texts of the gold memories that this utterance uses."""
    callbacks: tuple[str, ...] = field(default=(), repr=False)
    """The ids of the earlier sessions' utterances that it is marked as drawing on."""

    @property
    def content(self) -> str:
        """The text with any caption, on one line."""
        photo = f" [photo: {self.caption}]" if self.caption else ""
        return one_line(self.text + photo)

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.content}"


@dataclass(frozen=True, slots=True)
class Memory:
    """One annotated fact, with the ids of the utterances that it was drawn from."""

    text: str
    kind: MemoryKind
    owner: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Session:
    """One sitting of a conversation. Only an oracle is shown its `memories` and `summary`."""

    number: int
    """Its place in the episode, from 1."""
    utterances: tuple[Utterance, ...] = field(repr=False)
    date: datetime | None = None
    memories: tuple[Memory, ...] = field(default=(), repr=False)
    summary: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Question:
    """A question about a whole episode, with the ids of the utterances that hold its answer."""

    text: str
    answer: str | None
    """None if the conversation holds no answer."""
    category: str
    evidence: tuple[str, ...]
    date: datetime | None = None
    """When it is asked, where its words depend on that."""


@dataclass(frozen=True)
class Turn:
    """A past utterance of the other speaker (the cue) with the replier's answer to it.

    One of the two is missing at a session's edge and within a run of one speaker.
    """

    cue: Utterance | None
    answer: Utterance | None
    session: int
    position: int
    """Where its first utterance stands in its session, from 0."""
    date: datetime | None = None
    episode: str = field(default="", compare=False)

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        return tuple(u for u in (self.cue, self.answer) if u is not None)

    @cached_property
    def id(self) -> str:
        """Its utterances' ids, which other episodes and other strangers may have too."""
        return "+".join(u.id for u in self.utterances)

    @cached_property
    def key(self) -> str:
        """Unique over all episodes, corpora and strangers, so a retriever may memoise by it."""
        whole = repr((self.episode, self.session, self.id, self.date, self.text))
        return hashlib.sha256(whole.encode()).hexdigest()[:32]

    @cached_property
    def text(self) -> str:
        return "\n".join(u.line for u in self.utterances)


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Opening(Sequence[Utterance]):
    """A session's first utterances. It acts as their tuple, but a long session is stored once."""

    whole: tuple[Utterance, ...]
    length: int

    def __len__(self) -> int:
        return self.length

    @overload
    def __getitem__(self, place: int) -> Utterance: ...
    @overload
    def __getitem__(self, place: slice) -> tuple[Utterance, ...]: ...
    def __getitem__(self, place: int | slice) -> Utterance | tuple[Utterance, ...]:
        found = range(self.length)[place]
        return self.whole[found] if isinstance(found, int) else tuple(self.whole[i] for i in found)

    def __iter__(self) -> Iterator[Utterance]:
        return islice(self.whole, self.length)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | Opening) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, more: Sequence[Utterance]) -> tuple[Utterance, ...]:
        return (*self, *more)

    def __radd__(self, before: Sequence[Utterance]) -> tuple[Utterance, ...]:
        return (*before, *self)

    def __repr__(self) -> str:
        return repr(tuple(self))


@dataclass(frozen=True, slots=True)
class Item:
    """Something to predict, such as a reply or the answer to a question, with what precedes it.

    >>> item: lt.Item = lt.sample_replies(episodes, 1)[0]
    >>> latest: lt.Turn = item.candidates()[-1]
    """

    episode: str
    speakers: tuple[str, ...]
    session: int
    utterance: Utterance
    """The target: what is to be predicted."""
    context: Sequence[Utterance] = field(repr=False)
    """The current session before a reply, or the question before its answer."""
    past: tuple[Session, ...] = field(repr=False)
    """The earlier sessions only; for a placebo, a stranger's."""
    language: str = "en"
    task: str = "replies"
    """Or "questions"."""
    question: Question | None = field(default=None, repr=False)

    @property
    def position(self) -> int:
        """How many utterances of its session precede it."""
        return len(self.context)

    @property
    def key(self) -> tuple[str, str]:
        return self.episode, self.utterance.id

    def candidates(self) -> list[Turn]:
        """The replier's turns in the past, oldest first.

        Whoever answers a question took no part, so then each utterance stands alone.
        """
        if self.utterance.speaker not in self.speakers:
            return list(single_utterances(self.past, self.episode))
        return list(turns(self.past, self.utterance.speaker, self.episode))

    def age(self, turn: Turn) -> int:
        """How many sessions back a turn lies: 1 for the previous session."""
        return self.past[-1].number + 1 - turn.session


Reply = Item
"""An item whose target is the next utterance."""


@dataclass(frozen=True, slots=True)
class Episode:
    """Two people's sessions, in time order.

    >>> session = lt.Session(1, (lt.Utterance("D1:1", "Ann", "I have a new job."),))
    >>> lt.Episode("ann-and-bob", (session,)).speakers
    ('Ann',)
    """

    id: str
    sessions: tuple[Session, ...] = field(repr=False)
    questions: tuple[Question, ...] = field(default=(), repr=False)
    corpus: str = ""
    language: str = "en"
    """Its replies' prompts are worded in it."""
    film: str = ""
    """The screenplay that it was cut from, if any."""
    split: str = ""
    """`train`, `valid` or `test`, where its corpus comes divided."""
    persona: frozenset[str] = field(default=frozenset(), repr=False)
    """The facts that its speakers were given to play. No stranger has any of them."""

    @property
    def utterances(self) -> list[Utterance]:
        return [u for session in self.sessions for u in session.utterances]

    @property
    def speakers(self) -> tuple[str, ...]:
        """In order of first appearance."""
        return tuple(dict.fromkeys(u.speaker for u in self.utterances))

    def replies(self) -> Iterator[Reply]:
        """Every utterance that has both a context and a past."""
        speakers = self.speakers
        for index, session in enumerate(self.sessions[1:], start=1):
            past = self.sessions[:index]
            for position, utterance in enumerate(session.utterances[1:], start=1):
                context = Opening(session.utterances, position)
                yield Reply(
                    self.id, speakers, session.number, utterance, context, past, self.language
                )


def turns(sessions: Sequence[Session], replier: str, episode: str = "") -> Iterator[Turn]:
    """Cut sessions into the replier's turns. Each utterance is in exactly one."""
    for session in sessions:
        said, position = session.utterances, 0
        while position < len(said):
            cue = said[position] if said[position].speaker != replier else None
            after = position + (cue is not None)
            answer = said[after] if after < len(said) and said[after].speaker == replier else None
            yield Turn(cue, answer, session.number, position, session.date, episode)
            position = after + (answer is not None)


def single_utterances(sessions: Sequence[Session], episode: str = "") -> Iterator[Turn]:
    """Each utterance as a turn by itself."""
    for session in sessions:
        for position, utterance in enumerate(session.utterances):
            yield Turn(None, utterance, session.number, position, session.date, episode)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For making many of these objects. Python would search them for cycles half of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def one_line(text: str) -> str:
    """In a prompt a line break ends an utterance, so none may stand inside one."""
    return " ".join(text.split())
