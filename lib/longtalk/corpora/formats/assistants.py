"""ChatGPT's and Claude's exports: each conversation is a tree, of which one branch is on show."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, Field

from longtalk.corpora.chats import BRANCH, HIDDEN, Part
from longtalk.corpora.reading import UNREADABLE, Model, Repairs, readable
from longtalk.corpora.sessions import Message
from longtalk.corpora.sources import Source
from longtalk.corpora.times import Time

PORTAL_PART = re.compile(r"(Conversations_[^/\\]*-chatgpt)-\d+")
"""The name of an archive from OpenAI's privacy portal. The group is alike for one account's."""
_ROLES = {"assistant", "gpt", "chatgpt", "model", "bot", "chatbot", "ai", "claude", "bard", "bing"}
_UNSEEN = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")
_STUB = "This block is not supported on your current device yet."
_MARKUP = {
    "reasoning in <think> tags": r"(?s)\A(?:\s*<think>.*?</think>)+",
    "frames around drafts": r"(?ms)^:::writing\b[^\n]*\n(.*?)(?:^:::[ \t\r]*(?:\n|\Z)|\Z)",
    "stand-ins for tool calls": rf"```\s*{_STUB}\s*```",
    # Between U+E200 and U+E201 stands a citation, or a name or a link that is part of the sentence.
    "marks around names and links": '\ue200(?:entity\ue202\\["[^"]*", ?"((?:[^"\\\\]|\\\\.)*)"'
    "|url\ue202([^\ue201\ue202]*))[^\ue200\ue201]*\ue201",
    "citations": " ?\ue200[^\ue200\ue201]*\ue201| ?【[\\d:]+†[^【】]*】|[\ue203-\ue206]",
}
"""What an app does not show as the assistant's words. Whatever is in a group stays."""
_HAS_MARKUP = re.compile(f"<think>|:::writing|{_STUB}|[\ue200-\ue206†]")


def cleaned(role: str, text: str, repairs: Repairs) -> str:
    """An assistant's text as its user saw it, trimmed. Anyone else's stays as it is."""
    if role.lower() not in _ROLES or not _HAS_MARKUP.search(text):
        return text
    for what, pattern in _MARKUP.items():
        text, count = re.subn(pattern, lambda match: "".join(match.groups("")), text)
        repairs.note(f"{what}, removed", times=count)
    return text.strip()


def _branch(
    parents: Mapping[str, str | None], times: Mapping[str, datetime], leaf: str | None
) -> list[str]:
    """The messages of a tree from its root down to `leaf`, or else to the newest leaf.

    `parents` has every node, and `times` those that hold a message.
    """
    if leaf not in parents:
        inner = set(parents.values())
        # An empty last node is as new as the message before it.
        leaves = {
            n: times.get(n) or times.get(up or "") for n, up in parents.items() if n not in inner
        }
        leaf = max(reversed(leaves), key=lambda n: leaves[n] or datetime.min, default=None)
    nodes: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in nodes:
        nodes[leaf], leaf = None, parents[leaf]
    return [node for node in reversed(nodes) if node in times]


def _timed(entries: list[Message | str], start: datetime | None) -> list[Message | str]:
    """A message without a time, or with one that steps back, takes that of the one before."""
    times = [entry.time for entry in entries if isinstance(entry, Message)]
    candidates = [*times[:1], start, *times]
    time = next((time for time in candidates if time and time > datetime.min), None)
    if time is None:
        return [entry if isinstance(entry, str) else UNREADABLE for entry in entries]
    return [
        e if isinstance(e, str) else e._replace(time=(time := max(time, e.time))) for e in entries
    ]


class _Link(Model):
    """A node's place in its tree, which holds even if its message cannot be read."""

    id: str = Field("", validation_alias="uuid")
    parent: str | None = Field(None, validation_alias=AliasChoices("parent", "parent_message_uuid"))


class _ChatGPTPart(Model):
    content_type: str = ""
    text: str | None = None


class _ChatGPTMessage(Model):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    kind: str = Field(validation_alias=AliasPath("content", "content_type"))
    parts: list[str | _ChatGPTPart | None] | None = Field(
        [], validation_alias=AliasPath("content", "parts")
    )
    create_time: Time | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _ChatGPTNode(_Link):
    message: Any = None


class _ChatGPTConversation(Model):
    id: str | None = Field(None, validation_alias=AliasChoices("id", "conversation_id"))
    create_time: Time | None = None
    update_time: Time | None = None
    current_node: str | None = None
    mapping: dict[str, _ChatGPTNode | None]


def recognises_chatgpt(source: Source) -> bool:
    return any(
        source.has_fields("mapping", key)
        for key in ("create_time", "current_node", "conversation_id")
    )


def read_chatgpt(source: Source) -> Iterator[Part]:
    path, repairs = source.path, source.repairs
    # A large export is split into conversations-000.json and so on, or into several archives.
    account = portal[1] if (portal := PORTAL_PART.search(str(path))) else path.parent
    for talk in readable(_ChatGPTConversation, (r for _, r in source.records), path, repairs):
        nodes = {id: node for id, node in talk.mapping.items() if node}
        said = {
            id: message
            for id, node in nodes.items()
            if node.message
            for message in readable(_ChatGPTMessage, [node.message], path, repairs)
        }
        times = {id: message.create_time or datetime.min for id, message in said.items()}
        shown = _branch({id: node.parent for id, node in nodes.items()}, times, talk.current_node)
        entries = [_chatgpt_entry(said[id], times[id], repairs) for id in shown]
        entries = _timed(entries, talk.create_time or talk.update_time)
        entries += [BRANCH] * (len(said) - len(shown))
        yield Part(
            path, [account, talk.id or account], "ChatGPT", entries, conversation=talk.id or ""
        )


def _chatgpt_entry(message: _ChatGPTMessage, time: datetime, repairs: Repairs) -> Message | str:
    if (
        message.role not in ("user", "assistant")
        or message.recipient not in (None, "all")
        or message.kind not in ("text", "multimodal_text")
        or message.channel == "analysis"
        or any(map((message.metadata or {}).get, _UNSEEN))
    ):
        return HIDDEN
    texts = (
        part if isinstance(part, str) else part.text
        for part in filter(None, message.parts or ())
        if isinstance(part, str) or part.content_type == "audio_transcription"
    )
    return Message(
        message.role, cleaned(message.role, "\n".join(filter(None, texts)), repairs), time
    )


class _ClaudeBlock(Model):
    type: str = ""
    text: str | None = None


class _ClaudeMessage(_Link):
    sender: str
    created_at: Time | None = None
    text: str | None = None
    content: list[_ClaudeBlock] | None = None


class _ClaudeConversation(Model):
    uuid: str | None = None
    account: str | None = Field(None, validation_alias=AliasPath("account", "uuid"))
    created_at: Time | None = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[Any]


def recognises_claude(source: Source) -> bool:
    return source.has_fields("chat_messages")


def read_claude(source: Source) -> Iterator[Part]:
    path, repairs = source.path, source.repairs
    for talk in readable(_ClaudeConversation, (r for _, r in source.records), path, repairs):
        shown = said = list(readable(_ClaudeMessage, talk.chat_messages, path, repairs))
        links = readable(_Link, talk.chat_messages, path, Repairs())
        parents = {link.id: link.parent for link in links if link.id}
        if parents.keys() & parents.values():  # Older exports have no tree.
            by_id = {message.id: message for message in said}
            times = {id: message.created_at or datetime.min for id, message in by_id.items()}
            shown = [by_id[id] for id in _branch(parents, times, talk.current_leaf_message_uuid)]
        entries = [entry for message in shown for entry in _claude_entries(message, repairs)]
        entries = _timed(entries, talk.created_at) + [BRANCH] * (len(said) - len(shown))
        account = talk.account or path.parent
        yield Part(
            path, [account, talk.uuid or account], "Claude", entries, conversation=talk.uuid or ""
        )


def _claude_entries(message: _ClaudeMessage, repairs: Repairs) -> Iterator[Message | str]:
    """The `text` field mixes in reasoning and notes on tools, so it serves only without blocks."""
    blocks = message.content or [_ClaudeBlock(type="text", text=message.text)]
    texts = [(b.text or "").strip() for b in blocks if b.type in ("text", "voice_note")]
    yield from [HIDDEN] * (len(blocks) - len(texts))
    text = cleaned(message.sender, "\n".join(filter(None, texts)), repairs)
    yield Message(message.sender, text, message.created_at or datetime.min)
