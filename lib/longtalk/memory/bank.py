"""The memory bank: what is known of two people, and how each memory came to be."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.files import replace_text

FORMAT_VERSION = 2  # Version 1 has no dates.
Operation = Literal["add", "link", "revise", "duplicate", "prune", "unreadable"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry(Memory):
    """A memory in a bank. One that was forgotten keeps its place, with no text."""

    id: int
    """Its place in the bank, from 0."""
    session: int
    replaces: int | None = None
    follows: int | None = None
    """The entry that it carries on from, which stays in use."""
    date: datetime | None = None
    """That of its session."""


class Decision(NamedTuple):
    """What to do with one new memory."""

    operation: Operation
    target: int | None = None
    """The id of the entry that it follows on from, conflicts with or repeats."""
    text: str = ""
    """In the new memory's place. With a target it says what both do, and replaces that too."""


@dataclass(frozen=True, slots=True)
class Change:
    session: int
    operation: Operation
    text: str
    """The new memory, as it was extracted."""
    target: int | None = None


@dataclass(frozen=True)
class Bank:
    """It never changes: `after` gives a new one, in which what was replaced is kept."""

    entries: tuple[Entry, ...] = ()
    log: tuple[Change, ...] = ()

    @cached_property
    def active(self) -> tuple[Entry, ...]:
        """The entries in use, oldest first."""
        replaced = {entry.replaces for entry in self.entries}
        return tuple(entry for entry in self.entries if entry.text and entry.id not in replaced)

    def after(
        self,
        session: int,
        decisions: Iterable[tuple[Memory, Decision]],
        date: datetime | None = None,
    ) -> Self:
        """The bank with one session's memories taken in. Each touches its own target alone."""
        entries, log = list(self.entries), list(self.log)
        known, successors = {entry.id for entry in self.active}, dict[int | None, int]()
        for memory, (operation, target, merged) in decisions:
            aimed = operation in ("link", "revise", "duplicate")
            if aimed != (target in known):
                raise LongtalkError(f"Cannot {operation} a memory with the target {target}.")
            if target in successors and operation != "duplicate":
                # Another memory of this session has replaced it, and must not be written over.
                operation, target, merged = "link", successors[target], ""
            log.append(Change(session, operation, memory.text, target))
            if operation in ("add", "link", "revise"):
                about = merged or memory.text, memory.kind, memory.owner, memory.evidence
                entry = Entry(*about, id=len(entries), session=session, date=date)
                if target is not None and (operation == "revise" or merged):
                    evidence = entries[target].evidence + memory.evidence
                    entry = replace(entry, evidence=evidence, replaces=target)
                    successors[target] = entry.id
                elif operation == "link":
                    entry = replace(entry, follows=target)
                entries.append(entry)
        return type(self)(tuple(entries), tuple(log))

    def without(self, id: int) -> Self:
        """The bank with no word left of this entry, its copies and its earlier versions."""
        if id not in {entry.id for entry in self.active}:
            raise LongtalkError(f"The memory has no entry {id}.")
        gone = {entry.id for entry in self.active if entry.text == self.entries[id].text}
        for entry in reversed(self.entries):
            if entry.id in gone and entry.replaces is not None:
                gone.add(entry.replaces)
        texts = {self.entries[id].text for id in gone}
        entries = (replace(e, text="", evidence=()) if e.id in gone else e for e in self.entries)
        log = (c for c in self.log if c.target not in gone and c.text not in texts)
        # A lone entry, such as a summary, may have been made from all that the log holds.
        return type(self)(tuple(entries), tuple(log) if len(self.active) > 1 else ())

    def save(self, path: str | Path) -> None:
        replace_text(Path(path), self.to_json())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        if not Path(path).is_file():
            raise LongtalkError(f"There is no memory bank at {path}.")
        return cls.from_json(Path(path).read_bytes(), path)

    def to_json(self) -> str:
        record = {"format": FORMAT_VERSION, **asdict(self)}
        return json.dumps(record, indent=1, default=datetime.isoformat) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, path: str | Path) -> Self:
        """The bank that `to_json` wrote. An error names `path` as where the text came from."""
        try:
            record = json.loads(text)
            if record.pop("format") > FORMAT_VERSION:
                raise LongtalkError(f"{path} was written by a newer longtalk.")
            bank = cls(
                TypeAdapter(tuple[Entry, ...]).validate_python(record["entries"]),
                TypeAdapter(tuple[Change, ...]).validate_python(record["log"]),
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else repr(error)
            raise LongtalkError(f"{path} cannot be read as a memory bank: {cause}.") from error
        for place, entry in enumerate(bank.entries):
            earlier = [id for id in (entry.replaces, entry.follows) if id is not None]
            if entry.id != place or not all(0 <= id < place for id in earlier):
                raise LongtalkError(f"{path} is damaged: entry {place} has a wrong id or source.")
        return bank

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
