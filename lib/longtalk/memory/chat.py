"""A conversation in progress. Replies only read the memory; it is managed when a session ends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from longtalk.core.prompts import as_lines, build_prompt
from longtalk.core.stores import Cue, MemorySystem, recall, remember
from longtalk.dialogue import Reply, Session, Utterance
from longtalk.errors import unknown
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.prompts import Prompt, continuation


@dataclass(frozen=True)
class Responder:
    """Writes a reply with the recalled lines as a cue just before it."""

    generator: Generator
    decoding: Decoding = field(default_factory=Decoding)
    max_context: int | None = None

    def respond(self, cases: Iterable[tuple[Reply, Sequence[str]]]) -> list[str]:
        prompts = [_prompt(reply, lines, self.max_context) for reply, lines in cases]
        return self.generator.generate(prompts, self.decoding)


def response_example(
    reply: Reply, lines: Sequence[str], max_context: int | None = None
) -> tuple[Prompt, str]:
    """What a responder is fine-tuned on."""
    return _prompt(reply, lines, max_context), continuation(reply.utterance.text)


def _prompt(reply: Reply, lines: Sequence[str], max_context: int | None) -> Prompt:
    return build_prompt(reply, as_lines(lines), max_context=max_context, layout="before_reply")


@dataclass
class Chat:
    """`say` and `reply` add to the open session, and `end_session` hands it to the system."""

    system: MemorySystem
    speakers: Sequence[str]
    memory: Any = None
    number: int = 1
    """Of the open session."""
    sessions: list[Session] = field(default_factory=list)
    context: list[Utterance] = field(default_factory=list)
    recalled: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By the id of each generated utterance, the lines that were put before it."""

    def say(self, speaker: str, text: str, caption: str = "") -> Utterance:
        self.context.append(self._next(speaker, text, caption))
        return self.context[-1]

    def reply(self, speaker: str, responder: Responder) -> str:
        return speak([(self, speaker)], responder)[0]

    def end_session(self) -> None:
        end_sessions([self])

    def _next(self, speaker: str, text: str = "", caption: str = "") -> Utterance:
        if speaker not in self.speakers:
            raise unknown("speaker", speaker, self.speakers)
        id = f"D{self.number}:{len(self.context) + 1}"
        return Utterance(id, speaker, text, caption)


def speak(turns: Sequence[tuple[Chat, str]], responder: Responder) -> list[str]:
    """`reply` in several chats of one system at once."""
    lines = recall(turns[0][0].system, [Cue(c.memory, c.context, who) for c, who in turns])
    replies = [Reply("", (*c.speakers,), 0, c._next(who), (*c.context,), ()) for c, who in turns]
    texts = responder.respond(zip(replies, lines, strict=True))
    for (chat, who), text, shown in zip(turns, texts, lines, strict=True):
        chat.recalled[chat.say(who, text).id] = shown
    return texts


def end_sessions(chats: Sequence[Chat]) -> None:
    """`end_session` in several chats of one system at once. If it fails, they all stay open."""
    ended = [(chat.memory, Session(chat.number, tuple(chat.context))) for chat in chats]
    memories = remember(chats[0].system, ended)
    for chat, (_, session), memory in zip(chats, ended, memories, strict=True):
        chat.memory, chat.context, chat.number = memory, [], chat.number + 1
        chat.sessions.append(session)
