"""Multi-Session Chat (Xu, Szlam and Weston 2022): a line to a session, with all those before it.

Personas and time gaps are not read.
"""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from longtalk.corpora.options import Options
from longtalk.corpora.reading import Records, Repairs, validate
from longtalk.corpora.sittings import utterance_id
from longtalk.dialogue import Episode, Session, Utterance

SPEAKERS = ("Speaker 1", "Speaker 2")


class _Line(BaseModel):
    text: str
    id: str | int | None = None


class _Dialogue(BaseModel):
    dialog: list[_Line]


class _Metadata(BaseModel):
    initial_data_id: str | int | None = None


class _Record(_Dialogue):
    previous_dialogs: list[_Dialogue]
    metadata: _Metadata = _Metadata()


def recognises(record: Any, options: Options) -> bool:
    return "dialog" in record and "previous_dialogs" in record


def read(records: Records, name: str, options: Options, repairs: Repairs) -> list[Episode]:
    return [_episode(validate(_Record, record, where), repairs) for where, record in records]


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """The corpus has a folder for each length, so an episode comes again with more sessions."""
    kept: dict[str, list[Episode]] = {part.id: [] for part in parts}
    beginnings: dict[str, set[int]] = defaultdict(set)
    for part in sorted(parts, key=lambda part: -len(part.sessions)):
        texts = tuple(tuple(u.text for u in session.utterances) for session in part.sessions)
        if hash(texts) in beginnings[part.id]:
            repairs.note("copies or beginnings of a longer episode, dropped")
            continue
        beginnings[part.id].update(hash(texts[:n]) for n in range(len(texts) + 1))
        same = kept[part.id]
        if same:
            repairs.note("episodes that begin as another and go on differently, kept", part.id)
        same.append(replace(part, id=f"{part.id}-{len(same) + 1}") if same else part)
    return [episode for same in kept.values() for episode in same]


def _episode(record: _Record, repairs: Repairs) -> Episode:
    sessions: list[Session] = []
    for lines in (dialogue.dialog for dialogue in (*record.previous_dialogs, record)):
        if not lines:
            repairs.note("empty sessions, dropped")
            continue
        number, said = len(sessions) + 1, zip(_speakers(lines, repairs), lines, strict=True)
        utterances = (
            Utterance(utterance_id(number, n), speaker, line.text.strip())
            for n, (speaker, line) in enumerate(said, 1)
        )
        sessions.append(Session(number, tuple(utterances)))
    name = record.metadata.initial_data_id
    if name is None:
        opening = [u.text for session in sessions[:1] for u in session.utterances]
        name = f"msc-{hashlib.sha256(json.dumps(opening).encode()).hexdigest()[:10]}"
    return Episode(str(name), tuple(sessions))


def _speakers(lines: list[_Line], repairs: Repairs) -> list[str]:
    """Speaker 1 opens and the two alternate, as in the authors' loader, unless the ids differ."""
    ids = [str(line.id).removeprefix("Speaker ") for line in lines]
    if any(line.id not in (None, *SPEAKERS) for line in lines):
        repairs.note("sessions with other ids for their speakers, renamed")
    if set(ids) <= {"1", "2"}:
        return [f"Speaker {id}" for id in ids]
    if len(set(ids)) == 2 and "None" not in ids:
        return [SPEAKERS[(id != ids[0]) != (lines[0].id == SPEAKERS[1])] for id in ids]
    return [str(u.id) if u.id in SPEAKERS else SPEAKERS[n % 2] for n, u in enumerate(lines)]
