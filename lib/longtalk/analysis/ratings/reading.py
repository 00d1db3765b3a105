"""Filled sheets in, a tidy table of ratings out."""

import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from longtalk.analysis.ratings.key import Key
from longtalk.analysis.ratings.writing import returned_files, shown_reply
from longtalk.corpora.reading import WORKBOOKS
from longtalk.corpora.spreadsheet import SUFFIXES, Row, read_table
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, warn

_YES = ("yes", "y", "true", "1", "はい")
_NO = ("no", "n", "false", "0", "いいえ")


def read_ratings(folder: str | Path) -> pd.DataFrame:
    """A study's ratings: a row for each reply, system, criterion and rater who rated anything.

    A row's id says whose it is, so files may have any name and lie beside the blank ones. Encoding,
    delimiter and the order of rows and columns may all have changed. An empty cell or a deleted row
    is a missing rating, never 0.
    """
    folder = Path(folder).expanduser()
    key, files = Key.load(folder), list(returned_files(folder))
    places: dict[tuple[str, int], str] = {}
    answers, filled = [], set()
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        for row, rater, item in _filled_rows(path, key):
            if other := places.get((rater, item)):
                raise LongtalkError(
                    f"{row.where}: this row of {rater} is also filled in at {other}. Keep one; "
                    "each rater needs a sheet of their own."
                )
            places[rater, item] = row.where
            filled.add(path.with_suffix(""))
            for name in key.rubric.criteria:
                answers.append((item, rater, name, _rating(row, name, key), _confidence(row)))
    for path in files:
        if path.suffix.lower() in WORKBOOKS and path.with_suffix("") not in filled:
            raise LongtalkError(f"{path} is a workbook: save it as CSV under the same name.")
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES + WORKBOOKS]:
        kinds = ", ".join(sorted({path.suffix or "no suffix" for path in others}))
        warn(f"{len(others)} file(s) in study {key.study} are not CSV, and are not read: {kinds}.")
    given = pd.DataFrame(answers, columns=["item", "rater", "criterion", "rating", "confident"])
    given = given.astype({"item": int, "rating": float, "confident": "boolean"})
    active = set(given.dropna(subset="rating")["rater"])
    if active and (absent := [rater for rater in key.raters if rater not in active]):
        warn(f"No ratings have come from {', '.join(absent)}.")
    ratings = key.grid().assign(source="collected").merge(given, "left")
    return ratings[ratings["rater"].isin(active)].reset_index(drop=True)


def _filled_rows(path: Path, key: Key) -> Iterator[tuple[Row, str, int]]:
    """Each row that something is written in, with its rater and its item's number."""
    owners = {name: (r, item) for r in key.raters for name, item in key.sheet(r).items()}
    replies = {item: one_line(shown_reply(key, item)) for item in key.items}
    known, asked = set(replies.values()), key.rubric.asked
    for row in read_table(path, ["item", *asked], ["reply"]).rows:
        name, written = _plain(row.cells["item"]), any(_plain(row.cells[c]) for c in asked)
        if name not in owners and (name or written):
            raise LongtalkError(
                f"{row.where}: the item {name!r:.40} is not in study {key.study}. The sheet "
                "belongs to another key, or its item column was changed."
            )
        if written:
            (rater, item), reply = owners[name], one_line(row.cells.get("reply", ""))
            # Saving may garble a text, but does not turn it into another row's.
            if reply in known and reply != replies[item]:
                raise LongtalkError(
                    f"{row.where}: the reply is another item's. Were only some columns sorted?"
                )
            yield row, rater, key.items[item]


def _plain(cell: str) -> str:
    """Full-width digits as ASCII, and a whole number without its `.0` or `,0`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u200b", "").strip().casefold()
    whole = re.fullmatch(r"'?\+?([0-9]{1,9})(?:[.,]0+)?", text)
    return whole[1] if whole else text


def _rating(row: Row, criterion: str, key: Key) -> float:
    text, scale = _plain(row.cells[criterion]), key.rubric.scale
    if text and not (re.fullmatch("[0-9]{1,9}", text) and int(text) in scale):
        raise LongtalkError(
            f"{row.where}: {criterion} is {row.cells[criterion]!r:.40}, not a whole number from "
            f"{min(scale)} to {max(scale)}. Leave the cell empty for no rating."
        )
    return float(text) if text else math.nan


def _confidence(row: Row) -> bool | None:
    text = _plain(row.cells.get("confident", ""))
    if text and text not in _YES + _NO:
        raise LongtalkError(f"{row.where}: confident is {text!r:.40}, not yes or no.")
    return text in _YES if text else None
