"""REALTALK (Lee et al. 2025): three weeks of two people's messages, an episode to a file.

Captions and questions are read, and events are not.
"""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from longtalk.corpora.formats.locomo import CATEGORIES
from longtalk.corpora.reading import Model, Repairs, date_as, validate
from longtalk.dialogue import Episode, Question, Session, Utterance

_ID = r"D:?(\d{1,9}):(\d{1,9})"
_CITATION = re.compile(rf"{_ID}(?:\s*[-–]\s*(?:D?(\d{{1,9}}):)?(\d{{1,9}}))?|[^\s,;.]+")


class _Line(Model):
    speaker: str
    dia_id: str
    clean_text: str | None
    date_time: str | None = None
    blip_caption: str | None = None


class _Question(Model):
    question: str
    answer: str | None = None
    category: int
    evidence: list[str] = Field([])


class _Names(Model):
    speaker_1: str
    speaker_2: str


class _Chat(Model):
    name: _Names
    qa: list[_Question] = Field([])


class _Lines(Model):
    lines: list[_Line]


def recognises(data: Any) -> bool:
    names = data.get("name") if isinstance(data, dict) else None
    return isinstance(names, dict) and "speaker_1" in names


def read(data: Any, repairs: Repairs) -> list[Episode]:
    chat = validate(_Chat, data, "the chat")
    keys = [key for key in map(str, data) if re.fullmatch(r"session_\d{1,9}", key)]
    sessions: list[Session] = []
    for key in sorted(keys, key=lambda key: int(key.removeprefix("session_"))):
        if lines := validate(_Lines, {"lines": data[key]}, key).lines:
            said = tuple(_utterance(line, repairs) for line in lines)
            date = date_as("%d.%m.%Y, %H:%M:%S", lines[0].date_time, repairs)
            sessions.append(Session(len(sessions) + 1, said, date))
        else:
            repairs.note("empty sessions, dropped", key)
    # An id's numbers need not be its session's and its place, but evidence goes by them.
    matches = (re.fullmatch(_ID, u.id) for session in sessions for u in session.utterances)
    ids = {(int(match[1]), int(match[2])): match[0] for match in matches if match}
    questions = []
    for q in chat.qa:
        if not (evidence := tuple(dict.fromkeys(_evidence(q.evidence, ids, repairs)))):
            repairs.note("questions without evidence")
        category = CATEGORIES.get(q.category, str(q.category))
        questions.append(Question(q.question, q.answer, category, evidence))
    name = f"{chat.name.speaker_1}-{chat.name.speaker_2}"
    return [Episode(name, tuple(sessions), tuple(questions))]


def _utterance(line: _Line, repairs: Repairs) -> Utterance:
    text = (line.clean_text or "").strip()
    if not text and not line.blip_caption:
        repairs.note("empty utterances, kept but never scored", line.dia_id)
    return Utterance(line.dia_id, line.speaker, text, line.blip_caption or "")


def _evidence(cited: list[str], ids: dict[tuple[int, int], str], repairs: Repairs) -> Iterator[str]:
    for match in _CITATION.finditer(";".join(cited)):
        found = []
        if match[4]:
            repairs.note("ranges of evidence ids, spelt out")
            first, last = (int(match[1]), int(match[2])), (int(match[3] or match[1]), int(match[4]))
            found = [id for numbers, id in ids.items() if first <= numbers <= last]
        elif match[1] and (id := ids.get((int(match[1]), int(match[2])))):
            found = [id]
        if not found:
            repairs.note("evidence ids that match no utterance, dropped", f"{match[0]:.40}")
        yield from found
