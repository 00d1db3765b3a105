"""Stores and memory systems as conditions: each is asked when it holds exactly an item's past."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.core.awaiting import call, construct
from longtalk.core.blinding import bare, bare_session
from longtalk.core.conditions import Condition, ConditionFailed, name_of
from longtalk.core.plugins import modules_behind
from longtalk.dialogue import Item, Session, Utterance, one_line
from longtalk.errors import LongtalkError, warn

Texts = tuple[str, ...]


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


_Opener = Callable[[], AbstractContextManager[MemorySystem]]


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


class PerConversationStore(Condition):
    """A store or a memory system, which `make` makes for each conversation.

    `example` is its class, or one that was made. It is fed again in each run, since its recalls
    may depend on other modules, files of prompts or a server.
    """

    costly = True

    def __init__(self, name: str, example: object, make: Callable[[], object]) -> None:
        self.kind = example if isinstance(example, type) else type(example)
        self.name, self.ranks, self._make = name, isinstance(example, Store), make
        self.timings: list[Timing] = []

    def open(self, episode: str) -> AbstractContextManager["OpenStore"]:
        """A new one for this episode, as a memory system. It is closed when the block ends."""
        return closing(OpenStore(self.name, episode, self._make))

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Texts]]:
        _probe(self.name, self.kind, partial(self.open, "a made-up chat"), items)
        recalled = False
        for talk in _conversations(items):
            with self.open(talk.episode) as store:
                answers = _feed(store, [talk], items)[0]
            self.timings.append(store.timing())
            recalled = recalled or any(answers.values())
            yield from answers.items()
        modules_behind(self.kind)  # This notes what it imported while running, before any edit.
        if self.ranks and not recalled and any(item.past for item in items):
            raise ConditionFailed(
                f"{self.name} recalled nothing for any item. Its `add` must have stored a "
                "session by the time that it returns, and `search` must then find it."
            )


class SharedSystem(Condition):
    """One memory system that serves every conversation, through the values that it returns."""

    costly, ranks = True, False

    def __init__(self, name: str, system: MemorySystem) -> None:
        self.name, self.system = name, system

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Texts]]:
        _probe(self.name, type(self.system), partial(nullcontext, self.system), items)
        talks = _conversations(items)
        first, *rest = [talks] if hasattr(self.system, "remember_many") else [[t] for t in talks]
        answers, cues = _feed(self.system, first, items)
        yield from answers.items()
        for batch in rest:
            yield from _feed(self.system, batch, items)[0].items()
        # One that keeps state in itself would now answer its first conversation otherwise.
        places = [place for due in talks[0].asked.values() for place in due][:8]
        ask = partial(recall, self.system, [cues[place] for place in places])
        drifted = (now := ask()) != [answers[place] for place in places]
        # But it may also draw at random, or start clean at each first session. Both are honest.
        if not drifted or any(ask() != now for _ in range(8)):
            return
        if not _feed(self.system, talks[:1], items)[0].items() <= answers.items():
            raise _shared_memory(self.name, "its recalls change with later sessions")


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
    talks = (talk for own in found.values() for talk in own)
    return sorted(talks, key=lambda talk: min(map(min, talk.asked.values())))


def _feed(
    system: MemorySystem, talks: Sequence[_Conversation], items: Sequence[Item]
) -> tuple[dict[int, Texts], dict[int, Cue]]:
    """Go through the conversations side by side. Returns each item's recall, and its cue."""
    memories: dict[int, Any] = dict.fromkeys(range(len(talks)))
    answers: dict[int, Texts] = {}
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


def recall(system: MemorySystem, cues: Sequence[Cue]) -> list[Texts]:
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


def _checked_texts(method: str, answer: object) -> Texts:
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


def _probe(name: str, kind: type, open_one: _Opener, items: Sequence[Item]) -> None:
    """Before a user's store or system runs, refuse it if its conversations share a memory."""
    example = next((item for item in items if item.past), None)
    if example is None or kind.__module__.startswith("longtalk."):
        return
    try:
        shares = _passes_on_a_name(open_one, example)
    except Exception as error:  # It may still read real conversations.
        warn(
            f"{name} raised {type(error.__cause__ or error).__name__} on a made-up chat, so only "
            "its quotes can be checked for a memory that conversations share."
        )
        return
    if shares:
        raise _shared_memory(name, "a new conversation recalled a name that only another had said")


def _passes_on_a_name(open_one: _Opener, example: Item) -> bool:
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
