"""One file as a reader gets it: as plain text, or parsed into records."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from jiter import from_json
from pydantic import Field

from longtalk.corpora.reading import (
    Records,
    Repairs,
    Text,
    as_text,
    read_bytes,
    reading_as,
    require_within,
)
from longtalk.corpora.spreadsheet import Columns, parquet_records, sheet_records
from longtalk.corpora.times import ORDERS
from longtalk.dialogue import GAP_HOURS
from longtalk.errors import LongtalkError
from longtalk.files import UniqueKeyLoader
from longtalk.settings import Number, one_of, settings

JSON, YAML, EXCEL = (".json", ".jsonl", ".ndjson"), (".yaml", ".yml"), (".xlsx", ".xlsm")
SUFFIXES = (*JSON, *YAML, *EXCEL, ".csv", ".tsv", ".parquet", ".txt", ".fountain", ".spmd")
_CONVERSATION = "conversation_id conversation conv_id dialogue_id dialog_id chat_id thread_id"
HEADINGS = {
    name: headings.split()
    for name, headings in {
        "speaker": "speaker speaker_name speaker_id author author_name sender sender_name from "
        "role interlocutor_id character participant username user name 話者 発話者 発言者 名前",
        "text": "text content message body message_text utterance_text utterance msg "
        "発話 発言 本文 内容 テキスト メッセージ",
        "episode": f"episode episode_id pair pair_id {_CONVERSATION} user_id エピソード",
        "session": f"session session_id session_number session_no {_CONVERSATION} セッション",
        "time": "time timestamp datetime created_at create_time sent_at timestamp_ms ts 日時 時刻",
        "date": "date session_date 日付",
        "caption": "caption blip_caption",
        "utterance_id": "utterance_id dia_id",
    }.items()
}
# After what is sound come half an emoji, where a text was cut, and Telegram's \x0C.
_ESCAPES = re.compile(
    r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w|\\x([0-9a-f]{2})", re.IGNORECASE
)


@settings
class Options:
    """The arguments of `load` that the readers need, checked."""

    # A DataFrame's headings need not be text.
    columns: Mapping[Annotated[str, one_of("column", HEADINGS)], Any] = field(default_factory=dict)
    gap: Annotated[Number, Field(gt=0)] = GAP_HOURS
    date_order: Annotated[str, one_of("date order", ORDERS)] | None = None
    encoding: str | None = None

    def wanted(
        self,
        headings: Mapping[str, Sequence[str]] = HEADINGS,
        required: Sequence[str] = ("speaker", "text"),
    ) -> Columns:
        """The usual headings, after those that the user named, which must all be there."""
        named = {name: heading for name, heading in self.columns.items() if name in headings}
        chosen = {name: [heading] for name, heading in named.items() if heading not in (None, "")}
        usual = {name: choices for name, choices in headings.items() if name not in named}
        return Columns(chosen | usual, list(dict.fromkeys([*required, *chosen])))


class File(NamedTuple):
    path: Path
    """For a member of an archive, the archive's path and then its own."""
    unzip: Callable[[], bytes] | None = None


@dataclass(frozen=True)
class Source:
    """A file's content, with the user's options and the count of what is repaired in it."""

    path: Path
    options: Options
    repairs: Repairs
    name: str = ""
    """For an episode that has no id."""
    text: Text | None = None
    """Set if the file is plain text, and so has no records."""
    document: object = None
    """The whole value of a JSON or YAML file."""
    records: Records = ()
    samples: Sequence[dict[Any, Any]] = ()
    """The records by which the format is recognised, since the first may be an odd one."""

    def with_records(self, records: Records) -> "Source":
        rest = iter(records)
        head = list(islice(rest, 50))
        samples = [record for _, record in head if isinstance(record, dict)]
        return replace(self, text=None, records=chain(head, rest), samples=samples)

    def with_document(self, data: object) -> "Source":
        """A list's items are its records, and anything else is one record."""
        if not isinstance(data, list):
            return replace(self.with_records([(str(self.path), data)]), document=data)
        source = self.with_records((f"{self.path}, record {n}", r) for n, r in enumerate(data, 1))
        shapes = {tuple(record): record for record in data[50:] if isinstance(record, dict)}
        return replace(source, document=data, samples=[*source.samples, *shapes.values()])

    def has_fields(self, *names: str) -> bool:
        """Whether some record has all of these."""
        return any(all(name in record for name in names) for record in self.samples)


def open_source(
    file: Path | File, options: Options | None, repairs: Repairs, columns: Columns | None = None
) -> Source:
    """A file's content, parsed if it is JSON, YAML, Parquet or a workbook, and else as text.

    `columns` are those by which a workbook's header is found. Without them a workbook is refused.
    """
    path, unzip = file if isinstance(file, File) else File(file)
    source = Source(path, options or Options(), repairs)
    content = unzip() if unzip else read_bytes(path)
    if columns and suffix(path) in EXCEL:
        return source.with_records(sheet_records(content, str(path), columns, repairs))
    if content.startswith(b"PAR1"):
        return source.with_records(parquet_records(content, str(path)))
    text = as_text(content, str(path), source.options.encoding)
    if not source.options.encoding and not text.encoding.startswith(("utf", "ascii")):
        repairs.note(f"files that are not UTF-8, taken for {text.encoding}", path.name)
    if suffix(path) in YAML:
        with reading_as("YAML", path):
            _measure_yaml(text)
            return source.with_document(yaml.load(text.open().read(), UniqueKeyLoader))
    if suffix(path) not in JSON and not re.match(r'\s*(\[\s*)*\{\s*"', text.open().read(1000)):
        return replace(source, text=text)
    if _is_json_lines(text):
        return source.with_records(_json_lines(text, repairs))
    return source.with_document(_parse_json(text.open().read(), text.name, repairs))


def parse(path: Path) -> Any:
    """A JSON file's content."""
    return open_source(path, None, Repairs()).document


def unpacked(path: Path) -> Path:
    """The path without its `.gz`, if it has one."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix(path: Path) -> str:
    """In lower case, and before any `.gz`."""
    return unpacked(path).suffix.lower()


def _parse_json(source: str, where: str, repairs: Repairs) -> object:
    try:
        return from_json(source.encode(), catch_duplicate_keys=True)
    except ValueError as error:
        mended = _ESCAPES.sub(lambda m: m[1] or (f"\\u00{m[2]}" if m[2] else "\ufffd"), source)
        if mended == source:
            raise LongtalkError(f"{where} cannot be read as JSON: {error}.") from error
    repairs.note("JSON with half a character or a misspelt control character, mended", where)
    return _parse_json(mended, where, repairs)


def _is_json_lines(text: Text) -> bool:
    """Whether the first line ends a record and the second does not go on with it."""
    lines = (line.strip() for line in text.open() if not line.isspace())
    first, second = next(lines, ""), next(lines, "")
    return first.startswith("{") and first.endswith("}") and second[:1] not in ("", *",]}")


def _json_lines(text: Text, repairs: Repairs) -> Records:
    for number, line in enumerate(text.open(), 1):
        if line := line.strip().lstrip("\ufeff"):  # each of several joined files may have a BOM
            where = f"{text.name}, line {number}"
            yield where, _parse_json(line, where, repairs)


def _measure_yaml(text: Text) -> None:
    """Aliases of aliases multiply, and deep nesting overflows the C parser's stack."""
    require_within("bytes of YAML", len(text.content), text.name)
    size, sizes, opened = 0.0, dict[str | None, float](), list[tuple[str | None, float]]()
    for event in yaml.parse(text.open().read(), UniqueKeyLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = float("inf")  # for an alias within it
            size += 2
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        require_within("nested levels", len(opened), text.name)
        require_within("bytes of YAML", size, f"{text.name}, once its aliases are spelt out,")
