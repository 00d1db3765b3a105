"""Multi-Session Chat (Xu, Szlam and Weston 2022): a line to a session, with all those before it.

Personas and time gaps are not read.
"""

import hashlib
import json
from collections import defaultdict

from pydantic import AliasPath, Field

from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import find_copies, to_session, with_unique_ids
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Session

SPEAKERS = ("Speaker 1", "Speaker 2")


class _MscLine(Model):
    text: str
    id: str | None = None


class _MscSession(Model):
    dialog: list[_MscLine]


class _MscRecord(_MscSession):
    previous_dialogs: list[_MscSession]
    id: str | None = Field(None, validation_alias=AliasPath("metadata", "initial_data_id"))


def recognises(source: Source) -> bool:
    return source.has_fields("dialog", "previous_dialogs")


def read(source: Source) -> list[Episode]:
    return [_episode(validate(_MscRecord, r, where), source.repairs) for where, r in source.records]


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """The corpus has a folder for each length, so an episode comes again with more sessions."""
    by_id, episodes = defaultdict[str, list[Episode]](list), []
    for part in parts:
        by_id[part.id].append(part)
    for id, same in by_id.items():
        same.sort(key=lambda part: -len(part.sessions))
        copies = find_copies([part.utterances for part in same])
        repairs.note("copies or beginnings of a longer episode, dropped", times=len(copies))
        others = len(same) - len(copies) - 1
        repairs.note("episodes that begin as another and go on differently, kept", id, times=others)
        episodes += [part for place, part in enumerate(same) if place not in copies]
    return with_unique_ids(episodes)


def _episode(record: _MscRecord, repairs: Repairs) -> Episode:
    sessions: list[Session] = []
    for lines in (dialogue.dialog for dialogue in (*record.previous_dialogs, record)):
        if lines:
            said = zip(_speakers(lines, repairs), (line.text for line in lines), strict=True)
            sessions.append(to_session(len(sessions) + 1, said))
        else:
            repairs.note("empty sessions, dropped")
    name = record.id
    if name is None:
        opening = [u.text for session in sessions[:1] for u in session.utterances]
        name = f"msc-{hashlib.sha256(json.dumps(opening).encode()).hexdigest()[:10]}"
    return Episode(name, tuple(sessions))


def _speakers(lines: list[_MscLine], repairs: Repairs) -> list[str]:
    """Speaker 1 opens and the two alternate, as in the authors' loader, unless the ids differ."""
    ids = [str(line.id).removeprefix("Speaker ") for line in lines]
    if any(line.id not in (None, *SPEAKERS) for line in lines):
        repairs.note("sessions with other ids for their speakers, renamed")
    if set(ids) <= {"1", "2"}:
        return [f"Speaker {id}" for id in ids]
    if len(set(ids)) == 2 and "None" not in ids:
        return [SPEAKERS[(id != ids[0]) != (lines[0].id == SPEAKERS[1])] for id in ids]
    return [str(u.id) if u.id in SPEAKERS else SPEAKERS[n % 2] for n, u in enumerate(lines)]
