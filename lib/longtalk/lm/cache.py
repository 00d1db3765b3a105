"""Results on disk, keyed by everything that affects them."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from longtalk.errors import LongtalkError
from longtalk.files import cache_folder

FORMAT_VERSION = 1
PATIENCE_SECONDS = 60

Item = TypeVar("Item")
CacheChoice = bool | str | Path


def digest(*parts: Any) -> bytes:
    """A key made of bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(len(data).to_bytes(8, "big") + data)
    return hasher.digest()


class ResultCache:
    """A SQLite table from key to bytes, which several processes may share.

    `where` is True for the user's cache folder, False for no cache, or a file.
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
        with self._connection() as db:
            results = {
                key: row[0]
                for key in set(keys)
                if (row := db.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone())
            }
            missing = {k: item for k, item in zip(keys, items, strict=True) if k not in results}
            order = list(missing)
            for batch in compute(list(missing.values())) if missing else ():
                fresh = {order[index]: value for index, value in batch.items()}
                with db:
                    db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", fresh.items())
                results |= fresh
        return [results[key] for key in keys]

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from error
        try:
            with closing(sqlite3.connect(self.path or ":memory:", PATIENCE_SECONDS)) as db:
                self._prepare(db)
                yield db
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise self._unusable(f"a newer longtalk wrote it, in format {version}")
        if version == 0:
            db.executescript(f"""
                BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT;
            """)

    def _unusable(self, cause: object) -> LongtalkError:
        return LongtalkError(
            f"The result cache {self.path} cannot be used ({cause}). Move it away, or set "
            "LONGTALK_CACHE to another folder."
        )
