"""Reading a file, a folder or an archive: which files are the corpus, and which lie beside it."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from longtalk.corpora.chats import SERVICES, ExportedChat, whole_chats
from longtalk.corpora.formats import FORMATS, SUPPORTED, recognise
from longtalk.corpora.formats.assistants import PORTAL_PART
from longtalk.corpora.reading import (
    WORKBOOKS,
    LacksColumns,
    Repairs,
    UnknownFormat,
    gunzipped,
    reading_as,
    require_size,
    require_within,
)
from longtalk.corpora.sources import (
    EXCEL,
    SUFFIXES,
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

_QUESTIONS = re.compile(r"(?:(.+)\.)?questions\.(?:csv|tsv|jsonl?|parquet)(?:\.gz)?", re.IGNORECASE)
# A README may list the columns and so pass for a table, as may whatever was uploaded to ChatGPT.
_IGNORED = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog)([._-]\w+)?\.txt|Files_.*-files-\d+\.zip", re.I
)


@dataclass
class _Attempt:
    """What came of one file. Whether it counts may depend on the others."""

    file: File
    format: str = ""
    parts: list[Any] = field(default_factory=list)
    repairs: Repairs = field(default_factory=Repairs)
    error: LongtalkError | None = None


class Contents:
    """What a corpus's files hold, once `read_paths` or `read_frame` has read them."""

    def __init__(self, format: str | None, options: Options) -> None:
        self.format, self.options, self.repairs = format, options, Repairs()
        self.episodes: list[Episode] = []
        self.chats: list[ExportedChat] = []  # of an export: they become episodes once chosen
        self.questions: list[tuple[File, str]] = []  # each table, with the episode that it is for
        self._unzipped = 0  # bytes, of the archive being read and of those within it

    def read_frame(self, frame: object) -> None:
        source = Source(Path("DataFrame"), self.options, self.repairs, "DataFrame")
        source = source.with_records(frame_records(frame, "The corpus"))
        # A frame without rows has no format to recognise.
        format, source = recognise(source, self.format or (None if source.samples else "table"))
        self._gather([_Attempt(File(source.path), format, list(FORMATS[format].read(source)))])

    def read_paths(self, paths: Sequence[Path], given: Path | None) -> None:
        """Read files, folders and ZIP archives as one corpus, and find the questions beside them.

        A file that is named here must be readable. Within a folder or an archive, side files are
        skipped and counted. `given` is the user's table of questions, so no part of the corpus.
        """
        attempts, tables = list[_Attempt](), list[tuple[File, Path]]()
        for path in paths:
            if not path.is_dir():
                talk, beside = unpacked(path).with_suffix(""), sorted(path.parent.glob("*"))
                tables += [(File(p), path.parent) for p in beside if _subject(p) == talk]
            if path.is_dir() or _is_archive(path):
                tried = self._attempts(File(path), path)
                # A file that has such a name but reads as conversations is part of the corpus.
                asking = [a.file for a in tried if a.error and _subject(a.file.path)]
                tables += [(file, path) for file in asking]
                others = (a for a in tried if a.file not in asking)
                tried = [a for a in others if not given or a.file.path.resolve() != given.resolve()]
                attempts += _without_side_files(path, tried, self.repairs)
            else:
                attempts.append(attempt := self._attempt(File(path), path.parent))
                if attempt.error:
                    raise attempt.error
        self._gather(attempts)
        self.questions = [(file, self._episode_for(file.path, root)) for file, root in tables]

    def _attempt(self, file: File, root: Path) -> _Attempt:
        attempt = _Attempt(file)
        name = unpacked(file.path.relative_to(root)).with_suffix("").as_posix()
        try:
            source = open_source(file, self.options, attempt.repairs, self.options.wanted())
            attempt.format, source = recognise(replace(source, name=name), self.format)
            attempt.parts = list(FORMATS[attempt.format].read(source))
        except LongtalkError as error:
            attempt.error = error.with_traceback(None)  # which would hold the file's whole content
        return attempt

    def _attempts(self, folder: File, root: Path) -> list[_Attempt]:
        """An attempt at each file, but for archives and workbooks beside a corpus's other files.

        Those files are often made from them, and would be read twice. Beside an export an archive
        is read, since it may be another chat, and a copy is recognised.
        """
        files = list(self._data_files(folder))
        packed = [file for file in files if suffix(file.path) in (".zip", *EXCEL)]
        attempts = [self._attempt(file, root) for file in files if file not in packed]
        formats = {attempt.format for attempt in attempts if attempt.parts}
        for file in packed:
            is_zip, found = suffix(file.path) == ".zip", []
            if not formats or PORTAL_PART.search(file.path.name):
                attempts += self._attempts(file, root) if is_zip else [self._attempt(file, root)]
                continue
            if is_zip and formats & SERVICES.keys():
                with suppress(LongtalkError):  # It may be any attachment.
                    found = self._attempts(file, root)
            if any(attempt.format in SERVICES for attempt in found):
                attempts += found
            else:
                self.repairs.note("archives and workbooks beside a corpus, skipped", file.path.name)
        return attempts

    def _data_files(self, folder: File) -> Iterator[File]:
        """Those of a folder or an archive, by name with 10 after 9, without hidden ones."""
        if folder.path.is_dir():
            found = [File(path) for path in folder.path.rglob("*") if not path.is_dir()]
        else:
            found = list(self._members(folder))
        for file in sorted(found, key=lambda file: _natural_order(file.path)):
            parts = file.path.relative_to(folder.path).parts
            # Office keeps a lock file beside a workbook that is open.
            if any(part.startswith((".", "~$")) for part in parts):
                continue
            if suffix(file.path) in (*SUFFIXES, ".zip") and not _IGNORED.fullmatch(file.path.name):
                yield file
            else:
                self.repairs.note("files of another type, skipped", file.path.name)

    def _members(self, file: File) -> Iterator[File]:
        """Each is unpacked into memory when it is read. Media never are, so they do not count."""

        def count(size: int, path: Path) -> None:
            self._unzipped += size
            require_size(self._unzipped, f"With {path}, the archive")

        def unzip(member: zipfile.ZipInfo, path: Path) -> bytes:
            # zipfile stops at the stated size only with these two methods, which all services use.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise LongtalkError(f"{path} has an unusual compression: unpack it first.")
            require_size(member.file_size, path)
            with reading_as("part of a ZIP archive", path), archive.open(member.filename) as stream:
                content = gunzipped(stream.read(member.file_size), path)
            count(len(content) - member.file_size, path)
            return content

        depth = sum(part.lower().endswith((".zip", ".zip.gz")) for part in file.path.parts)
        require_within("nested archives", depth, file.path)
        self._unzipped = self._unzipped if file.unzip else 0
        with reading_as("a ZIP archive", file.path):  # It closes with the last of its members.
            archive = zipfile.ZipFile(io.BytesIO(file.unzip()) if file.unzip else file.path)
        for name in dict.fromkeys(archive.namelist()):  # An updated member may be listed twice.
            if not name.endswith("/"):
                path = file.path / name.replace("\\", "/").lstrip("/")
                member = archive.getinfo(name)
                count(member.file_size if suffix(path) in SUFFIXES else 0, path)
                yield File(path, partial(unzip, member, path))

    def _gather(self, attempts: list[_Attempt]) -> None:
        by_format = defaultdict[str, list[Any]](list)
        for attempt in attempts:
            by_format[attempt.format] += attempt.parts
            self.repairs.include(attempt.repairs)
        for format, parts in by_format.items():
            if join := FORMATS[format].join:
                parts = join(parts, self.repairs)
            if format in SERVICES:
                self.chats += whole_chats(format, parts, self.repairs)
            else:
                self.episodes += parts

    def _episode_for(self, table: Path, root: Path) -> str:
        """For `talk.questions.csv`: the id of the one chat in `talk.txt` or `.zip`, else `talk`."""
        talk = _subject(table) or root
        places = ((chat, [chat.file, *chat.file.parents]) for chat in self.chats)
        ids = [chat.id for chat, own in places if any(p.parent / p.stem == talk for p in own)]
        return ids[0] if len(ids) == 1 else talk.relative_to(root).as_posix()


def _subject(table: Path) -> Path | None:
    """What a table of questions is on, by its name: a file, less its suffix, or else its folder."""
    match = _QUESTIONS.fullmatch(table.name)
    return table.parent / (match[1] or "") if match else None


def _is_archive(path: Path) -> bool:
    """Whether it is a ZIP archive and no workbook. A phone may share one without its suffix."""
    unnamed = suffix(path) not in (*SUFFIXES, *WORKBOOKS) and path.is_file()
    return suffix(path) == ".zip" or (unnamed and zipfile.is_zipfile(path))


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
        error, path = attempt.error, attempt.file.path
        unknown = isinstance(error, UnknownFormat)
        # Exports bring settings, contacts and attachments, some of which pass for tables.
        if exports and attempt.format not in SERVICES:
            if error and not unknown and not attempt.format and suffix(path) in kinds:
                raise error
            repairs.note("other files beside an export, skipped", path.name)
        elif error is None:
            yield attempt
        elif not unknown or (isinstance(error, LacksColumns) and formats <= {"table", "chat"}):
            raise error
        else:
            repairs.note("side files in no known format, skipped", path.name)
    if not any(attempt.format for attempt in attempts):
        cause = f"{folder} holds no conversation; {repairs}".removesuffix("; ")
        raise LongtalkError(f"{cause}. {attempts[0].error if attempts else SUPPORTED}")
