"""What a user may say about a table or a chat log, and how its columns are found."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import field
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from longtalk.corpora import limits
from longtalk.corpora.reading import Repairs
from longtalk.corpora.spreadsheet import Columns, folded
from longtalk.corpora.times import ORDERS
from longtalk.dialogue import GAP_HOURS
from longtalk.errors import LongtalkError
from longtalk.settings import Number, one_of, settings

ADVICE = "Name the columns with columns=, or with --column to longtalk convert."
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


class Cells:
    """Takes the wanted cells of a file's records as text, and reports the columns it leaves."""

    def __init__(self, columns: Columns, repairs: Repairs, advice: str = ADVICE) -> None:
        self._columns, self._repairs, self._advice = columns, repairs, advice
        self._layouts: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._unread = {"", "messages", "conversations"}

    def headings(self, record: Any, where: str) -> dict[str, Any]:
        """The record's key for each wanted column that it has. It must have the required ones."""
        if not isinstance(record, dict):
            raise LongtalkError(f"{where}: {record!r:.40} is no record with named fields.")
        keys = tuple(record)
        if keys not in self._layouts:
            found = self._layouts[keys] = self._columns.find(keys, where)
            if lacking := self._columns.lacking(found):
                raise LongtalkError(
                    f"{where}: no {' or '.join(lacking)} among {list(keys)!s:.200}. {self._advice}"
                )
            for key in keys:
                if key not in found.values() and folded(key) not in self._unread:
                    self._unread.add(folded(key))
                    self._repairs.note("columns that are not read", f"{key!s:.40}")
        return self._layouts[keys]

    def heading(self, name: str, record: Any) -> str:
        """The folded key of the column `name`, or "", in a record that has been taken."""
        return folded(self._layouts[tuple(record)].get(name, ""))

    def take(self, record: Any, where: str) -> dict[str, str]:
        """The record's wanted cells by column name, trimmed and in Unicode NFC."""
        cells = {}
        for name, heading in self.headings(record, where).items():
            cell = record[heading]
            is_plain = type(cell) is str and cell.isascii() and len(cell) <= limits.CHARACTERS
            cells[name] = cell.strip() if is_plain else as_cell(cell, name, where)
        return cells


def as_cell(value: Any, name: str, where: str) -> str:
    """A value of JSON, Parquet or a DataFrame as a CSV file would hold it."""
    if isinstance(value, str):
        if len(value) > limits.CHARACTERS:
            limits.require_within(limits.CHARACTERS, len(value), "characters", f"{where}: {name}")
        # macOS may store an accent apart from its letter, which would make one name two.
        return unicodedata.normalize("NFC", value).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # one gap turns a column of whole numbers into floats
    if isinstance(value, Real | Decimal | date | time | UUID):
        return str(value)
    raise LongtalkError(f"{where}: {name} is a {type(value).__name__}, where text is expected.")
