"""Stores and memory systems as conditions: each is asked when it holds exactly an item's past."""

import inspect
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.core.blinding import bare, bare_session
from longtalk.core.conditions import Condition, ConditionFailed, name_of
from longtalk.core.plugins import call, construct, modules_behind, source_of
from longtalk.core.setup import Setup
from longtalk.dialogue import Item, Session, Utterance, one_line
from longtalk.errors import LongtalkError, warn
from longtalk.lm.cache import ResultCache, digest

# Part of the key of every cached recall. Raise it with any correction to how a store is fed.
FEEDER_VERSION = 2
Answers = dict[int, tuple[str, ...]]
"""What was recalled, by the item's place."""


@runtime_checkable
class Store(Protocol):
    """Holds one conversation. Any `close()` is called afterwards. Its methods may be async."""

    def add(self, session: Session) -> object:
        """Take in a session. Each comes once, in time order."""

    def search(self, query: str) -> Sequence[str]:
        """Texts for a question or the last utterance, best first."""


@runtime_checkable
class MemorySystem(Protocol):
    """One object serves many conversations, so it keeps none of them in itself.

    Its memory of one is any value that can be copied, and starts as None. One that gains from
    batching may also have `remember_many` and `recall_many`, which are then used instead.
    Any of these methods may be async.
    """

    def remember(self, memory: Any, session: Session) -> Any:
        """The memory once this session has ended."""

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> Sequence[str]:
        """The lines to put before `speaker`'s next reply, which it never sees."""


class Cue(NamedTuple):
    """The arguments of a system's `recall`."""

    memory: Any
    context: Sequence[Utterance]
    speaker: str


class Timing(NamedTuple):
    """What one conversation took."""

    episode: str
    utterances: int
    add_seconds: float
    queries: int
    search_seconds: float


@dataclass
class _Conversation:
    """Sessions to be fed in order, and the places of the items to ask after each number of them."""

    episode: str
    sessions: tuple[Session, ...] = ()
    asked: dict[int, list[int]] = field(default_factory=dict)

    @property
    def places(self) -> list[int]:
        return [place for places in self.asked.values() for place in places]


class PerConversationStore(Condition):
    """A store or a memory system, which `make` makes for each conversation.

    `example` is its class, or one that was made. Only a bundled store's recalls are cached, under
    its `cache_key(setup)`: a user's may depend on other modules, files of prompts or a server.
    """

    costly = True

    def __init__(
        self, name: str, example: object, make: Callable[[], object], setup: Setup | None = None
    ) -> None:
        kind: Any = example if isinstance(example, type) else type(example)
        self.name, self.kind, self._make = name, kind, make
        self.ranks = isinstance(example, Store)
        self._setup = setup if _is_bundled(kind) and getattr(kind, "cache_key", None) else None
        self.timings: dict[bytes, Timing] = {}

    def open(self, episode: str) -> AbstractContextManager["OpenStore"]:
        """A new one for this episode, as a memory system. It is closed when the block ends."""
        return closing(OpenStore(self.name, episode, self._make))

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Sequence[str]]]:
        recalled = False
        with _probed(self.name, self.kind, partial(self.open, "a made-up chat"), items):
            for talk in _conversations(items):
                answers = self._answers(talk, items)
                recalled = recalled or any(answers)
                yield from zip(talk.places, answers, strict=True)
            if self.ranks and not recalled and any(item.past for item in items):
                raise ConditionFailed(
                    f"{self.name} recalled nothing for any item. Its `add` must have stored a "
                    "session by the time that it returns, and `search` must then find it."
                )
        modules_behind(self.kind)  # This notes what it imported while running, before any edit.

    def _answers(self, talk: _Conversation, items: Sequence[Item]) -> list[Sequence[str]]:
        """The recall for each of a conversation's places. Its timing is kept on the way."""
        cache = ResultCache(self._setup.cache or False if self._setup else False)
        key = self._cache_key(talk, items)
        if stored := cache.read([key]).get(key):
            answers, timing = json.loads(stored)
        else:
            with self.open(talk.episode) as store:
                by_place = _feed(store, [talk], items)[0]
            answers, timing = [by_place[place] for place in talk.places], store.timing()
            cache.write({key: json.dumps([answers, timing]).encode()})
        self.timings[key] = Timing(*timing)
        return answers

    def _cache_key(self, talk: _Conversation, items: Sequence[Item]) -> bytes:
        """The store's code and settings, all that it is fed, and when it is asked what."""
        code = source_of(inspect.getmodule(self.kind)).decode() if self._setup else ""
        store = [self.kind.__name__, code, self._setup and self.kind.cache_key(self._setup)]
        fed = [(s.number, str(s.date), [u.line for u in s.utterances]) for s in talk.sessions]
        asked = (items[place] for place in talk.places)
        queries = [(len(item.past), [u.content for u in item.context[-1:]]) for item in asked]
        return digest("recalls", FEEDER_VERSION, talk.episode, store, fed, queries)


class SharedSystem(Condition):
    """One memory system that serves every conversation, through the values that it returns."""

    costly, ranks = True, False

    def __init__(self, name: str, system: MemorySystem) -> None:
        self.name, self.system = name, system

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Sequence[str]]]:
        talks = _conversations(items)
        batches = [talks] if hasattr(self.system, "remember_many") else [[t] for t in talks]
        first: tuple[Answers, dict[int, Cue]] | None = None
        with _probed(self.name, type(self.system), lambda: nullcontext(self.system), items):
            for batch in batches:
                fed = _feed(self.system, batch, items)
                first = first or fed
                yield from fed[0].items()
            if first and self._has_drifted(talks[0], items, *first):
                raise _shared_memory(self.name, "its recalls change with later sessions")

    def _has_drifted(
        self, talk: _Conversation, items: Sequence[Item], old: Answers, cues: dict[int, Cue]
    ) -> bool:
        """Whether it now answers its first conversation otherwise, as one that keeps state does."""
        places = talk.places[:8]
        ask = partial(recall, self.system, [cues[place] for place in places])
        now = ask()
        # It may also draw at random, or start clean at each first session. Both are honest.
        if now == [old[place] for place in places] or any(ask() != now for _ in range(8)):
            return False
        return not _feed(self.system, [talk], items)[0].items() <= old.items()


def _conversations(items: Sequence[Item]) -> list[_Conversation]:
    """The fewest conversations that pass through every item's past. A twin's is another one."""
    found: dict[str, list[_Conversation]] = defaultdict(list)
    for place in sorted(range(len(items)), key=lambda i: (len(items[i].past), items[i].position)):
        item, past = items[place], items[place].past
        own = found[item.episode]
        talk = next((t for t in own if past[: len(t.sessions)] == t.sessions), None)
        if talk is None:
            own.append(talk := _Conversation(item.episode))
        talk.sessions = past
        talk.asked.setdefault(len(past), []).append(place)
    return sorted((talk for own in found.values() for talk in own), key=lambda t: min(t.places))


def _feed(
    system: MemorySystem, talks: Sequence[_Conversation], items: Sequence[Item]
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


def remember(system: MemorySystem, ended: Sequence[tuple[Any, Session]]) -> list[Any]:
    """Each memory after its session. The system sees no annotation, and changes only a copy."""
    given = [(deepcopy(memory), bare_session(session)) for memory, session in ended]
    if hasattr(system, "remember_many"):
        memories = call(system.remember_many, given)
    else:
        memories = [call(system.remember, *pair) for pair in given]
    if any(memory is None for memory in memories):
        raise LongtalkError(
            f"{name_of(system)}.remember must return the new memory. Kept in the system itself, it "
            "would leak from one conversation into another, and from the future into the past."
        )
    return memories


def recall(system: MemorySystem, cues: Sequence[Cue]) -> list[tuple[str, ...]]:
    """A system's checked lines. It is not asked before it has remembered a session."""
    given = [
        Cue(deepcopy(memory), bare(context), speaker)
        for memory, context, speaker in cues
        if memory is not None
    ]
    if hasattr(system, "recall_many"):
        answers = iter(call(system.recall_many, given))
    else:
        answers = (call(system.recall, *cue) for cue in given)
    method = f"{name_of(system)}.recall"
    return [() if c.memory is None else _checked_texts(method, next(answers, None)) for c in cues]


def _checked_texts(method: str, answer: object) -> tuple[str, ...]:
    """The texts that a method gave, less any blank ones."""
    if not isinstance(answer, list | tuple) or not all(isinstance(line, str) for line in answer):
        raise LongtalkError(f"{method} must give a list of texts, but gave {answer!r:.80}.")
    return tuple(line for line in answer if line.strip())


class OpenStore:
    """A fresh store or system behind the interface of a system. It is timed, and named on error."""

    def __init__(self, name: str, episode: str, make: Callable[[], object]) -> None:
        self.name, self._episode = name, episode
        self._seconds: dict[str, float] = defaultdict(float)
        self._utterances = self._queries = 0
        self._made = self._call("being made", construct, make)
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
        return self._call("searching", _checked_texts, f"{self.name}.search", found)

    def close(self) -> None:
        if hasattr(self._made, "close"):
            self._call("closing", self._made.close)

    def timing(self) -> Timing:
        adding, searching = self._seconds["adding"], self._seconds["searching"]
        return Timing(self._episode, self._utterances, adding, self._queries, searching)

    def _call(self, doing: str, method: Callable[..., Any], *arguments: object) -> Any:
        start = time.perf_counter()
        try:
            return call(method, *arguments)
        except Exception as error:
            cause = one_line(f"{type(error).__name__}: {error}")
            raise ConditionFailed(
                f"{self.name} failed on {self._episode} while {doing}. {cause}"
            ) from error
        finally:
            self._seconds[doing] += time.perf_counter() - start


@contextmanager
def _probed(
    name: str,
    kind: type,
    open_one: Callable[[], AbstractContextManager[MemorySystem]],
    items: Sequence[Item],
) -> Iterator[None]:
    """Before a user's store or system runs, refuse it if its conversations share a memory."""
    example, failure = next((item for item in items if item.past), None), None
    try:
        shares = example and not _is_bundled(kind) and _passes_on_a_name(open_one, example)
    except Exception as error:  # If it fails on real conversations too, those tell why.
        shares, failure = False, error
    if shares:
        raise _shared_memory(name, "a new conversation recalled a name that only another had said")
    yield
    if failure:
        warn(
            f"{name} raised {type(failure.__cause__ or failure).__name__} on a made-up chat, so "
            "only its quotes could be checked for a memory that conversations share."
        )


def _passes_on_a_name(
    open_one: Callable[[], AbstractContextManager[MemorySystem]], example: Item
) -> bool:
    """Tell one conversation a made-up name, which outlasts rewording, and ask the next for it."""
    # A real chat's speakers and date, since a store may keep its users apart by those alone.
    speakers, date = (example.speakers * 2)[:2], example.past[0].date
    secret, question = "Zorvantiq", "What is the dog from Ulmbrevik called?"
    news = [  # Each holds the name, since a store may keep or return only one.
        f"I have adopted a dog from Ulmbrevik, and I call him {secret}.",
        f"My dog from Ulmbrevik is called {secret}, and I walk {secret} every day.",
        f"I love {secret}, the dog from Ulmbrevik.",
    ]

    def session(number: int, *texts: str) -> Session:
        said = (Utterance(f"{number}:{n + 1}", speakers[n % 2], t) for n, t in enumerate(texts))
        return Session(number, tuple(said), date)

    # The first is asked as well, which shows a place that is kept from one run to the next.
    for _ in range(2):
        with open_one() as system:
            [memory] = remember(system, [(None, session(1, "I like tea.", "I prefer coffee."))])
            cue = Cue(memory, session(2, question).utterances, speakers[1])
            if secret.casefold() in " ".join(recall(system, [cue])[0]).casefold():
                return True
            remember(system, [(memory, session(2, *news))])
    return False


def _shared_memory(name: str, sign: str) -> LongtalkError:
    return LongtalkError(
        f"{name} leaks: {sign}. Each conversation needs a memory that starts empty. Give a class, "
        "not an instance, and have each one make a database, folder or user id of its own."
    )


def _is_bundled(kind: type) -> bool:
    return kind.__module__.startswith("longtalk.")
