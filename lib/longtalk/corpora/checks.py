"""What is asked of every corpus, whatever its format, and what in it would distort a mean."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain, groupby, pairwise

from longtalk.corpora.languages import detect_language
from longtalk.corpora.reading import Repairs, require_within
from longtalk.dialogue import Episode, Utterance
from longtalk.errors import LongtalkError, warn
from longtalk.usage import announce

# Of all replies. In GapChat 5% continue their speaker, and in LoCoMo no text reaches 0.1%.
_MANY_CONTINUE, _MUCH_OF_ONE_TEXT = 0.25, 0.03
_FEW = 10  # replies, which are no sign of anything


def checked(episode: Episode, corpus: str, repairs: Repairs, trust_order: bool) -> Episode:
    """The episode with its corpus, and with its language detected unless its reader named one.

    Sessions that go against their dates are refused, unless some have none or with `trust_order`.
    """
    if longest := max(episode.utterances, key=lambda u: len(u.text), default=None):
        where = f"{corpus}: utterance {longest.id} of {episode.id}"
        require_within("characters", len(longest.text), where)
    if len(episode.speakers) > 2:
        repairs.note("episodes of more than two speakers, kept", episode.id)
    stated = (session.date for session in episode.sessions if session.date)
    dates = [date.replace(tzinfo=None) - (date.utcoffset() or timedelta()) for date in stated]
    if back := next(((a, b) for a, b in pairwise(dates) if a > b), None):
        if len(dates) == len(episode.sessions) and not trust_order:
            raise LongtalkError(
                f"{corpus}: in episode {episode.id!r}, a session of {back[0]} comes before one of "
                f"{back[1]}, whose past would hold the future. Put the sessions in order, or give "
                "date_order if day and month are swapped. In a table or log, "
                "columns={'session': None} goes by the times alone, and "
                "columns={'time': None, 'date': None} by the numbers."
            )
        repairs.note("episodes whose sessions are not in date order, kept as listed", episode.id)
    language = detect_language(episode) if episode.language == "en" else episode.language
    return replace(episode, corpus=corpus, language=language)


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


def with_bursts_joined(episode: Episode, repairs: Repairs) -> Episode:
    """Each run of one speaker as one utterance, with line breaks between and under its first id.

    Evidence and callbacks that cite any utterance of the run then cite that id.
    """
    runs = [
        [list(run) for _, run in groupby(session.utterances, key=lambda u: u.speaker)]
        for session in episode.sessions
    ]
    first = {u.id: run[0].id for session in runs for run in session for u in run[1:]}
    repairs.note("messages joined to their speaker's one before", times=len(first))

    def cited(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(first.get(id, id) for id in ids))

    def joined(run: list[Utterance]) -> Utterance:
        return replace(
            run[0],
            text="\n".join(u.text for u in run if u.text),
            caption="; ".join(u.caption for u in run if u.caption),
            labels=tuple(dict.fromkeys(label for u in run for label in u.labels)),
            callbacks=cited(id for u in run for id in u.callbacks),
        )

    sessions = tuple(
        replace(
            session,
            utterances=tuple(map(joined, own)),
            memories=tuple(replace(m, evidence=cited(m.evidence)) for m in session.memories),
        )
        for session, own in zip(episode.sessions, runs, strict=True)
    )
    questions = tuple(replace(q, evidence=cited(q.evidence)) for q in episode.questions)
    return replace(episode, sessions=sessions, questions=questions)


def warn_of_distortions(episodes: Sequence[Episode], corpus: str, joining: bool) -> None:
    """Warn if many replies are one text, which it does not quote, or go on with their speaker's."""
    texts, continuing = Counter[str](), 0
    for session in (session for episode in episodes for session in episode.sessions[1:]):
        texts.update(reply.text for reply in session.utterances[1:])
        continuing += sum(a.speaker == b.speaker for a, b in pairwise(session.utterances))
    total = texts.total()
    for text, count in texts.most_common(3):
        if text and count >= max(_FEW, _MUCH_OF_ONE_TEXT * total):
            places = (f"{u.id} of {e.id}" for e in episodes for u in e.utterances if u.text == text)
            warn(
                f"In {corpus}, {count / total:.0%} of the replies are one and the same text, first "
                f"at {next(places)}. It will weigh on every mean: if nobody typed it, remove it."
            )
    if not joining and continuing >= max(_FEW, _MANY_CONTINUE * total):
        warn(
            f"In {corpus}, {continuing / total:.0%} of the replies continue their own speaker's "
            "message. To score whole turns, give join_bursts=True, or --join-bursts to longtalk "
            "convert."
        )
