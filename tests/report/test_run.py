import io
import json
import re
import subprocess
import warnings
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns

import longtalk as lt
from longtalk import corpora, files, usage
from longtalk.errors import LongtalkError, warn
from longtalk.records.record import commit

MEANS = pd.DataFrame(
    {"condition": ["bm25"], "metric": "pi", "mean": -0.25, "low": -1.0, "high": 1.0, "n": 9}
)
ROWS = pd.DataFrame(
    {"episode": [*"aabbcc"], "reply": [*"112233"], "condition": [*"xy"] * 3, "pi": range(6)}
)


def record(run):
    return json.loads((run.folder / "run.json").read_text())


def listing(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_a_finished_run_leaves_its_files_and_record(start):
    run = start(sizes=(1, 2), In=["history"], _private=1, module=json)
    episodes = run.load("sample")
    run.use(SimpleNamespace(name="org/model"))
    run.figure("hist", figure := plt.figure(), MEANS, caption="One.", n=1400)
    run.finding("Two.")
    run.table("overall", MEANS, caption="Three.")
    run.finish()

    saved, facts = listing(run.folder), record(run)
    assert sorted(saved) == [
        *("hist.csv", "hist.pdf", "hist.png", "overall.csv", "overall.tex"),
        *("run.json", "summary.csv"),
    ]
    assert saved["summary.csv"].decode().splitlines()[::2] == [
        "table,condition,metric,mean,low,high,n",
        "overall,bm25,pi,-0.25,-1.0,1.0,9",
    ]
    assert not plt.fignum_exists(figure.number)
    assert facts["parameters"] == {"seed": 3, "profile": "t", "sizes": [1, 2]}
    assert facts["corpora"][0]["checksum"] == corpora.checksum(episodes)
    assert [r.get("caption") or r["text"] for r in facts["results"]] == ["One.", "Two.", "Three."]
    stamp = "n = 1,400 replies · bundled sample (model-written) · org/model"
    assert facts["results"][0]["stamp"] == stamp
    # The stamp is in the file's metadata, and nothing is drawn on the page.
    assert stamp.encode("latin-1") in saved["hist.png"] and b"CreationDate" not in saved["hist.pdf"]
    assert plt.imread(run.folder / "hist.png")[..., :3].min() == 1


def test_a_grid_or_an_axes_is_saved_with_the_n_of_the_rows_that_it_shows(start):
    run, some = start(), ROWS.query("episode != 'a'")
    run.figure("grid", sns.displot(some, x="pi", col="condition"))
    run.figure("axes", sns.histplot(some, x="pi", ax=plt.subplots()[1]), some)
    run.figure("means", plt.figure(), pd.concat([MEANS, MEANS.assign(n=1200)]))
    run.figure("bare", plt.figure())
    run.finish()
    stamps = [result["stamp"] for result in record(run)["results"]]
    assert stamps == ["n = 2 replies", "n = 2 replies", "n = 9 to 1,200", ""]
    with pytest.raises(LongtalkError, match="Give a Figure"):
        run.figure("wrong", ROWS)


def test_an_unfinished_run_leaves_old_files_whole_and_a_finished_one_moves_them(start):
    first = start()
    first.table("old", MEANS)
    first.finish()
    before = listing(first.folder)
    second = start()
    second.table("new", MEANS)
    assert listing(first.folder) == before
    second.finish()
    assert sorted(listing(first.folder)) == ["new.csv", "new.tex", "run.json", "summary.csv"]
    [kept] = (first.folders.runs / "earlier/nb").iterdir()
    assert listing(kept) == before


def test_the_record_holds_no_folder_address_or_secret(start, tmp_path, monkeypatch):
    model = tmp_path / "hidden place" / "my model"
    model.mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    others = ["org/model", "http://hidden.example:8000/v1", SimpleNamespace(key="hidden")]
    run = start(model="hidden place/my model", others=others, hf_token="hidden", max_tokens=4)
    run.use(SimpleNamespace(name=str(model)))
    run.figure("f", plt.figure(), MEANS, caption="tokens/s, and/or 1/2")
    warn(f"Repaired {model}/config.json and '/hidden/other/x.json'.")
    run.finish()

    facts = record(run)
    assert "hidden" not in json.dumps(facts) and tmp_path.name not in json.dumps(facts)
    assert facts["parameters"]["others"] == ["org/model", "(address)", "<SimpleNamespace>"]
    assert facts["parameters"]["max_tokens"] == 4
    assert facts["results"][0]["stamp"] == "n = 9 · my model"
    assert facts["results"][0]["caption"] == "tokens/s, and/or 1/2"


def test_a_failed_conditions_error_stays_under_runs(start):
    run = start()
    usage.announce("failures", {"condition": "Mine", "error": "Mine choked on: a secret"})
    warn("Mine choked on: a secret It is left out.")
    run.finish()
    assert record(run)["failed"] == ["Mine"] and "secret" not in str(listing(run.folder))
    assert "a secret" in (run.folders.runs / "nb.outcome.json").read_text()


def test_only_the_default_corpus_is_replaced_by_the_sample(start, monkeypatch):
    sample = corpora.load("sample")

    def load(name, **options):
        if name != "sample":
            raise corpora.CorpusUnavailable("Offline.")
        return sample

    monkeypatch.setattr(corpora, "load", load)
    run = start()
    with pytest.raises(corpora.CorpusUnavailable):
        run.load("locomo")
    assert run.load(None) is sample
    run.finish()
    assert record(run)["warnings"][0].endswith("sample instead of locomo. Offline.")


def test_warnings_show_once_and_only_known_noise_is_hidden(start, capsys):
    start()
    for _ in range(2):
        warn("Dropped\ntwo.")
        warnings.warn_explicit("Renamed.", FutureWarning, "/env/site-packages/other/a.py", 1)
        warnings.warn_explicit("Ill-posed.", UserWarning, "/env/site-packages/other/a.py", 2)
        exec(compile("np.log(np.zeros(1))", "/tmp/ipykernel_7/1.py", "exec"), {"np": np})
    assert capsys.readouterr().err.splitlines() == [
        "Warning: Dropped two.",
        "Warning: UserWarning in a.py, line 2: Ill-posed.",
        "Warning: RuntimeWarning in this cell, line 1: divide by zero encountered in log",
    ]


def test_a_name_that_is_taken_or_leaves_the_folder_is_refused(start):
    run = start()
    run.table("one", MEANS)
    for name in ("One", "summary", "../up"):
        with pytest.raises(LongtalkError, match=r"taken|may hold"):
            run.figure(name, plt.figure(), MEANS)


def test_the_readers_options_and_a_path_from_the_checkouts_root(start, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "talk.csv").write_text("Who,text,session\nAnn,Hi.,1\nBob,Ho.,1\nAnn,A,2\nBob,B,2\n")
    monkeypatch.setattr(files, "checkout", lambda: tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    [episode] = start(reader={"columns": {"speaker": "Who"}}).load("talk.csv")
    assert sorted(episode.speakers) == ["Ann", "Bob"]
    with pytest.raises(LongtalkError, match="Did you mean 'columns'"):
        start(reader={"column": {}}).load("talk.csv")
    with pytest.raises(LongtalkError) as refusal:
        start().load("tolk.csv")
    assert str(refusal.value).endswith(f"Looked in {tmp_path / 'notebooks'} and {tmp_path}.")


@pytest.fixture
def measured(start):
    run = start(profile="first", budget=64, replay=None)
    run.load("sample")
    run.use(SimpleNamespace(name="org/model"))
    run.rows("overall", ROWS.assign(prompt="Some text."))
    assert list(run.read("overall")) == list(ROWS)
    run.finish()
    return run


def test_a_replay_has_its_origins_rows_and_parameters_and_names_it(start, measured):
    for origin, profile in [
        (measured.folder, "second"),
        (measured.folders.root / "figures/second", "t"),
    ]:
        run = start(profile=profile, budget=128, later=1, replay=str(origin))
        assert run.has("overall") and not run.has("other")
        run.figure("f", plt.figure(), run.read("overall"))
        run.finish()
        facts = record(run)
        assert facts["replay"]["folder"] == "first/nb"
        assert facts["replay"]["started"] == record(measured)["started"]
        assert facts["parameters"]["budget"] == 64 and "later" not in facts["parameters"]
        assert facts["results"][1]["stamp"].endswith("(model-written) · org/model")
        assert lt.load_rows(run.folder, "overall").equals(lt.load_rows(measured.folder, "overall"))
    assert "replay" not in record(measured)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_replay_loses_no_text_of_the_run_that_it_replaces(start, measured, in_place):
    other = start(profile="other")
    other.rows("overall", ROWS)
    other.finish()
    run = start(profile="first", replay=str((measured if in_place else other).folder))
    run.read("overall")
    run.finish()
    kept = [pd.read_parquet(path) for path in run.folders.runs.rglob("overall.parquet")]
    assert any("prompt" in rows for rows in kept)


def test_width_and_labels_reach_figures_and_tables(start, measured):
    run = start(replay=str(measured.folder), width="page", labels={"bm25": "Okapi"})
    run.figure("f", figure := lt.report.plots.forest(MEANS))
    run.table("t", MEANS)
    run.finish()
    assert (
        figure.get_figwidth() == 6.9 and figure.axes[0].get_yticklabels()[0].get_text() == "Okapi"
    )
    assert "Okapi" in (run.folder / "t.tex").read_text()
    assert "Okapi" not in (run.folder / "t.csv").read_text()
    with pytest.raises(LongtalkError, match="holds no run of nb"):
        start(replay="nowhere")


def test_rows_are_refused_if_damaged_or_newer(measured):
    newer = ROWS.copy()
    newer.attrs = {"format": 2}
    for content, cause in ((newer.to_parquet(), "newer longtalk"), (b"cut short", "damaged")):
        (measured.folder / "rows/overall.parquet").write_bytes(content)
        with pytest.raises(LongtalkError, match=cause):
            lt.load_rows(measured.folder, "overall")


def test_several_runs_are_named_by_how_they_differ(start, measured):
    run = start(profile="other", budget=128)
    run.load("sample")
    run.rows("overall", ROWS)
    run.finish()
    rows = lt.load_rows([measured.folder, run.folder], "overall")
    assert list(rows["run"].unique()) == ["budget 64", "budget 128"]


def test_new_figures_do_not_make_the_commit_dirty(tmp_path, monkeypatch):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "x"], check=True)
    monkeypatch.setattr(files, "checkout", lambda: tmp_path)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "a.png").touch()
    clean = commit()
    (tmp_path / "code.py").touch()
    assert commit() == f"{clean}-dirty"


def test_a_long_label_is_within_the_pdfs_page(start):
    run = start()
    figure = lt.report.plots.forest(MEANS.assign(condition="illimitable little lilies " * 2))
    run.figure("long", figure)
    run.finish()
    own = io.BytesIO()
    figure.savefig(own, format="pdf", bbox_inches="tight", pad_inches=0.02)
    saved, needed = (
        float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1])
        for pdf in ((run.folder / "long.pdf").read_bytes(), own.getvalue())
    )
    assert saved == pytest.approx(needed, abs=1)
