"""LongMemEval (Wu et al.): questions, each with its own history of chats with an assistant."""

import re
from collections import Counter
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import model_validator

from longtalk.corpora.download import HubFiles
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import utterance_id
from longtalk.corpora.sources import Source
from longtalk.corpora.times import date_as
from longtalk.dialogue import Episode, Question, Session, Utterance

DATASET = "xiaowu0162/longmemeval-cleaned"
REVISION = "98d7416c24c778c2fee6e6f3006e7a073259d48f"
_ORACLE_SHA256 = "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c"
_SMALL_SHA256 = "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442"
ORACLE = HubFiles("longmemeval", DATASET, {"longmemeval_oracle.json": _ORACLE_SHA256}, REVISION)
SMALL = HubFiles("longmemeval", DATASET, {"longmemeval_s_cleaned.json": _SMALL_SHA256}, REVISION)


class _HaystackMessage(Model):
    role: str
    content: str
    has_answer: bool | None = None


class _Haystack(Model):
    question_id: str
    question_type: str
    question: str
    answer: str | None = None
    question_date: str = ""
    haystack_session_ids: list[str]
    haystack_dates: list[str]
    haystack_sessions: list[list[_HaystackMessage]]

    @model_validator(mode="after")
    def _parallel(self) -> Self:
        if (
            not len(self.haystack_session_ids)
            == len(self.haystack_dates)
            == len(self.haystack_sessions)
        ):
            raise ValueError("its sessions, their dates and their ids differ in number")
        return self


class _HaystackSession(NamedTuple):
    id: str
    date: datetime | None
    messages: list[_HaystackMessage]


def recognises(source: Source) -> bool:
    return source.has_fields("haystack_sessions")


def read(source: Source) -> list[Episode]:
    repairs = source.repairs
    episodes = [_episode(validate(_Haystack, r, where), repairs) for where, r in source.records]
    holders = Counter(tuple(u.text for u in s.utterances) for e in episodes for s in e.sessions)
    shared = sum(count > 1 for count in holders.values())
    repairs.note("sessions that several histories share, kept", times=shared)
    return episodes


def _episode(item: _Haystack, repairs: Repairs) -> Episode:
    name, asked = item.question_id, _date(item.question_date, repairs)
    sessions, evidence = [], []
    for number, chat in enumerate(_chats(item, repairs), 1):
        # The file's own ids are not used, since those of the evidence begin with "answer".
        said = []
        for position, message in enumerate(chat.messages, 1):
            id, text = utterance_id(number, position), message.content.strip()
            said.append(Utterance(id, message.role, text))
            if message.has_answer:
                evidence.append(id)
            if not text:
                repairs.note("empty utterances, kept but never scored", f"{name} {id}")
        if asked and chat.date and chat.date > asked:  # the benchmark shows them, evidence and all
            repairs.note("sessions dated after their question, kept", f"{name} {chat.id}")
        sessions.append(Session(number, tuple(said), chat.date))
    # The "answer" of an abstention question only explains why it has none.
    answer = None if name.endswith("_abs") else item.answer
    if answer is not None and not evidence:
        repairs.note("questions without evidence", name)
    question = Question(item.question, answer, item.question_type, tuple(evidence), asked)
    return Episode(name, tuple(sessions), (question,))


def _chats(item: _Haystack, repairs: Repairs) -> list[_HaystackSession]:
    """The history in date order, without empty sessions and copies."""
    name = item.question_id
    lists = item.haystack_session_ids, item.haystack_dates, item.haystack_sessions
    listed = [
        _HaystackSession(id, _date(date, repairs), said)
        for id, date, said in zip(*lists, strict=True)
    ]
    ordered = sorted(listed, key=lambda c: c.date or 0) if all(c.date for c in listed) else listed
    if ordered != listed:
        repairs.note("episodes whose sessions are put in date order", name)
    chats: list[_HaystackSession] = []
    for chat in ordered:
        if not chat.messages:
            repairs.note("empty sessions, dropped", f"{name} {chat.id}")
        elif any(chat.id == kept.id and chat.messages == kept.messages for kept in chats):
            repairs.note("later copies of a session, dropped", f"{name} {chat.id}")
        else:
            chats.append(chat)
    return chats


def _date(text: str, repairs: Repairs) -> datetime | None:
    """From "2023/05/20 (Sat) 17:50". Its weekday would be read by the user's locale."""
    return date_as("%Y/%m/%d %H:%M", re.sub(r"\(\w+\)", "", text), repairs)
