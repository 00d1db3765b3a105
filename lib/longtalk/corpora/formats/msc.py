"""Multi-Session Chat (Xu, Szlam and Weston 2022), whose two folders hold the same sessions.

A line of `msc_dialogue` has a session with all those before it. A line of `msc_personasummary` has
one session, with an annotator's note on each utterance. Time gaps are not read. Nor are
`agg_persona_list`, `followup` and `newfact`, which give a reply away.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pydantic import AliasChoices, AliasPath, Field

from longtalk.corpora.download import Archive
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import find_copies, to_session, with_unique_ids, wording
from longtalk.corpora.sources import Source, unpacked
from longtalk.corpora.splits import PARTS
from longtalk.dialogue import Episode, Memory, Session, one_line
from longtalk.errors import LongtalkError

DOWNLOAD = Archive(
    "msc",
    "https://parl.ai/downloads/msc/msc_v0.1.tar.gz",
    "e640e37cf4317cd09fc02a4cd57ef130a185f23635f4003b0cee341ffcb45e60",
    members="session_*/*.txt",
)
SPEAKERS = ("Speaker 1", "Speaker 2")
_ID = AliasChoices(AliasPath("metadata", "initial_data_id"), "initial_data_id")
_PERSONAS = AliasChoices(AliasPath("init_personachat", "init_personas"), "init_personas")


class _MscLine(Model):
    text: str
    id: str | None = None
    persona_text: str | None = None


class _MscSession(Model):
    dialog: list[_MscLine]


class _MscRecord(_MscSession):
    previous_dialogs: list[_MscSession] = Field([])
    id: str = Field(validation_alias=_ID)
    personas: list[list[str]] = Field([], validation_alias=_PERSONAS)


def recognises(source: Source) -> bool:
    return any(source.has_fields("dialog", key) for key in ("previous_dialogs", "initial_data_id"))


def read(source: Source) -> Iterator[Episode]:
    """Each line as an episode. An annotated one has only its own session, until `join`."""
    name, folder = unpacked(source.path).stem, source.path.absolute().parent.name
    for where, data in source.records:
        record, first = validate(_MscRecord, data, where), 1
        if "previous_dialogs" not in data:
            if not (numbered := re.fullmatch(r"session_([1-9])", folder)):
                raise LongtalkError(f"{where}: only a folder such as session_2 tells its session.")
            first = int(numbered[1])
        held = [dialogue.dialog for dialogue in (*record.previous_dialogs, record)]
        source.repairs.note("empty sessions, dropped", times=held.count([]))
        sessions = tuple(_session(n, lines) for n, lines in enumerate(filter(None, held), first))
        persona = frozenset(fact for own in record.personas for fact in own)
        yield Episode(record.id, sessions, split=name if name in PARTS else "", persona=persona)


def _session(number: int, lines: list[_MscLine]) -> Session:
    """Speaker 1 opens and the two alternate, as in the authors' loader, unless a line names one."""
    names = (str(u.id) if u.id in SPEAKERS else SPEAKERS[n % 2] for n, u in enumerate(lines))
    session = to_session(number, zip(names, (line.text for line in lines), strict=True))
    return _annotated(session, [one_line(line.persona_text or "") for line in lines])


def _annotated(session: Session, notes: list[str]) -> Session:
    """The session with a note, or "", for each utterance."""
    pairs = list(zip(session.utterances, notes, strict=True))
    said = tuple(replace(u, labels=(note,)) if note else u for u, note in pairs)
    memories = tuple(Memory(note, "persona", u.speaker, (u.id,)) for u, note in pairs if note)
    return replace(session, utterances=said, memories=memories)


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """Each episode once, in its longest record's wording, with the other records' notes."""
    by_id, episodes = defaultdict[str, list[Episode]](list), []
    for part in (part for part in parts if part.sessions):
        by_id[part.id].append(part)
    for same in by_id.values():
        same.sort(key=lambda part: -len(part.sessions))
        whole = [part for part in same if part.sessions[0].number == 1]
        copies = find_copies([part.utterances for part in whole])
        repairs.note("copies or beginnings of a longer episode, dropped", times=len(copies))
        kept = [part for place, part in enumerate(whole) if place not in copies]
        lone = sorted((p.sessions[0] for p in same if not p.sessions[1:]), key=lambda s: s.number)
        if not kept:
            repairs.note("episodes that lack their first session, skipped", same[0].id)
        episodes += [_completed(episode, lone, repairs) for episode in kept[:1]] + kept[1:]
    return with_unique_ids(episodes)


def _completed(episode: Episode, lone: list[Session], repairs: Repairs) -> Episode:
    """The episode with the notes of these sessions, and with those that follow on from its own."""
    sessions = list(episode.sessions)
    for other in lone:
        place = other.number - 1
        sessions += [other] if place == len(sessions) else []
        own = sessions[place].utterances if place < len(sessions) else ()
        if list(map(wording, own)) == list(map(wording, other.utterances)):
            notes = ["".join(u.labels) for u in other.utterances]
            sessions[place] = _annotated(sessions[place], notes)
        else:
            repairs.note("annotated sessions that fit nowhere, skipped", episode.id)
    return replace(episode, sessions=tuple(sessions))
