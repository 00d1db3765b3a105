import json
import os
import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from longtalk.cli import app
from longtalk.errors import LongtalkError
from longtalk.files import bundled
from longtalk.report import Run, names, plots, redraw

NUMBERS = pd.DataFrame(
    {"condition": name, "band": band, "metric": "pi", "mean": 1 / 3, "low": None, "high": 0.5}
    for name in ("=mine", "NA")
    for band in ("1", "2", "10")
).astype({"low": float})
REFERENCE = sorted(bundled("figures/reference").glob("*/*.png"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    with plt.rc_context(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", os.environ.copy())
        run = Run("nb", {"out": str(tmp_path_factory.mktemp("out"))})
        run.figure("top.5", plots.curves(NUMBERS, "band", "Age"), NUMBERS.assign(more=1), n=7)
        run.figure("own", plt.figure(figsize=(1, 1)), NUMBERS)
        run.figure("other_numbers", plots.intervals(NUMBERS[:1]), NUMBERS)
        with names.recorded({"NA": "Ours"}):
            run.figure("named", plots.forest(NUMBERS[::3]), NUMBERS[::3])
        run.table("means", NUMBERS, caption="All.")
        run.finish()
        yield run.folder


def test_the_command_draws_the_same_files_without_torch_and_names_what_it_cannot(saved, tmp_path):
    code = "import sys, longtalk.cli as c; c.app(standalone_mode=False)\n"
    code += "assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "redraw", saved.parent, "--out", tmp_path]
    warned = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    drawn = {path.name: path.read_bytes() for path in (tmp_path / "nb").iterdir()}
    made = ("top.5.pdf", "top.5.png", "named.pdf", "named.png", "means.tex")
    assert drawn == {name: (saved / name).read_bytes() for name in made}
    assert "own is left out" in warned and "other_numbers is left out" in warned


@pytest.mark.parametrize("name", ["top.5", "top.5.pdf"])
def test_a_redrawn_figure_has_its_text_and_a_stamp_that_a_tight_box_keeps(saved, name):
    figure = redraw(saved / name)
    assert [text.get_text() for text in figure.legends[0].texts] == ["=mine", "NA"]
    footer = figure.texts[-1]
    assert footer.get_text() == "n = 7 replies"
    assert figure.get_tightbbox().y0 <= footer.get_window_extent().y0 / figure.dpi
    plt.close(figure)


@pytest.mark.parametrize(("name", "message"), [("own", "does not say"), ("top5", "Did you mean")])
def test_a_figure_that_cannot_be_redrawn_says_why(saved, name, message):
    with pytest.raises(LongtalkError, match=message):
        redraw(saved / name)


@pytest.mark.parametrize(
    ("entry", "plot", "message"),
    [
        ({}, {"function": "os.system"}, "Unknown plot"),
        ({}, {"function": "recipes"}, "Unknown plot"),
        ({}, {"arguments": {"colour": "red"}}, "cannot be drawn"),
        ({"name": "../up"}, {}, "may hold"),
        ({"name": "gone"}, {}, "gone.csv"),
    ],
)
def test_a_wrong_record_is_one_line(saved, tmp_path, entry, plot, message):
    record = json.loads((saved / "run.json").read_text())
    record["results"][0] |= entry | {"plot": record["results"][0]["plot"] | plot}
    (tmp_path / "run.json").write_text(json.dumps(record))
    (tmp_path / "top.5.csv").write_bytes((saved / "top.5.csv").read_bytes())
    result = CliRunner().invoke(app, ["redraw", str(tmp_path)])
    (line,) = result.output.splitlines()
    assert result.exit_code == 2 and message in line


def test_the_command_takes_a_width_and_names(saved, tmp_path):
    options = ["--out", str(tmp_path), "--width", "page", "--name", "NA=A = $b$"]
    assert CliRunner().invoke(app, ["redraw", str(saved), *options]).exit_code == 0
    assert imread(tmp_path / "top.5.png").shape[1] == 6.9 * 200
    assert r"A = \$b\$" in (tmp_path / "means.tex").read_text() and not names.given()


@pytest.mark.parametrize(
    ("options", "message"), [(["--width", "colum"], "'column'?"), (["--name", "NA"], "ID=NAME")]
)
def test_a_wrong_option_is_one_line_and_writes_nothing(saved, tmp_path, options, message):
    result = CliRunner().invoke(app, ["redraw", str(saved), "--out", str(tmp_path), *options])
    assert result.exit_code == 2 and message in result.output and not list(tmp_path.iterdir())


def test_a_recorded_name_is_kept_until_the_user_chooses_another(saved):
    for chosen, name in (({}, "Ours"), ({"NA": "Theirs"}, "Theirs")):
        with names.recorded(chosen):
            figure = redraw(saved / "named")
        assert figure.axes[0].get_yticklabels()[1].get_text() == name
        plt.close(figure)


def test_a_folder_without_a_run_is_refused(tmp_path):
    assert "no run.json" in CliRunner().invoke(app, ["redraw", str(tmp_path)]).output


@pytest.mark.parametrize("path", REFERENCE, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_reference_figure_is_drawn_again_and_fits_a_column(path):
    figure = redraw(path, "column")
    assert figure.axes[0].has_data()
    box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.x1 <= 3.3
    written = [text for ax in figure.axes for text in (ax._left_title, ax.xaxis.label)]
    titles = [text.get_window_extent() for text in written if text.get_text()]
    assert not any(a.overlaps(b) for a, b in combinations(titles, 2))
    plt.close(figure)
