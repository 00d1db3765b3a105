"""The project's own format, which the bundled sample uses: one annotated episode a file.

`data/README.md` has an example.
"""

from collections.abc import Container, Iterable
from dataclasses import replace
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from longtalk.corpora.reading import validate
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Memory, MemoryKind, Question, Session, Utterance
from longtalk.errors import LongtalkError


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)  # a misspelt field must not vanish


class _AnnotatedMemory(_Strict):
    id: str
    kind: MemoryKind
    text: str
    owner: str | None = None
    evidence: tuple[str, ...] = ()


class _AnnotatedSession(_Strict):
    utterances: list[Utterance]
    """Their labels are still the memories' ids."""
    date: datetime | None = None
    summary: str = ""
    memories: list[_AnnotatedMemory] = []


class _AnnotatedEpisode(_Strict):
    id: str
    speakers: list[str]
    sessions: list[_AnnotatedSession]
    questions: tuple[Question, ...] = ()


def read(source: Source) -> list[Episode]:
    def require(names: Iterable[str], known: Container[str], kind: str, citer: str) -> None:
        for name in (name for name in names if name not in known):
            raise LongtalkError(f"{source.path}: {citer!r} names {name!r}, which is no {kind}.")

    record = validate(_AnnotatedEpisode, source.document, str(source.path))
    sessions, earlier, facts = list[Session](), set[str](), dict[str, str]()
    for number, session in enumerate(record.sessions, start=1):
        facts |= {memory.id: memory.text for memory in session.memories}
        for u in session.utterances:
            require([u.speaker], record.speakers, "speaker", u.id)
            require(u.labels, facts, "memory so far", u.id)
            require(u.callbacks, earlier, "earlier session's utterance", u.id)
        earlier |= {u.id for u in session.utterances}
        for m in session.memories:
            require(m.evidence, earlier, "utterance", m.id)
        said = (replace(u, labels=tuple(facts[id] for id in u.labels)) for u in session.utterances)
        memories = tuple(Memory(m.text, m.kind, m.owner, m.evidence) for m in session.memories)
        sessions.append(Session(number, tuple(said), session.date, memories, session.summary))
    for question in record.questions:
        require(question.evidence, earlier, "utterance", question.text)
    return [Episode(record.id, tuple(sessions), record.questions)]
