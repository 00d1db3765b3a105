"""Replies with the gold memories that were on offer, and the ones that they used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from longtalk.core.blinding import bare
from longtalk.dialogue import Episode, Item, Memory, MemoryKind, Reply, Session, Utterance
from longtalk.errors import require_count, unknown
from longtalk.memory.bank import Entry
from longtalk.memory.selectors import Choice

POOLS = ("oracle", "past")
SHARED: tuple[MemoryKind, ...] = ("shared_memory", "mutual_event")


class Case(NamedTuple):
    reply: Reply
    choice: Choice
    right: frozenset[int]
    """Places in the pool."""


def gold(episodes: Sequence[Episode], kinds: Sequence[str] | None = None) -> list[Memory]:
    """The corpus's annotated memories, of these `kinds` or of all."""
    memories = (m for episode in episodes for s in episode.sessions for m in s.memories)
    return [memory for memory in memories if kinds is None or memory.kind in kinds]


def first_sessions(episodes: Sequence[Episode], n: int | None) -> list[Episode]:
    if n is not None:
        require_count("The number of sessions", n)
    return [replace(episode, sessions=episode.sessions[:n]) for episode in episodes]


def cites_its_past(episodes: Sequence[Episode]) -> bool:
    """Whether a tenth of the labels are memories of earlier sessions. None of LoCoMo's is."""
    sessions = [session for episode in episodes for session in episode.sessions]
    old = sum(len(_labels(s) - {m.text for m in s.memories}) for s in sessions)
    return 10 * old > sum(len(_labels(session)) for session in sessions)


def cases(
    episodes: Sequence[Episode],
    replies: Sequence[Item],
    pool: str,
    labels: pd.DataFrame | None = None,
) -> list[Case]:
    """The `oracle` pool is the gold of the reply's own session, which no real system has yet.

    The `past` pool is that of all earlier sessions. With Select's `labels`, the memories drawn from
    a reply's evidence utterance count as used.
    """
    if pool not in POOLS:
        raise unknown("pool", pool, POOLS)
    sessions = {(e.id, session.number): session for e in episodes for session in e.sessions}
    evidence = {} if labels is None else labels.set_index(["episode", "reply"])["evidence"]
    found = []
    for reply in replies:
        offered = [(m, session) for session in reply.past for m in session.memories]
        if pool == "oracle":
            session = sessions[reply.episode, reply.session]
            cited = _labels(session)
            offered = [(m, earlier) for m, earlier in offered if m.text in cited]
            offered += [(m, session) for m in session.memories]
        used = {m.text for m, _ in offered if evidence.get(reply.key) in m.evidence}
        used.update(reply.utterance.labels)
        # They are shown without their evidence, which would name the reply.
        shown = [
            Entry(m.text, m.kind, m.owner, id=place, session=s.number, date=s.date)
            for place, (m, s) in enumerate({m.text: (m, s) for m, s in offered}.values())
        ]
        right = frozenset(place for place, memory in enumerate(shown) if memory.text in used)
        found.append(
            Case(reply, Choice(bare(reply.context), reply.utterance.speaker, shown), right)
        )
    return found


def with_target(item: Item) -> tuple[Utterance, ...]:
    """An oracle's context: the item's own, with the target added to its last utterance."""
    *earlier, last = bare(item.context)
    return (*earlier, replace(last, text=f"{last.text} {item.utterance.text}"))


def _labels(session: Session) -> set[str]:
    return {label for utterance in session.utterances for label in utterance.labels}
