"""Reading a file, a folder or an archive: which files are the corpus, and which lie beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from longtalk.corpora import sources
from longtalk.corpora.chats import Chat, Part, whole_chats
from longtalk.corpora.formats import EXPORTS, SUPPORTED, Joiner, read_source, reader_of, recognise
from longtalk.corpora.options import Options
from longtalk.corpora.reading import LacksColumns, Repairs, UnknownFormat
from longtalk.corpora.sources import File, suffix
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError

_QUESTIONS = re.compile(r"(?:(.+)\.)?questions\.(?:csv|tsv|jsonl?|parquet)(?:\.gz)?", re.IGNORECASE)


class Found(NamedTuple):
    """What some files hold. `place` names them in a message."""

    place: str
    episodes: list[Episode]
    chats: list[Chat]
    """Those of an export, which become episodes once they are chosen."""
    questions: list[tuple[File, str]]
    """Each table of questions, with the name of the file that it is for, or the id of its chat."""


@dataclass
class _Attempt:
    """What came of one file. Whether it counts may depend on the others."""

    file: File
    name: str
    format: str = ""
    parts: list[Any] = field(default_factory=list)
    repairs: Repairs = field(default_factory=Repairs)
    error: LongtalkError | None = None


def read_frame(frame: Any, format: str | None, options: Options, repairs: Repairs) -> Found:
    """What a DataFrame holds, with each row read as a record."""
    from longtalk.corpora.frames import frame_records  # pandas is slow to import

    path = Path("DataFrame")
    rows = sources.Source.of(frame_records(frame, path.name))
    # A frame without rows has no format to recognise.
    format, rows = recognise(
        rows, path, format or (None if len(frame) else "table"), options, repairs
    )
    parts = read_source(rows, path, path.name, format, options, repairs)
    return _gathered(path, [_Attempt(File(path), path.name, format, parts)], [], repairs)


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
            stem = sources.unpacked(path).stem
            named = ((p, _QUESTIONS.fullmatch(p.name)) for p in sorted(path.parent.glob("*")))
            questions += [(File(p), stem) for p, match in named if match and match[1] == stem]
        if not path.is_dir() and not sources.is_archive(path):
            attempts.append(attempt := _attempt(File(path), path.parent, format, options))
            if attempt.error:
                raise attempt.error
            continue
        tried = []
        for attempt in _attempts(path, path, format, options, repairs):
            file = attempt.file.path
            # A file that has such a name but reads as conversations is part of the corpus.
            if attempt.error and (match := _QUESTIONS.fullmatch(file.name)):
                beside = (file.parent / (match[1] or "")).relative_to(path)
                questions.append((attempt.file, beside.as_posix()))
            elif table is None or file.resolve() != table.resolve():
                tried.append(attempt)
        attempts += _without_side_files(path, tried, repairs)
    return _gathered(paths[0], attempts, questions, repairs)


def _attempt(file: File, root: Path, format: str | None, options: Options) -> _Attempt:
    path = file.path
    attempt = _Attempt(file, sources.unpacked(path.relative_to(root)).with_suffix("").as_posix())
    try:
        source = sources.open_source(file, options.encoding, attempt.repairs, options.wanted())
        attempt.format, source = recognise(source, path, format, options, attempt.repairs)
        attempt.parts = read_source(
            source, path, attempt.name, attempt.format, options, attempt.repairs
        )
    except LongtalkError as error:
        attempt.error = error.with_traceback(None)  # which would hold the file's whole content
    return attempt


def _attempts(
    folder: Path, root: Path, format: str | None, options: Options, repairs: Repairs
) -> list[_Attempt]:
    """An attempt at each file. Archives and workbooks are read only if nothing else can be.

    The other files are often made from them, and would be read twice. An archive does count as one
    export among others, since a copy of a chat is recognised.
    """
    files = list(sources.files(folder, repairs))
    packed = {file for file in files if suffix(file.path) in (".zip", *sources.EXCEL)}
    attempts = [_attempt(file, root, format, options) for file in files if file not in packed]
    others = {attempt.format for attempt in attempts if attempt.parts}
    for file in filter(packed.__contains__, files):
        is_zip, found = suffix(file.path) == ".zip", []
        if not others and is_zip:
            attempts += _attempts(file.path, root, format, options, repairs)
        elif not others:
            attempts.append(_attempt(file, root, format, options))
        else:
            if is_zip and others & EXPORTS.keys():
                with suppress(LongtalkError):  # It may be any attachment.
                    found = _attempts(file.path, root, format, options, Repairs())
            if any(attempt.format in EXPORTS for attempt in found):
                attempts += found
            else:
                what = "archives and workbooks beside other conversations, skipped"
                repairs.note(what, file.path.name)
    return attempts


def _without_side_files(
    folder: Path, attempts: list[_Attempt], repairs: Repairs
) -> Iterator[_Attempt]:
    """A file that may be a damaged part of the corpus is an error, never a side file."""
    formats = {attempt.format for attempt in attempts if attempt.parts}
    exports = [a for a in attempts if a.format in EXPORTS and any(p.messages for p in a.parts)]
    kinds = {suffix(attempt.file.path) for attempt in exports}
    for attempt in attempts:
        error, name = attempt.error, attempt.file.path.name
        unknown = isinstance(error, UnknownFormat)
        # Exports bring settings, contacts and attachments, some of which pass for tables.
        if exports and attempt.format not in EXPORTS:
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
    episodes, chats = list[Episode](), dict[str, list[Part]]()
    for format, parts in by_format.items():
        if isinstance(reader := reader_of(format), Joiner):
            parts = reader.join(parts, repairs)
        if format in EXPORTS:
            chats[format] = parts
        else:
            episodes += parts
    whole = whole_chats(chats, repairs)
    questions = [(table, _chat_beside(table.path, whole) or name) for table, name in questions]
    return Found(str(place), episodes, whole, questions)


def _chat_beside(table: Path, chats: list[Chat]) -> str:
    """The id of the one chat in `talk.txt` or `talk.zip`, for `talk.questions.csv`."""
    match = _QUESTIONS.fullmatch(table.name)
    talk = match and match[1] and table.with_name(match[1])
    places = ((chat, [chat.file, *chat.file.parents]) for chat in chats)
    ids = [c.id for c, own in places if any(p.parent / p.stem == talk for p in own)]
    return ids[0] if len(ids) == 1 else ""
