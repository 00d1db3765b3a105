"""Finding a named corpus on disk, or fetching it from its pinned address."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError
from longtalk.files import corpus_folders, replace_bytes

TIMEOUT_SECONDS = 30
ReadJSON = Callable[[str], Any]


class CorpusUnavailable(LongtalkError):
    """A named corpus is not on disk and could not be downloaded."""


@dataclass(frozen=True)
class Download:
    """One file at a pinned address, with its checksum."""

    path: str
    """Where the file lies within a corpus folder."""
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The verified file, downloaded if no corpus folder holds it."""
        places = [folder / self.path for folder in corpus_folders()]
        for place in filter(Path.is_file, places):
            return _verified(place, self.sha256)
        self._download(places[-1])
        return places[-1]

    def _download(self, place: Path) -> None:
        with _or_unavailable(self.path, f"what {self.url} holds"):
            _retrieve(self.url, place, self.sha256)


@dataclass(frozen=True)
class Reshaped(Download):
    """JSON Lines that are made from JSON files under `url`. The checksum is that of the result."""

    records: Callable[[ReadJSON], Iterable[object]]
    """Takes a function that reads one of those files by its path."""

    def _download(self, place: Path) -> None:
        copy = f"a copy that longtalk made from {self.url} on another machine"
        with _or_unavailable(self.path, copy), tempfile.TemporaryDirectory() as staging:

            def read(path: str) -> Any:
                _retrieve(f"{self.url}/{path}", file := Path(staging, path), None)
                return json.loads(file.read_bytes())

            lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in self.records(read))
            _require_checksum(content := "".join(lines).encode(), self.sha256)
            replace_bytes(place, content)


@dataclass(frozen=True)
class Archive:
    """A corpus of many small files, which are taken from one archive."""

    path: str
    """Its folder within a corpus folder."""
    url: str
    sha256: str
    """Of the archive. With `keeps`, of the kept files' `sha256sum` listing instead, since GitHub
    may pack a commit differently later."""
    members: str
    """A pattern for the ends of the wanted files' paths."""
    keeps: Callable[[bytes], bool] | None = None
    """Chooses among those by content."""

    def find(self) -> Path | None:
        """The first folder that holds any of it, unchecked: a user may keep a part, or all."""
        places = (folder / self.path for folder in corpus_folders())
        return next((p for p in places if any(p.rglob(PurePosixPath(self.members).name))), None)

    def fetch(self) -> Path:
        """The folder, downloaded and verified if no corpus folder holds it."""
        if found := self.find():
            return found
        place = corpus_folders()[-1] / self.path
        with _or_unavailable(self.path, f"what {self.url} holds"):
            place.mkdir(parents=True, exist_ok=True)
            # Staged outside the corpus's folder, where `find` cannot take a part for the whole.
            with tempfile.TemporaryDirectory(dir=place.parent, prefix=".") as staging:
                pin = None if self.keeps else self.sha256
                paths = map(Path, _retrieve(self.url, Path(staging, "all"), pin, unpack=True))
                kept = sorted(filter(self._keep_or_delete, paths))
                listing = "".join(f"{_sha256(path)}  {path.name}\n" for path in kept)
                if not pin:
                    _require_checksum(listing.encode(), self.sha256)
                top = Path(os.path.commonpath([path.parent for path in kept]))
                top.replace(place / top.name)
        return place

    def _keep_or_delete(self, path: Path) -> bool:
        if not path.match(self.members) or (self.keeps and not self.keeps(path.read_bytes())):
            path.unlink()
        return path.exists()


@dataclass(frozen=True)
class HubFiles:
    """Files of a Hugging Face dataset."""

    path: str
    """Their folder within a corpus folder."""
    dataset: str
    files: Mapping[str, str | None]
    """Their paths within the dataset, each with its checksum if that is known."""
    revision: str | None = None

    def fetch(self) -> list[Path]:
        """From the first folder that holds them all, or else from Hugging Face."""
        return list(map(_verified, self._find() or self._download(), self.files.values()))

    def _find(self) -> list[Path]:
        for folder in corpus_folders():
            as_on_hub = [folder / self.path / file for file in self.files]
            for paths in ([folder / self.path / path.name for path in as_on_hub], as_on_hub):
                if all(map(Path.is_file, paths)):
                    return paths
        return []

    def _download(self) -> list[Path]:
        from huggingface_hub import hf_hub_download

        folder = corpus_folders()[-1] / self.path
        fetch = partial(hf_hub_download, self.dataset, repo_type="dataset", revision=self.revision)
        address = f"{', '.join(self.files)} of https://huggingface.co/datasets/{self.dataset}"
        with _or_unavailable(self.path, f"what {address} holds"):
            return [Path(fetch(file, local_dir=folder)) for file in self.files]


def _verified(place: Path, sha256: str | None) -> Path:
    """A file that differs is not replaced, since it may hold someone's corrections."""
    if sha256 and _sha256(place) != sha256:
        raise LongtalkError(
            f"{place} is not the pinned release: its checksum differs. Delete it to download it "
            "again, or give its path to read it as it is."
        )
    return place


def _require_checksum(content: bytes, sha256: str) -> None:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError("what arrived has the wrong checksum")


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def _or_unavailable(path: str, wanted: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The errors of HTTP clients and of unpacking share no other base.
        raise CorpusUnavailable(
            f"{path} is not on disk, and the download failed "
            f"({one_line(str(error.__cause__ or error))}). Put {wanted} at "
            f"data/raw/{path}, or at {path} under the folder that LONGTALK_DATA names."
        ) from error


def _retrieve(url: str, target: Path, sha256: str | None, unpack: bool = False) -> list[str]:
    """The file gets its name only once it is verified. With `unpack`, returns what it holds."""
    import pooch  # it takes a while to import, and most runs download nothing

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    processor = (pooch.Unzip() if url.endswith(".zip") else pooch.Untar()) if unpack else None
    return pooch.retrieve(url, sha256, target.name, target.parent, processor, downloader)
