import csv
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtalk.core.comparison import net_as_mean
from longtalk.errors import LongtalkError
from longtalk.files import bundled
from longtalk.report import names, tables
from longtalk.report.latex import to_latex
from longtalk.report.typeset import typeset


def cells(frame):
    return list(csv.reader(io.StringIO(tables.to_csv(frame))))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text_in_cells_headings_and_index(text):
    frame = pd.DataFrame({text: pd.Categorical([text])}, index=pd.Index([text], name="key"))
    assert cells(frame) == [["key", f"'{text}"], [f"'{text}", f"'{text}"]]
    restored = tables.from_csv(tables.to_csv(frame))
    assert restored.to_dict("records") == [{"key": text, text: text}]


def test_numbers_stay_numbers_at_full_precision():
    frame = pd.DataFrame({"pi": [-0.1234567890123456, np.nan], "n": [-3, 4], "mixed": [-1, "-2.5"]})
    assert cells(frame)[1:] == [["-0.1234567890123456", "-3", "-1"], ["", "4", "-2.5"]]


def test_a_pivot_keeps_its_index_and_a_filtered_frame_drops_its_row_numbers():
    frame = pd.DataFrame({"who": ["a", "b"], "x": [1, 2]})
    assert cells(frame.groupby("who").agg(["min", "max"]))[0] == ["who", "x min", "x max"]
    assert cells(frame[frame.x > 1]) == [["who", "x"], ["b", "2"]]


def test_latex_is_escaped_and_rounded():
    frame = pd.DataFrame({"a_B": ["50%_& $x$", r"[1] \input{x} <"], "pi": [-0.123456, 0.5]})
    lines = to_latex(frame, "Two\nlines").splitlines()
    assert lines[0] == "% Two lines"
    assert lines[4:-1] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_B & PI \\",
        r"\midrule",
        r"50\%\_\& \$x\$ & $-$0.123 \\",
        r"{[}1] \textbackslash{}input\{x\} \textless{} & 0.500 \\",
        r"\bottomrule",
        r"\end{tabular}}}%",
    ]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(400.0, "400"), (23.456, "23.46"), (0.00123, "0.0012"), (3e-9, "3.0e−09"), (np.inf, "∞")],
)
def test_small_values_are_never_rounded_to_zero(value, shown):
    assert f"<td>{shown}</td>" in tables.to_html(pd.DataFrame({"x": [value]}))


def test_html_is_escaped_whole_and_the_same_after_csv():
    frame = pd.DataFrame({"<b>": ["<script>" + "x" * 99, "1.10", "NA"], "p": [0.5, None, 1e-7]})
    html = tables.to_html(frame)
    assert "&lt;script&gt;" + "x" * 99 in html
    assert "<b>" not in html
    assert tables.to_html(tables.from_csv(tables.to_csv(frame))) == html


def test_latex_spells_out_what_pdflatex_lacks_or_says_that_it_cannot():
    text = to_latex(pd.DataFrame({"κ ≈ ω": ["a--b"], "x": [3e-9]}))
    assert text.isascii() and r"$\kappa$ $\approx$ $\omega$" in text
    assert r"a-{}-b & $3.0{\times}10^{-9}$" in text
    assert to_latex(pd.DataFrame({"said": ["こんにちは"]})).startswith("% If pdfLaTeX lacks")


def means(*rows):
    """As `compare` gives them, from each row's condition, mean, net and corrected p."""
    table = pd.DataFrame(rows, columns=["condition", "mean", "net", "p_holm"], dtype=object)
    table = table.astype({"mean": float, "net": float, "p_holm": float})
    table = table.assign(metric="pi", low=table["mean"] - 0.1, high=table["mean"] + 0.1, n=1200)
    table = table.assign(net_low=table["net"] - 0.1, net_high=table["net"] + 0.1)
    table = table.assign(p=table["p_holm"] / 2, significant=table["p_holm"] < 0.05)
    order = "condition metric mean low high n net net_low net_high p p_holm significant"
    return table[order.split()].assign(clusters=10, clustered_by="episode")


MEANS = means(
    ("bm25", 0.5, 0.25, 0.0004),
    ("bm25_placebo", 0.25, None, None),
    ("my_Store", 0.75, -0.05, 0.04999),
    ("my_Store_placebo", 0.8, None, None),
    ("pi_oracle", 0.9, 0.6, 0.05),
    ("pi_oracle_placebo", 0.3, None, None),
)


def shown(frame):
    table = typeset(frame)
    rows = [
        [f"{'!' * c.best}{c.text} {c.interval}".strip() + "*" * c.significant for c in row]
        for row in table.rows
    ]
    return [[column.heading for column in table.columns], *rows]


def bold(frame):
    return [cell.text for row in typeset(frame).rows for cell in row if cell.best]


def test_a_comparison_is_set_as_a_paper_sets_it():
    assert [" | ".join(row) for row in shown(MEANS)] == [
        "Condition | PI | Placebo | Net | p (Holm)",
        "BM25 | 0.500 [0.400, 0.600] | 0.250 [0.150, 0.350] | !0.250 [0.150, 0.350]* | <0.001",
        "my_Store | !0.750 [0.650, 0.850] | 0.800 [0.700, 0.900] | −0.050 [−0.150, 0.050]* | 0.050",
        "PI oracle | 0.900 [0.800, 1.000] | 0.300 [0.200, 0.400] | 0.600 [0.500, 0.700] | 0.050",
    ]
    assert typeset(MEANS).note == (
        "Brackets: 95% intervals. * Holm-corrected p < 0.05. Bold: the best value, oracles aside; "
        "not a test. n = 1,200. Clustered by episode (10 clusters)."
    )
    assert r"{\bfseries\boldmath 0.250} & [0.150, 0.350]\rlap{$^{*}$}" in to_latex(MEANS)
    assert "<td><b>0.250</b>&nbsp;[0.150,&nbsp;0.350]*</td>" in tables.to_html(MEANS)


def test_a_net_that_stands_as_the_mean_is_given_once_and_called_a_net():
    head, *rows = shown(net_as_mean(MEANS))
    assert head == ["Condition", "Net PI", "p (Holm)"] and len(rows) == 3


@pytest.mark.parametrize(
    ("change", "best"),
    [
        ({}, ["0.750"]),
        ({"metric": "perplexity"}, ["0.500"]),
        ({"metric": "words"}, []),
        ({"n": [10, 20]}, []),
        ({"caveat": "The judge failed its trial."}, []),
        ({"condition": ["bm25", "evidence"]}, []),
        ({"condition": ["bm25", "dense_placebo"]}, []),
        ({"condition": ["bm25", "bm25"]}, []),
        ({"mean": [0.5, 0.50001]}, []),
        ({"metric": "net", "mean": [-0.1, -0.2]}, []),
    ],
)
def test_only_a_best_that_is_known_and_fair_is_bold(change, best):
    two = means(("bm25", 0.5, None, None), ("dense", 0.75, None, None))
    assert bold(two.assign(**change)) == best


def test_each_group_has_its_heading_its_decimals_and_its_own_best():
    two = means(("bm25", 0.5, None, None), ("dense", 0.75, None, None))
    frame = pd.concat([two, two.assign(metric="perplexity", mean=[12, 21], low=11.5, high=22)])
    frame = frame.sort_values("condition", kind="stable").reset_index(drop=True)
    frame.insert(0, "group", "selected")
    assert typeset(frame).blocks == {0: "Selected · PI", 2: "Selected · Perplexity"}
    assert bold(frame) == ["0.750", "12.00"]


def test_pairs_have_their_difference_marked_and_nothing_in_bold():
    pairs = {"condition": ["hybrid", "bm25"], "against": "random", "difference": [0.5, 0.01]}
    pairs |= {"low": [0.4, -0.0001], "high": 0.6, "p": 0.1, "p_holm": [0.01, None]}
    assert shown(pd.DataFrame(pairs | {"significant": [True, False], "needed": [20, np.inf]})) == [
        ["Condition", "Against", "Difference", "p (Holm)", "n needed"],
        ["Hybrid", "Random", "0.500 [0.400, 0.600]*", "0.010", "20"],
        ["BM25", "Random", "0.010 [−0.000, 0.600]", "", "∞"],
    ]


def test_a_range_of_timings_is_not_called_a_confidence_interval():
    frame = MEANS.loc[[0, 2], :"n"].assign(metric="seconds")
    assert "95%" not in typeset(frame).note


def test_a_placebo_keeps_its_row_if_it_has_a_value_of_its_own():
    rows = shown(MEANS.assign(tokens=range(6)))
    assert len(rows) == 7 and rows[2][0] == "BM25, placebo"


def test_a_users_names_reach_a_table_but_not_its_csv():
    with names.recorded({"bm25": "Okapi", "pi": "Gain", "p_holm": "Adjusted p"}):
        head, first, *_ = shown(MEANS)
        assert (head[1], head[-1], first[0]) == ("Gain", "Adjusted p", "Okapi")
        assert "Okapi" not in tables.to_csv(MEANS)
    assert shown(MEANS)[1][0] == "BM25"


COLUMNS = [*MEANS, "against", "difference", "system", "caveat", "panel", "placebo", "x", "x"]
VALUES = [
    st.floats(-1e4, 1e4) | st.just(np.nan),
    st.integers(0, 2),
    st.booleans(),
    st.sampled_from(["bm25", "bm25_placebo", "pi", "007", "=1", "", "a\nb"]),
]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.data(), st.permutations(COLUMNS), st.integers(1, 12), st.integers(0, 4))
def test_any_table_is_set_and_the_same_after_csv(data, order, across, down):
    kinds = [data.draw(st.sampled_from(VALUES)) for _ in range(across)]
    rows = [[data.draw(kind) for kind in kinds] for _ in range(down)]
    frame = pd.DataFrame(rows, columns=order[:across])
    assert to_latex(frame) == to_latex(tables.from_csv(tables.to_csv(frame)))


REFERENCE = [path.with_suffix(".csv") for path in bundled("figures/reference").glob("*/*.tex")]


def test_no_reference_table_gains_or_loses_a_row_but_for_placebos():
    for path in REFERENCE:
        frame = tables.from_csv(path.read_text("utf-8"))
        real = sum(not names.is_placebo(str(c)) for c in frame.get("condition", frame.index))
        assert len(typeset(frame).rows) in (real, len(frame)), path
    assert REFERENCE


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_a_column(tmp_path):
    odd = pd.DataFrame({"condition": ["[a] $_^~#", "*b"], "pi": [3e-9, -1e-9], "κ ≥ {": "\\&"})
    frames = [MEANS, odd, odd[:0], *(tables.from_csv(p.read_text("utf-8")) for p in REFERENCE)]
    body = "".join(rf"\par\noindent {to_latex(frame, 'A caption')}" for frame in frames)
    opening = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{opening}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and r"Overfull \hbox" not in done.stdout, done.stdout[-1500:]


def test_rows_are_read_back_unless_damaged_or_newer(tmp_path):
    path, rows = tmp_path / "rows.parquet", pd.DataFrame({"pi": [0.25]})
    path.write_bytes(tables.to_parquet(rows))
    assert tables.read_rows(path).equals(rows)
    rows.attrs = {"format": tables.ROWS_FORMAT + 1}
    for content, cause in ((rows.to_parquet(), "newer longtalk"), (b"cut short", "damaged")):
        path.write_bytes(content)
        with pytest.raises(LongtalkError, match=cause):
            tables.read_rows(path)
