"""ChatGPT's conversations.json: each conversation is a tree, of which one branch is on show."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasPath, Field

from longtalk.corpora.chats import BRANCH, HIDDEN, Message, Part, Time, branch
from longtalk.corpora.options import Options
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source

_UNSEEN = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")
# Between U+E200 and U+E201 stands a citation, or a name or a link that is part of the sentence.
_WORDS = re.compile(
    '\ue200(?:entity\ue202\\["[^"]*", ?"((?:[^"\\\\]|\\\\.)*)"|url\ue202([^\ue201\ue202]*))'
    "[^\ue200\ue201]*\ue201"
)
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201| ?【[\\d:]+†[^【】]*】|[\ue203-\ue206]")


class _Piece(Model):
    content_type: str = ""
    text: str | None = None


class _Message(Model):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    kind: str = Field(validation_alias=AliasPath("content", "content_type"))
    parts: list[str | _Piece | None] | None = Field(
        [], validation_alias=AliasPath("content", "parts")
    )
    create_time: Time | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(Model):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(Model):
    create_time: Time
    current_node: str | None = None
    mapping: dict[str, _Node]


def recognises(source: Source) -> bool:
    return isinstance(source.first, dict) and {"mapping", "create_time"} <= source.first.keys()


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    for where, record in source.records:
        talk = validate(_Conversation, record, where)
        said = {id: node.message for id, node in talk.mapping.items() if node.message}
        times = {id: message.create_time or talk.create_time for id, message in said.items()}
        parents = {id: node.parent for id, node in talk.mapping.items()}
        shown = [id for id in branch(parents, times, talk.current_node) if id in said]
        messages = [_message(said[id], times[id]) for id in shown]
        # A large export is split into conversations-000.json and so on.
        yield Part(path, path.parent, "ChatGPT", messages + [BRANCH] * (len(said) - len(shown)))


def _message(message: _Message, time: datetime) -> Message | str:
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
    text = _WORDS.sub(lambda match: match[1] or match[2] or "", "\n".join(filter(None, texts)))
    return Message(message.role, _CITATION.sub("", text), time)
