"""Stores and memory systems as conditions: each is asked when it holds exactly an item's past."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.core.conditions import Condition, ConditionFailed
from longtalk.core.systems import Cue, MemorySystem, checked_texts, recall, remember
from longtalk.dialogue import Item, Session, Utterance, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.usage import met_before
from longtalk.words import split_words

# Part of the key of every cached recall. Raise it with any correction to how a store is fed.
FEEDER_VERSION = 1
Answers = dict[int, tuple[str, ...]]
"""What was recalled, by the item's place."""


@runtime_checkable
class Store(Protocol):
    """Holds one conversation. Its `close()` is called afterwards, if it has one."""

    def add(self, session: Session) -> object:
        """Take in a session. Each comes once, in time order."""

    def search(self, query: str) -> Sequence[str]:
        """Texts for a question or the last utterance, best first."""


class Timing(NamedTuple):
    """What one conversation took."""

    episode: str
    utterances: int
    add_seconds: float
    queries: int
    search_seconds: float


@dataclass
class Conversation:
    """Sessions to be fed in order, and the places of the items to ask after each number of them."""

    episode: str
    sessions: tuple[Session, ...] = ()
    asked: dict[int, list[int]] = field(default_factory=dict)

    @property
    def places(self) -> list[int]:
        return [place for places in self.asked.values() for place in places]


class Afresh(Condition):
    """A store or a memory system that is made anew for each conversation, and then closed.

    `version` identifies its code and settings. With one, its recalls are cached as they come.
    """

    costly = True

    def __init__(
        self,
        name: str,
        make: Callable[[], Any],
        ranks: bool,
        version: object = None,
        cache: CacheChoice = False,
    ) -> None:
        self.name, self.ranks, self._make, self._version = name, ranks, make, version
        self._cache = ResultCache(False if version is None else cache)
        self.timings: dict[bytes, Timing] = {}

    @contextmanager
    def open(self, episode: str) -> Iterator["_Guarded"]:
        """A new one, as a memory system for one conversation."""
        guarded = _Guarded(self.name, episode, self._make)
        try:
            yield guarded
        finally:
            guarded.close()

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Sequence[str]]]:
        reused = 0
        for talk in conversations(items):
            *keys, timing = self._keys(talk, items)
            stored = self._cache.read([*keys, timing])
            fresh, news = {}, not met_before(timing)
            if all(key in stored for key in keys):
                reused += news
            else:
                with self.open(talk.episode) as system:
                    answers = feed(system, [talk], items)[0]
                results = [*(answers[place] for place in talk.places), system.timing()]
                fresh = dict(
                    zip([*keys, timing], (json.dumps(r).encode() for r in results), strict=True)
                )
            stored |= fresh
            if timing in stored:
                self.timings[timing] = Timing(*json.loads(stored[timing]))
            yield from zip(talk.places, (json.loads(stored[key]) for key in keys), strict=True)
            self._cache.write(fresh)  # Only now, when the core has checked them for leaks.
        if reused:
            warn(
                f"{self.name}'s recalls for {reused} conversation(s) come from the cache. If "
                "anything outside its own file has changed, give its class a new `version`."
            )

    def _keys(self, talk: Conversation, items: Sequence[Item]) -> list[bytes]:
        """The cache key of each item's recall, and last that of the conversation's timing."""
        fed = [digest("recalls", FEEDER_VERSION, self._version)]
        for session in talk.sessions:
            said = [(u.id, u.line) for u in session.utterances]
            fed.append(digest(fed[-1], session.number, str(session.date), said))
        asked = (items[place] for place in talk.places)
        cues = ((len(i.past), i.utterance.speaker, [u.line for u in i.context]) for i in asked)
        return [*(digest(fed[sessions], *cue) for sessions, *cue in cues), fed[-1]]


class Shared(Condition):
    """One memory system that serves every conversation, through the values that it returns."""

    costly, ranks = True, False

    def __init__(self, name: str, system: MemorySystem) -> None:
        self.name, self.system = name, system

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Sequence[str]]]:
        talks = conversations(items)
        batches = [talks] if hasattr(self.system, "remember_many") else [[t] for t in talks]
        first: tuple[Answers, dict[int, Cue]] | None = None
        for batch in batches:
            fed = feed(self.system, batch, items)
            first = first or fed
            yield from fed[0].items()
        if first:
            self._require_no_state(talks, items, *first)

    def _require_no_state(
        self, talks: list[Conversation], items: Sequence[Item], old: Answers, cues: dict[int, Cue]
    ) -> None:
        """A system that keeps conversations in itself may reword them, so no quote gives it away.

        It shows by answering the first conversation otherwise once it has been through the rest.
        """
        talk, places = talks[0], talks[0].places[:8]
        asked = [cues[place] for place in places]
        now = recall(self.system, asked)
        if now == [old[place] for place in places]:
            return
        # It may also draw at random, or start clean at each first session. Both are honest.
        at_random = any(recall(self.system, asked) != now for _ in range(8))
        again = feed(self.system, [talk], items)[0]
        ours = _words([talk], items) | {w for p in talk.places for w in _words_of(old[p])}
        recalled = {word for texts in again.values() for word in _words_of(texts)}
        changed = any(again[place] != old[place] for place in talk.places)
        if recalled & (_words(talks, items) - ours) or (changed and not at_random):
            raise LongtalkError(
                f"{self.name} leaks: what it recalls for {talk.episode} changes once it has read "
                "later or other sessions. Keep nothing in `self`, or give its class in place of an "
                "instance, so that one is made for each conversation."
            )


def conversations(items: Sequence[Item]) -> list[Conversation]:
    """The fewest conversations that pass through every item's past. A twin's is another one."""
    found: dict[str, list[Conversation]] = defaultdict(list)
    for place in sorted(range(len(items)), key=lambda i: (len(items[i].past), items[i].position)):
        item, past = items[place], items[place].past
        own = found[item.episode]
        talk = next((t for t in own if past[: len(t.sessions)] == t.sessions), None)
        if talk is None:
            own.append(talk := Conversation(item.episode))
        talk.sessions = past
        talk.asked.setdefault(len(past), []).append(place)
    return sorted((talk for own in found.values() for talk in own), key=lambda t: min(t.places))


def feed(
    system: MemorySystem, talks: Sequence[Conversation], items: Sequence[Item]
) -> tuple[Answers, dict[int, Cue]]:
    """Go through the conversations side by side. Returns each item's recall, and its cue."""
    memories: dict[int, Any] = dict.fromkeys(range(len(talks)))
    answers: Answers = {}
    cues: dict[int, Cue] = {}
    for done in range(max(len(talk.sessions) for talk in talks) + 1):
        due = {
            place: Cue(memories[t], items[place].context, items[place].utterance.speaker)
            for t, talk in enumerate(talks)
            for place in talk.asked.get(done, ())
        }
        if due:
            answers |= zip(due, recall(system, list(due.values())), strict=True)
            cues |= due
        if going := [t for t, talk in enumerate(talks) if done < len(talk.sessions)]:
            ended = [(memories[t], talks[t].sessions[done]) for t in going]
            memories |= zip(going, remember(system, ended), strict=True)
    return answers, cues


class _Guarded:
    """A fresh store or system behind the interface of a system. It is timed, and named on error."""

    def __init__(self, name: str, episode: str, make: Callable[[], Any]) -> None:
        self.name, self._episode = name, episode
        self._seconds: dict[str, float] = defaultdict(float)
        self._utterances = self._queries = 0
        self._made = self._call("being made", make)
        self._is_store = isinstance(self._made, Store)

    def remember(self, memory: Any, session: Session) -> Any:
        self._utterances += len(session.utterances)
        if not self._is_store:
            return self._call("adding", self._made.remember, memory, session)
        # The ids of a placebo's utterances would tell it from the real past.
        said = (replace(u, id=f"{session.number}:{n}") for n, u in enumerate(session.utterances, 1))
        self._call("adding", self._made.add, replace(session, utterances=tuple(said)))
        return session.number  # A store keeps its memory in itself, and None would mean empty.

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> Sequence[str]:
        self._queries += 1
        if not self._is_store:
            return self._call("searching", self._made.recall, memory, context, speaker)
        query = context[-1].content if context else ""
        found = self._call("searching", self._made.search, query)
        return self._call("searching", checked_texts, f"{self.name}.search", found)

    def close(self) -> None:
        if hasattr(self._made, "close"):
            self._call("closing", self._made.close)

    def timing(self) -> Timing:
        adding, searching = self._seconds["adding"], self._seconds["searching"]
        return Timing(self._episode, self._utterances, adding, self._queries, searching)

    def _call(self, doing: str, method: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        try:
            return method(*arguments)
        except Exception as error:
            cause = one_line(f"{type(error).__name__}: {error}")
            raise ConditionFailed(
                f"{self.name} failed on {self._episode} while {doing}. {cause}"
            ) from error
        finally:
            self._seconds[doing] += time.perf_counter() - start


def _words(talks: Sequence[Conversation], items: Sequence[Item]) -> set[str]:
    said = [u for talk in talks for session in talk.sessions for u in session.utterances]
    said += [u for talk in talks for place in talk.places for u in items[place].context]
    return set(_words_of(list({u.line for u in said})))


def _words_of(texts: Sequence[str]) -> list[str]:
    return split_words(" ".join(texts))
