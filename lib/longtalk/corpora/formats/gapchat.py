"""GapChat (Zhang, Naradowsky and Miyao 2023): a few sessions to an episode, with time gaps."""

import hashlib
import json
import re
from collections.abc import Iterator

from pydantic import Field

from longtalk.corpora.download import Download
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import utterance_id, with_unique_ids
from longtalk.corpora.sources import Source
from longtalk.dialogue import Episode, Session, Utterance

_ADDRESS = (
    "https://raw.githubusercontent.com/QZx7/MindTheTime/"
    "888bd6682e13381277da6f03ea0e55764abe3f8e/mtt/chat/data/gap_chat"
)
_SHA256 = {
    "eval/3_session.json": "7e92eab8ae202272de1eb903879cb2020243c50680219cc02bc57fe1d31ecb8c",
    "eval/4_session.json": "cbcb20b744a545c87e87535165d049c416e978fe01fc8aecd87201798f637193",
    "eval/5_session.json": "51f40f702e82a7ef83295d5427147edbc76b219b5cdbb214fb6c7e4de5b0cd93",
    "test/3_session.json": "2b9ce66ca060f061556ebdd45eb3246d9b085e2fc98a325d54af48bb89b00622",
    "test/4_session.json": "b4890743829e9caddbe580bc967e51713312a91ed801c1f4ed01bd2edbc0487b",
    "test/5_session.json": "85e657fe7dab86535fe93a358409565a01fd80d153f90d94aa045e44cf7212e1",
    "train/3_session.json": "8ef4c750528ad2524ab332db1c9aaa3a1879830b72d280d831da49866170c101",
}
DOWNLOADS = [Download(f"gapchat/{p}", f"{_ADDRESS}/{p}", sha256) for p, sha256 in _SHA256.items()]
SPEAKERS = ("speaker_1", "speaker_2")
# The lines were cut at fixed columns, so one that lacks its "s" lacks its text's first letter too.
_SHIFTED = {"peaker_1:": "speaker_1", "peaker_2:": "speaker_2"}
_LOST_LETTERS = {"hat": "T", "he": "T", "hank": "T", "bsolutely": "A"}


class _GapLine(Model):
    speaker: str
    text: str
    time: str = ""  # when the line was collected: neither a story date nor in session order


class _GapEpisode(Model):
    gap: list[str] = Field([])
    sessions: list[list[_GapLine]]


def read(source: Source) -> Iterator[Episode]:
    for where, data in source.records:
        record, sessions = validate(_GapEpisode, data, where), list[Session]()
        for number, lines in enumerate(record.sessions, start=1):
            said = tuple(_utterances(number, lines, source.repairs))
            source.repairs.note("empty sessions, dropped", times=not said)
            sessions += [Session(len(sessions) + 1, said)] if said else []
        # The files hold no ids and share their names, so only the content can name an episode.
        content = [record.gap, [[(u.speaker, u.text, u.time) for u in s] for s in record.sessions]]
        digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()
        yield Episode(f"gap-{digest[:10]}", tuple(sessions))


def join(parts: list[Episode], repairs: Repairs) -> list[Episode]:
    """Every episode of every file. An exact copy has its original's id, and so gets a number."""
    return with_unique_ids(parts)


def _utterances(session: int, lines: list[_GapLine], repairs: Repairs) -> Iterator[Utterance]:
    for n, line in enumerate(lines, start=1):
        speaker, text = line.speaker, line.text.strip()
        if speaker in _SHIFTED:
            repairs.note("clipped speakers, repaired")
            speaker = _SHIFTED[speaker]
            text = _LOST_LETTERS.get(re.split(r"\W", text)[0], "") + text
        if speaker in SPEAKERS and text:
            yield Utterance(utterance_id(session, n), speaker, text)
        else:
            repairs.note("headings, notes and other lines without a speaker or text, dropped")
