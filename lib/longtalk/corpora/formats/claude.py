"""Claude's conversations.json."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import AliasPath, Field

from longtalk.corpora.chats import BRANCH, HIDDEN, Message, Part, Time, branch
from longtalk.corpora.options import Options
from longtalk.corpora.reading import Model, Repairs, validate
from longtalk.corpora.sources import Source


class _Block(Model):
    type: str
    text: str | None = None


class _Message(Model):
    uuid: str = ""
    parent_message_uuid: str | None = None
    sender: str
    created_at: Time
    text: str | None = None
    content: list[_Block] | None = None


class _Conversation(Model):
    account: str | None = Field(None, validation_alias=AliasPath("account", "uuid"))
    chat_messages: list[_Message]


def recognises(source: Source) -> bool:
    return isinstance(source.first, dict) and "chat_messages" in source.first


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    for where, record in source.records:
        talk = validate(_Conversation, record, where)
        shown = talk.chat_messages
        by_id = {message.uuid: message for message in shown}
        parents = {id: message.parent_message_uuid for id, message in by_id.items()}
        if by_id.keys() & parents.values():  # Older exports have no tree.
            times = {id: message.created_at for id, message in by_id.items()}
            shown = [by_id[id] for id in branch(parents, times)]
        messages = [entry for message in shown for entry in _entries(message)]
        messages += [BRANCH] * (len(talk.chat_messages) - len(shown))
        yield Part(path, talk.account or path.parent, "Claude", messages)


def _entries(message: _Message) -> Iterator[Message | str]:
    """The `text` field mixes in reasoning and notes on tools, so it serves only without blocks."""
    blocks = message.content or [_Block(type="text", text=message.text)]
    yield from (HIDDEN for block in blocks if block.type != "text")
    texts = ((block.text or "").strip() for block in blocks if block.type == "text")
    yield Message(message.sender, "\n".join(filter(None, texts)), message.created_at)
