"""A corpus's gold memories, as what the modules learn from and are measured on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from longtalk.core.blinding import bare
from longtalk.core.placebo import Strangers, stand_ins
from longtalk.dialogue import Episode, Item, Memory, Session, Utterance
from longtalk.errors import require_count, unknown
from longtalk.memory.bank import Bank, Entry
from longtalk.memory.selectors import Choice
from longtalk.memory.update import Case, Step, update

POOLS = ("oracle", "past")


class LabelledChoice(NamedTuple):
    reply: Item
    choice: Choice
    right: frozenset[int]
    """The places in the pool of the memories that the reply used."""


def memories(episodes: Sequence[Episode], shared: bool = False) -> list[Memory]:
    """All the annotated memories, or only the `shared` memories and mutual events."""
    found = (m for episode in episodes for s in episode.sessions for m in s.memories)
    return [m for m in found if not shared or m.kind in ("shared_memory", "mutual_event")]


def first_sessions(episodes: Sequence[Episode], n: int | None) -> list[Episode]:
    """Each episode cut to its first `n` sessions; None keeps all."""
    if n is not None:
        require_count("The number of sessions", n)
    return [replace(episode, sessions=episode.sessions[:n]) for episode in episodes]


def cites_its_past(episodes: Sequence[Episode]) -> bool:
    """Whether a tenth of the labels are memories of earlier sessions. None of LoCoMo's is."""
    sessions = [session for episode in episodes for session in episode.sessions]
    old = sum(len(_labels(s) - {m.text for m in s.memories}) for s in sessions)
    return 10 * old > sum(len(_labels(session)) for session in sessions)


def choices(
    episodes: Sequence[Episode], replies: Sequence[Item], pool: str, evidence: Mapping | None = None
) -> list[LabelledChoice]:
    """For each reply, the gold memories on offer and the ones that it used.

    pool: `past` is all earlier sessions' gold. `oracle` is that of the reply's own session, with
        what it cites, and no real system has that yet.
    evidence: by a reply's key, the id of an utterance whose memories also count as used.
    """
    if pool not in POOLS:
        raise unknown("pool", pool, POOLS)
    sessions = {(e.id, session.number): session for e in episodes for session in e.sessions}
    found = []
    for reply in replies:
        offered = [(m, session) for session in reply.past for m in session.memories]
        if pool == "oracle":
            cited = _labels(session := sessions[reply.episode, reply.session])
            offered = [(m, earlier) for m, earlier in offered if m.text in cited]
            offered += [(m, session) for m in session.memories]
        used = {m.text for m, _ in offered if evidence and evidence.get(reply.key) in m.evidence}
        used.update(reply.utterance.labels)
        # They are shown without their evidence, which would name the reply.
        shown = [
            Entry(m.text, m.kind, m.owner, id=place, session=s.number, date=s.date)
            for place, (m, s) in enumerate({m.text: (m, s) for m, s in offered}.values())
        ]
        choice = Choice(bare(reply.context), reply.utterance.speaker, shown)
        found.append(
            LabelledChoice(reply, choice, frozenset(m.id for m in shown if m.text in used))
        )
    return found


def arrivals(
    episodes: Sequence[Episode], lenders: Sequence[Episode], seed: int = 0
) -> Iterator[list[Case]]:
    """Each gold memory against the gold of its earlier sessions, and a stranger's as its placebo.

    `lenders` include the `episodes`. A memory that meets no earlier one is left out.
    """
    strangers = Strangers(_as_dialogue(lenders), seed)
    for episode in (e for e in _as_dialogue(episodes) if strangers.lenders(e.id)):
        bank, borrowed = Bank(), stand_ins(episode, strangers.lenders(episode.id))
        for session, lent in zip(episode.sessions, borrowed, strict=True):
            ours, theirs = (
                [Memory(u.text, "persona", u.speaker) for u in s.utterances]
                for s in (session, lent)
            )
            for pair in zip(ours, theirs, strict=True):
                cases = [Case(m, [e for e in bank.active if e.owner == m.owner]) for m in pair]
                if all(case.entries for case in cases):
                    yield cases
            [bank] = update([Step(bank, session.number, ours)], None)


def _as_dialogue(episodes: Sequence[Episode]) -> list[Episode]:
    """Each gold memory as an utterance of its owner, since strangers lend only utterances."""

    def spoken(session: Session, first_speaker: str) -> Session:
        said = (
            Utterance(f"M{session.number}:{n}", memory.owner or first_speaker, memory.text)
            for n, memory in enumerate(session.memories, 1)
        )
        return Session(session.number, tuple(said), session.date)

    annotated = [(e, e.speakers[0]) for e in episodes if memories([e])]
    return [replace(e, sessions=tuple(spoken(s, who) for s in e.sessions)) for e, who in annotated]


def _labels(session: Session) -> set[str]:
    return {label for utterance in session.utterances for label in utterance.labels}
