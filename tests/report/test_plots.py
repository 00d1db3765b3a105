import matplotlib.pyplot as plt
import pandas as pd
import pytest

import longtalk as lt
from longtalk.errors import LongtalkError
from longtalk.report import GREY, label, listing, names, pair_verdicts, palette, plots, verdicts
from longtalk.report.figures import use_style

pytestmark = pytest.mark.usefixtures("start")


@pytest.fixture(scope="module")
def rows():
    return lt.load_rows("02_pi_histograms", "overall")


def points(ax):
    return [line for line in ax.lines if line.get_marker() in ("o", "D")]


def test_a_forest_draws_the_nets_and_is_hollow_where_undecided(rows):
    means = lt.compare(rows)
    [ax], nets = plots.forest(means, value="net").axes, means.dropna(subset="net")
    assert [point.get_xdata()[0] for point in points(ax)] == list(nets["net"])
    assert [p.get_markerfacecolor() != "white" for p in points(ax)] == list(nets["significant"])
    assert [text.get_text() for text in ax.get_yticklabels()] == [*map(label, nets["condition"])]
    assert ax.get_xlabel() == "Net PI (nats per token)"


def test_intervals_have_each_placebo_in_grey_on_its_twins_line(rows):
    [ax] = plots.intervals(lt.compare(rows)).axes
    grey = [round(p.get_ydata()[0]) for p in points(ax) if p.get_color() == GREY]
    assert grey == [0, 1, 2, 3, 4] and len(points(ax)) == 10


def test_an_oracle_is_known_by_its_attribute_and_not_by_its_name(rows):
    names = {"bm25": "peeks", "dense": "fair_oracle"}
    rows = rows[rows["condition"].isin(names)].replace({"condition": names})
    means = lt.compare(rows.assign(oracle=rows["condition"] == "peeks"))
    assert [point.get_marker() for point in points(plots.forest(means).axes[0])] == ["D", "o"]


def test_a_users_names_stay_text_and_in_the_legend(start):
    run = start()
    numbers = pd.DataFrame(
        {"condition": ["_mine", r"$\no{$"], "x": 1, "mean": 1, "low": 0, "high": 2}
    )
    ax = plots.curves(numbers, "x")
    assert [text.get_text().strip() for text in ax.legend().texts] == list(numbers["condition"])
    run.figure("f", ax)


def test_a_character_that_no_font_has_is_named_once(start, capsys):
    run = start()
    plt.rcParams["font.family"] = ["DejaVu Sans"]
    run.figure("f", plt.figure().suptitle("こんにちは"))
    assert capsys.readouterr().err.count("Install Noto Sans CJK JP") == 1


@pytest.mark.parametrize(("count", "width", "shape"), [(5, "page", (1, 5)), (5, "column", (3, 2))])
def test_panels_wrap_to_fit(count, width, shape):
    _, axes = plots.panels(count, width)
    assert len(axes) == count and axes[0].get_gridspec().get_geometry() == shape


def test_no_two_conditions_of_a_figure_share_a_colour():
    conditions = ["mine", "yours", "bm25", "mem0", "likelihood", "bm25_placebo"]
    colours = palette(conditions)
    assert len({colours[name] for name in conditions}) == 6
    assert colours["BM25"] == colours["bm25"] == palette(["bm25"])["bm25"]


def test_the_style_leaves_a_users_own_settings():
    plt.rcdefaults()
    plt.rcParams["font.size"] = 12
    use_style()
    assert (plt.rcParams["font.size"], plt.rcParams["axes.labelsize"]) == (12, 8)


def test_one_call_renames_and_another_undoes_it():
    names.rename({"bm25": "Okapi"})
    assert label("bm25_placebo") == "Okapi, placebo"
    names.rename({"bm25": None})
    assert label("bm25") == "BM25" and label("my_Store") == "my_Store"


def test_nothing_to_draw_is_refused_in_a_line(rows):
    with pytest.raises(LongtalkError, match="no row has a net"):
        plots.forest(lt.compare(rows[rows["condition"] == "bm25"]), value="net")


def test_findings_follow_the_numbers(rows):
    means = lt.compare(rows)
    above, undecided = verdicts(means).split(" Net not shown")
    assert "BM25 0.027 [0.013, 0.042]" in above and "Random" in undecided
    assert listing(means[:1]) == "Random 0.035 [0.025, 0.045]"
    assert pair_verdicts(lt.head_to_head(rows)).startswith("No condition is shown to beat")
