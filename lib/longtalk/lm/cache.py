"""Results on disk, keyed by everything that affects them.

The file is safe to delete. It holds generated replies as text, which may quote a corpus. No key
holds a library's version, and no value has a checksum, so a changed byte within one goes unnoticed.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from longtalk.errors import LongtalkError, warn
from longtalk.files import cache_folder

FORMAT_VERSION = 1
PATIENCE_SECONDS = 60

Item = TypeVar("Item")
CacheChoice = bool | str | Path
_as_json = json.JSONEncoder(sort_keys=True).encode  # `dumps` would make one for each call.
diverted: ContextVar[MutableMapping[bytes, bytes] | None] = ContextVar("diverted", default=None)


def digest(*parts: Any) -> bytes:
    """A key made of bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else _as_json(part).encode()
        hasher.update(len(data).to_bytes(8, "big") + data)
    return hasher.digest()


def versioned(kind: str, version: int) -> str:
    """What opens the key of a kind of result. Version 1 was released without its number."""
    return kind if version == 1 else f"{kind} {version}"


@contextmanager
def diverted_to(results: MutableMapping[bytes, bytes]) -> Iterator[None]:
    """Within it, this mapping stands in for every cache, so that a private chat reaches none."""
    token = diverted.set(results)
    try:
        yield
    finally:
        diverted.reset(token)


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
        retry: bytes | None = None,
    ) -> list[bytes]:
        """One result for each item, computing only those that are not stored, each once.

        `compute` gets the missing items and yields batches of {index in that list: result}. Each
        batch is committed as it comes, so a killed run loses only the batch in hand. A stored
        result that equals `retry` counts as missing.
        """
        results = {key: value for key, value in self.read(keys).items() if value != retry}
        missing = {k: item for k, item in zip(keys, items, strict=True) if k not in results}
        order = list(missing)
        for batch in compute(list(missing.values())) if missing else ():
            fresh = {order[index]: value for index, value in batch.items()}
            self.write(fresh)
            results |= fresh
        return [results[key] for key in keys]

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The results that are stored, of those with these keys."""
        if (own := diverted.get()) is not None:
            found = {key: own[key] for key in keys if key in own}
            own.update(found)  # So the first map of a `ChainMap` gathers all that is in use.
            return found
        wanted = [(key,) for key in sorted(set(keys))]  # so that the index is read in order
        return dict(self._run("SELECT * FROM results WHERE key = ?", wanted))

    def write(self, results: dict[bytes, bytes]) -> None:
        """Store these results, all or none."""
        if (own := diverted.get()) is not None:
            return own.update(results)
        self._run("INSERT OR REPLACE INTO results VALUES (?, ?)", sorted(results.items()))

    def _run(self, statement: str, rows: Iterable[tuple[bytes, ...]]) -> list[tuple[bytes, bytes]]:
        """One transaction, alone and on a connection of its own.

        SQLite finds a journal by its file's name, so a connection left open on a file that is set
        aside would take the new file's journal for its own.
        """
        if self.path is None:
            return []
        try:
            path = self.path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path.with_name(f".{path.name}.lock"), PATIENCE_SECONDS)
            # In a read-only folder there can be no lock, and nothing can be set aside.
            with lock if os.access(path.parent, os.W_OK) else nullcontext():
                try:
                    with closing(sqlite3.connect(path, PATIENCE_SECONDS)) as db, db:
                        _begin(db, path)
                        return [found for row in rows for found in db.execute(statement, row)]
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    if not _is_damage(error):
                        raise
                    _set_aside(path, error)
                    return []
        except (OSError, sqlite3.DatabaseError) as error:
            raise LongtalkError(
                f"The result cache {self.path} cannot be used ({error}). Check that its disk has "
                "space and no other process holds it, or set LONGTALK_CACHE to another folder."
            ) from error


def _begin(db: sqlite3.Connection, path: Path) -> None:
    """Open a transaction on a file that is whole, and has the table."""
    [[version]] = db.execute("PRAGMA user_version")
    if version > FORMAT_VERSION:
        raise LongtalkError(f"A newer longtalk wrote the result cache {path}. Move it away.")
    # SQLite would read the missing end of a last page as zeros, and give them as results.
    [[size]] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    if path.stat().st_size < size:
        raise sqlite3.DatabaseError("it is cut short")
    db.execute("BEGIN")
    if version == 0:
        db.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _is_damage(error: Exception) -> bool:
    """Whether the file itself is at fault, and not its disk or another process.

    sqlite3 raises its base class for corruption, and cannot decode a message that quotes garbage.
    """
    corrupt = type(error) in (sqlite3.DatabaseError, UnicodeDecodeError)
    return corrupt or str(error) == "unsupported file format"


def _set_aside(path: Path, cause: Exception) -> None:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    # The journal first, so that it never lies beside a new file.
    with suppress(FileNotFoundError):
        Path(f"{path}-journal").rename(f"{aside}-journal")
    path.rename(aside)
    warn(
        f"The result cache {path} is damaged ({cause}), so its results will be computed again. It "
        f"is set aside as {aside.name}, which you may delete."
    )
