"""Stores and memory systems as conditions: each is asked when it holds exactly an item's past."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, Protocol, runtime_checkable

from longtalk.bars import tqdm
from longtalk.core.awaiting import call, call_and_wait, construct
from longtalk.core.blinding import bare, bare_session
from longtalk.core.conditions import Condition, ConditionFailed, failing_as, name_of
from longtalk.core.plugins import modules_behind
from longtalk.dialogue import Item, Session, Utterance
from longtalk.errors import LongtalkError

RESULTS = 200  # that an adapter asks for, so that the token budget cuts every system's list
Texts = tuple[str, ...]
_TRIAL = "a trial chat"
_TRIAL_SESSIONS, _TRIAL_UTTERANCES = 5, 12  # the most real sessions; the least in the made-up one
_SECRET, _QUESTION = "Zorvantiq", "What is the dog from Ulmbrevik called?"
_NEWS = [  # Each holds the name, since a store may keep or return only one.
    f"I have adopted a dog from Ulmbrevik, and I call him {_SECRET}.",
    f"My dog from Ulmbrevik is called {_SECRET}, and I walk {_SECRET} every day.",
    f"I love {_SECRET}, the dog from Ulmbrevik.",
]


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


@dataclass
class _Conversation:
    """Sessions to be fed in order, and the places of the items to ask after each number of them."""

    episode: str
    sessions: tuple[Session, ...] = ()
    asked: dict[int, list[int]] = field(default_factory=dict)


class Fed(Condition):
    """What a store and a memory system share: the checks before and after they are fed."""

    costly = True
    kind: type

    def open(self, episode: str) -> AbstractContextManager[MemorySystem]:
        """What serves this episode, for as long as the block lasts."""
        raise NotImplementedError

    def _answers(self, items: Sequence[Item]) -> Iterator[dict[int, Texts]]:
        """The recalls by their items' places, for one or several conversations at a time."""
        raise NotImplementedError

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, Texts]]:
        is_users = not self.kind.__module__.startswith("longtalk.")
        if not items:
            return
        # The shortest past, so that the trial gives away no item's future.
        example = min(items, key=lambda item: len(item.past) or math.inf)
        recalled = False
        if is_users and example.past and self._passes_on_a_name(example):
            raise self._leak("a new conversation recalled a name that only another had said")
        for answers in self._answers(items):
            recalled = recalled or any(answers.values())
            yield from answers.items()
        modules_behind(self.kind)  # This notes what it imported while running, before any edit.
        # A bundled system's selector may rightly choose nothing.
        if example.past and not recalled and (is_users or self.ranks):
            raise ConditionFailed(
                f"{self.name} recalled nothing for any item. It must have stored a session by the "
                "time that `add` or `remember` returns, and must then find it."
            )

    def _passes_on_a_name(self, example: Item) -> bool:
        """Tell one conversation a made-up name, which outlasts rewording, and ask the next for it.

        Both begin as a real one does: a store may need much text to search, pass over short
        sessions, or keep its users apart by their names alone.
        """
        past = example.past[:_TRIAL_SESSIONS]
        speakers, number = (example.speakers * 2)[:2], past[-1].number + 1
        size = max(_TRIAL_UTTERANCES, *(len(session.utterances) for session in past))
        told = tuple(
            Utterance(f"{number}:{n + 1}", speakers[n % 2], f"{news} This is day {n + 1}.")
            for n, news in zip(range(size), cycle(_NEWS))
        )
        question = Utterance(f"{number}:1", speakers[0], _QUESTION)
        # The first is asked as well, which shows a place that is kept from one run to the next.
        for _ in range(2):
            with failing_as(f"{self.name} failed on {_TRIAL}"), self.open(_TRIAL) as system:
                memory = None
                for session in past:
                    [memory] = remember(system, [(memory, session)])
                [texts] = recall(system, [Cue(memory, [question], speakers[1])])
                if _SECRET.casefold() in " ".join(texts).casefold():
                    return True
                remember(system, [(memory, Session(number, told, past[-1].date))])
        return False

    def _leak(self, sign: str) -> LongtalkError:
        return LongtalkError(
            f"{self.name} leaks: {sign}. Each conversation needs a memory that starts empty. Give "
            "a class, not an instance, and have each one make a database, folder or user id of "
            "its own."
        )


class PerConversationStore(Fed):
    """A store or a memory system, which `make` makes for each conversation.

    `example` is its class, or one that was made. It is fed again in each run, since its recalls
    may depend on other modules, files of prompts or a server.
    """

    def __init__(self, name: str, example: object, make: Callable[[], object]) -> None:
        self.kind = example if isinstance(example, type) else type(example)
        self.name, self.ranks, self._make = name, isinstance(example, Store), make

    def open(self, episode: str) -> AbstractContextManager["OpenStore"]:
        return closing(OpenStore(self.name, episode, self._make))

    def _answers(self, items: Sequence[Item]) -> Iterator[dict[int, Texts]]:
        talks = _conversations(items)
        for talk in tqdm(talks, f"Feeding {self.name}", unit="conversation", delay=2, leave=False):
            with self.open(talk.episode) as store:
                answers = _feed(store, [talk], items)[0]
            yield answers


class SharedSystem(Fed):
    """One memory system that serves every conversation, through the values that it returns."""

    ranks = False

    def __init__(self, name: str, system: MemorySystem) -> None:
        self.name, self.kind, self.system = name, type(system), system

    def open(self, episode: str) -> AbstractContextManager[MemorySystem]:
        return nullcontext(self.system)

    def _answers(self, items: Sequence[Item]) -> Iterator[dict[int, Texts]]:
        talks = _conversations(items)
        first, *rest = [talks] if hasattr(self.system, "remember_many") else [[t] for t in talks]
        with failing_as(f"{self.name} failed"):
            answers, cues = _feed(self.system, first, items)
            yield answers
            yield from (_feed(self.system, batch, items)[0] for batch in rest)
            # One that keeps state in itself would now answer its first conversation otherwise.
            places = [place for due in talks[0].asked.values() for place in due][:8]
            ask = partial(recall, self.system, [cues[place] for place in places])
            now = ask()
            # But it may also draw at random, or start clean at each first session. Both are honest.
            if now == [answers[place] for place in places] or any(ask() != now for _ in range(8)):
                return
            again = _feed(self.system, talks[:1], items)[0]
        if not again.items() <= answers.items():
            raise self._leak("its recalls change with later sessions")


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
        memories = call_and_wait(system.remember_many, given)
    else:
        memories = [call_and_wait(system.remember, *pair) for pair in given]
    if any(memory is None for memory in memories):
        raise ConditionFailed(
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
        raise ConditionFailed(f"{method} must give a list of texts, but gave {answer!r:.80}.")
    return tuple(line for line in answer if line.strip())


class OpenStore:
    """A fresh store or system behind the interface of a system. It is named on error."""

    def __init__(self, name: str, episode: str, make: Callable[[], object]) -> None:
        self.name, self._episode = name, episode
        self._made = self._call("being made", construct, make)
        self._is_store = isinstance(self._made, Store)

    def remember(self, memory: Any, session: Session) -> Any:
        if not self._is_store:
            return self._call("adding", self._made.remember, memory, session)
        # The ids of a placebo's utterances would tell it from the real past.
        said = (replace(u, id=f"{session.number}:{n}") for n, u in enumerate(session.utterances, 1))
        self._call("adding", self._made.add, replace(session, utterances=tuple(said)))
        return session.number  # A store keeps its memory in itself, and None would mean empty.

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> Sequence[str]:
        if not self._is_store:
            return self._call("searching", self._made.recall, memory, context, speaker)
        query = context[-1].content if context else ""
        found = self._call("searching", self._made.search, query)
        return _checked_texts(f"{self.name}.search", found)

    def close(self) -> None:
        if hasattr(self._made, "close"):
            self._call("closing", self._made.close)

    def _call(self, doing: str, method: Callable[..., Any], *arguments: object) -> Any:
        with failing_as(f"{self.name} failed on {self._episode} while {doing}"):
            return (call_and_wait if doing == "adding" else call)(method, *arguments)
