"""Kim et al.'s EPISODE with its ablations, and the baselines that keep one summary."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from longtalk.core.stores import Cue, MemorySystem
from longtalk.dialogue import Memory, Session, Utterance, one_line
from longtalk.lm.decoding import Decoding
from longtalk.lm.prompts import Prompt
from longtalk.memory.bank import Bank, Decision
from longtalk.memory.extract import Extractor, with_short_lines
from longtalk.memory.prompted import SENTENCE_ENDS, Prompted, Task, attributed, lines
from longtalk.memory.selectors import Choice, Selector, recalled_lines
from longtalk.memory.update import Updater, update
from longtalk.words import content_words, sentences

WORDS = 120
_TITLES = ("Mr.", "Mrs.", "Ms.", "Dr.", "St.", "Jr.")
_BRIEF = f"Write one paragraph of at most {WORDS} words, in whole sentences and with names."
_SUMMARISE = Task(
    "Summarise this conversation.",
    f"Keep what happened, and what it shows of each speaker. {_BRIEF}",
    "Summary:",
    Decoding(max_tokens=160, stop=("\nend",)),
)
_COMPRESS = Task(
    "Compress these summaries of two people's conversations, oldest first, into one memory.",
    f"Portray each of them, tell how they stand to each other, and keep the main events. {_BRIEF}",
    "Memory:",
    Decoding(max_tokens=240, stop=("\nend",)),
)
_REWRITE = Task(
    "Bring the memory up to date with the new conversation.",
    f"Add what is new, correct what has changed, and keep what still holds. {_BRIEF}",
    "New memory:",
    Decoding(max_tokens=240, stop=("\nend",)),
)


class BatchedSystem:
    """A memory system that works on many conversations at once."""

    def remember_many(self, ended: Sequence[tuple[Any, Session]]) -> list[Any]:
        raise NotImplementedError

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        raise NotImplementedError

    def remember(self, memory: Any, session: Session) -> Any:
        return self.remember_many([(memory, session)])[0]

    def recall(self, memory: Any, context: Sequence[Utterance], speaker: str) -> list[str]:
        return self.recall_many([Cue(memory, context, speaker)])[0]


def everything(memory: Memory, speaker: str) -> bool:
    return True


def unshared(memory: Memory, speaker: str) -> bool:
    return memory.kind in ("persona", "personal_event")


def individual(memory: Memory, speaker: str) -> bool:
    return memory.owner in (speaker, None)


@dataclass(frozen=True)
class Framework(BatchedSystem):
    """Extracts and updates after a session, and selects before a reply. Its memory is a `Bank`.

    Without an updater, memories accumulate. `offers` says which of them a speaker may draw on.
    With `dated`, each is recalled after its session's date. A line of up to `verbatim` words is
    remembered as it was said, or not at all; the paper rewords every line.
    """

    extractor: Extractor
    selector: Selector
    updater: Updater | None
    offers: Callable[[Memory, str], bool] = everything
    name: str = "episode"
    dated: bool = False
    verbatim: int = 0

    def remember_many(self, ended: Sequence[tuple[Bank | None, Session]]) -> list[Bank]:
        sessions = [session for _, session in ended]
        extracted = self.extractor.extract(sessions)
        if self.verbatim:
            pairs = zip(extracted, sessions, strict=True)
            extracted = [with_short_lines(own, session, self.verbatim) for own, session in pairs]
        noted = [
            (bank or Bank(), replace(session, memories=tuple(memories)))
            for (bank, session), memories in zip(ended, extracted, strict=True)
        ]
        return update(noted, self.updater)

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        choices = [
            Choice(context, speaker, [m for m in bank.active if self.offers(m, speaker)])
            for bank, context, speaker in cues
        ]
        return [
            recalled_lines((choice.pool[place] for place in places), self.dated)
            for choice, places in zip(choices, self.selector.select(choices), strict=True)
        ]


class Summariser(Prompted):
    """Gives whole sentences only; an answer without one is unreadable, and gives no text.

    Corpora have summaries of single sessions alone, so a fine-tuned one can do nothing else.
    """

    def write(self, task: Task, materials: Sequence[str]) -> list[str]:
        texts = [" ".join(_whole_sentences(answer)) for answer in self._ask(task, materials)]
        for material, text in zip(materials, texts, strict=True):
            if not text:
                self._count_unreadable(material)
        return texts

    def summarise(self, sessions: Iterable[Session]) -> list[str]:
        return self.write(_SUMMARISE, [lines(session.utterances) for session in sessions])


def summary_examples(sessions: Iterable[Session]) -> Iterator[tuple[Prompt, str]]:
    """What a `Summariser` is fine-tuned on: gold summaries, or else the gold memories in a row."""
    for session in sessions:
        if summary := _gold_summary(session):
            yield _SUMMARISE.example(lines(session.utterances), summary)


def gold_summary(past: Sequence[Session]) -> str:
    """As much of these sessions' gold summaries as one memory holds, the latest first."""
    return _as_many_as_fit(_whole_sentences(" ".join(map(_gold_summary, reversed(past)))))


def _gold_summary(session: Session) -> str:
    return one_line(session.summary or " ".join(map(attributed, session.memories)))


@dataclass(frozen=True)
class _OneSummary(BatchedSystem):
    """Its bank has one entry in use, which each session revises. An unreadable answer does not."""

    summariser: Summariser

    @property
    def name(self) -> str:
        return type(self).__name__.lower() + ("_stand_in" if self.summariser.trained else "")

    def remember_many(self, ended: Sequence[tuple[Bank | None, Session]]) -> list[Bank]:
        banks, sessions = [bank or Bank() for bank, _ in ended], [session for _, session in ended]
        return list(map(_revised, banks, sessions, *self._rewrite(banks, sessions)))

    def recall_many(self, cues: Sequence[Cue]) -> list[list[str]]:
        return [[entry.text for entry in cue.memory.active] for cue in cues]

    def _rewrite(self, banks: list[Bank], sessions: list[Session]) -> tuple[list[str], list[str]]:
        """For each bank, what its log is to keep of the session, and its new memory."""
        raise NotImplementedError


class Comedy(_OneSummary):
    """Summarises each session, and compresses all the summaries into one memory.

    With a fine-tuned summariser it is a stand-in, which compresses by picking sentences.
    """

    def _rewrite(self, banks: list[Bank], sessions: list[Session]) -> tuple[list[str], list[str]]:
        latest = self.summariser.summarise(sessions)
        pairs = zip(banks, latest, strict=True)
        summaries = ["\n".join([*(change.text for change in bank.log), new]) for bank, new in pairs]
        if self.summariser.trained:
            return latest, [_widest_cover(_whole_sentences(own)) for own in summaries]
        return latest, self.summariser.write(_COMPRESS, summaries)


class Rsum(_OneSummary):
    """Rewrites its memory from the old one and the latest session.

    With a fine-tuned summariser it is a stand-in: the latest summary, and what still fits of the
    old memory.
    """

    def _rewrite(self, banks: list[Bank], sessions: list[Session]) -> tuple[list[str], list[str]]:
        before = ["".join(entry.text for entry in bank.active) for bank in banks]
        if self.summariser.trained:
            pairs = zip(self.summariser.summarise(sessions), before, strict=True)
            texts = [_as_many_as_fit(_whole_sentences(f"{new} {old}")) for new, old in pairs]
        else:
            materials = [
                f"Memory: {old or '(empty)'}\n\nConversation:\n{lines(session.utterances)}"
                for old, session in zip(before, sessions, strict=True)
            ]
            texts = self.summariser.write(_REWRITE, materials)
        return texts, texts


def _revised(bank: Bank, session: Session, logged: str, text: str) -> Bank:
    old = bank.active[0].id if bank.active else None
    decision = Decision("add" if old is None else "revise", old, text)
    taken = Memory(logged, "shared_memory"), decision if text else Decision("unreadable")
    return bank.after(session.number, [taken], session.date)


def _whole_sentences(text: str) -> list[str]:
    """Without a preamble, a small model's repeats, and the end that `max_tokens` cut off."""
    said = (line for line in text.splitlines() if not line.rstrip(" *").endswith(":"))
    found: list[str] = []
    for piece in sentences(" ".join(said)):
        # Half a sentence must not be dropped as a repeat, or as unfinished.
        if found and (found[-1].endswith(_TITLES) or not found[-1].endswith(SENTENCE_ENDS)):
            piece = f"{found.pop()} {piece}"
        found.append(piece)
    return [sentence for sentence in dict.fromkeys(found) if sentence.endswith(SENTENCE_ENDS)]


def _as_many_as_fit(offered: Iterable[str]) -> str:
    kept, room = [], WORDS
    for sentence in offered:
        if len(sentence.split()) <= room:
            kept.append(sentence)
            room -= len(sentence.split())
    return " ".join(kept)


def _widest_cover(offered: list[str]) -> str:
    """Time and again, the sentence with the most words that none so far has; kept in order."""
    left = {sentence: set(content_words(sentence)) for sentence in offered}
    kept, room = set(), WORDS
    while left := {s: new for s, new in left.items() if new and len(s.split()) <= room}:
        best = max(left, key=lambda sentence: len(left[sentence]))
        kept.add(best)
        room -= len(best.split())
        left = {sentence: new - left[best] for sentence, new in left.items()}
    return " ".join(sentence for sentence in offered if sentence in kept)


SYSTEMS: dict[str, Callable[[Any], MemorySystem]] = {
    "episode": lambda p: Framework(p.extractor, p.selector, p.updater),
    "no_shared": lambda p: Framework(p.extractor, p.selector, p.updater, unshared, "no_shared"),
    "individual": lambda p: Framework(p.extractor, p.selector, p.updater, individual, "individual"),
    "accumulation": lambda p: Framework(p.extractor, p.selector, None, name="accumulation"),
    "comedy": lambda p: Comedy(p.summariser),
    "rsum": lambda p: Rsum(p.summariser),
    "episode_tuned": lambda p: Framework(
        p.extractor, p.pi_selector, p.updater, name="episode_tuned", dated=True
    ),
}
"""Each is made from an object that has the modules as attributes, such as `Modules`."""
