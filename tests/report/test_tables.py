import csv
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.files import bundled
from longtalk.report import tables
from longtalk.report.tables import typeset


def cells(frame):
    return list(csv.reader(io.StringIO(tables.to_csv(frame))))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text_in_cells_headings_and_index(text):
    frame = pd.DataFrame({text: pd.Categorical([text])}, index=pd.Index([text], name="key"))
    assert cells(frame) == [["key", f"'{text}"], [f"'{text}", f"'{text}"]]


def test_numbers_stay_numbers_at_full_precision():
    frame = pd.DataFrame({"pi": [-0.1234567890123456, np.nan], "n": [-3, 4], "mixed": [-1, "-2.5"]})
    assert cells(frame)[1:] == [["-0.1234567890123456", "-3", "-1"], ["", "4", "-2.5"]]


def test_a_pivot_keeps_its_index_and_a_filtered_frame_drops_its_row_numbers():
    frame = pd.DataFrame({"who": ["a", "b"], "x": [1, 2]})
    assert cells(frame.groupby("who").agg(["min", "max"]))[0] == ["who", "x min", "x max"]
    assert cells(frame[frame.x > 1]) == [["who", "x"], ["b", "2"]]


def test_text_is_escaped_and_numbers_are_rounded():
    frame = pd.DataFrame({"a_B<": ["50%_& $x$", r"[1] \input{x} <b>"], "pi": [-0.123456, 0.5]})
    latex = tables.to_latex(frame, "Two\nlines").splitlines()
    assert latex[0] == "% Two lines"
    assert [line for line in latex if line.endswith(r"\\")] == [
        r"a\_B\textless{} & PI \\",
        r"50\%\_\& \$x\$ & $-$0.123 \\",
        r"{}[1] \textbackslash{}input\{x\} \textless{}b\textgreater{} & 0.500 \\",
    ]
    assert "&lt;b&gt;" in tables.to_html(frame) and "a_B&lt;" in tables.to_html(frame)
    assert tables.to_latex(pd.DataFrame({"said": ["こんにちは"]})).startswith("% If pdfLaTeX lacks")


@pytest.mark.parametrize(
    ("value", "shown"),
    [(400.0, "400"), (23.456, "23.46"), (0.00123, "0.0012"), (3e-9, "3.0e−09"), (np.inf, "∞")],
)
def test_small_values_are_never_rounded_to_zero(value, shown):
    assert f">{shown}</td>" in tables.to_html(pd.DataFrame({"x": [value]}))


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
    return [" | ".join(row) for row in [table.cells.columns, *table.cells.to_numpy()]]


def bold(frame):
    table = typeset(frame)
    return [text.split()[0] for text in table.cells.to_numpy()[table.bold]]


def test_a_comparison_is_set_as_a_paper_sets_it():
    assert shown(MEANS) == [
        "Condition | PI | Placebo | Net | p (Holm)",
        "BM25 | 0.500 [0.400, 0.600] | 0.250 [0.150, 0.350] | 0.250 [0.150, 0.350]* | <0.001",
        "my_Store | 0.750 [0.650, 0.850] | 0.800 [0.700, 0.900] | −0.050 [−0.150, 0.050]* | 0.050",
        "PI oracle | 0.900 [0.800, 1.000] | 0.300 [0.200, 0.400] | 0.600 [0.500, 0.700] | 0.050",
    ]
    assert bold(MEANS) == ["0.250"]
    assert typeset(MEANS).note.endswith("to lead. n = 1,200. Clustered by episode.")


@pytest.mark.parametrize(
    ("change", "best"),
    [
        ({}, ["0.750"]),
        ({"metric": "perplexity"}, ["0.500"]),
        ({"metric": "words"}, []),
        ({"n": [10, 20]}, []),
        ({"oracle": [False, True]}, []),
        ({"condition": ["bm25", "evidence"]}, []),
        ({"condition": ["bm25", "fair_oracle"], "oracle": False}, ["0.750"]),
        ({"condition": ["bm25", "dense_placebo"]}, []),
        ({"net": [-0.1, -0.2]}, []),
    ],
)
def test_only_a_best_that_is_known_and_fair_is_bold(change, best):
    two = means(("bm25", 0.5, None, None), ("dense", 0.75, None, None))
    assert bold(two.assign(**change)) == best


def test_each_measure_has_its_decimals_and_its_own_best():
    two = means(("bm25", 0.5, None, None), ("dense", 0.75, None, None))
    frame = pd.concat([two, two.assign(metric="perplexity", mean=[12.5, 21], low=11.5, high=22)])
    assert bold(frame) == ["0.750", "12.50"]


def test_pairs_have_their_difference_marked():
    pairs = {"condition": ["hybrid", "bm25"], "against": "random", "difference": [0.5, 0.01]}
    pairs |= {"low": [0.4, -0.0001], "high": 0.6, "p": 0.1, "p_holm": [0.01, None]}
    assert shown(pd.DataFrame(pairs | {"significant": [True, False], "needed": [20, np.inf]})) == [
        "Condition | Against | Difference | p (Holm) | n needed",
        "Hybrid | Random | 0.500 [0.400, 0.600]* | 0.010 | 20",
        "BM25 | Random | 0.010 [−0.000, 0.600] |  | ∞",
    ]


def test_a_range_of_timings_is_not_called_a_confidence_interval():
    assert "95%" not in typeset(MEANS.loc[[0, 2], :"n"].assign(metric="seconds")).note


@given(st.sets(st.sampled_from(list(MEANS)), min_size=1), st.sets(st.integers(0, 5)))
def test_any_part_of_a_comparison_can_be_set(columns, rows):
    part = MEANS.loc[sorted(rows), [name for name in MEANS if name in columns | {"condition"}]]
    assert tables.to_latex(part).count("BM25") in (0, 1, 2) and "<table" in tables.to_html(part)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_a_column(tmp_path):
    odd = pd.DataFrame({"condition": ["[a] $_^~#", "*b"], "pi": [3e-9, -1e-9], "κ ≥ {": "\\&"})
    texts = [tables.to_latex(frame, "A caption") for frame in (MEANS, odd, odd[:0])]
    texts += [path.read_text("utf-8") for path in bundled("figures/reference").glob("*/*.tex")]
    body = "".join(rf"\par\noindent {text}" for text in texts)
    opening = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{opening}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and r"Overfull \hbox" not in done.stdout, done.stdout[-1500:]
