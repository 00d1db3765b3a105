"""`load`: from a name, a file or a folder to episodes."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from longtalk.corpora import annotated, gapchat, locomo, real_persona_chat
from longtalk.corpora.reading import SUFFIXES, Repairs, parse
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, unknown
from longtalk.files import bundled


class Reader(Protocol):
    def recognises(self, data: Any) -> bool: ...
    def read(self, data: Any, repairs: Repairs) -> list[Episode]: ...


@runtime_checkable
class Joiner(Protocol):
    """A reader that must see all its files' episodes together, as when one spans files."""

    def join(self, parts: list[Episode], repairs: Repairs) -> list[Episode]: ...


FORMATS: dict[str, Reader] = {
    "locomo": locomo,
    "gapchat": gapchat,
    "real_persona_chat": real_persona_chat,
    "annotated": annotated,
}
CORPORA: dict[str, Callable[[], list[Path]]] = {
    "locomo": lambda: [locomo.DOWNLOAD.fetch()],
    "gapchat": lambda: [download.fetch() for download in gapchat.DOWNLOADS],
    "real_persona_chat": lambda: [real_persona_chat.DOWNLOAD.fetch()],
    "sample": lambda: [bundled("data/sample")],
}


def load(source: str | PathLike[str], format: str | None = None) -> list[Episode]:
    """Read a known corpus, a file or a folder of files.

    The format is recognised by content unless `format` names it. Whatever had to be repaired or
    left out is reported in one warning.
    """
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    named = isinstance(source, str) and source in CORPORA
    paths = CORPORA[str(source)]() if named else [Path(source).expanduser()]
    if not source or not paths[0].exists():
        raise unknown("corpus, file or folder", str(source), CORPORA)
    name = str(source) if named else paths[0].resolve().name

    repairs = Repairs()
    episodes = _episodes([f for path in paths for f in _files(path, repairs)], format, repairs)
    if not episodes:
        raise LongtalkError(f"{paths[0]} holds no conversation in a JSON or YAML file.")
    require_unique_ids(episodes)
    for episode in episodes:
        dates = [session.date.replace(tzinfo=None) for session in episode.sessions if session.date]
        if dates != sorted(dates):
            repairs.note(
                "episodes whose sessions are not in date order, kept as listed", episode.id
            )
    repairs.report(name)
    return [replace(episode, corpus=name) for episode in episodes]


def checksum(episodes: Iterable[Episode]) -> str:
    """A digest of who said what, however the file was saved."""
    content = [
        (e.id, [[(u.id, u.speaker, u.text, u.caption) for u in s.utterances] for s in e.sessions])
        for e in episodes
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def require_unique_ids(episodes: list[Episode]) -> None:
    """Results are joined on these ids, so a repeated one would mix up replies."""
    groups = [("episodes", [e.id for e in episodes])]
    groups += [(f"utterances of {e.id}", [u.id for u in e.utterances]) for e in episodes]
    for what, ids in groups:
        for name, count in Counter(ids).most_common(1):
            if count > 1:
                raise LongtalkError(f"{count} {what} have the id {name!r}; ids must be unique.")


def _files(path: Path, repairs: Repairs) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = []
    for file in sorted(path.rglob("*")):
        if file.is_dir() or any(part.startswith(".") for part in file.relative_to(path).parts):
            continue
        if file.suffix.lower() in SUFFIXES:
            files.append(file)
        else:
            repairs.note("files of another type, skipped", file.name)
    return files


def _episodes(files: list[Path], format: str | None, repairs: Repairs) -> list[Episode]:
    by_reader: dict[Reader, list[Episode]] = defaultdict(list)
    for file in files:
        reader, parts = _read(file, format, repairs)
        by_reader[reader] += parts
    return [
        episode
        for reader, parts in by_reader.items()
        for episode in (reader.join(parts, repairs) if isinstance(reader, Joiner) else parts)
    ]


def _read(file: Path, format: str | None, repairs: Repairs) -> tuple[Reader, list[Episode]]:
    data = parse(file)
    format = format or next((name for name, r in FORMATS.items() if r.recognises(data)), None)
    if format is None:
        raise LongtalkError(f"{file} is in none of the known formats: {', '.join(FORMATS)}.")
    try:
        return FORMATS[format], FORMATS[format].read(data, repairs)
    except LongtalkError as error:
        raise LongtalkError(f"{file}: {error}.") from error
