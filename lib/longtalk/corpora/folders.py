"""Reading a file, a folder or an archive: which files are the corpus, and which lie beside it."""

import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from longtalk.corpora.chats import SERVICES, ExportedChat, whole_chats
from longtalk.corpora.formats import FORMATS, SUPPORTED, recognise
from longtalk.corpora.formats.assistants import PORTAL_PART
from longtalk.corpora.reading import WORKBOOKS, LacksColumns, Repairs, UnknownFormat, require_within
from longtalk.corpora.sources import (
    EXCEL,
    JSON,
    YAML,
    File,
    Options,
    Source,
    open_source,
    suffix,
    unpacked,
)
from longtalk.corpora.spreadsheet import frame_records
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError

_SUFFIXES = (*JSON, *YAML, *EXCEL, ".csv", ".tsv", ".parquet", ".txt", ".fountain", ".spmd")
_QUESTIONS = re.compile(r"(?:(.+)\.)?questions\.(?:csv|tsv|jsonl?|parquet)(?:\.gz)?", re.IGNORECASE)
# A README may list the columns and so pass for a table, as may whatever was uploaded to ChatGPT.
_IGNORED = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog)([._-]\w+)?\.txt|Files_.*-files-\d+\.zip", re.I
)
_MOST_NESTED = 3  # archives within one another


class Found(NamedTuple):
    """What some files hold. `place` names them in a message."""

    place: str
    episodes: list[Episode]
    chats: list[ExportedChat]
    """Those of an export, which become episodes once they are chosen."""
    questions: list[tuple[File, str]]
    """Each table of questions, with the name of the file that it is for, or the id of its chat."""


@dataclass
class _Attempt:
    """What came of one file. Whether it counts may depend on the others."""

    file: File
    format: str = ""
    parts: list[Any] = field(default_factory=list)
    repairs: Repairs = field(default_factory=Repairs)
    error: LongtalkError | None = None


def read_frame(frame: object, format: str | None, options: Options, repairs: Repairs) -> Found:
    """What a DataFrame holds, with each row read as a record."""
    path = Path("DataFrame")
    source = Source(path, options, repairs, path.name).with_records(frame_records(frame, path.name))
    # A frame without rows has no format to recognise.
    format, source = recognise(source, format or (None if source.samples else "table"))
    attempt = _Attempt(File(path), format, list(FORMATS[format].read(source)))
    return _gathered(path, [attempt], [], repairs)


def read_paths(
    paths: Sequence[Path],
    format: str | None,
    table: Path | None,
    options: Options,
    repairs: Repairs,
) -> Found:
    """What these files, folders and ZIP archives hold together, with the questions beside them.

    A file that is named here must be readable. Within a folder or an archive, side files are
    skipped and counted. `table` is a file of questions that the user gave, and so no part of the
    corpus.
    """
    attempts, questions = [], []
    for path in paths:
        if not path.is_dir():
            stem = unpacked(path).stem
            named = ((p, _QUESTIONS.fullmatch(p.name)) for p in sorted(path.parent.glob("*")))
            questions += [(File(p), stem) for p, match in named if match and match[1] == stem]
        if not path.is_dir() and not _is_archive(path):
            attempts.append(attempt := _Walk(path.parent, format, options).attempt(File(path)))
            if attempt.error:
                raise attempt.error
            continue
        tried = []
        for attempt in _Walk(path, format, options).attempts(File(path), repairs):
            file = attempt.file.path
            # A file that has such a name but reads as conversations is part of the corpus.
            if attempt.error and (match := _QUESTIONS.fullmatch(file.name)):
                beside = (file.parent / (match[1] or "")).relative_to(path)
                questions.append((attempt.file, beside.as_posix()))
            elif table is None or file.resolve() != table.resolve():
                tried.append(attempt)
        attempts += _without_side_files(path, tried, repairs)
    return _gathered(paths[0], attempts, questions, repairs)


@dataclass
class _Walk:
    """One pass through the files under `root`."""

    root: Path
    format: str | None
    options: Options
    unzipped: int = 0
    """Bytes of the archive at hand, with those of the archives within it."""

    def attempt(self, file: File) -> _Attempt:
        attempt = _Attempt(file)
        name = unpacked(file.path.relative_to(self.root)).with_suffix("").as_posix()
        try:
            source = open_source(file, self.options, attempt.repairs, self.options.wanted())
            attempt.format, source = recognise(replace(source, name=name), self.format)
            attempt.parts = list(FORMATS[attempt.format].read(source))
        except LongtalkError as error:
            attempt.error = error.with_traceback(None)  # which would hold the file's whole content
        return attempt

    def attempts(self, folder: File, repairs: Repairs) -> list[_Attempt]:
        """An attempt at each file. Archives and workbooks are read only if nothing else can be.

        The other files are often made from them, and would be read twice. An archive does count as
        one export among others, since a copy of a chat is recognised.
        """
        files = list(self._files(folder, repairs))
        packed = {file for file in files if suffix(file.path) in (".zip", *EXCEL)}
        attempts = [self.attempt(file) for file in files if file not in packed]
        others = {attempt.format for attempt in attempts if attempt.parts}
        for file in filter(packed.__contains__, files):
            is_zip, found = suffix(file.path) == ".zip", []
            if not others or PORTAL_PART.search(file.path.name):
                attempts += self.attempts(file, repairs) if is_zip else [self.attempt(file)]
                continue
            if is_zip and others & SERVICES.keys():
                with suppress(LongtalkError):  # It may be any attachment.
                    found = self.attempts(file, Repairs())
            if any(attempt.format in SERVICES for attempt in found):
                attempts += found
            else:
                what = "archives and workbooks beside other conversations, skipped"
                repairs.note(what, file.path.name)
        return attempts

    def _files(self, folder: File, repairs: Repairs) -> Iterator[File]:
        """A folder's or an archive's data files, by name with 10 after 9, without hidden ones."""
        if folder.path.is_dir():
            found = [File(path) for path in folder.path.rglob("*") if not path.is_dir()]
        else:
            found = self._members(folder)
        for file in sorted(found, key=lambda file: _natural_order(file.path)):
            path = file.path
            # Office keeps a lock file beside a workbook that is open.
            if any(part.startswith((".", "~$")) for part in path.relative_to(folder.path).parts):
                continue
            kind = path.suffix.lower() if file.unzip else suffix(path)
            if kind in (*_SUFFIXES, ".zip") and not _IGNORED.fullmatch(path.name):
                yield file
            else:
                repairs.note("files of another type, skipped", path.name)

    def _members(self, file: File) -> list[File]:
        """They are unpacked into memory, one at a time. Media are never read, so do not count."""
        path = file.path
        if str(path).lower().count(".zip") > _MOST_NESTED:
            raise LongtalkError(f"{path} lies within too many archives: unpack them first.")
        with _unzipping(path):  # The archive closes with the last of its members.
            archive = zipfile.ZipFile(io.BytesIO(file.unzip()) if file.unzip else path)
        members = {
            path / member.filename.replace("\\", "/").lstrip("/"): member
            for member in archive.infolist()
            if not member.is_dir()
        }
        self.unzipped = self.unzipped if file.unzip else 0
        for name in (name for name in members if suffix(name) in _SUFFIXES):
            self.unzipped += members[name].file_size
            require_within("bytes", self.unzipped, f"With {name}, the archive, unpacked,")
        return [File(name, partial(_unzip, archive, m, name)) for name, m in members.items()]


def _is_archive(path: Path) -> bool:
    """Whether it is a ZIP archive and no workbook. A phone may share one without its suffix."""
    unnamed = suffix(path) not in (*_SUFFIXES, *WORKBOOKS) and path.is_file()
    return path.suffix.lower() == ".zip" or (unnamed and zipfile.is_zipfile(path))


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    # zipfile can stop at the stated size only with these two methods, which all services use.
    is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.flag_bits & 1 or not is_usual:
        raise LongtalkError(f"{path} has a password or an unusual compression: unpack it first.")
    require_within("bytes", member.file_size, f"{path}, unless you unpack what holds it,")
    with _unzipping(path), archive.open(member) as stream:
        return stream.read(member.file_size)


@contextmanager
def _unzipping(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
        raise LongtalkError(f"{path} cannot be unpacked: {error}.") from error


def _natural_order(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _without_side_files(
    folder: Path, attempts: list[_Attempt], repairs: Repairs
) -> Iterator[_Attempt]:
    """A file that may be a damaged part of the corpus is an error, never a side file."""
    formats = {attempt.format for attempt in attempts if attempt.parts}
    exports = [a for a in attempts if a.format in SERVICES and any(p.messages for p in a.parts)]
    kinds = {suffix(attempt.file.path) for attempt in exports}
    for attempt in attempts:
        error, name = attempt.error, attempt.file.path.name
        unknown = isinstance(error, UnknownFormat)
        # Exports bring settings, contacts and attachments, some of which pass for tables.
        if exports and attempt.format not in SERVICES:
            if error and not unknown and not attempt.format and suffix(Path(name)) in kinds:
                raise error
            repairs.note("other files beside an export, skipped", name)
        elif error is None:
            yield attempt
        elif not unknown or (isinstance(error, LacksColumns) and formats <= {"table", "chat"}):
            raise error
        else:
            repairs.note("side files in no known format, skipped", name)
    if not any(attempt.format for attempt in attempts):
        cause = f"{folder} holds no conversation; {repairs}".removesuffix("; ")
        first = next((attempt.error for attempt in attempts), None)
        raise LongtalkError(f"{cause}. {first or SUPPORTED}")


def _gathered(
    place: Path, attempts: list[_Attempt], questions: list[tuple[File, str]], repairs: Repairs
) -> Found:
    by_format = defaultdict[str, list[Any]](list)
    for attempt in attempts:
        by_format[attempt.format] += attempt.parts
        repairs.include(attempt.repairs)
    episodes, chats = list[Episode](), list[ExportedChat]()
    for format, parts in by_format.items():
        if join := FORMATS[format].join:
            parts = join(parts, repairs)
        if format in SERVICES:
            chats += whole_chats(format, parts, repairs)
        else:
            episodes += parts
    questions = [(table, _chat_beside(table.path, chats) or name) for table, name in questions]
    return Found(str(place), episodes, chats, questions)


def _chat_beside(table: Path, chats: list[ExportedChat]) -> str:
    """The id of the one chat in `talk.txt` or `talk.zip`, for `talk.questions.csv`."""
    match = _QUESTIONS.fullmatch(table.name)
    talk = match and match[1] and table.with_name(match[1])
    places = ((chat, [chat.file, *chat.file.parents]) for chat in chats)
    ids = [c.id for c, own in places if any(p.parent / p.stem == talk for p in own)]
    return ids[0] if len(ids) == 1 else ""
