"""Finding a named corpus on disk, or fetching it from its pinned address."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError
from longtalk.files import corpus_folders

TIMEOUT_SECONDS = 30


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
        for place in places:
            if place.is_file():
                # pooch would write over it, and it may hold someone's corrections.
                if hashlib.sha256(place.read_bytes()).hexdigest() != self.sha256:
                    raise LongtalkError(
                        f"{place} is not the pinned release: its checksum differs. Delete it to "
                        "download it again, or give its path to read it as it is."
                    )
                return place
        try:
            _retrieve(self.url, places[-1], self.sha256)
        except OSError as error:
            raise CorpusUnavailable(
                f"{self.path} is not on disk, and the download failed ({error}). Save {self.url} "
                f"as data/raw/{self.path}, or as {self.path} under the folder that LONGTALK_DATA "
                "names."
            ) from error
        return places[-1]


@dataclass(frozen=True)
class Archive:
    """A corpus of many small files, which are taken from one ZIP file."""

    path: str
    """Its folder within a corpus folder."""
    url: str
    sha256: str
    """Of the kept files' `sha256sum` listing, since GitHub may pack a commit differently later."""
    members: str
    """A pattern for the ends of the wanted files' paths."""
    keeps: Callable[[bytes], bool]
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
        try:
            self._download(place / PurePosixPath(self.members).parent.name)
        except OSError as error:
            raise CorpusUnavailable(
                f"{self.path} is not on disk, and the download failed ({error}). Unpack {self.url} "
                f"into data/raw/{self.path}, or into {self.path} under the folder that "
                "LONGTALK_DATA names."
            ) from error
        return place

    def _download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Staged outside the corpus's folder, where `find` cannot take a part for the whole.
        with tempfile.TemporaryDirectory(dir=corpus_folders()[-1], prefix=".") as staging:
            packed, partial = Path(staging) / "packed.zip", Path(staging) / "files"
            _retrieve(self.url, packed, sha256=None)
            files = self._unpack(packed)
            listing = "".join(
                f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)
            )
            if hashlib.sha256(listing.encode()).hexdigest() != self.sha256:
                raise OSError("what arrived has the wrong checksum")
            partial.mkdir()
            for name, content in files.items():
                (partial / name).write_bytes(content)
            partial.replace(target)

    def _unpack(self, packed: Path) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(packed) as archive:
                paths = (PurePosixPath(name) for name in archive.namelist())
                files = ((p.name, archive.read(str(p))) for p in paths if p.match(self.members))
                return {name: content for name, content in files if self.keeps(content)}
        except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError) as error:
            raise OSError(f"what arrived cannot be unpacked: {error}") from error


@dataclass(frozen=True)
class HubFiles:
    """Files of a Hugging Face dataset, with no pinned revision or checksum."""

    path: str
    """Their folder within a corpus folder."""
    dataset: str
    files: tuple[str, ...]
    """Their paths within the dataset."""

    def fetch(self) -> list[Path]:
        """From the first folder that holds them all, or else from Hugging Face."""
        folders = [folder / self.path for folder in corpus_folders()]
        names = [PurePosixPath(file).name for file in self.files]
        for folder in folders:
            for layout in (names, self.files):  # as a user saves them, and as the hub does
                if all((folder / name).is_file() for name in layout):
                    return [folder / name for name in layout]
        from huggingface_hub import hf_hub_download

        try:
            return [
                Path(hf_hub_download(self.dataset, f, repo_type="dataset", local_dir=folders[-1]))
                for f in self.files
            ]
        except Exception as error:  # the hub's errors and its HTTP client's share no other base
            cause = one_line(str(error.__cause__ or error)) or type(error).__name__
            raise CorpusUnavailable(
                f"{self.path} is not on disk, and the download failed ({cause}). Save "
                f"{', '.join(names)} from https://huggingface.co/datasets/{self.dataset} in "
                f"data/raw/{self.path}, or in {self.path} under the folder that LONGTALK_DATA "
                "names."
            ) from error


def _retrieve(url: str, target: Path, sha256: str | None) -> None:
    """The file gets its name only once it is whole and verified. Any failure is an OSError."""
    import pooch  # it takes a while to import, and most runs download nothing

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    try:
        pooch.retrieve(url, sha256, target.name, target.parent, downloader=downloader)
    except ValueError as error:
        raise OSError("what arrived has the wrong checksum") from error
