import csv
import json
import re
import shutil

import pandas as pd
import pytest

from longtalk.analysis.ratings.study import Key, Pair, Rubric, read_ratings, write_sheets
from longtalk.errors import LongtalkError, LongtalkWarning


def replies(n=8):
    return pd.DataFrame(
        {
            "episode": f"e{i}",
            "reply": "D2:2",
            "condition": system,
            "context": f"Ann: Hello, {i}\nBob: It’s me",
            "generated": f"{word} {i}",
        }
        for system, word in (("zeta", "dull"), ("alpha", "fine"))
        for i in range(n)
    )


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def filled(path, spelt="{}"):
    header, *rows = rows_of(path)
    marks = {False: (1, 2, 3), True: (5, 4, 3)}
    return [header, *([*r[:3], *map(spelt.format, marks["fine" in r[2]]), "yes"] for r in rows)]


@pytest.fixture
def study(tmp_path):
    return write_sheets(replies(), tmp_path, n_raters=1)


@pytest.fixture
def sheet(study):
    return study / "sheets/rater_1.csv"


def test_sheets_are_blind_and_each_shuffled_by_the_seed(tmp_path):
    def orders(parent, seed):
        folder = write_sheets(replies(), tmp_path / parent, seed=seed)
        assert not any(re.search(b"zeta|alpha", f.read_bytes()) for f in folder.glob("sheets/*"))
        return [tuple(row[2] for row in rows_of(f)) for f in sorted(folder.glob("sheets/*.csv"))]

    first = orders("a", 0)
    assert first == orders("b", 0)
    assert len({*first, *orders("c", 1)}) == 6 and len(set(map(frozenset, first))) == 1


def test_ids_are_those_of_format_1():
    """Sheets that are out with raters depend on them."""
    rubric = Rubric(
        criteria={"fit": "Does it fit?"}, scale={0: "no", 1: "yes"}, asks_confidence=False
    )
    pair = Pair(episode="e", session=2, reply="r", context="", speaker="Ann", texts=("x", "y"))
    rest = {"sources": (), "note": "", "seed": 0, "delimiter": ",", "n_raters": 1}
    key = Key(systems=("a", "b"), rubric=rubric, pairs=[pair], **rest)
    assert key.study == "348632823b8e"
    assert list(key.places["id"]) == ["r52de800545e9", "r95b66c72c83e"]


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "<script>", "007", 'one\n"two"', "こんにちは", "TRUE", "@x", "-1"]
    table = replies(4).assign(generated=texts, context=texts[:4] * 2, speaker=["Ann", "=B"] * 4)
    path = write_sheets(table, tmp_path) / "sheets/rater_1.csv"
    rows = rows_of(path)[1:]
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert {r[1] for r in rows} == {f"'{text}" for text in texts[:4]}
    assert {r[2] for r in rows} == {f"Ann: {t}" for t in texts[::2]} | {
        f"'=B: {t}" for t in texts[1::2]
    }


@pytest.mark.parametrize(
    ("encoding", "delimiter", "spelt"),
    [
        ("utf-8-sig", ",", "{}.0"),
        ("utf-16", "\t", " {} "),
        ("cp1252", ";", "{},0"),
        ("cp932", ",", "{},00"),
    ],
)
def test_ratings_come_back_to_their_systems(study, sheet, encoding, delimiter, spelt):
    header, *rows = filled(sheet, spelt)
    table = [["評価"], [], [f" {h.upper()}" for h in header], *rows[::-1], [""] * 7]
    save(study / "returned.csv", [row[::-1] for row in table], encoding, delimiter)
    ratings = read_ratings(study)
    means = ratings.groupby(["condition", "criterion"], sort=False)["rating"].mean()
    assert means.tolist() == [1, 2, 3, 5, 4, 3] and means.index[0] == ("zeta", "consistency")
    assert set(ratings["source"]) == {"collected"} and ratings["confident"].all()


def test_a_blank_or_a_deleted_row_is_missing_and_a_zero_is_not(tmp_path):
    study = write_sheets(replies(), tmp_path, "kim", 2)
    assert read_ratings(study).empty
    header, first, *_ = rows_of(study / "sheets/rater_2.csv")
    save(study / "sheets/rater_2.csv", [header, [*first[:3], "0", "", "３"]])
    with pytest.warns(LongtalkWarning, match="No ratings have come from rater_1"):
        ratings = read_ratings(study)
    assert len(ratings) == 48
    given = ratings.dropna(subset="rating")
    assert given.set_index("criterion")["rating"].to_dict() == {"coherence": 0, "closeness": 3}


def test_a_reply_that_both_systems_wrote_is_rated_once_for_both(tmp_path):
    study = write_sheets(replies(1).assign(generated=["fine", " fine"]), tmp_path, n_raters=1)
    rows = filled(study / "sheets/rater_1.csv")
    save(study / "sheets/rater_1.csv", rows)
    assert len(rows) == 2 and read_ratings(study)["rating"].tolist() == [5, 4, 3] * 2


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        *((4, v, f"coherence is '{v}', not a whole") for v in ("6", "0", "-1", "3,5", "NA", "²x")),
        (6, "maybe", "confident is 'maybe', not yes or no"),
        (0, "", "the item '' is not in study"),
    ],
)
def test_a_bad_value_is_named_with_its_file_and_line(study, sheet, column, value, cause):
    rows = filled(sheet)
    rows[2][column] = value
    save(sheet, rows)
    with pytest.raises(LongtalkError, match=re.escape(f"rater_1.csv, line 4 (row 3): {cause}")):
        read_ratings(study)


def test_a_rerun_keeps_what_was_filled_in_and_can_add_raters(tmp_path, study, sheet):
    save(sheet, filled(sheet))
    before = sheet.read_bytes()
    assert write_sheets(replies(), tmp_path, n_raters=2) == study
    assert write_sheets(replies(), tmp_path, n_raters=1) == study
    with pytest.warns(LongtalkWarning, match=f"sheets were changed in {study.name}"):
        assert write_sheets(replies(7), tmp_path) != study
    assert sheet.read_bytes() == before and Key.load(study).n_raters == 2


def test_a_sheet_is_not_read_against_another_key(tmp_path, study, sheet):
    swapped = replies().replace({"condition": {"zeta": "alpha", "alpha": "zeta"}})
    other = write_sheets(swapped, tmp_path, n_raters=1)
    save(sheet, filled(other / "sheets/rater_1.csv"))
    with pytest.raises(LongtalkError, match="belongs to another key"):
        read_ratings(study)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"systems": ["alpha", "zeta"]}, "has been edited"), ({"format": 3}, "not in format 1 or 2")],
)
def test_a_changed_key_is_refused(study, change, message):
    path = study / "key.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(LongtalkError, match=message):
        read_ratings(study)


def test_a_sheet_does_not_count_twice(study, sheet):
    save(sheet, filled(sheet))
    shutil.copy(sheet, sheet.with_name("rater_2.csv"))
    with pytest.raises(LongtalkError, match="also filled in at"):
        read_ratings(study)


def test_ids_sorted_apart_from_their_replies_are_noticed(study, sheet):
    rows = filled(sheet)
    rows[1][0], rows[2][0] = rows[2][0], rows[1][0]
    save(sheet, rows)
    with pytest.raises(LongtalkError, match="only some columns sorted"):
        read_ratings(study)


def test_a_workbook_is_not_passed_over_until_it_is_saved_as_csv(study, sheet):
    sheet.with_suffix(".xlsx").write_bytes(b"PK\x03\x04")
    with pytest.raises(LongtalkError, match="is a workbook: save it as CSV"):
        read_ratings(study)
    save(sheet, filled(sheet))
    assert read_ratings(study)["rating"].count() == 48


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (replies()[:8], "two systems"),
        (replies()[:15], "one row for each system"),
        (replies(1).assign(context=["a", "b"]), "another session, context or speaker"),
        (replies(1).assign(generated=[None, "b"]), "'generated' is empty"),
        (replies(1).assign(session="first"), "session: Input should be a valid integer"),
        (replies(1).assign(context="a" * 40_000), "Show less context"),
    ],
)
def test_replies_that_cannot_be_rated_write_nothing(tmp_path, table, message):
    with pytest.raises(LongtalkError, match=message):
        write_sheets(table, tmp_path)
    assert not list(tmp_path.iterdir())
