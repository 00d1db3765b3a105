"""A study's folder: blinded sheets, and the key by which the filled ones are read."""

import csv
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal, Self

import pandas as pd
import yaml
from pydantic import BaseModel

from longtalk.core.jackknife import require_columns
from longtalk.corpora.reading import WORKBOOKS, validate
from longtalk.corpora.sources import parse
from longtalk.corpora.spreadsheet import DELIMITERS, SUFFIXES, Row, read_table
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.evaluation.bertscore import as_texts
from longtalk.files import bundled, replace_bytes, replace_text

KEY, INSTRUCTIONS = "key.json", "instructions.txt"
_WORDING = yaml.safe_load(bundled("data/rubrics.yaml").read_text("utf-8"))
_CELL_LIMIT = 32_767  # characters; Excel breaks the row of a longer cell
_CONFIDENCE = dict.fromkeys(["yes", "y", "true", "1", "はい"], True)
_CONFIDENCE |= dict.fromkeys(["no", "n", "false", "0", "いいえ"], False)


class Rubric(BaseModel, frozen=True):
    """The question for each criterion, and the meaning of each rating."""

    criteria: dict[str, str]
    scale: dict[int, str]
    asks_confidence: bool
    unit: Literal["replies", "self-chats"] = "replies"

    @property
    def asked(self) -> list[str]:
        """The columns of a sheet that a rater fills in."""
        return [*self.criteria, *["confident"] * self.asks_confidence]


class Pair(BaseModel, frozen=True):
    """A place in a conversation, and what each system said there."""

    episode: str
    session: int | None
    reply: str
    context: str
    speaker: str
    texts: tuple[str, str]


class Key(BaseModel, frozen=True):
    """What key.json holds: the systems, rubric and replies. No sheet can be read without it."""

    systems: tuple[str, str]
    sources: tuple[str, ...]
    note: str
    rubric: Rubric
    seed: int
    delimiter: str
    n_raters: int
    pairs: tuple[Pair, ...]

    @cached_property
    def study(self) -> str:
        """A digest of everything but the number of raters, so that more can join."""
        return _digest(self.model_dump(mode="json", exclude_defaults=True, exclude={"n_raters"}))

    @cached_property
    def places(self) -> pd.DataFrame:
        """A row for each pair, system and rater: its `id` in a sheet, and the cells it shows.

        Where both systems said the same, one `item` stands for both. An id belongs to one study and
        one rater, and its letter keeps it from being read as a number.
        """
        rows, items = [], dict[tuple[int, str], int]()
        raters = [f"rater_{number}" for number in range(1, self.n_raters + 1)]
        for (index, pair), side, rater in product(enumerate(self.pairs), (0, 1), raters):
            text = pair.texts[side]
            item = items.setdefault((index, text), len(items))
            # A self-chat's lines have their speakers' names already.
            shown = text if self.rubric.unit == "self-chats" else f"{pair.speaker}: {text}"
            rows.append(
                {"episode": pair.episode, "session": pair.session, "reply": pair.reply}
                | {"condition": self.systems[side], "item": item, "rater": rater}
                | {"id": f"r{_digest([self.study, rater, index, text])}"}
                | {"context": _as_text(pair.context), "shown": _as_text(shown)}
            )
        return pd.DataFrame(rows)

    def grid(self) -> pd.DataFrame:
        """A row for each rating that is asked for, with whose text it is of; the baseline first."""
        criteria = pd.DataFrame({"criterion": list(self.rubric.criteria)})
        return self.places.loc[:, :"rater"].merge(criteria, "cross")

    def save(self, folder: Path) -> None:
        # Format 2 adds the rubric's `unit`. A study of replies needs none, and so keeps its ids.
        record = {"format": 1 if self.rubric.unit == "replies" else 2, "study": self.study}
        record |= self.model_dump(mode="json", exclude_defaults=True)
        replace_text(folder / KEY, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The key in a study's folder. One that was edited is refused."""
        path = Path(folder).expanduser() / KEY
        if not path.is_file():
            raise LongtalkError(f"{folder} is not a study's folder: it holds no {KEY}.")
        record = parse(path)
        if not isinstance(record, dict) or record.get("format") not in (1, 2):
            raise LongtalkError(f"{path} is not in format 1 or 2, which this longtalk reads.")
        key = validate(cls, record, str(path))
        if key.study != record.get("study"):
            raise LongtalkError(f"{path} has been edited since its sheets were written.")
        return key


def write_sheets(
    table: pd.DataFrame,
    parent: str | Path,
    criteria: str = "nishida",
    n_raters: int = 3,
    *,
    seed: int = 0,
    delimiter: str = ",",
    sources: Sequence[str] = (),
    note: str = "",
) -> Path:
    """Write a study in a folder of its own under `parent`, and return that folder.

    `table` has a row for each reply and each of two systems, the baseline first, and the columns
    `episode`, `reply` (an id), `condition` (the system), `context` and `generated`; `session` and
    `speaker` are optional. The folder is named after its content, and no sheet is ever replaced.
    """
    if criteria not in (rubrics := _WORDING["rubrics"]):
        raise unknown("set of criteria", criteria, rubrics)
    if delimiter not in DELIMITERS:
        raise LongtalkError(f"The delimiter must be one of {DELIMITERS}, not {delimiter!r}.")
    require_count("n_raters", n_raters)
    systems, pairs = _pairs(table)
    key = Key(
        systems=systems,
        sources=tuple(as_texts("sources", sources)),
        note=note,
        rubric=rubrics[criteria],
        seed=seed,
        delimiter=delimiter,
        n_raters=n_raters,
        pairs=pairs,
    )
    files = _blank_files(key)
    folder = Path(parent).expanduser() / key.study
    (folder / "sheets").mkdir(parents=True, exist_ok=True)
    if not (folder / KEY).exists() or Key.load(folder).n_raters < n_raters:
        key.save(folder)
    for name, content in files.items():
        if not (folder / "sheets" / name).exists():
            replace_bytes(folder / "sheets" / name, content)
    others = (path.parent for path in sorted(folder.parent.glob(f"*/{KEY}")))
    if begun := [other.name for other in others if other != folder and _is_begun(other)]:
        warn(
            f"These settings give study {key.study}, but sheets were changed in {', '.join(begun)}"
            ". To analyse those, name their study's folder."
        )
    return folder


def read_ratings(folder: str | Path) -> pd.DataFrame:
    """A study's ratings: a row for each reply, system, criterion and rater who rated anything.

    A row's id says whose it is, so files may have any name and lie beside the blank ones. Encoding,
    delimiter and the order of rows and columns may all have changed. An empty cell or a deleted row
    is a missing rating, never 0.
    """
    key, files = Key.load(folder), list(_returned_files(Path(folder).expanduser()))
    scale = {str(value): value for value in key.rubric.scale}
    whole = f"a whole number from {min(scale.values())} to {max(scale.values())}"
    answers, filled, seen = [], set(), dict[tuple[int, str], str]()
    for path in (path for path in files if path.suffix.lower() in SUFFIXES):
        for row, item, rater in _filled_rows(path, key):
            if (other := seen.setdefault((item, rater), row.where)) != row.where:
                raise LongtalkError(
                    f"{row.where}: this row of {rater} is also filled in at {other}. Keep one; "
                    "each rater needs a sheet of their own."
                )
            filled.add(path.with_suffix(""))
            sure = _answer(row, "confident", _CONFIDENCE, "yes or no")
            for name in key.rubric.criteria:
                answers.append((item, rater, name, _answer(row, name, scale, whole), sure))
    for path in files:
        if path.suffix.lower() in WORKBOOKS and path.with_suffix("") not in filled:
            raise LongtalkError(f"{path} is a workbook: save it as CSV under the same name.")
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES + WORKBOOKS]:
        kinds = ", ".join(sorted({path.suffix or "no suffix" for path in others}))
        warn(f"{len(others)} file(s) in study {key.study} are not CSV, and are not read: {kinds}.")
    given = pd.DataFrame(answers, columns=["item", "rater", "criterion", "rating", "confident"])
    given = given.astype({"item": int, "rating": float, "confident": "boolean"})
    active = set(given.dropna(subset="rating")["rater"])
    if active and (absent := sorted(set(key.places["rater"]) - active)):
        warn(f"No ratings have come from {', '.join(absent)}.")
    ratings = key.grid().assign(source="collected").merge(given, "left")
    return ratings[ratings["rater"].isin(active)].reset_index(drop=True)


def _filled_rows(path: Path, key: Key) -> Iterator[tuple[Row, int, str]]:
    """Each row that something is written in, with its item and its rater."""
    places = {place.id: place for place in key.places.itertuples()}
    known, asked = set(key.places["shown"].map(one_line)), key.rubric.asked
    for row in read_table(path, ["item", *asked], ["reply"]).rows:
        name, written = _plain(row.cells["item"]), any(_plain(row.cells[c]) for c in asked)
        if name not in places and (name or written):
            raise LongtalkError(
                f"{row.where}: the item {name!r:.40} is not in study {key.study}. The sheet "
                "belongs to another key, or its item column was changed."
            )
        if written:
            place, reply = places[name], one_line(row.cells.get("reply", ""))
            # Saving may garble a text, but does not turn it into another row's.
            if reply in known and reply != one_line(place.shown):
                raise LongtalkError(
                    f"{row.where}: the reply is another item's. Were only some columns sorted?"
                )
            yield row, place.item, place.rater


def _plain(cell: str) -> str:
    """Full-width digits as ASCII, and a whole number without its `.0` or `,0`."""
    text = unicodedata.normalize("NFKC", cell).replace("\u200b", "").strip().casefold()
    whole = re.fullmatch(r"'?\+?([0-9]{1,9})(?:[.,]0+)?", text)
    return str(int(whole[1])) if whole else text


def _answer(row: Row, column: str, choices: Mapping[str, int], wanted: str) -> int | None:
    if (text := _plain(cell := row.cells.get(column, ""))) and text not in choices:
        raise LongtalkError(
            f"{row.where}: {column} is {cell!r:.40}, not {wanted}. Leave it empty for no answer."
        )
    return choices.get(text)


def _returned_files(folder: Path) -> Iterator[Path]:
    """What lies in a study's folder, but for the key, the instructions and lock files."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.is_file() and not hidden and path.name not in (KEY, INSTRUCTIONS):
            yield path


def _pairs(table: pd.DataFrame) -> tuple[tuple[str, str], tuple[Pair, ...]]:
    table = table.assign(session=table.get("session"), speaker=table.get("speaker", "Reply"))
    needed = ["episode", "reply", "condition", "context", "speaker", "generated"]
    require_columns(table, needed, filled=True)
    # A space that one system always puts first would give it away.
    table["generated"] = [text.strip() for text in as_texts("generated", table["generated"])]
    table = table.astype(dict.fromkeys(["episode", "reply", "condition", "speaker"], str))
    systems = list(table["condition"].unique())
    if len(systems) != 2:
        raise LongtalkError(f"Sheets compare two systems, but the table has {systems}.")
    pairs = []
    for (episode, reply), rows in table.groupby(["episode", "reply"], sort=False):
        where = f"Reply {reply} of episode {episode}"
        if sorted(rows["condition"]) != sorted(systems):
            raise LongtalkError(f"{where} needs one row for each system, not {[*rows.condition]}.")
        if len(rows[["session", "context", "speaker"]].drop_duplicates()) > 1:
            raise LongtalkError(f"{where} has another session, context or speaker in each row.")
        texts = list(rows.set_index("condition")["generated"][systems])
        fields = {"session": None, **rows.iloc[0].dropna(), "texts": texts}
        pairs.append(validate(Pair, fields, where))
    return (systems[0], systems[1]), tuple(pairs)


def _blank_files(key: Key) -> dict[str, bytes]:
    """With the byte-order mark by which Excel knows UTF-8."""
    rubric = key.rubric
    questions = "".join(f"{name}: {question}\n" for name, question in rubric.criteria.items())
    scale = "".join(f"  {value}  {meaning}\n" for value, meaning in rubric.scale.items())
    parts = [_WORDING[rubric.unit], questions, f"Give each of these one whole number:\n{scale}"]
    parts += [_WORDING["confidence"]] * rubric.asks_confidence + [_WORDING["ending"]]
    files = {INSTRUCTIONS: "\n".join(parts)}
    for place in key.places.itertuples():
        if max(len(place.context), len(place.shown)) > _CELL_LIMIT:
            raise LongtalkError(
                f"Reply {place.reply} of episode {place.episode} does not fit a spreadsheet's "
                f"cell of {_CELL_LIMIT:,} characters. Show less context."
            )
    # The order of the ids is the shuffle.
    for rater, own in key.places.drop_duplicates("id").sort_values("id").groupby("rater"):
        sheet = own[["id", "context", "shown"]].set_axis(["item", "context", "reply"], axis=1)
        files[f"{rater}.csv"] = sheet.assign(**dict.fromkeys(rubric.asked, "")).to_csv(
            sep=key.delimiter, index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n"
        )
    return {name: text.encode("utf-8-sig") for name, text in files.items()}


def _as_text(cell: str) -> str:
    """After a speaker's name, nothing is a formula, number or date. Nor is it after a `'`."""
    return cell if not cell or re.match(r"[^\W\d_][^:\n]*: ", cell) else f"'{cell}"


def _is_begun(folder: Path) -> bool:
    try:
        blank = _blank_files(Key.load(folder)).values()
        return any(path.read_bytes() not in blank for path in _returned_files(folder))
    except (LongtalkError, OSError):
        return True


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
