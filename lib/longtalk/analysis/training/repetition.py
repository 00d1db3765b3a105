"""Leaving out the sessions that repeat themselves, since those favour any recall."""

from dataclasses import replace

from longtalk.corpora.splits import Splits
from longtalk.dialogue import Episode, Session
from longtalk.errors import LongtalkError, require_number
from longtalk.words import split_words

PHRASE = 4  # words


def repeated_shares(episode: Episode) -> list[float]:
    """For each session, the share of its four-word phrases that an earlier utterance has."""
    said: set[tuple[str, ...]] = set()
    shares = []
    for session in episode.sessions:
        repeats: list[bool] = []
        for utterance in session.utterances:
            words = split_words(utterance.text, episode.language)
            phrases = [tuple(words[at : at + PHRASE]) for at in range(len(words) - PHRASE + 1)]
            repeats += [phrase in said for phrase in phrases]
            said.update(phrases)
        shares.append(sum(repeats) / max(1, len(repeats)))
    return shares


def repeats_its_past(episode: Episode, session: Session) -> bool:
    """Whether over half of the session's lines stand in an earlier session."""
    past = {u.line for s in episode.sessions if s.number < session.number for u in s.utterances}
    return sum(u.line in past for u in session.utterances) > len(session.utterances) / 2


def without_repetitive(splits: Splits, max_repeated: float) -> Splits:
    """The splits without the sessions whose `repeated_shares` are above `max_repeated`.

    No episode changes its split. One that is left with no reply that has a past goes too.
    """
    require_number("max_repeated", max_repeated, "from 0 to 1", lambda x: 0 <= x <= 1)
    kept = {}
    for episode in (*splits.train, *splits.dev, *splits.test):
        shares = zip(episode.sessions, repeated_shares(episode), strict=True)
        rest = replace(episode, sessions=tuple(s for s, share in shares if share <= max_repeated))
        if any(rest.replies()):
            kept[episode.id] = rest
    parts = {name: [kept[e.id] for e in own if e.id in kept] for name, own in vars(splits).items()}
    if emptied := [name for name, own in parts.items() if not own]:
        raise LongtalkError(
            f"With max_repeated={max_repeated}, no episode of {emptied[0]} keeps two sessions. "
            "Raise it; 1 keeps every session."
        )
    return Splits(**parts)
