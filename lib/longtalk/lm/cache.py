"""Results on disk, keyed by everything that affects them.

The file is safe to delete. It holds generated replies as text, which may quote a corpus. No key
holds a library's version, and no value has a checksum, so a changed byte within one goes unnoticed.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from longtalk.errors import LongtalkError, warn
from longtalk.files import cache_folder

FORMAT_VERSION = 1
PATIENCE_SECONDS = 60
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Wait for the process that holds it",
    sqlite3.SQLITE_FULL: "Free some space on its disk",
    sqlite3.SQLITE_IOERR: "Check that its disk has space",
}

Item = TypeVar("Item")
Result = TypeVar("Result")
CacheChoice = bool | str | Path


def digest(*parts: Any) -> bytes:
    """A key made of bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(len(data).to_bytes(8, "big") + data)
    return hasher.digest()


def versioned(kind: str, version: int) -> str:
    """What opens the key of a kind of result. Version 1 was released without its number."""
    return kind if version == 1 else f"{kind} {version}"


class ResultCache:
    """A SQLite table from key to bytes, which several processes may share.

    `where` is True for the user's cache folder, False for no cache, or a file. A damaged file is
    set aside, with a warning, and a new one begun.
    """

    def __init__(self, where: CacheChoice = True) -> None:
        if isinstance(where, bool):
            self.path = cache_folder() / "results.sqlite" if where else None
        else:
            self.path = Path(where).expanduser()

    def fetch(
        self,
        keys: Sequence[bytes],
        items: Sequence[Item],
        compute: Callable[[list[Item]], Iterable[dict[int, bytes]]],
    ) -> list[bytes]:
        """One result for each item, computing only those that are not stored, each once.

        `compute` gets the missing items and yields batches of {index in that list: result}. Each
        batch is committed as it comes, so a killed run loses only the batch in hand.
        """
        results = self.read(keys)
        missing = {k: item for k, item in zip(keys, items, strict=True) if k not in results}
        order = list(missing)
        for batch in compute(list(missing.values())) if missing else ():
            fresh = {order[index]: value for index, value in batch.items()}
            self.write(fresh)
            results |= fresh
        return [results[key] for key in keys]

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The results that are stored, of those with these keys."""
        return self._use(partial(_read, keys)) or {}

    def write(self, results: dict[bytes, bytes]) -> None:
        self._use(partial(_write, results))

    def _use(self, action: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """One read or write, alone and on a connection of its own.

        SQLite finds a journal by its file's name, so a connection left open on a file that is set
        aside would take the new file's journal for its own.
        """
        if self.path is None:
            return None
        try:
            path = self.path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            with _turn(path):
                try:
                    return self._attempt(path, action)
                except _Damaged as cause:
                    warn(
                        f"The result cache {self.path} is damaged ({cause}), so its results will "
                        f"be computed again. It is set aside as {_set_aside(path).name}, which you "
                        "may delete."
                    )
                    return self._attempt(path, action)
        except Timeout as error:
            raise self._unusable("it is locked", sqlite3.SQLITE_BUSY) from error
        except (OSError, sqlite3.DatabaseError) as error:
            raise self._unusable(error, _code(error)) from error

    def _attempt(self, path: Path, action: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            with closing(sqlite3.connect(path, PATIENCE_SECONDS)) as db:
                self._prepare(db, path)
                return action(db)
        except UnicodeDecodeError as error:  # SQLite's own message quotes the garbage
            raise _Damaged("its schema is garbled") from error
        except sqlite3.DatabaseError as error:
            corrupt = _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            # Garbage in one field of the header gets no code of its own.
            if corrupt or str(error) == "unsupported file format":
                raise _Damaged(error) from error
            raise

    def _prepare(self, db: sqlite3.Connection, path: Path) -> None:
        version, pages, page_size = (
            db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("user_version", "page_count", "page_size")
        )
        if version > FORMAT_VERSION:
            raise self._unusable(f"a newer longtalk wrote it, in format {version}")
        # SQLite would read the missing end of a last page as zeros, and give them as results.
        if path.stat().st_size < pages * page_size:
            raise _Damaged("it is cut short")
        if version == 0:
            db.executescript(f"""
                BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT;
            """)

    def _unusable(self, cause: object, code: int = 0) -> LongtalkError:
        return LongtalkError(
            f"The result cache {self.path} cannot be used ({cause}). "
            f"{_REMEDIES.get(code, 'Move it away')}, or set LONGTALK_CACHE to another folder."
        )


class _Damaged(sqlite3.DatabaseError):
    """The file itself is at fault, and not its disk or another process."""


def _read(keys: Sequence[bytes], db: sqlite3.Connection) -> dict[bytes, bytes]:
    db.execute("BEGIN")  # or each key would lock the file anew
    return {
        key: row[0]
        for key in set(keys)
        if (row := db.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone())
    }


def _write(results: dict[bytes, bytes], db: sqlite3.Connection) -> None:
    with db:
        db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", results.items())


def _code(error: Exception) -> int:
    """SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _turn(path: Path) -> ExitStack:
    """Sole use of the file, unless its folder is read-only: then it cannot be set aside either."""
    held = ExitStack()
    if os.access(path.parent, os.W_OK):
        lock = FileLock(path.with_name(f".{path.name}.lock"))
        held.enter_context(lock.acquire(PATIENCE_SECONDS, poll_interval=0.005))
    return held


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    # The journal first, so that it never lies beside a new file.
    with suppress(FileNotFoundError):
        Path(f"{path}-journal").rename(f"{aside}-journal")
    return path.rename(aside)
