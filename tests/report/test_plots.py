import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.report import interval, plots, rank_agreement, shaded, verdicts
from longtalk.report.style import GREY, colour
from made_up import episode

ODD = r"$\oops$ <b>"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "episode": e,
            "session": 2,
            "reply": r,
            "position": r + 1,
            "condition": name,
            "pi": rng.normal(gain, 0.01),
        }
        for name, gain in {"bm25": 0.1, "bm25_placebo": 0, ODD: 0, f"{ODD}_placebo": 0}.items()
        for e in range(8)
        for r in range(6)
    )


def test_figures_redraw_from_their_csv_and_keep_a_users_text(table):
    drawings = [
        (plots.histograms, analysis.histogram(table), ()),
        (plots.intervals, lt.compare(table), ()),
        (plots.curves, analysis.by_position(table), ("band", "Position")),
    ]
    for draw, numbers, arguments in drawings:
        figure = draw(pd.read_csv(io.StringIO(numbers.to_csv())), *arguments)
        figure.savefig(io.BytesIO(), format="pdf")
        assert ODD in [text.get_text() for text in figure.findobj(plt.Text)]
        plt.close(figure)


def test_bars_stand_at_their_means(table):
    summary = lt.compare(table)
    figure = plots.intervals(summary)
    assert [bar.get_width() for bar in figure.axes[0].patches] == list(summary["mean"])
    assert colour("dense_placebo") == GREY != colour("dense")
    plt.close(figure)


def test_findings_follow_the_numbers(table):
    above, _, undecided = verdicts(lt.compare(table)).partition("Not shown")
    assert above.startswith("Above its placebo: bm25 by 0.") and ODD in undecided
    assert interval({"mean": -0.5, "low": -1, "high": -1e-9}, ".1f") == "−0.5 [−1.0, 0.0]"
    means = pd.DataFrame({"condition": list("abab"), "metric": list("xxyy"), "mean": [1, 2, 2, 1]})
    assert "b > a. By mean y: a > b" in rank_agreement(means, "x", "y")


def test_an_example_escapes_the_corpus(tiny):
    reply = next(episode("e", ["A: hi"], ["A: <img src=x>", "<i>: <script>"]).replies())
    html = shaded(tiny, reply, "A: <script>")._repr_html_()
    assert "&lt;script&gt;" in html and not any(tag in html for tag in ("<script", "<img", "<i>"))


def test_a_panel_states_its_own_n_and_what_it_lacks():
    rows = [("bm25", "share", 0.1, 9), ("dense", "share", 0.1, 9), ("bm25", "net_share", None, 7)]
    numbers = pd.DataFrame(rows, columns=["condition", "metric", "low", "n"])
    figure = plots.intervals(numbers.assign(mean=0.2, high=numbers["low"] + 0.2))
    raw, net = figure.axes
    assert raw.get_xlabel().endswith("n = 9") and "n = 7\nNo intervals" in net.get_xlabel()
    assert not raw.texts and [text.get_text() for text in net.texts] == [" n/a"]
    plt.close(figure)
