"""A kept chat's folder: one SQLite file, which each turn changes in one transaction."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter

from longtalk.dialogue import Utterance
from longtalk.errors import LongtalkError

FILE, FORMAT_VERSION = "chat.sqlite", 1
_KEYS = {"header": "INTEGER", "lines": "INTEGER", "results": "BLOB"}
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
_holders: WeakValueDictionary[tuple[int, Path], "ChatFile"] = WeakValueDictionary()


@dataclass
class Header:
    """What changes only when a session ends."""

    name: str
    arguments: dict[str, Any]
    """Those of the `Chat`, as `describe` gives them."""
    left_out: list[str]
    """The names of those that are the user's own code."""
    revision: str | None
    """Of the system's folder, if it is one."""
    speakers: tuple[str, ...]
    number: int
    bank: str | None


@dataclass
class Line:
    session: int
    date: datetime | None
    utterance: Utterance
    recalled: tuple[str, ...] | None
    recalled_from: tuple[int | None, ...]


_HEADER, _LINE = TypeAdapter(Header), TypeAdapter(Line)


def holds_a_chat(folder: Path) -> bool:
    """A first save that was cut off leaves an empty file."""
    return (file := folder.expanduser() / FILE).is_file() and file.stat().st_size > 0


class ChatFile:
    """Holds a folder against other processes. Within one, the latest to open it takes it over."""

    lock: BaseFileLock

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / FILE
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if earlier := _holders.get((os.getpid(), folder)):
            earlier.lock.release()
        self.lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
        try:
            self.lock.acquire()
        except Timeout:
            raise LongtalkError(f"{folder} is open in another process. Close it there.") from None
        _holders[os.getpid(), folder] = self

    def read(self) -> tuple[Header, list[Line], dict[bytes, bytes]]:
        """The header, the lines in order, and the results: embeddings and modules' answers."""
        with self._transaction() as db:
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise LongtalkError(f"{self._path} was written by a newer longtalk.")
            if db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages do not fit together")
            [[header]] = db.execute("SELECT value FROM header")
            rows = db.execute("SELECT value FROM lines ORDER BY key")
            lines = [_LINE.validate_json(line) for [line] in rows]
            results = dict(db.execute("SELECT * FROM results"))
            return _HEADER.validate_json(header), lines, results

    def write(
        self,
        header: Header | None,
        lines: Iterable[Line],
        results: Mapping[bytes, bytes],
        *,
        anew: bool = False,
    ) -> None:
        """Add all of these, or none. With `anew`, no byte is left of what the file held."""
        rows: dict[str, list[tuple[object, bytes]]] = {
            "header": [(0, _HEADER.dump_json(header))] if header else [],
            "lines": [(None, _LINE.dump_json(line)) for line in lines],
            "results": list(results.items()),
        }
        with self._transaction() as db:
            for table, key in _KEYS.items():
                if anew:
                    db.execute(f"DROP TABLE IF EXISTS {table}")
                    db.execute(f"CREATE TABLE {table} (key {key} PRIMARY KEY, value)")
                db.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows[table])
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if not self.lock.is_locked:
            raise LongtalkError(f"This chat was closed, or {self.folder} was opened again.")
        try:
            with closing(sqlite3.connect(self._path)) as db, db:
                db.execute("PRAGMA secure_delete = ON")
                db.execute("BEGIN")
                yield db
        except (sqlite3.DatabaseError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_ERRORS):
                raise LongtalkError(
                    f"{self._path} is unchanged: {cause}. Check that its disk has room."
                ) from error
            raise LongtalkError(f"{self._path} is damaged: {cause}.") from error
