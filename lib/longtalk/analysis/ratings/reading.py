"""Filled sheets in, a tidy table of ratings out."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from longtalk.analysis.ratings.key import Item, Key
from longtalk.analysis.ratings.writing import returned_files, shown_reply
from longtalk.corpora.reading import WORKBOOKS
from longtalk.corpora.spreadsheet import SUFFIXES, Row, read_table
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, warn

COLLECTED, SIMULATED = "collected", "simulated"
COLUMNS = [
    *("source", "episode", "session", "reply", "condition"),
    *("item", "rater", "criterion", "rating", "confident"),
]
_YES = ("yes", "y", "true", "1", "はい")
_NO = ("no", "n", "false", "0", "いいえ")


class Answer(NamedTuple):
    """What a rater wrote in one row. A blank rating is NaN, and a blank confidence None."""

    ratings: Mapping[str, float]
    confident: bool | None = None


def read_ratings(folder: str | Path) -> pd.DataFrame:
    """The ratings in a study's folder, as `ratings_table` lays them out; empty if there are none.

    A row's id says whose it is, so files may have any name and lie beside the blank ones. Encoding,
    delimiter and the order of rows and columns may all have changed. An empty cell or a deleted row
    is a missing rating, never 0.
    """
    folder = Path(folder).expanduser()
    key, files = Key.load(folder), list(returned_files(folder))
    answers: dict[tuple[str, Item], Answer] = {}
    places: dict[tuple[str, Item], str] = {}
    filled = set()
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        for where, whose, answer in _answers(path, key):
            if whose in answers:
                raise LongtalkError(
                    f"{where}: this row of {whose[0]} is also filled in at {places[whose]}. Keep "
                    "one; each rater needs a sheet of their own."
                )
            answers[whose], places[whose] = answer, where
            filled.add(path.with_suffix(""))
    for path in files:
        if path.suffix.lower() in WORKBOOKS and path.with_suffix("") not in filled:
            raise LongtalkError(f"{path} is a workbook: save it as CSV under the same name.")
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES + WORKBOOKS]:
        kinds = ", ".join(sorted({path.suffix or "no suffix" for path in others}))
        warn(f"{len(others)} file(s) in study {key.study} are not CSV, and are not read: {kinds}.")
    ratings = ratings_table(key, answers, COLLECTED)
    if len(ratings) and (absent := [r for r in key.raters if r not in set(ratings["rater"])]):
        warn(f"No ratings have come from {', '.join(absent)}.")
    return ratings


def ratings_table(
    key: Key, answers: Mapping[tuple[str, Item], Answer], source: str
) -> pd.DataFrame:
    """A row for each reply, system, criterion and rater who rated anything; the baseline first."""
    active = {
        who for (who, _), a in answers.items() if not all(map(math.isnan, a.ratings.values()))
    }
    numbers = {item: number for number, item in enumerate(key.items())}
    raters, rows = [rater for rater in key.raters if rater in active], []
    for index, pair in enumerate(key.pairs):
        for system, text in zip(key.systems, pair.texts, strict=True):
            item = Item(index, text)
            place = (source, pair.episode, pair.session, pair.reply, system, numbers[item])
            for rater in raters:
                given, confident = answers.get((rater, item), Answer({}))
                rows += [
                    (*place, rater, name, given.get(name, math.nan), confident)
                    for name in key.rubric.criteria
                ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rating": float, "confident": "boolean"})


def _answers(path: Path, key: Key) -> Iterator[tuple[str, tuple[str, Item], Answer]]:
    rubric, asked = key.rubric, key.rubric.asked
    owners = {name: (r, item) for r in key.raters for name, item in key.sheet(r).items()}
    replies = {item: one_line(shown_reply(key, item)) for item in key.items()}
    known = set(replies.values())
    for row in read_table(path, ["item", *asked], ["reply"]).rows:
        name, written = _plain(row.cells["item"]), any(_plain(row.cells[c]) for c in asked)
        if name not in owners and (name or written):
            raise LongtalkError(
                f"{row.where}: the item {name!r:.40} is not in study {key.study}. The sheet "
                "belongs to another key, or its item column was changed."
            )
        if written:
            # Saving may garble a text, but does not turn it into another row's.
            reply = one_line(row.cells.get("reply", ""))
            if reply in known and reply != replies[owners[name][1]]:
                raise LongtalkError(
                    f"{row.where}: the reply is another item's. Were only some columns sorted?"
                )
            ratings = {c: _rating(row, c, *rubric.bounds) for c in rubric.criteria}
            yield row.where, owners[name], Answer(ratings, _confidence(row))


def _plain(cell: str) -> str:
    """Full-width digits as ASCII, and a whole number without its `.0` or `,0`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u200b", "").strip().casefold()
    whole = re.fullmatch(r"'?\+?([0-9]{1,9})(?:[.,]0+)?", text)
    return whole[1] if whole else text


def _rating(row: Row, criterion: str, low: int, high: int) -> float:
    text = _plain(row.cells[criterion])
    if not text:
        return math.nan
    if not re.fullmatch("[0-9]{1,9}", text) or not low <= int(text) <= high:
        raise LongtalkError(
            f"{row.where}: {criterion} is {row.cells[criterion]!r:.40}, not a whole number from "
            f"{low} to {high}. Leave the cell empty for no rating."
        )
    return float(text)


def _confidence(row: Row) -> bool | None:
    text = _plain(row.cells.get("confident", ""))
    if text and text not in _YES + _NO:
        raise LongtalkError(f"{row.where}: confident is {text!r:.40}, not yes or no.")
    return text in _YES if text else None
