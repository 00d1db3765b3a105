"""The placebo: an item with its past swapped for a stranger's."""

import random
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, cycle, islice

from longtalk.corpora.checks import as_episodes
from longtalk.corpora.names import is_name, is_role, nicknames, rename, spoken
from longtalk.dialogue import Episode, Item, Session, Utterance
from longtalk.errors import LongtalkError, warn
from longtalk.lm.cache import digest

STRANGERS_PER_EPISODE = 3
# The order in which LoCoMo's episodes lent to each other when its shipped Select labels were made.
_LOCOMO_RING = [f"conv-{n}" for n in (48, 49, 30, 44, 42, 43, 41, 26, 50, 47)]
_WAY_OUT = (
    "A stranger is another episode in the same language, which did not serve to select the "
    "replies. Load more chats, as files in one folder."
)


class Strangers:
    """Lends each episode the sessions of others, under its own speakers' names.

    The episodes stand in a ring, and all borrow from the same seeded distances along it, so each
    lends equally often. The Select rule borrows from the very next ones, and a reply is selected
    partly because their past failed it. They are no fair twins, so they lend here only if nobody
    else can; and never if they chose LoCoMo's shipped labels, or lend in `unlike`.

    An episode that nobody can lend to has no placebo. Its own later sessions would give away its
    future, and another corpus or language would measure style, not memory.
    """

    def __init__(
        self, episodes: Sequence[Episode], seed: int = 0, unlike: "Strangers | None" = None
    ) -> None:
        # The order does not depend on which episodes are given, so neighbours stay neighbours.
        self._ring = sorted((e for e in as_episodes(episodes) if e.utterances), key=_place_in_ring)
        self._places = {episode.id: place for place, episode in enumerate(self._ring)}
        self._people = _people(self._ring)
        near, far = range(1, len(self._ring))[:2], range(3, len(self._ring))
        self._distances = [*random.Random(seed).sample(far, len(far)), *reversed(near)]
        self._unlike, self._selects = unlike, False
        self._stand_ins: dict[tuple[str, ...], tuple[list[Session], Iterator[Session]]] = {}
        self._lenders = cache(self.lenders)
        self._pasts: dict[tuple[str, int, int], tuple[object, tuple[Session, ...]]] = {}

    @classmethod
    def of_select(cls, episodes: Sequence[Episode]) -> "Strangers":
        """The strangers of the Select rule itself: for each episode, the next in the ring."""
        strangers = cls(episodes)
        strangers._selects = True
        return strangers

    @cached_property
    def missing(self) -> str:
        """Why no episode has a stranger; empty if any has one."""
        if any(self.lenders(episode.id) for episode in self._ring):
            return ""
        why = "There is only one episode" if len(self._ring) == 1 else "No episode has a stranger"
        return (
            f"{why}, so there is no placebo and no net. PI alone does not show memory, since any "
            f"dialogue raises it: compare each condition with `random`. {_WAY_OUT}"
        )

    def twins(self, items: Sequence[Item], several: bool = True) -> dict[int, Item]:
        """By each item's place, its `swap`. Items with no stranger have none, and are counted.

        The strangers must have said half as much as the item's past. With less, the placebo would
        choose among a few turns that repeat, and inflate the net.
        """
        twins = {}
        for place, item in enumerate(items):
            lent = (s for lender in self._lenders(item.episode, 0) for s in lender.sessions)
            if self._selects or 2 * _said(lent) >= max(_said(item.past), 1):
                twins[place] = self.swap(item, several)
        if lacking := len(items) - len(twins):
            warn(
                self.missing
                or f"{lacking} of {len(items)} items have no stranger who has said enough, so they "
                f"have no placebo and count in no net. {_WAY_OUT}"
            )
        return twins

    def swap(self, reply: Item, several: bool = True) -> Item:
        """The same item after a stranger's past, whose sessions have our lengths and dates.

        An episode's sessions take turns among `several` strangers. With only one, each swapped
        past carries on from the one before, as the real pasts do.
        """
        turn = reply.session % STRANGERS_PER_EPISODE if several and reply.task == "replies" else 0
        key = reply.episode, turn, id(reply.past)
        if key not in self._pasts:
            # The real past is kept too, so that its id is not given to another.
            self._pasts[key] = reply.past, self._borrowed_past(reply, turn)
        return replace(reply, past=self._pasts[key][1])

    def lenders(self, episode: str, turn: int = 0) -> list[Episode]:
        """The episodes that lend to this one: as many as it takes to say as much, or none."""
        ours = self._episode(episode)
        if self._selects:
            return _enough(ours, self._next_in_ring(ours))
        barred = _chose_locomos_labels(episode)
        if self._unlike and episode in self._unlike._places:
            barred |= {lender.id for lender in self._unlike.lenders(episode)}
        selecting = {lender.id for lender in _enough(ours, self._next_in_ring(ours))} - barred
        fair = self._others(ours, self._distances, barred | selecting)
        last_resort = (
            e for e in self._others(ours, range(1, len(self._ring))) if e.id in selecting
        )
        if best := list(islice(fair, STRANGERS_PER_EPISODE)):
            best = best[turn % len(best) :] + best[: turn % len(best)]
        found = _enough(ours, chain(best, fair, islice(last_resort, len(selecting))))
        # Someone in both episodes is no stranger; but where there is nobody else, any will do.
        known = self._others(ours, self._distances, barred, strangers_only=False)
        return found or _enough(ours, known)

    def _episode(self, id: str) -> Episode:
        if id not in self._places:
            raise LongtalkError(f"A reply is from {id!r}, which is not in the episodes.")
        return self._ring[self._places[id]]

    def _next_in_ring(self, ours: Episode) -> Iterator[Episode]:
        onwards = range(1, len(self._ring))
        apart = any(self._others(ours, onwards))
        return self._others(ours, onwards, strangers_only=apart)

    def _others(
        self,
        ours: Episode,
        distances: Iterable[int],
        barred: Container[str] = (),
        strangers_only: bool = True,
    ) -> Iterator[Episode]:
        place = self._places[ours.id]
        for other in ((place + distance) % len(self._ring) for distance in distances):
            lender = self._ring[other]
            known = strangers_only and self._people[other] & self._people[place]
            alike = known or lender.persona & ours.persona  # They may state our very facts.
            if not alike and lender.id not in barred and lender.language == ours.language:
                yield lender

    def _borrowed_past(self, item: Item, turn: int) -> tuple[Session, ...]:
        ours = self._episode(item.episode)
        if not (lenders := self._lenders(ours.id, turn)):
            what = "The Select rule" if self._selects else "A placebo"
            raise LongtalkError(f"{what} needs a stranger, and {ours.id} has none. {_WAY_OUT}")
        # Where strangers are few, several turns have the same ones, and share their sessions.
        key = tuple(episode.id for episode in (ours, *lenders))
        made, more = self._stand_ins.setdefault(key, ([], stand_ins(ours, lenders)))
        places, past = {s.number: place for place, s in enumerate(ours.sessions)}, []
        for session in item.past:
            place = places.get(session.number)
            if place is None or not _is_part_of(session, ours.sessions[place]):
                raise LongtalkError(
                    f"The past of {' '.join(item.key)} is not that of the episode {ours.id!r} "
                    "that was given. Two corpora may number their episodes alike."
                )
            made += islice(more, max(0, place + 1 - len(made)))
            surplus = len(made[place].utterances) - len(session.utterances)
            shortened = replace(made[place], utterances=made[place].utterances[surplus:])
            past.append(shortened if surplus else made[place])
        return tuple(past)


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
        self._mention = re.compile("|".join(map(re.escape, self._names | self._nicknames)), re.I)

    def apply(self, utterance: Utterance, id: str, called: Mapping[str, str]) -> Utterance:
        """`called` has the nicknames of our speakers."""
        text, caption = utterance.text, utterance.caption
        if self._mention.search(text + caption):  # Most name nobody, and renaming is slow.
            short = {old: called.get(new) or spoken(new)[1] for old, new in self._nicknames.items()}
            text, caption = (rename(own, short | self._names) for own in (text, caption))
        return Utterance(id, self._speakers[utterance.speaker], text, caption)


def _place_in_ring(episode: Episode) -> tuple[int, bytes]:
    known = episode.id in _LOCOMO_RING
    return _LOCOMO_RING.index(episode.id) if known else len(_LOCOMO_RING), digest(episode.id)


def _chose_locomos_labels(episode: str) -> set[str]:
    """Its two successors among all ten, which is as many as any past needed."""
    if episode not in _LOCOMO_RING:
        return set()
    successors = (_LOCOMO_RING * 2)[_LOCOMO_RING.index(episode) + 1 :]
    # Both of these have a John, so the one was no stranger to the other.
    return set([other for other in successors if (episode, other) != ("conv-43", "conv-41")][:2])


def _people(episodes: Sequence[Episode]) -> list[set[str]]:
    """Each episode's speakers, less any tag that most episodes have: that is a role."""
    tags = [set(episode.speakers) for episode in episodes]
    counts, most = Counter(chain.from_iterable(tags)), max(2, len(episodes) / 2)
    return [{tag for tag in own if counts[tag] <= most and not is_role(tag)} for own in tags]


def _said(sessions: Iterable[Session]) -> int:
    return sum(len(session.utterances) for session in sessions)


def _is_part_of(session: Session, whole: Session) -> bool:
    if session is whole:
        return True
    said = {(u.id, u.text) for u in whole.utterances}
    return all((u.id, u.text) in said for u in session.utterances)


def _enough(ours: Episode, others: Iterable[Episode]) -> list[Episode]:
    """The first of `others` that say as much as we do, less any session that is also ours."""
    own = {tuple(u.text for u in session.utterances) for session in ours.sessions} | {()}
    missing, lenders = _said(ours.sessions), []
    for other in others:
        new = tuple(s for s in other.sessions if tuple(u.text for u in s.utterances) not in own)
        lenders += [replace(other, sessions=new)] if new else []
        missing -= _said(new)
        if missing <= 0:
            break
    return lenders
