"""After a session: what in it is worth remembering."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from longtalk.dialogue import Memory, MemoryKind, Session, Utterance
from longtalk.errors import require_count
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import Prompt
from longtalk.memory.prompted import SENTENCE_ENDS, Prompted, Task, lines, listed, sentence
from longtalk.words import content_words, sentences, split_words

_TASK = Task(
    "List what is worth remembering from this conversation.",
    "Put each memory on a line of its own, as one sentence that uses names and ends in a full "
    "stop. Begin the line with one of these, with a speaker's name in place of NAME:\n"
    "persona of NAME: for a lasting trait, such as work, family or taste\n"
    "event of NAME: for something passing, such as a plan or an illness\n"
    "shared memory: for something that the two lived through before this conversation\n"
    "mutual event: for something of weight that they do together during it\n"
    "Write only what the conversation supports, and leave out a kind that has nothing. If there is "
    "nothing at all, write: none",
    "Memories:",
    Decoding(max_tokens=768, stop=("\nend",)),
)
_SPLIT = Task(
    "Rewrite this memory as separate facts.",
    "Put each on a line that begins with a dash, as a whole sentence with names and a full stop. "
    "Keep together what makes no sense apart, and add nothing. One fact stays one line.",
    "Facts:",
    Decoding(max_tokens=192, stop=("\nend",)),
)
_HEADINGS: dict[MemoryKind, str] = {
    "persona": "persona of {}",
    "personal_event": "event of {}",
    "shared_memory": "shared memory",
    "mutual_event": "mutual event",
}
_TOKENS_PER_UTTERANCE = 32
_NOTHING = re.compile(
    r"(none|nothing)( \w+){0,2}|n/?a|(there (is|are) )?no (\w+ )?(shared|mutual|persona|event).*",
    re.IGNORECASE,
)
_FIRST_PERSON = frozenset(["i", "me", "my", "mine", "we", "us", "our"])
Part = Sequence[Utterance]


class Extractor(Protocol):
    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]: ...


class PromptedExtractor(Prompted):
    """Reads `span` utterances at a time, as a small model must; None is the whole session.

    A memory's evidence is all that was read together. A line that cannot be read gives no memory.
    """

    def __init__(
        self, generator: Generator, trained: bool | None = None, *, span: int | None = None
    ) -> None:
        super().__init__(generator, trained)
        self.span = span
        most = _TOKENS_PER_UTTERANCE * max(span, 3) if span else _TASK.decoding.max_tokens
        self._task = replace(_TASK, decoding=replace(_TASK.decoding, max_tokens=most))

    def extract(self, sessions: Sequence[Session]) -> list[list[Memory]]:
        parts = [_parts(session, self.span) for session in sessions]
        materials = [lines(part) for own in parts for part in own]
        patterns = [_pattern(s) for s, own in zip(sessions, parts, strict=True) for _ in own]
        answers = iter(self._ask(self._task, materials, patterns))
        found = []
        for session, own in zip(sessions, parts, strict=True):
            speakers = {u.speaker for u in session.utterances}
            found.append([m for part in own for m in self._read(next(answers), part, speakers)])
        return found

    def _read(self, answer: str, part: Part, speakers: set[str]) -> list[Memory]:
        headings = {
            heading.format(speaker): (kind, speaker if "{}" in heading else None)
            for kind, heading in _HEADINGS.items()
            for speaker in speakers
        }
        choices = "|".join(f"({re.escape(heading)})" for heading in headings)
        pattern = re.compile(rf"[-*•\d.)\s]*(?:{choices})\**:\**\s*(\S.*)", re.IGNORECASE)
        written = [line.strip() for line in answer.splitlines() if line.strip()] or [""]
        memories = []
        for line in written:
            match = pattern.fullmatch(line)
            *named, text = match.groups() if match else (None, line)
            if _NOTHING.fullmatch(text.strip(" *()[].")):
                continue
            # Only the last line can have been cut off.
            if not match or (line is written[-1] and not text.endswith(SENTENCE_ENDS)):
                self._count_unreadable(lines(part))
            else:
                kind, owner = next(v for v, n in zip(headings.values(), named, strict=True) if n)
                memories.append(Memory(text, kind, owner, tuple(u.id for u in part)))
        return list(dict.fromkeys(memories))


class PromptedSplitter(Prompted):
    """Rewrites each memory as single facts. After an unreadable answer it stays whole."""

    def split(self, memories: Sequence[Memory]) -> list[list[str]]:
        texts, found = [memory.text for memory in memories], []
        answers = self._ask(_SPLIT, texts, [listed(["- "])] * len(texts))
        for text, answer in zip(texts, answers, strict=True):
            written = [line.strip() for line in answer.splitlines() if line.strip()]
            facts = [m[1] for line in written if (m := re.fullmatch(r"[-*•] *(\w.*)", line))]
            whole = 0 < len(facts) == len(written) and facts[-1].endswith(SENTENCE_ENDS)
            if not whole:
                self._count_unreadable(text)
            found.append(facts if whole else [text])
        return found


def with_short_lines(memories: Sequence[Memory], session: Session, words: int) -> list[Memory]:
    """Each line of up to `words` words stands in place of the memories that were drawn from it.

    A small extractor garbles such lines, so that "My cat is called Miso" becomes "Bob is a cat",
    or passes over them. So one in which a speaker tells of themselves is kept in any case.
    """
    sources = [source_of(memory, session) for memory in memories]
    short = [u for u in session.utterances if len(u.text.split()) <= words]
    kept = [u for u in short if u in sources or any(map(is_about_oneself, sentences(u.text)))]
    others = [memory for memory, u in zip(memories, sources, strict=True) if u not in kept]
    return others + [Memory(u.line, "persona", u.speaker, (u.id,)) for u in kept]


def extraction_examples(
    sessions: Iterable[Session], span: int | None = None
) -> Iterator[tuple[Prompt, str]]:
    """What a `PromptedExtractor` of that span is fine-tuned on, from gold memories."""
    for session in sessions:
        parts = _parts(session, span)
        homes = [_home(memory, parts) for memory in session.memories] if parts else []
        for index, part in enumerate(parts):
            answer = "\n".join(
                f"{_HEADINGS[memory.kind].format(memory.owner)}: {sentence(memory.text)}"
                for memory, home in zip(session.memories, homes, strict=True)
                if home == index
            )
            yield _TASK.example(lines(part), answer or "none")


def is_about_oneself(text: str) -> bool:
    """Whether a sentence is in the first person, and no question."""
    return not text.endswith("?") and not _FIRST_PERSON.isdisjoint(split_words(text))


def _pattern(session: Session) -> str:
    speakers = {u.speaker for u in session.utterances}
    return "none|" + listed(f"{h.format(name)}: " for h in _HEADINGS.values() for name in speakers)


def _parts(session: Session, span: int | None) -> list[Part]:
    if span is not None:
        require_count("span", span)
    said, step = session.utterances, span or len(session.utterances) or 1
    return [said[start : start + step] for start in range(0, len(said), step)]


def _home(memory: Memory, parts: list[Part]) -> int:
    """Of the parts with its evidence, or else of all, the one with most of its words."""
    words = set(content_words(memory.text))
    fits = [
        (any(u.id in memory.evidence for u in part), len(words & set(content_words(lines(part)))))
        for part in parts
    ]
    return fits.index(max(fits))


def source_of(memory: Memory, session: Session) -> Utterance:
    """Of its evidence, or else of all the session, the utterance with most of its words."""
    cited = [u for u in session.utterances if u.id in memory.evidence] or session.utterances
    words = set(content_words(memory.text))
    return max(cited, key=lambda u: len(words.intersection(content_words(u.line))))
