"""Multi-Session Chat (Xu, Szlam and Weston 2022): a line to a session, with all those before it.

Personas and time gaps are not read.
"""

from collections import defaultdict
from collections.abc import Iterator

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
    id: str = Field(validation_alias=AliasPath("metadata", "initial_data_id"))


def read(source: Source) -> Iterator[Episode]:
    """Speaker 1 opens and the two alternate, as in the authors' loader, unless a line names one."""
    for where, data in source.records:
        record, sessions = validate(_MscRecord, data, where), list[Session]()
        for lines in (dialogue.dialog for dialogue in (*record.previous_dialogs, record)):
            names = (u.id if u.id in SPEAKERS else SPEAKERS[n % 2] for n, u in enumerate(lines))
            said = [(str(name), u.text) for name, u in zip(names, lines, strict=True)]
            source.repairs.note("empty sessions, dropped", times=not said)
            sessions += [to_session(len(sessions) + 1, said)] if said else []
        yield Episode(record.id, tuple(sessions))


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """The corpus has a folder for each length, so an episode comes again with more sessions."""
    by_id, episodes = defaultdict[str, list[Episode]](list), []
    for part in parts:
        by_id[part.id].append(part)
    for same in by_id.values():
        same.sort(key=lambda part: -len(part.sessions))
        copies = find_copies([part.utterances for part in same])
        repairs.note("copies or beginnings of a longer episode, dropped", times=len(copies))
        episodes += [part for place, part in enumerate(same) if place not in copies]
    return with_unique_ids(episodes)
