import json
import os
import subprocess
import warnings
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from longtalk import corpora, files
from longtalk.corpora.registry import CORPORA
from longtalk.errors import LongtalkError, warn
from longtalk.lm import checkpoint
from longtalk.report import Run, figures, provenance

ROWS = pd.DataFrame(
    {"condition": ["bm25"], "metric": "pi", "mean": -0.25, "low": -1.0, "high": 1.0, "n": 9, "p": 1}
)


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with plt.rc_context():
        yield lambda **more: Run("nb", {"seed": 3, "profile": "t", "out": str(tmp_path), **more})


def plot(width=3.0):
    figure, axes = plt.subplots(figsize=(width, 2), layout="constrained")
    axes.set_xlabel("PI")
    return figure


def record(run):
    return json.loads((run.folder / "run.json").read_text())


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_finished_run_leaves_its_files_and_record(start):
    run = start(sizes=(1, 2), In=["history"], _private=1, module=json)
    episodes = run.load("sample")
    run.use(SimpleNamespace(name="org/model"))
    figure = plot()
    run.figure("hist", figure, ROWS, caption="One.", n=1400)
    run.finding("Two.")
    run.table("overall", ROWS, caption="Three.")
    run.summarise("overall", ROWS)
    run.finish()

    saved, facts = listing(run.folder), record(run)
    assert sorted(saved) == [
        *("hist.csv", "hist.pdf", "hist.png", "overall.csv", "overall.tex"),
        *("run.json", "summary.csv"),
    ]
    assert b"CreationDate" not in saved["hist.pdf"]
    assert saved["summary.csv"].decode().splitlines() == [
        "table,condition,metric,mean,low,high,n",
        "overall,bm25,pi,-0.25,-1.0,1.0,9",
    ]
    assert not plt.fignum_exists(figure.number)
    assert facts["parameters"] == {"seed": 3, "profile": "t", "sizes": [1, 2]}
    assert facts["corpora"][0].pop("questions")
    assert facts["corpora"] == [{"name": "sample", "checksum": corpora.checksum(episodes)}]
    assert facts["packages"]["pandas"] == pd.__version__
    assert [r.get("caption") or r["text"] for r in facts["results"]] == ["One.", "Two.", "Three."]
    stamp = "n = 1,400 replies · bundled sample (model-written) · org/model"
    assert facts["results"][0]["stamp"] == stamp


def test_an_unfinished_run_leaves_old_files_whole_and_a_finished_one_moves_them(start, capsys):
    first = start()
    first.table("old", ROWS)
    first.finish()
    before = listing(first.folder)
    second = start()
    second.table("new", ROWS)
    assert listing(first.folder) == before
    second.finish()
    assert sorted(listing(first.folder)) == ["new.csv", "new.tex", "run.json", "summary.csv"]
    assert [path.name for path in first.folder.parent.iterdir()] == ["nb"]
    [kept] = (first.folders.runs / "earlier/nb").iterdir()
    assert {name: (kept / name).read_bytes() for name in before} == before
    assert "did not make old. " in capsys.readouterr().err


def test_the_record_holds_no_folder_or_address(start, tmp_path, monkeypatch):
    model = tmp_path / "private place" / "my model"
    model.mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    run = start(
        data=tmp_path / "private place" / "chats.json",
        model="private place/my model",
        others=["org/model", "http://private.example:8000/v1"],
    )
    run.use(SimpleNamespace(name=str(model)))
    run.figure("f", plot(), ROWS, caption="tokens/s, and/or 1/2")
    warn(f"Repaired {model}/config.json and '/private/other/x.json'.")
    run.finish()

    facts = record(run)
    assert "private" not in json.dumps(facts)
    assert tmp_path.name not in json.dumps(facts)
    shown = [facts["parameters"][key] for key in ("data", "model", "others")]
    assert shown == ["chats.json", "my model", ["org/model", "(address)"]]
    assert facts["results"][0]["stamp"] == "my model"
    assert facts["results"][0]["caption"] == "tokens/s, and/or 1/2"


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


def test_clashes_are_refused(start):
    run = start()
    run.summarise("a", ROWS)
    run.summarise("b", ROWS)
    with pytest.raises(LongtalkError, match="already has a row"):
        run.summarise("a", ROWS)
    with pytest.raises(LongtalkError, match="lacks the columns low"):
        run.summarise("c", ROWS.drop(columns="low"))
    run.table("one", ROWS)
    for name in ("one", "summary", "../up"):
        with pytest.raises(LongtalkError, match=r"taken|may hold"):
            run.figure(name, plt.Figure(), ROWS)


def test_secrets_stay_out_of_the_record_and_instances_are_named(start):
    run = start(
        hf_token="s", OPENAI_API_KEY="s", max_tokens=4, systems=["a", SimpleNamespace(k="s")]
    )
    assert run.parameters.keys() == {"seed", "profile", "out", "max_tokens", "systems"}
    assert run.parameters["systems"] == ["a", "<SimpleNamespace>"]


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


def test_a_published_corpus_s_repairs_are_a_note_and_a_users_a_warning(
    start, tmp_path, monkeypatch
):
    (tmp_path / "talk.csv").write_text("speaker,text\nAnn,Hi.\nBob,\nBob,Ho.\n")
    monkeypatch.setitem(CORPORA, "published", lambda: [tmp_path / "talk.csv"])
    for data, kind in [("published", "notes"), (tmp_path / "talk.csv", "warnings")]:
        run = start()
        run.load(data, needs_past=False)
        run.finish()
        said = {k: [text[:7] for text in record(run)[k]] for k in ("notes", "warnings")}
        assert said == {"notes": [], "warnings": [], kind: ["Reading"]}


def test_the_record_of_an_export_names_nobody(start, tmp_path):
    chat = tmp_path / "WhatsApp Chat with Zelda.txt"
    chat.write_text("13/01/2024, 10:00 - Zelda: Hi.\n13/01/2024, 10:01 - Bob: Ho.\n")
    run = start(data=chat, reader={"chats": list(corpora.list_chats(chat)["title"]), "gap": 3})
    run.load(chat, needs_past=False)
    run.finish()
    assert "Zelda" not in json.dumps(record(run))
    assert record(run)["parameters"]["reader"]["gap"] == 3


def test_a_model_that_learnt_from_the_corpus_is_named(start, monkeypatch):
    monkeypatch.setattr(checkpoint, "_used", [{"name": "mine"}])
    run = start()
    ids = {episode.id for episode in run.load("sample")[:2]}
    monkeypatch.setattr(checkpoint, "_learnt", {"adapters/mine": ids, "adapters/unused": ids})
    run.finish()
    assert [text[:30] for text in record(run)["warnings"]] == ["adapters/mine was trained on 2"]


def test_the_stamp_wraps_below_the_axes_and_is_not_mathtext():
    figure = plot(width=2)
    box = figures.stamp(figure, r"$\nosuch{$ 50%_& " + "long-name/" * 12)
    (footer,) = figure.texts
    extent = footer.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
    assert footer.get_window_extent().y1 < figure.axes[0].get_tightbbox().y0
    assert box.x0 <= extent.x0 < extent.x1 <= box.x1
    assert box.y0 <= extent.y0
    assert box.width == pytest.approx(2)
    plt.close(figure)


def test_the_stamp_is_on_the_saved_page(start):
    run = start()
    run.figure("blank", plt.figure(figsize=(2, 1)), ROWS, n=400)
    run.finish()
    assert plt.imread(run.folder / "blank.png")[..., :3].min() < 0.6


def test_new_figures_do_not_make_the_commit_dirty(tmp_path, monkeypatch):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "x"], check=True)
    monkeypatch.setattr(files, "checkout", lambda: tmp_path)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "a.png").touch()
    clean = provenance.commit()
    (tmp_path / "code.py").touch()
    assert provenance.commit() == f"{clean}-dirty"
