"""RealPersonaChat (Yamashita et al. 2023): Japanese chats, one session of a pair to a file."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, NaiveDatetime

from longtalk.corpora.download import Archive
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Session, Utterance
from longtalk.errors import LongtalkError

PAIRS = (
    "AA-AI AC-AG AD-AE AD-EY AD-HH AE-EY AE-HH AF-AN AG-BY AW-CS "
    "AW-GR AX-BG BA-CK CS-FU CY-DT EG-EH EY-HH FU-GR GD-GM GG-GK"
)
"""The 20 who talked on the most days. A download keeps their sessions only."""
DOWNLOAD = Archive(
    "real_persona_chat",
    "https://github.com/nu-dialogue/real-persona-chat/archive/"
    "28d0b6b3865b29cabc26c230a2db37cdf315e937.zip",
    "b5681fdc6d168bd7f648b194ed1ef3f8027a08198c776bfcc7ca07c4147c4804",
    members="real_persona_chat/dialogues/*.json",
    keeps=lambda content: _pair(json.loads(content)["interlocutors"]) in PAIRS.split(),
)


class _PersonaLine(Model):
    interlocutor_id: str
    text: str
    timestamp: Annotated[
        NaiveDatetime | None, BeforeValidator(lambda time: None if time == "NaT" else time)
    ] = None


class _PersonaDialogue(Model):
    dialogue_id: int
    interlocutors: tuple[str, str]
    utterances: list[_PersonaLine]


def recognises(source: Source) -> bool:
    is_dialogue = isinstance(source.document, dict) and source.has_fields(
        "dialogue_id", "interlocutors"
    )
    return is_dialogue or _is_companion(source.document)


def read(source: Source) -> list[Episode]:
    """The file's session, which bears its dialogue id as its number until `join`."""
    repairs = source.repairs
    if _is_companion(source.document):
        repairs.note("files of speaker profiles or of chatbot trials, skipped")
        return []
    record = validate(_PersonaDialogue, source.document, str(source.path))
    number, utterances = record.dialogue_id, []
    # File order holds: within a session the timestamps now and then run backwards.
    for n, line in enumerate(record.utterances):
        if line.interlocutor_id not in record.interlocutors:
            raise LongtalkError(
                f"{source.path}: utterance {n} is by {line.interlocutor_id!r}, who is not among "
                "the interlocutors."
            )
        if line.timestamp is None:
            repairs.note("utterances without a time, kept")
        utterances.append(Utterance(f"D{number}:{n}", line.interlocutor_id, line.text.strip()))
    if not utterances:
        repairs.note("empty sessions, dropped", str(number))
        return []
    date = min((line.timestamp for line in record.utterances if line.timestamp), default=None)
    session = Session(number, tuple(utterances), date)
    return [Episode(_pair(record.interlocutors), (session,), language="ja")]


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    by_pair: dict[str, list[Session]] = defaultdict(list)
    for part in parts:
        by_pair[part.id] += part.sessions
    return [
        Episode(pair, _in_time_order(by_pair[pair], repairs), language="ja")
        for pair in sorted(by_pair)
    ]


def _in_time_order(sessions: list[Session], repairs: Repairs) -> tuple[Session, ...]:
    timed, time = [], datetime.min
    for session in sorted(sessions, key=lambda session: session.number):
        if session.date is None:
            repairs.note("sessions without a time, placed by their id", str(session.number))
        time = session.date or time  # a pair's neighbouring ids tend to be one sitting
        timed.append((time, session))
    timed.sort(key=lambda entry: entry[0])
    return tuple(replace(session, number=n) for n, (_, session) in enumerate(timed, start=1))


def _pair(speakers: tuple[str, str]) -> str:
    return "-".join(sorted(speakers))


def _is_companion(data: object) -> bool:
    """Whether it is one of the repository's other files: profiles, chatbot prompts or logs."""
    first = next(iter(data.values()), None) if isinstance(data, dict) else data
    first = first[0] if isinstance(first, list) and first else first
    return (
        isinstance(first, dict)
        and "interlocutor_id" in first
        and ("persona" in first or "system_id" in first)
    )
