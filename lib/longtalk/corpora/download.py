"""Finding a named corpus on disk, or fetching it from its pinned address."""

import hashlib
import shutil
import tempfile
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from longtalk.errors import LongtalkError
from longtalk.files import corpus_folders

TIMEOUT_SECONDS = 30


class CorpusUnavailable(LongtalkError):
    """A named corpus is not on disk and could not be downloaded."""


@dataclass(frozen=True)
class Download:
    path: str
    """Where the file lies within a corpus folder."""
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The verified file, downloaded if no corpus folder holds it."""
        places = [folder / self.path for folder in corpus_folders()]
        for place in places:
            if place.is_file():
                if _sha256(place) != self.sha256:
                    raise LongtalkError(
                        f"{place} is not the pinned release: its checksum differs. Delete it to "
                        "download it again, or give its path to read it as it is."
                    )
                return place
        try:
            self._download(places[-1])
        except (OSError, HTTPException) as error:
            raise CorpusUnavailable(
                f"{self.path} is not on disk, and the download failed ({error}). Save {self.url} "
                f"as data/raw/{self.path}, or as {self.path} under the folder that LONGTALK_DATA "
                "names."
            ) from error
        return places[-1]

    def _download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The file gets its real name only once it is whole and verified.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as staging:
            partial = Path(staging) / target.name
            with (
                urllib.request.urlopen(self.url, timeout=TIMEOUT_SECONDS) as response,
                partial.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
            if _sha256(partial) != self.sha256:
                raise OSError("what arrived has the wrong checksum")
            partial.replace(target)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
