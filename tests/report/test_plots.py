import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.core.comparison import net_as_mean
from longtalk.core.plugins import CONDITIONS
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.report import figures, fonts, interval, names, plots, rank_agreement, shaded, verdicts
from longtalk.report.style import GREY, colour, condition_label, looks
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
    assert above.startswith("Above its placebo: BM25 by 0.") and ODD in undecided
    assert interval({"mean": -0.5, "low": -1, "high": -1e-9}, ".1f") == "−0.5 [−1.0, 0.0]"
    means = pd.DataFrame({"condition": list("abab"), "metric": list("xxyy"), "mean": [1, 2, 2, 1]})
    assert "b > a. By mean Y: a > b" in rank_agreement(means, "x", "y")


def test_an_example_escapes_the_corpus(tiny):
    reply = next(episode("e", ["A: hi"], ["A: <img src=x>", "<i>: <script>"]).replies())
    html = shaded(tiny, reply, "A: <script>")._repr_html_()
    assert "&lt;script&gt;" in html and not any(tag in html for tag in ("<script", "<img", "<i>"))


def texts(figure):
    found = " ".join(" ".join(t.get_text().split()) for t in figure.findobj(plt.Text))
    plt.close(figure)
    return found


def lines(conditions, xs=(1, 2), **columns):
    rows = [(name, x, place + x) for place, name in enumerate(conditions) for x in xs]
    numbers = pd.DataFrame(rows, columns=["condition", "x", "mean"])
    ends = {"low": numbers["mean"] - 1, "high": numbers["mean"] + 1}
    return numbers.assign(**{"metric": "pi", **ends, **columns})


def test_every_bundled_condition_has_a_name_and_a_users_own_keeps_its_own():
    assert all(condition_label(name) != name for name in CONDITIONS)
    assert condition_label("rsum_stand_in_placebo") == "LLM-Rsum (stand-in), placebo"
    assert condition_label("proposed - keynext") == "Proposed − KeyNext"
    assert [condition_label(name) for name in ("_mine", "a - b")] == ["_mine", "a - b"]


def test_one_call_renames_conditions_and_measures_and_another_undoes_it():
    names.rename({"bm25": "Okapi", "pi": "Gain"})
    try:
        shown = texts(plots.curves(lines(["bm25"]), "x", "Budget"))
    finally:
        names.rename({"bm25": None, "pi": None})
    assert "Okapi" in shown and "Gain (nats per token)" in shown
    assert condition_label("bm25") == "BM25"
    with pytest.raises(LongtalkError, match="Names come as text"):
        names.rename({"bm25": 1})


def test_no_two_conditions_of_a_figure_share_a_colour():
    mixed = [*(f"mine{n}" for n in range(12)), *CONDITIONS]
    look = looks(mixed)
    assert len({own["color"] for own in look.values()} - {GREY}) == len(mixed)
    assert look["bm25"]["color"] == colour("bm25")
    assert all((look[name]["marker"] == "D") == names.is_oracle(name) for name in mixed)


def test_curves_of_nets_have_a_zero_line_an_ordered_legend_and_explain_their_marks():
    numbers = lines(["bm25", "_mine", "pi_oracle"], metric="net", limited=0.9)
    figure = plots.curves(numbers, "x", "Budget")
    assert [text.get_text() for text in figure.legends[0].texts] == ["PI oracle", "_mine", "BM25"]
    assert [0, 0] in [list(line.get_ydata()) for line in figure.axes[0].lines]
    shown = texts(figure)
    assert "Hollow: most replies" in shown and "Diamonds: oracles" in shown


def test_a_panel_of_one_point_is_given_in_words():
    numbers = pd.concat([lines(["bm25"]), lines(["recent"], xs=[1])])
    figure = plots.curves(numbers, "x", "Age", columns="retriever")
    assert len(figure.axes) == 1
    assert "Most recent has one point, at 1: 1.000 [0.000, 2.000]." in texts(figure)


def test_panels_that_share_a_scale_show_every_point():
    numbers = lines(["bm25", "dense"], mean=[1, 2, 50, 60])
    figure = plots.curves(numbers, "x", "Age", columns="retriever")
    low, high = figure.axes[0].get_ylim()
    assert low < 1 and high > 60 and figure.axes[1].get_ylim() == (low, high)
    plt.close(figure)


def test_a_forest_of_nets_has_no_line_for_a_placebo_and_is_hollow_where_undecided(table):
    figure = plots.forest(net_as_mean(lt.compare(table)))
    (ax,) = figure.axes
    assert [text.get_text() for text in ax.get_yticklabels()] == ["BM25", ODD]
    faces = [line.get_markerfacecolor() for line in ax.lines if line.get_marker() == "o"]
    assert faces == [colour("bm25"), "white"]
    assert ax.get_xlabel().startswith("Net: PI") and "Hollow: not shown" in texts(figure)


def test_a_scatter_has_the_placebos_and_below_them_the_nets(table):
    means = lt.compare(table)
    both = pd.concat([lines(["bm25", ODD], xs=[1], metric="recall", n=9), means])
    figure = plots.scatter(both, "recall", "pi")
    raw, net = (
        [p.get_ydata()[0] for p in ax.lines if len(p.get_ydata()) == 1] for ax in figure.axes
    )
    assert raw == list(means["mean"]) and net == list(means["net"].dropna())
    plt.close(figure)


def test_an_empty_table_is_refused_in_a_line():
    with pytest.raises(LongtalkError, match="no rows to draw"):
        plots.forest(lines([]))


def test_a_dollar_in_a_title_is_text():
    figure = plots.intervals(lines(["bm25"], xs=[1]), title=f"{ODD} {'long ' * 20}")
    assert figures.render(figure, "")[1] == 3.3 and ODD in texts(figure)


def test_a_character_that_no_font_has_is_named_once(monkeypatch):
    monkeypatch.setattr(fonts, "_FALLBACKS", ())
    figure = plots.forest(lines(["記憶", "é🧠"], xs=[1]))
    with pytest.warns(LongtalkWarning, match="'記憶🧠'.*Noto Sans CJK JP") as caught:
        figures.render(figure, "")
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_character_is_drawn_from_another_font_that_has_it(monkeypatch):
    # This one comes with Matplotlib, and has a watch, which DejaVu Sans lacks.
    monkeypatch.setattr(fonts, "_FALLBACKS", ("No such font", "STIXGeneral"))
    assert figures.render(plots.forest(lines(["⌚"], xs=[1])), "")[0]["png"]


def test_a_panel_states_its_own_n_and_what_it_lacks():
    rows = [("bm25", "share", 0.1, 9), ("dense", "share", 0.1, 9), ("bm25", "net_share", None, 7)]
    numbers = pd.DataFrame(rows, columns=["condition", "metric", "low", "n"])
    figure = plots.intervals(numbers.assign(mean=0.2, high=numbers["low"] + 0.2))
    raw, net = figure.axes
    assert raw.get_xlabel().endswith("n = 9") and "n = 7\nNo intervals" in net.get_xlabel()
    assert not raw.texts and [text.get_text() for text in net.texts] == [" n/a"]
    plt.close(figure)
