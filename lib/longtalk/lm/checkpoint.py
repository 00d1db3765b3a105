"""Which model a name stands for, settled without loading its weights."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from longtalk.errors import LongtalkError

_used: list[dict[str, Any]] = []


def models_used() -> list[dict[str, Any]]:
    """Every model that this process has opened, for a run's record."""
    return list(_used)


def record_use(**details: Any) -> None:
    if details not in _used:
        _used.append(details)


class Checkpoint:
    """A hub model pinned to a commit, or a folder identified by its files' contents.

    `details`, such as the dtype, are recorded with it.
    """

    def __init__(
        self, name: str | PathLike[str], revision: str | None = None, **details: Any
    ) -> None:
        folder = Path(name).expanduser()
        self.local = folder.is_dir()
        self.source = str(folder.resolve() if self.local else name)
        self.name = folder.resolve().name if self.local else str(name)
        with self.explained():
            self.revision = _folder_digest(folder) if self.local else _commit(str(name), revision)
        record_use(name=self.name, revision=self.revision, **details)

    @property
    def pin(self) -> dict[str, str]:
        """The arguments that make `from_pretrained(source)` load this very revision."""
        return {} if self.local else {"revision": self.revision}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure to fetch or read the model into one line."""
        from huggingface_hub import errors

        try:
            yield
        except (OSError, ValueError, errors.EntryNotFoundError) as error:
            if isinstance(error, errors.GatedRepoError):
                cause = "it is gated. Accept its terms on huggingface.co, then run `hf auth login`"
            else:
                detail = str(error).strip().partition("\n")[0].rstrip(".")
                cause = f"{detail}. Check the name and the connection, or give a model's folder"
            raise LongtalkError(f"The model {self.source!r} cannot be loaded: {cause}.") from error


def _commit(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    # The hub's cache files each download under its commit, and answers when offline too.
    return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def _folder_digest(folder: Path) -> str:
    hasher = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            with path.open("rb") as file:
                hasher.update(relative.as_posix().encode())
                hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()
