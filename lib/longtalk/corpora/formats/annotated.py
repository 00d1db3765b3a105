"""The project's own format, which the bundled sample uses: one annotated episode a file.

`data/README.md` has an example.
"""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from longtalk.corpora.reading import validate
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Memory, MemoryKind, Question, Session, Utterance
from longtalk.errors import LongtalkError


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)  # a misspelt field must not vanish


class _Utterance(_Strict):
    id: str
    speaker: str
    text: str
    caption: str = ""
    labels: list[str] = []
    callbacks: list[str] = []


class _Memory(_Strict):
    id: str
    kind: MemoryKind
    text: str
    owner: str | None = None
    evidence: list[str] = []


class _Session(_Strict):
    utterances: list[_Utterance]
    date: datetime | None = None
    summary: str = ""
    memories: list[_Memory] = []


class _Question(_Strict):
    text: str
    answer: str | None
    category: str
    evidence: list[str]


class _Episode(_Strict):
    id: str
    speakers: list[str]
    sessions: list[_Session]
    questions: list[_Question] = []


def recognises(source: Source) -> bool:
    return isinstance(source.document, dict) and source.has_fields("speakers", "sessions")


def read(source: Source) -> list[Episode]:
    record = validate(_Episode, source.document, str(source.path))
    try:
        return [_episode(record)]
    except LongtalkError as error:
        raise LongtalkError(f"{source.path}: {error}.") from error


def _episode(record: _Episode) -> Episode:
    sessions: list[Session] = []
    earlier: dict[str, str] = {}
    facts: dict[str, str] = {}
    for number, session in enumerate(record.sessions, start=1):
        facts |= {memory.id: memory.text for memory in session.memories}
        utterances = []
        for u in session.utterances:
            _resolve([u.speaker], {s: s for s in record.speakers}, "speaker", u.id)
            labels = _resolve(u.labels, facts, "memory so far", u.id)
            callbacks = _resolve(u.callbacks, earlier, "earlier session's utterance", u.id)
            utterances.append(Utterance(u.id, u.speaker, u.text, u.caption, labels, callbacks))
        earlier |= {u.id: u.id for u in utterances}
        memories = tuple(
            Memory(m.text, m.kind, m.owner, _resolve(m.evidence, earlier, "utterance", m.id))
            for m in session.memories
        )
        sessions.append(Session(number, tuple(utterances), session.date, memories, session.summary))
    questions = tuple(
        Question(q.text, q.answer, q.category, _resolve(q.evidence, earlier, "utterance", q.text))
        for q in record.questions
    )
    return Episode(record.id, tuple(sessions), questions)


def _resolve(names: list[str], known: dict[str, str], kind: str, where: str) -> tuple[str, ...]:
    for name in names:
        if name not in known:
            raise LongtalkError(f"{where!r} names {name!r}, which is no {kind}")
    return tuple(known[name] for name in names)
