"""RealPersonaChat (Yamashita et al. 2023): Japanese chats, one session of a pair to a file."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import NaiveDatetime

from longtalk.corpora.download import Archive
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Session, Utterance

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
    timestamp: NaiveDatetime | Literal["NaT"] | None = None


class _PersonaDialogue(Model):
    dialogue_id: int
    interlocutors: tuple[str, str]
    utterances: list[_PersonaLine]


def read(source: Source) -> list[Episode]:
    """The file's session, which bears its dialogue id as its number until `join`."""
    record = validate(_PersonaDialogue, source.document, str(source.path))
    number, lines = record.dialogue_id, record.utterances
    # File order holds: within a session the timestamps now and then run backwards.
    said = tuple(
        Utterance(f"D{number}:{n}", line.interlocutor_id, line.text.strip())
        for n, line in enumerate(lines)
    )
    source.repairs.note("empty sessions, dropped", str(number), times=not said)
    date = min((u.timestamp for u in lines if isinstance(u.timestamp, datetime)), default=None)
    return [Episode(_pair(record.interlocutors), (Session(number, said, date),))] if said else []


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    by_pair = defaultdict[str, list[tuple[datetime, Session]]](list)
    for part in sorted(parts, key=lambda part: part.sessions[0].number):
        session, timed = part.sessions[0], by_pair[part.id]
        repairs.note("sessions without a time, placed by their id", times=not session.date)
        # A pair's neighbouring ids tend to be one sitting.
        timed.append((session.date or (timed[-1][0] if timed else datetime.min), session))
    episodes = []
    for pair, timed in sorted(by_pair.items()):
        timed.sort(key=lambda entry: entry[0])
        sessions = tuple(replace(session, number=n) for n, (_, session) in enumerate(timed, 1))
        episodes.append(Episode(pair, sessions, language="ja"))
    return episodes


def _pair(speakers: tuple[str, str]) -> str:
    return "-".join(sorted(speakers))
