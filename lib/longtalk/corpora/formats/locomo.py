"""LoCoMo (Maharana et al. 2024), and REALTALK (Lee et al. 2025), which follows its layout.

Both have ten long episodes with questions. REALTALK has a file for each; its events are not read.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pydantic import AliasChoices, AliasPath, Field, RootModel

from longtalk.corpora.download import Download
from longtalk.corpora.questions import find_evidence
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source
from longtalk.corpora.times import date_as
from longtalk.dialogue import Episode, Memory, Question, Session, Utterance
from longtalk.files import bundled

DOWNLOAD = Download(
    "locomo/locomo10.json",
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
    "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
)
# The ids in the file do not follow the order in which the LoCoMo paper lists the categories.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
AUDIT = "data/locomo_audit.json"


class _Dia(Model):
    speaker: str
    dia_id: str
    text: str | None = Field(validation_alias=AliasChoices("clean_text", "text"))
    date_time: str | None = None
    blip_caption: str | None = None


class _QA(Model):
    question: str
    answer: str | None = None  # `adversarial_answer` is a distractor, never gold
    category: int
    evidence: list[str] = Field([])


class _Sample(Model):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_QA] = Field([])
    observation: dict[str, dict[str, list[tuple[str, str | list[str]]]]] = Field({})
    session_summary: dict[str, str] = Field({})
    event_summary: dict[str, dict[str, list[str] | str]] = Field({})


class _RealTalk(Model):
    first: str = Field(validation_alias=AliasPath("name", "speaker_1"))
    second: str = Field(validation_alias=AliasPath("name", "speaker_2"))
    qa: list[_QA] = Field([])


def recognises(source: Source) -> bool:
    return isinstance(source.document, list) and source.has_fields("sample_id", "conversation")


def recognises_realtalk(source: Source) -> bool:
    return any(isinstance(r.get("name"), dict) and "speaker_1" in r["name"] for r in source.samples)


def read(source: Source) -> Iterator[Episode]:
    for where, record in source.records:
        yield _episode(validate(_Sample, record, where), where, source.repairs)


def read_realtalk(source: Source) -> Iterator[Episode]:
    for where, record in source.records:
        talk = validate(_RealTalk, record, where)
        sample = {"sample_id": f"{talk.first}-{talk.second}", "conversation": record, "qa": talk.qa}
        yield _episode(validate(_Sample, sample, where), where, source.repairs)


def _episode(sample: _Sample, where: str, repairs: Repairs) -> Episode:
    talk, sessions = sample.conversation, list[Session]()
    keys = [key for key in talk if re.fullmatch(r"session_\d{1,9}", key)]
    keys.sort(key=lambda key: int(key.removeprefix("session_")))
    lines = validate(RootModel[dict[str, list[_Dia]]], {k: talk[k] for k in keys}, where).root
    dated = {key.removesuffix("_date_time") for key in talk if key.endswith("_date_time")}
    filled = {key: own for key, own in lines.items() if own}
    repairs.note("empty or missing sessions, ignored", times=len({*dated, *keys} - {*filled}))
    ids = {line.dia_id: None for own in lines.values() for line in own}
    for number, (key, own) in enumerate(filled.items(), 1):
        memories = tuple(_memories(sample, key, ids, repairs))
        said = tuple(_utterance(line, memories) for line in own)
        # REALTALK dates each line, and LoCoMo only the session.
        pattern = "%d.%m.%Y, %H:%M:%S" if own[0].date_time else "%I:%M %p on %d %B, %Y"
        date = date_as(pattern, own[0].date_time or talk.get(f"{key}_date_time"), repairs)
        summary = sample.session_summary.get(f"{key}_summary", "")
        sessions.append(Session(number, said, date, memories, summary))
    return Episode(sample.sample_id, tuple(sessions), tuple(_questions(sample.qa, ids, repairs)))


def _utterance(line: _Dia, memories: Iterable[Memory]) -> Utterance:
    labels = tuple(memory.text for memory in memories if line.dia_id in memory.evidence)
    text = (line.text or "").strip()
    return Utterance(line.dia_id, line.speaker, text, line.blip_caption or "", labels)


def _memories(
    sample: _Sample, key: str, ids: Collection[str], repairs: Repairs
) -> Iterator[Memory]:
    # LoCoMo does not sort observations into kinds; each is a fact about one speaker.
    for owner, facts in sample.observation.get(f"{key}_observation", {}).items():
        for fact, cited in facts:
            evidence = find_evidence([cited] if isinstance(cited, str) else cited, ids, repairs)
            yield Memory(fact, "persona", owner, evidence)
    for owner, events in sample.event_summary.get(f"events_{key}", {}).items():
        if owner != "date":
            for event in [events] if isinstance(events, str) else events:
                yield Memory(event, "personal_event", owner)


def _questions(asked: list[_QA], ids: Collection[str], repairs: Repairs) -> Iterator[Question]:
    for q in asked:
        if not (evidence := find_evidence(q.evidence, ids, repairs)):
            repairs.note("questions without evidence")
        yield Question(q.question, q.answer, CATEGORIES.get(q.category, str(q.category)), evidence)


def wrong_answers(episodes: Iterable[Episode]) -> set[tuple[str, int]]:
    """The episode's id and question's number, from 1, of each answer that an audit found wrong.

    A question is known by a digest of its text and answer. So other corpora give an empty set,
    whatever their ids, and the numbers hold for a choice of LoCoMo's episodes or questions.
    """
    wrong = json.loads(bundled(AUDIT).read_bytes())["wrong_answers"]
    return {
        (episode.id, number)
        for episode in episodes
        if episode.id in wrong
        for number, question in enumerate(episode.questions, 1)
        if fingerprint(question) in wrong[episode.id].values()
    }


def fingerprint(question: Question) -> str:
    """What stands for a question in the file, which may hold none of LoCoMo's text."""
    return hashlib.sha256(json.dumps([question.text, question.answer]).encode()).hexdigest()[:12]
