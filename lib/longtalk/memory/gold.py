"""A corpus's gold memories, as the pools that a selector learns from and is tested on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from longtalk.core.blinding import bare
from longtalk.core.prompts import stamp
from longtalk.dialogue import Episode, Item, Memory, Reply, Session, Utterance
from longtalk.errors import require_count
from longtalk.memory.bank import Entry
from longtalk.memory.selectors import Choice


class LabelledChoice(NamedTuple):
    reply: Item
    choice: Choice
    right: frozenset[int]
    """The places in the pool of the memories that the reply used."""


def gold_memories(episodes: Sequence[Episode], shared: bool = False) -> list[Memory]:
    """All the annotated memories, or only the `shared` memories and mutual events."""
    found = (m for episode in episodes for s in episode.sessions for m in s.memories)
    return [m for m in found if not shared or m.kind in ("shared_memory", "mutual_event")]


def first_sessions(episodes: Sequence[Episode], n: int | None) -> list[Episode]:
    """Each episode cut to its first `n` sessions; None keeps all."""
    if n is not None:
        require_count("The number of sessions", n)
    return [replace(episode, sessions=episode.sessions[:n]) for episode in episodes]


def gold_choices(replies: Sequence[Item]) -> list[LabelledChoice]:
    """For each reply, the earlier sessions' gold memories, and those that it is labelled with."""
    found = []
    for reply in replies:
        choice = _choice(reply, [(m, session) for session in reply.past for m in session.memories])
        right = (n for n, m in enumerate(choice.pool) if m.text in reply.utterance.labels)
        found.append(LabelledChoice(reply, choice, frozenset(right)))
    return found


def gold_pasts(
    episodes: Sequence[Episode], replies: Sequence[Reply]
) -> tuple[list[Episode], list[Reply]]:
    """The episodes with each gold memory as an utterance, and the replies after such pasts.

    Strangers lend only utterances, so with these `measure` gives a gold bank its placebo.
    `spoken_choice` reads such a past. A reply without any earlier memory is left out.
    """

    def spoken(session: Session, first_speaker: str) -> Session:
        said = (
            Utterance(f"M{session.number}:{n}", m.owner or first_speaker, m.text)
            for n, m in enumerate(session.memories, 1)
        )
        return Session(session.number, tuple(said), session.date)

    told = {e.id: tuple(spoken(s, e.speakers[0]) for s in e.sessions) for e in episodes}
    known = (reply for reply in replies if any(session.memories for session in reply.past))
    items = [replace(reply, past=told[reply.episode][: len(reply.past)]) for reply in known]
    return [replace(e, sessions=told[e.id]) for e in episodes], items


def spoken_choice(item: Item) -> Choice:
    """What a selector is told of one of `gold_pasts`' replies, or of its placebo."""
    said = [(u, session) for session in item.past for u in session.utterances]
    return _choice(item, [(Memory(u.text, "persona", u.speaker), s) for u, s in said])


def as_candidates(item: Item, pool: Sequence[Memory]) -> Item:
    """The item with a turn for each memory as its past, so that an oracle can rank those."""
    dates = [stamp(m.date if isinstance(m, Entry) else None) for m in pool]
    said = (Utterance("", m.owner or "", d + m.text) for m, d in zip(pool, dates, strict=True))
    return replace(item, past=tuple(Session(1, (u,)) for u in said))


def cites_its_past(episodes: Sequence[Episode]) -> bool:
    """Whether a tenth of the labels are memories of earlier sessions. None of MSC's is."""
    sessions = [session for episode in episodes for session in episode.sessions]
    labels = [{label for u in session.utterances for label in u.labels} for session in sessions]
    own = ({m.text for m in session.memories} for session in sessions)
    return 10 * sum(map(len, map(set.difference, labels, own))) > sum(map(len, labels))


def _choice(item: Item, offered: Sequence[tuple[Memory, Session]]) -> Choice:
    """Each memory is shown once, and without its evidence, which would name the reply."""
    different = {(m.owner, m.text): (m, session) for m, session in offered}.values()
    pool = [
        Entry(m.text, m.kind, m.owner, id=place, session=s.number, date=s.date)
        for place, (m, s) in enumerate(different)
    ]
    return Choice(bare(item.context), item.utterance.speaker, pool)
