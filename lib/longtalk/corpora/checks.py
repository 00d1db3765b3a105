"""What is asked of every corpus, whatever its format."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from longtalk.corpora import limits
from longtalk.corpora.languages import with_languages
from longtalk.corpora.reading import Repairs
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError
from longtalk.usage import announce


def checked(episodes: list[Episode], corpus: str, repairs: Repairs) -> list[Episode]:
    """The episodes with their corpus and language, once their oddities are noted."""
    require_unique_ids(episodes)
    for episode in episodes:
        if longest := max(episode.utterances, key=lambda u: len(u.text), default=None):
            where = f"{corpus}: utterance {longest.id} of {episode.id}"
            limits.require_within(limits.CHARACTERS, len(longest.text), "characters", where)
        if len(episode.speakers) > 2:
            repairs.note("episodes of more than two speakers, kept", episode.id)
        dates = [session.date.replace(tzinfo=None) for session in episode.sessions if session.date]
        if dates != sorted(dates):
            repairs.note(
                "episodes whose sessions are not in date order, kept as listed", episode.id
            )
    return with_languages([replace(episode, corpus=corpus) for episode in episodes], repairs)


def as_episodes(episodes: Iterable[Episode]) -> list[Episode]:
    """A user's `episodes` argument as a list. It must hold episodes, with unique ids."""
    listed = isinstance(episodes, Iterable) and not isinstance(episodes, str)
    found = list(episodes) if listed else []
    if not found or not all(isinstance(episode, Episode) for episode in found):
        raise LongtalkError(
            f"episodes must be a list of episodes, as lt.load gives it, not {episodes!r:.60}."
        )
    require_unique_ids(found)
    announce("episodes", found)
    return found


def require_unique_ids(episodes: list[Episode]) -> None:
    """Results are joined on these ids, so a repeated one would mix up replies."""
    groups = ((f"utterances of {e.id}", [u.id for u in e.utterances]) for e in episodes)
    for what, ids in chain([("episodes", [e.id for e in episodes])], groups):
        for name, count in Counter(ids).most_common(1):
            if count > 1:
                raise LongtalkError(f"{count} {what} have the id {name!r}; ids must be unique.")
