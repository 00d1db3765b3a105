"""LongMemEval (Wu et al.): questions, each with its own history of chats with an assistant."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter

from longtalk.corpora.download import Download, HubFiles
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sessions import to_session
from longtalk.corpora.sources import Source
from longtalk.corpora.times import date_as
from longtalk.dialogue import Episode, Question, Session
from longtalk.errors import LongtalkError

DATASET = "xiaowu0162/longmemeval-cleaned"
REVISION = "98d7416c24c778c2fee6e6f3006e7a073259d48f"
_ORACLE_SHA256 = "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c"
_SMALL_SHA256 = "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442"
ORACLE = HubFiles("longmemeval", DATASET, {"longmemeval_oracle.json": _ORACLE_SHA256}, REVISION)
SMALL = HubFiles("longmemeval", DATASET, {"longmemeval_s_cleaned.json": _SMALL_SHA256}, REVISION)
# 97 questions of the oracle file from before its cleaning, as another project drew them.
SLICE = Download(
    "longmemeval_slice/oracle_sample.json",
    "https://raw.githubusercontent.com/cosmicexotic/mem0/0e67f82881d68dd679dfb3b6a861d54baba21d7b/"
    "evaluation/dataset/longmemeval_oracle_sample_seed_42.json",
    "940162ccefe110e8335eb8bc2ec6fe336edd77f481f0c1ef4edeb6d832d39711",
)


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


def read(source: Source) -> Iterator[Episode]:
    holders = Counter[tuple[str, ...]]()
    for where, record in source.records:
        item = validate(_Haystack, record, where)
        count = len(item.haystack_sessions)
        if not count == len(item.haystack_dates) == len(item.haystack_session_ids):
            raise LongtalkError(f"{where}: the sessions, their dates and ids differ in number.")
        yield (episode := _episode(item, source.repairs))
        holders.update(tuple(u.text for u in s.utterances) for s in episode.sessions)
    shared = sum(count > 1 for count in holders.values())
    source.repairs.note("sessions that several histories share, kept", times=shared)


def _episode(item: _Haystack, repairs: Repairs) -> Episode:
    name, asked = item.question_id, _date(item.question_date, repairs)
    dates = [_date(text, repairs) for text in item.haystack_dates]
    history = list(zip(dates, item.haystack_session_ids, item.haystack_sessions, strict=True))
    if all(dates) and dates != sorted(filter(None, dates)):
        history.sort(key=itemgetter(0))
        repairs.note("episodes whose sessions are put in date order", name)
    sessions, evidence, kept = list[Session](), list[str](), []
    for date, id, messages in history:
        if not messages or (id, messages) in kept:
            repairs.note("empty sessions and later copies of one, dropped", f"{name} {id}")
            continue
        kept.append((id, messages))
        # The file's own ids are not used, since those of the evidence begin with "answer".
        session = to_session(len(sessions) + 1, ((m.role, m.content) for m in messages), date)
        sessions.append(session)
        evidence += [session.utterances[n].id for n, m in enumerate(messages) if m.has_answer]
    # The "answer" of an abstention question only explains why it has none.
    answer = None if name.endswith("_abs") else item.answer
    if answer is not None and not evidence:
        repairs.note("questions without evidence", name)
    question = Question(item.question, answer, item.question_type, tuple(evidence), asked)
    return Episode(name, tuple(sessions), (question,))


def _date(text: str, repairs: Repairs) -> datetime | None:
    """From "2023/05/20 (Sat) 17:50". Its weekday would be read by the user's locale."""
    return date_as("%Y/%m/%d %H:%M", re.sub(r"\(\w+\)", "", text), repairs)
