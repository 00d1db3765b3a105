"""LongMemEval (Wu et al.): questions, each with its own history of chats with an assistant."""

import re
from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from longtalk.corpora.download import HubFiles
from longtalk.corpora.reading import Repairs, date_as, validate
from longtalk.corpora.sittings import utterance_id
from longtalk.dialogue import Episode, Question, Session, Utterance
from longtalk.errors import LongtalkError

DATASET = "xiaowu0162/longmemeval-cleaned"
ORACLE = HubFiles("longmemeval", DATASET, ("longmemeval_oracle.json",))
SMALL = HubFiles("longmemeval", DATASET, ("longmemeval_s_cleaned.json",))


class _Message(BaseModel):
    role: str
    content: str
    has_answer: bool | None = None


class _Item(BaseModel):
    question_id: str
    question_type: str
    question: str
    answer: str | int | float | None = None
    question_date: str = ""
    haystack_session_ids: list[str]
    haystack_dates: list[str]
    haystack_sessions: list[list[_Message]]


class _Chat(NamedTuple):
    id: str
    date: datetime | None
    messages: list[_Message]


def recognises(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else None
    return isinstance(first, dict) and "haystack_sessions" in first


def read(data: Any, repairs: Repairs) -> list[Episode]:
    if not isinstance(data, list):
        raise LongtalkError("a LongMemEval file is a list of questions")
    items = (validate(_Item, item, f"question {n}") for n, item in enumerate(data, 1))
    episodes = [_episode(item, repairs) for item in items]
    holders = Counter(tuple(u.text for u in s.utterances) for e in episodes for s in e.sessions)
    shared = sum(count > 1 for count in holders.values())
    repairs.note("sessions that several histories share, kept", times=shared)
    return episodes


def _episode(item: _Item, repairs: Repairs) -> Episode:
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
    answer = None if name.endswith("_abs") or item.answer is None else str(item.answer)
    if answer is not None and not evidence:
        repairs.note("questions without evidence", name)
    question = Question(item.question, answer, item.question_type, tuple(evidence), asked)
    return Episode(name, tuple(sessions), (question,))


def _chats(item: _Item, repairs: Repairs) -> list[_Chat]:
    """The history in date order, without empty sessions and copies."""
    name = item.question_id
    lists = item.haystack_session_ids, item.haystack_dates, item.haystack_sessions
    if not len(lists[0]) == len(lists[1]) == len(lists[2]):
        raise LongtalkError(f"{name}: its sessions, their dates and their ids differ in number")
    listed = [_Chat(id, _date(date, repairs), said) for id, date, said in zip(*lists, strict=True)]
    ordered = sorted(listed, key=lambda c: c.date or 0) if all(c.date for c in listed) else listed
    if ordered != listed:
        repairs.note("episodes whose sessions are put in date order", name)
    chats: list[_Chat] = []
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
