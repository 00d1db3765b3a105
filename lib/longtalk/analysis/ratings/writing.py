"""Two systems' replies in, a folder of blinded rating sheets and their key out."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from longtalk.analysis.ratings.key import FILE, Item, Key, Pair
from longtalk.analysis.ratings.rubrics import RUBRICS
from longtalk.core.pairing import require_columns
from longtalk.corpora.spreadsheet import DELIMITERS
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.evaluation.inputs import as_texts
from longtalk.files import replace_bytes

INSTRUCTIONS = "instructions.txt"
_CELL_LIMIT = 32_767  # characters; Excel breaks the row of a longer cell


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
    if criteria not in RUBRICS:
        raise unknown("set of criteria", criteria, RUBRICS)
    if delimiter not in DELIMITERS:
        raise LongtalkError(f"The delimiter must be one of {DELIMITERS}, not {delimiter!r}.")
    require_count("n_raters", n_raters)
    systems, pairs = _pairs(table)
    key = Key(
        systems=systems,
        sources=tuple(as_texts("sources", sources)),
        note=note,
        rubric=RUBRICS[criteria],
        seed=seed,
        delimiter=delimiter,
        n_raters=n_raters,
        pairs=pairs,
    )
    files = _blank_files(key)
    folder = Path(parent).expanduser() / key.study
    (folder / "sheets").mkdir(parents=True, exist_ok=True)
    if not (folder / FILE).exists() or Key.load(folder).n_raters < n_raters:
        key.save(folder)
    for name, content in files.items():
        if not (folder / "sheets" / name).exists():
            replace_bytes(folder / "sheets" / name, content)
    others = (path.parent for path in sorted(folder.parent.glob(f"*/{FILE}")))
    if begun := [other.name for other in others if other != folder and _is_begun(other)]:
        warn(
            f"These settings give study {key.study}, but sheets were changed in {', '.join(begun)}"
            ". To analyse those, name their study's folder."
        )
    return folder


def shown_reply(key: Key, item: Item) -> str:
    if key.rubric.unit == "self-chats":  # Its lines have their speakers' names already.
        return _as_text(item.text)
    return _as_text(f"{key.pairs[item.pair].speaker}: {item.text}")


def returned_files(folder: Path) -> Iterator[Path]:
    """What lies in a study's folder, but for the key, the instructions and lock files."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.is_file() and not hidden and path.name not in (FILE, INSTRUCTIONS):
            yield path


def _pairs(table: pd.DataFrame) -> tuple[tuple[str, str], tuple[Pair, ...]]:
    require_columns(table, ["episode", "reply", "condition", "context", "generated"], filled=True)
    table = table.assign(session=table.get("session"), speaker=table.get("speaker", "Reply"))
    require_columns(table, ["speaker"], filled=True)
    for column in ("context", "generated"):
        as_texts(column, table[column])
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
        first, texts = rows.iloc[0], rows.set_index("condition")["generated"]
        if not pd.isna(first["session"]) and not re.fullmatch(r"\d+(\.0)?", str(first["session"])):
            raise LongtalkError(f"{where}: the session {first['session']!r} is no whole number.")
        pairs.append(
            Pair(
                episode=episode,
                session=None if pd.isna(first["session"]) else int(float(first["session"])),
                reply=reply,
                context=first["context"],
                speaker=first["speaker"],
                # A space that one system always puts first would give it away.
                texts=(texts[systems[0]].strip(), texts[systems[1]].strip()),
            )
        )
    return (systems[0], systems[1]), tuple(pairs)


def _blank_files(key: Key) -> dict[str, bytes]:
    """With the byte-order mark by which Excel knows UTF-8."""
    asked = key.rubric.asked
    files = {INSTRUCTIONS: key.rubric.instructions()}
    for rater in key.raters:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=key.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(["item", "context", "reply", *asked])
        for name, item in key.sheet(rater).items():
            pair = key.pairs[item.pair]
            shown = [_as_text(pair.context), shown_reply(key, item)]
            if max(map(len, shown)) > _CELL_LIMIT:
                raise LongtalkError(
                    f"Reply {pair.reply} of episode {pair.episode} does not fit a spreadsheet's "
                    f"cell of {_CELL_LIMIT:,} characters. Show less context."
                )
            writer.writerow([name, *shown, *[""] * len(asked)])
        files[f"{rater}.csv"] = text.getvalue()
    return {name: text.encode("utf-8-sig") for name, text in files.items()}


def _as_text(cell: str) -> str:
    """After a speaker's name, nothing is a formula, number or date. Nor is it after a `'`."""
    return cell if not cell or re.match(r"[^\W\d_][^:\n]*: ", cell) else f"'{cell}"


def _is_begun(folder: Path) -> bool:
    try:
        blank = _blank_files(Key.load(folder)).values()
        return any(path.read_bytes() not in blank for path in returned_files(folder))
    except (LongtalkError, OSError):
        return True
