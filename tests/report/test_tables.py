import csv
import io

import numpy as np
import pandas as pd
import pytest

from longtalk.report import tables
from longtalk.report.latex import to_latex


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
    frame = pd.DataFrame({"a_b": ["50%_& $x$", r"[1] \input{x} <"], "pi": [-0.123456, 1234.5678]})
    assert to_latex(frame, "Two\nlines").splitlines() == [
        "% Two lines",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & pi \\",
        r"\midrule",
        r"50\%\_\& \$x\$ & $-$0.123 \\",
        r"{[}1] \textbackslash{}input\{x\} \textless{} & 1235 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(400.0, "400"), (23.456, "23.46"), (0.00123, "0.0012"), (3e-9, "3.0e-09"), (np.inf, "inf")],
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
    text = to_latex(pd.DataFrame({"κ ≈ ω": ["a--b"], "p": [3e-9]}))
    assert text.isascii() and r"$\kappa$ $\approx$ $\omega$" in text
    assert r"a-{}-b & $3.0{\times}10^{-9}$" in text
    assert to_latex(pd.DataFrame({"said": ["こんにちは"]})).startswith("% If pdfLaTeX lacks")


def test_a_wide_latex_table_is_set_tight_with_every_number():
    numbers = {f"Score {k}": [k + 0.25] * 5 + [4.0] for k in range(12)}
    text = to_latex(pd.DataFrame({"source": ["ours"] * 3 + ["theirs"] * 3, **numbers}))
    assert r"\footnotesize" in text and r"Score\\11" in text
    assert text.count(r"\multicolumn{12}") == 2 and text.count("ours") == 1
    assert text.count(".25") == 60 and text.count("4.00") == 12
