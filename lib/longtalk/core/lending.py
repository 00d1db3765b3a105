"""Cutting and renaming strangers' sessions, so that they can stand in for ours."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from longtalk.corpora.names import is_name, nicknames, rename, spoken
from longtalk.dialogue import Episode, Session, Utterance
from longtalk.errors import warn


def stand_ins(ours: Episode, lenders: Sequence[Episode]) -> Iterator[Session]:
    """For each of our sessions, one of the same length and date that the lenders held.

    It is the end of their next session, so that it too ends with a farewell. What is cut from the
    front is kept, to fill up a later one that is too short.
    """
    our_speakers = ours.speakers
    theirs = [
        [(disguise, u) for u in session.utterances]
        for disguise, lender in ((_Disguise(lender, our_speakers), lender) for lender in lenders)
        for session in lender.sessions
    ]
    spare: list[tuple[_Disguise, Utterance]] = []
    used, called = 0, dict[str, str]()
    for session in ours.sessions:
        size = len(session.utterances)
        wants_an_ending = used < len(theirs) and len(spare) < 3 * size
        while wants_an_ending or len(spare) < size:
            if used == len(theirs):
                warn(f"The strangers have said less than {ours.id}, so their sessions repeat.")
            spare += theirs[used % len(theirs)]
            used, wants_an_ending = used + 1, False
        # Only the nicknames that we have used so far, or the placebo would know the future.
        for speaker in filter(is_name, our_speakers):
            for nickname in nicknames(session.utterances, spoken(speaker)[1])[:1]:
                called.setdefault(speaker, nickname)
        lent, spare = spare[len(spare) - size :], spare[: len(spare) - size]
        said = (
            disguise.apply(u, f"stranger:{session.number}:{n}", called)
            for n, (disguise, u) in enumerate(lent, start=1)
        )
        yield Session(session.number, tuple(said), session.date)


class _Disguise:
    """Makes a lender's utterances read as if our speakers had said them."""

    def __init__(self, lender: Episode, ours: Sequence[str]) -> None:
        # A tag that both have, such as `user`, keeps its lines.
        theirs = lender.speakers
        # If the lender has more speakers than we do, several speak under one of our names.
        free = cycle([speaker for speaker in ours if speaker not in theirs] or ours)
        self._speakers = {speaker: speaker if speaker in ours else next(free) for speaker in theirs}
        self._names: dict[str, str] = {}
        self._nicknames: dict[str, str] = {}
        for old, new in self._speakers.items():
            if old != new and is_name(old) and is_name(new):
                self._names |= zip(spoken(old), spoken(new), strict=True)
                self._nicknames |= dict.fromkeys(nicknames(lender.utterances, spoken(old)[1]), new)

    def apply(self, utterance: Utterance, id: str, called: Mapping[str, str]) -> Utterance:
        """`called` has the nicknames of our speakers."""
        short = {old: called.get(new) or spoken(new)[1] for old, new in self._nicknames.items()}
        text, caption = (
            rename(t, short | self._names) for t in (utterance.text, utterance.caption)
        )
        return Utterance(id, self._speakers[utterance.speaker], text, caption)
