"""Two systems' replies in, a folder of blinded rating sheets and their key out."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import yaml

from longtalk.analysis.ratings.key import FILE, Key, Pair, RatedText, Rubric
from longtalk.core.jackknife import require_columns
from longtalk.corpora.reading import validate
from longtalk.corpora.spreadsheet import DELIMITERS
from longtalk.errors import LongtalkError, require_count, unknown, warn
from longtalk.evaluation.bertscore import as_texts
from longtalk.files import bundled, replace_bytes

INSTRUCTIONS = "instructions.txt"
_WORDING = yaml.safe_load(bundled("data/rubrics.yaml").read_text("utf-8"))
RUBRICS = {name: Rubric(**fields) for name, fields in _WORDING["rubrics"].items()}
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


def shown_reply(key: Key, item: RatedText) -> str:
    """An item as a sheet's cell. A self-chat's lines have their speakers' names already."""
    pair, text = key.pairs[item[0]], item[1]
    return _as_text(text if key.rubric.unit == "self-chats" else f"{pair.speaker}: {text}")


def returned_files(folder: Path) -> Iterator[Path]:
    """What lies in a study's folder, but for the key, the instructions and lock files."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.is_file() and not hidden and path.name not in (FILE, INSTRUCTIONS):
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
    for rater in key.raters:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=key.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(["item", "context", "reply", *rubric.asked])
        for name, item in key.sheet(rater).items():
            pair = key.pairs[item[0]]
            shown = [_as_text(pair.context), shown_reply(key, item)]
            if max(map(len, shown)) > _CELL_LIMIT:
                raise LongtalkError(
                    f"Reply {pair.reply} of episode {pair.episode} does not fit a spreadsheet's "
                    f"cell of {_CELL_LIMIT:,} characters. Show less context."
                )
            writer.writerow([name, *shown, *[""] * len(rubric.asked)])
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
