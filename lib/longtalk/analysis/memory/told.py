"""Gold memories told as if they were a conversation, so that a stranger can lend them too."""

from collections.abc import Sequence
from dataclasses import replace

from longtalk.dialogue import Episode, Memory, Session, Utterance


def told(episodes: Sequence[Episode]) -> list[Episode]:
    """Those with any gold, each memory in place of the dialogue as an utterance of its owner.

    A shared memory goes to the first speaker.
    """
    return [
        replace(e, sessions=tuple(_told(session, e.speakers[0]) for session in e.sessions))
        for e in episodes
        if any(session.memories for session in e.sessions)
    ]


def _told(session: Session, first: str) -> Session:
    said = (
        Utterance(f"M{session.number}:{n}", memory.owner or first, memory.text)
        for n, memory in enumerate(session.memories, 1)
    )
    return Session(session.number, tuple(said), session.date)


class Listener:
    """The extractor for `told` episodes: it makes each utterance a memory again."""

    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]:
        return [[Memory(u.text, "persona", u.speaker) for u in s.utterances] for s in sessions]
