"""Which model a name stands for, settled without loading its weights."""

import errno
import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import huggingface_hub as hub
from huggingface_hub import errors
from safetensors import SafetensorError

from longtalk import __version__
from longtalk.errors import LongtalkError
from longtalk.lm.cache import ResultCache, digest
from longtalk.usage import announce

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

RECORD, RECORD_FORMAT = "longtalk.json", 1
"""The file, in a trained model's folder, that says how it was made."""
HELD_BASE = ".base"
"""In a saved system, an adapter's local base model lies in this folder, which no digest covers."""
# What the loaders read: weights, configurations and vocabularies. A log beside them may change.
_LOADED = (".safetensors", ".bin", ".json", ".txt", ".model")
_CLOCK_TICK_SECONDS = 2  # of the coarsest file systems
_CAUSES = {
    errors.GatedRepoError: "it is gated. Accept its terms on huggingface.co, then run "
    "`hf auth login`",
    errors.RepositoryNotFoundError: "it is neither a folder nor a model on the hub. Check the "
    "name; for a private model, run `hf auth login`",
    errors.HFValidationError: "it is neither a folder nor a name such as 'owner/model'",
    errors.RevisionNotFoundError: "the hub has no such revision of it",
    errors.LocalEntryNotFoundError: "it is not on disk, and the hub cannot be reached. Check the "
    "connection and HF_HUB_OFFLINE, or give a model's folder",
    SafetensorError: "its weights are damaged. Delete them, then download or train it again",
}


def read_record(folder: Path) -> dict[str, Any]:
    """How longtalk trained the model in this folder; empty if it did not."""
    path = folder / RECORD
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else {}
        newer = record and record["format"] > RECORD_FORMAT
    except (ValueError, TypeError, KeyError) as error:
        raise LongtalkError(f"{path} is damaged. Move its folder away to train again.") from error
    if newer:
        raise LongtalkError(f"{path} was written by a newer longtalk.")
    return record


def adapter_base(folder: Path) -> tuple[str, str | None] | None:
    """If the folder holds a peft adapter, its base model's name and revision."""
    path = folder / "adapter_config.json"
    if not path.is_file():
        return None
    if held := next((folder / HELD_BASE).glob("*/config.json"), None):
        return str(held.parent), None
    try:
        config = json.loads(path.read_bytes())
        return str(config["base_model_name_or_path"]), config.get("revision")
    except (ValueError, TypeError, KeyError) as error:
        raise LongtalkError(f"{path} does not name the adapter's base model.") from error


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
            self._files = _file_digests(folder) if self.local else {}
            if self.local:
                listing = b"".join(name.encode() + own for name, own in self._files.items())
                self.revision = hashlib.sha256(listing).hexdigest()
            else:  # The hub's cache files each download under its commit, and answers offline too.
                config = hub.hf_hub_download(self.source, "config.json", revision=revision)
                self.revision = Path(config).parent.name
        self.record = read_record(folder) if self.local else {}
        announce("models", {"name": self.name, "revision": self.revision, **details})

    @property
    def pin(self) -> dict[str, str]:
        """The arguments that make `from_pretrained(source)` load this very revision."""
        return {} if self.local else {"revision": self.revision}

    @property
    def has_tokenizer(self) -> bool:
        """An adapter has one of its own if it was saved with added tokens."""
        return bool(self.file("tokenizer_config.json"))

    def config(self) -> "PreTrainedConfig":
        from transformers import AutoConfig

        with self.explained():
            return AutoConfig.from_pretrained(self.source, trust_remote_code=False, **self.pin)

    def fact(self, name: str, cache: ResultCache, find: Callable[[], str]) -> str:
        """What `find` learns from transformers. It is cached, as that takes seconds to import."""
        key = digest(
            name, self.revision, __version__, *map(version, ["transformers", "tokenizers"])
        )
        return cache.fetch([key], [name], lambda _: [{0: find().encode()}])[0].decode()

    def file(self, name: str) -> Path | None:
        """One of the model's files, fetched if need be; None if it has no such file."""
        if self.local:
            return path if (path := Path(self.source, name)).is_file() else None
        # The hub's cache also remembers which files do not exist, so this works offline.
        if known := hub.try_to_load_from_cache(self.source, name, revision=self.revision):
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(hub.hf_hub_download(self.source, name, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None

    def require_unchanged(self) -> None:
        """Results are cached under the revision found at first, so ask this before computing any.

        The weights load later, and then stay mapped to their file: a copy over it changes them.
        """
        then = {name: own for name, own in self._files.items() if name.endswith(_LOADED)}
        with self.explained():
            now = _file_digests(Path(self.source), _LOADED) if self.local else {}
        if now != then:
            raise LongtalkError(
                f"{self.name} was saved or trained again since it was opened. Open it anew."
            )

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Read the weights within this: it explains a failure, and refuses a changed folder."""
        self.require_unchanged()
        with self.explained():
            yield
        self.require_unchanged()  # another process may have saved meanwhile

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure to fetch or read the model into one line."""
        unread = OSError, ValueError, ImportError, errors.EntryNotFoundError, SafetensorError
        try:
            yield
        except unread as error:
            cause = _cause_and_remedy(error)
            raise LongtalkError(f"The model {self.source!r} cannot be loaded: {cause}.") from error


def _cause_and_remedy(error: BaseException) -> str:
    link: BaseException | None = error
    while link:  # transformers wraps the hub's errors in its own
        if getattr(link, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return "there is no room for it. Free some space, or set HF_HOME to another disk"
        for kind, cause in _CAUSES.items():
            if isinstance(link, kind):
                return cause
        link = link.__cause__
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which longtalk does not run. Serve it as an Endpoint"
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    # Only a failure to read can come from the network.
    if isinstance(error, ValueError | ImportError):
        return detail
    return f"{detail}. Check the name and the connection, or give a model's folder"


def _file_digests(folder: Path, endings: str | tuple[str, ...] = "") -> dict[str, bytes]:
    """By relative path, for the files that are not hidden and have one of these endings."""
    digests = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and name.endswith(endings) and "/." not in f"/{name}":
            status = path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            # A file that was written just now could be written again without its times changing.
            fresh = abs(time.time() - status.st_mtime) < _CLOCK_TICK_SECONDS
            digests[name] = _sha256(path) if fresh else _known_sha256(path.resolve(), stamp)
    return digests


@cache
def _known_sha256(path: Path, stamp: tuple[int, ...]) -> bytes:
    """Gigabytes are read again only if the file system says that they were touched."""
    return _sha256(path)


def _sha256(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
