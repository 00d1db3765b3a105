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
# What an app does not show as the assistant's words. Whatever is in a group stays.
_MARKUP = (
    r"(?s)\A(?:\s*<think>.*?</think>)+",
    r"(?ms)^:::writing\b[^\n]*\n(.*?)(?:^:::[ \t\r]*(?:\n|\Z)|\Z)",
    rf"```\s*{_STUB}\s*```",
    # Between U+E200 and U+E201 stands a name or a link that is part of the sentence, or a citation.
    r'\ue200(?:entity\ue202\["[^"]*", ?"((?:[^"\\]|\\.)*)"|url\ue202([^\ue201\ue202]*))'
    r"[^\ue200\ue201]*\ue201",
    r" ?\ue200[^\ue200\ue201]*\ue201| ?【[\d:]+†[^【】]*】|[\ue203-\ue206]",
)
_HAS_MARKUP = re.compile(f"<think>|:::writing|{_STUB}|[\ue200-\ue206†]")


def cleaned(role: str, text: str, repairs: Repairs) -> str:
    """An assistant's text as its user saw it, trimmed. Anyone else's stays as it is."""
    if role.lower() not in _ROLES or not _HAS_MARKUP.search(text):
        return text
    for pattern in _MARKUP:
        text, count = re.subn(pattern, lambda match: "".join(match.groups("")), text)
        repairs.note("reasoning, citations and other markup of an assistant, removed", times=count)
    return text.strip()


def _shown(
    parents: Mapping[str, str | None],
    entries: Mapping[str, Message | str],
    leaf: str | None,
    start: datetime | None,
) -> list[Message | str]:
    """A tree's messages from its root down to `leaf`, or else to the newest leaf.

    `parents` has every node, and `entries` those that hold a message. One without a time, or with
    one that steps back, takes that of the one before, or the conversation's `start`.
    """
    times = {id: entry.time for id, entry in entries.items() if isinstance(entry, Message)}
    if leaf not in parents:
        inner = set(parents.values())
        leaves = (id for id in reversed(list(parents)) if id not in inner)
        leaf = max(leaves, key=lambda id: times.get(id, datetime.min), default=None)
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:
        branch[leaf], leaf = None, parents[leaf]
    known = (times[id] for id in reversed(branch) if times.get(id, datetime.min) > datetime.min)
    time, shown = next(known, start), list[Message | str]()
    for entry in (entries[id] for id in reversed(branch) if id in entries):
        if isinstance(entry, Message):
            entry = entry._replace(time=(time := max(time, entry.time))) if time else UNREADABLE
        shown.append(entry)
    return shown + [BRANCH] * (len(entries) - len(shown))


class _Node(Model):
    """A place in a tree, which holds even if its message cannot be read."""

    uuid: str = ""
    parent: str | None = Field(None, validation_alias=AliasChoices("parent", "parent_message_uuid"))
    message: Any = None


class _Block(Model):
    type: str = Field("", validation_alias=AliasChoices("content_type", "type"))
    text: str | None = None


class _ChatGPTMessage(Model):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    kind: str = Field(validation_alias=AliasPath("content", "content_type"))
    parts: list[str | _Block | None] = Field([], validation_alias=AliasPath("content", "parts"))
    create_time: Time | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _ChatGPTConversation(Model):
    id: str | None = Field(None, validation_alias=AliasChoices("id", "conversation_id"))
    create_time: Time | None = None
    current_node: str | None = None
    mapping: dict[str, _Node | None]


def recognises_chatgpt(source: Source) -> bool:
    return any(source.has_fields("mapping", key) for key in ("create_time", "current_node"))


def read_chatgpt(source: Source) -> Iterator[Part]:
    path, repairs = source.path, source.repairs
    # A large export is split into conversations-000.json and so on, or into several archives.
    account = portal[1] if (portal := PORTAL_PART.search(str(path))) else path.parent
    for talk in readable(_ChatGPTConversation, (r for _, r in source.records), path, repairs):
        nodes = {id: node for id, node in talk.mapping.items() if node}
        entries = {
            id: _chatgpt_entry(message, repairs)
            for id, node in nodes.items()
            for message in readable(_ChatGPTMessage, filter(None, [node.message]), path, repairs)
        }
        parents = {id: node.parent for id, node in nodes.items()}
        shown = _shown(parents, entries, talk.current_node, talk.create_time)
        yield Part(path, [account, talk.id or account], "ChatGPT", shown, talk.id)


def _chatgpt_entry(message: _ChatGPTMessage, repairs: Repairs) -> Message | str:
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
        for part in filter(None, message.parts)
        if isinstance(part, str) or part.type == "audio_transcription"
    )
    text = cleaned(message.role, "\n".join(filter(None, texts)), repairs)
    return Message(message.role, text, message.create_time or datetime.min)


class _ClaudeMessage(_Node):
    sender: str
    created_at: Time | None = None
    text: str | None = None
    content: list[_Block] | None = None


class _ClaudeConversation(Model):
    uuid: str | None = None
    account: str | None = Field(None, validation_alias=AliasPath("account", "uuid"))
    created_at: Time | None = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[Any]


def read_claude(source: Source) -> Iterator[Part]:
    path, repairs = source.path, source.repairs
    for talk in readable(_ClaudeConversation, (r for _, r in source.records), path, repairs):
        said = list(readable(_ClaudeMessage, talk.chat_messages, path, repairs))
        parents = {n.uuid: n.parent for n in readable(_Node, talk.chat_messages, path, Repairs())}
        ids = [message.uuid for message in said]
        if not parents.keys() & parents.values():  # Older exports have a list, and no tree.
            ids = [str(number) for number in range(len(said))]
            parents = {id: str(int(id) - 1) for id in ids}
        entries = {id: _claude_entry(m, repairs) for id, m in zip(ids, said, strict=True)}
        shown = _shown(parents, entries, talk.current_leaf_message_uuid, talk.created_at)
        account = talk.account or path.parent
        yield Part(path, [account, talk.uuid or account], "Claude", shown, talk.uuid)


def _claude_entry(message: _ClaudeMessage, repairs: Repairs) -> Message:
    """The `text` field mixes in reasoning and notes on tools, so it serves only without blocks."""
    blocks = message.content or [_Block(type="text", text=message.text)]
    texts = [(b.text or "").strip() for b in blocks if b.type in ("text", "voice_note")]
    repairs.note(HIDDEN, times=len(blocks) - len(texts))
    text = cleaned(message.sender, "\n".join(filter(None, texts)), repairs)
    return Message(message.sender, text, message.created_at or datetime.min)
