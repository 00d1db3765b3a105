"""LoCoMo (Maharana et al. 2024): ten long episodes, with questions and observations."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from longtalk.corpora.download import Download
from longtalk.corpora.reading import Repairs, date_as, validate
from longtalk.dialogue import Episode, Memory, Question, Session, Utterance
from longtalk.errors import LongtalkError

DOWNLOAD = Download(
    "locomo/locomo10.json",
    "https://raw.githubusercontent.com/snap-research/locomo/"
    "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
    "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
)
# The ids in the file do not follow the order in which the LoCoMo paper lists the categories.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


class _Line(BaseModel):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _Question(BaseModel):
    question: str
    answer: str | int | float | None = None  # `adversarial_answer` is a distractor, never gold
    category: int
    evidence: list[str] = []


class _Sample(BaseModel):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_Question] = []
    observation: dict[str, dict[str, list[tuple[str, str | list[str]]]]] = {}
    session_summary: dict[str, str] = {}
    event_summary: dict[str, dict[str, list[str] | str]] = {}


class _Lines(BaseModel):
    lines: list[_Line]


def recognises(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else None
    return isinstance(first, dict) and "sample_id" in first and "conversation" in first


def read(data: Any, repairs: Repairs) -> list[Episode]:
    if not isinstance(data, list):
        raise LongtalkError("a LoCoMo file is a list of conversations")
    samples = [validate(_Sample, item, f"conversation {n}") for n, item in enumerate(data, 1)]
    return [_episode(sample, repairs) for sample in samples]


def _episode(sample: _Sample, repairs: Repairs) -> Episode:
    lines: dict[int, list[_Line]] = {}
    for key, value in sample.conversation.items():
        if match := re.fullmatch(r"session_(\d+)", key):
            where = f"{sample.sample_id}, {key}"
            lines[int(match[1])] = validate(_Lines, {"lines": value}, where).lines
        elif key.endswith("_date_time") and key[: -len("_date_time")] not in sample.conversation:
            repairs.note("dates without a session, ignored")
    ids = {line.dia_id for session in lines.values() for line in session}
    sessions = [
        _session(sample, source, number, lines[source], ids, repairs)
        for number, source in enumerate(sorted(lines), start=1)
    ]
    questions = [
        Question(
            q.question,
            None if q.answer is None else str(q.answer),
            CATEGORIES.get(q.category, str(q.category)),
            _evidence(q.evidence, ids, repairs),
        )
        for q in sample.qa
    ]
    for question in questions:
        if not question.evidence:
            repairs.note("questions without evidence")
    return Episode(sample.sample_id, tuple(sessions), tuple(questions))


def _session(
    sample: _Sample, source: int, number: int, lines: list[_Line], ids: set[str], repairs: Repairs
) -> Session:
    key = f"session_{source}"
    memories = [
        # LoCoMo does not sort observations into kinds; each is a fact about one speaker.
        Memory(fact, "persona", owner, _evidence(cited, ids, repairs))
        for owner, facts in sample.observation.get(f"{key}_observation", {}).items()
        for fact, cited in facts
    ]
    memories += [
        Memory(event, "personal_event", owner)
        for owner, events in sample.event_summary.get(f"events_{key}", {}).items()
        if owner != "date"
        for event in ([events] if isinstance(events, str) else events)
    ]
    utterances = [
        Utterance(
            line.dia_id,
            line.speaker,
            line.text.strip(),
            line.blip_caption or "",
            labels=tuple(m.text for m in memories if line.dia_id in m.evidence),
        )
        for line in lines
    ]
    date = date_as("%I:%M %p on %d %B, %Y", sample.conversation.get(f"{key}_date_time"), repairs)
    summary = sample.session_summary.get(f"{key}_summary", "")
    return Session(number, tuple(utterances), date, tuple(memories), summary)


def _evidence(cited: str | list[str], ids: Collection[str], repairs: Repairs) -> tuple[str, ...]:
    found = []
    for entry in [cited] if isinstance(cited, str) else cited:
        parts = [entry] if entry in ids else re.findall(r"[^\s,;]+", entry)
        if len(parts) > 1:
            repairs.note("joined evidence ids, split")
        for part in parts:
            numbers = re.fullmatch(r"D:?(\d+):(\d+)", part)
            mended = f"D{int(numbers[1])}:{int(numbers[2])}" if numbers else part
            if part in ids:
                found.append(part)
            elif mended in ids:
                repairs.note("misspelt evidence ids, repaired", part)
                found.append(mended)
            else:
                repairs.note("evidence ids that match no utterance, dropped", part)
    return tuple(dict.fromkeys(found))
