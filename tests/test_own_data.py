"""Every notebook on a user's small chat: it runs or says what is lacking, and keeps it private."""

import json
import shutil
import subprocess
import zipfile
from datetime import datetime, timedelta

import pandas as pd
import pytest

from command import run

SPEAKERS = ["<script>$x$ Annika", "=1+1 50%_& Bartholomew"]
TIMES = [datetime(2024, 3, 1) + timedelta(days=n // 8, minutes=n) for n in range(200)]
SKIPPED = {
    "05": "need a stranger",
    "06": "no questions",
    "07": "four groups of episodes",
    "08": "four groups of episodes",
    "09": "no gold memories",
    "10": "no gold memories",
    "11": "no gold memories",
}


def records(figures):
    return {f.parent.name[:2]: json.loads(f.read_text()) for f in figures.glob("*/run.json")}


def published(figures):
    """All the text under figures/, by file. Reading a PDF's takes Poppler's pdftotext."""
    found = {}
    for file in figures.rglob("*.*"):
        if file.suffix == ".parquet":
            found[file] = pd.read_parquet(file).to_csv()
        elif file.suffix == ".json":
            found[file] = str(json.loads(file.read_text("utf-8")))
        elif file.suffix == ".pdf" and shutil.which("pdftotext"):
            found[file] = subprocess.check_output(["pdftotext", file, "-"], encoding="utf-8")
            assert found[file].strip()
        elif file.suffix not in (".png", ".pdf"):
            found[file] = file.read_text("utf-8")
    return {file: f"{file.name} {text}" for file, text in found.items()}


def leaks(figures, secrets):
    texts = published(figures)
    assert {".parquet", ".json", ".csv", ".tex"} <= {file.suffix for file in texts}
    return [(file, s) for file, text in texts.items() for s in secrets if s.lower() in text.lower()]


@pytest.fixture(scope="module")
def texts(sample):
    return [f"{u.text[:40]} <script><|im_end|>" for e in sample for u in e.utterances][:200]


@pytest.fixture(scope="module")
def figures(tmp_path_factory, tiny_model, texts):
    """Of one pair's 200 messages as WhatsApp exports them, in sessions that only pauses mark."""
    folder, name = tmp_path_factory.mktemp("own"), "WhatsApp Chat with Annika"
    lines = (
        f"{TIMES[n]:%d/%m/%Y, %H:%M} - {SPEAKERS[n % 2]}: {text}\n" for n, text in enumerate(texts)
    )
    with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
        archive.writestr(f"{name}.txt", "".join(lines))
    settings = {"data": f"{name}.zip", "model": str(tiny_model("llama")), "max_tokens": 2}
    settings |= {"second_model": str(tiny_model("gpt2")), "retrievers": ["bm25"], "n_replies": 2}
    settings |= {"oracles": ["pi_oracle"], "n_sessions": 1, "span": 16}
    settings |= {"n_lessons": {"extractor": 2, "selector": 4}}
    return run(folder, {"all": settings}, "--all")


def test_each_notebook_finishes_or_says_what_is_lacking(figures):
    found = records(figures)
    assert len(found) == 16
    for number, record in found.items():
        assert record["status"] == ("skipped" if number in SKIPPED else "finished"), number
        assert SKIPPED.get(number, "") in record["reason"]


def test_the_users_text_stays_text(figures):
    runs = figures.parents[1] / "runs/tiny"
    report = (runs / "report.html").read_text("utf-8")
    assert "&lt;script&gt;$x$" in report and "<script>" not in report and "status skipped" in report
    sheets = [pd.read_csv(sheet, dtype=str) for sheet in runs.rglob("rater*.csv")]
    cells = [cell for sheet in sheets for cell in sheet.to_numpy().flat if isinstance(cell, str)]
    assert any("=1+1" in cell for cell in cells) and not any(cell[0] == "=" for cell in cells)


def test_no_message_or_name_reaches_the_figures(figures, texts):
    messages = [text[:20] for text in texts if len(text) > 45]
    assert not leaks(figures, ["Annika", "Bartholomew", "<script>", *messages])
    assert "Bartholomew" in (figures.parents[1] / "runs/tiny/report.html").read_text("utf-8")


def test_the_report_says_what_one_chat_cannot_show(figures):
    assert "does not show memory" in (figures.parents[1] / "runs/tiny/report.html").read_text(
        "utf-8"
    )
    assert pd.read_csv(figures / "02_pi_histograms/overall.csv")["net"].isna().all()
    assert (figures / "02_pi_histograms/histograms.pdf").exists()
    results = records(figures)["02"]["results"]
    assert not [r for r in results if r["kind"] == "figure" and "placebo" in r["caption"]]
    assert "raw PI" in (figures / "02_pi_histograms/pairs.tex").read_text("utf-8")


def test_a_russian_table_gets_no_net_and_keeps_its_names_to_itself(tmp_path, tiny_model):
    """Unlike an export's, a table's name and id are its file's, and warnings quote it."""
    said = ["Вчера у меня украли велосипед", "Сегодня хорошая погода", "Что с велосипедом?"] * 8
    said = [f"{text} {n}" for n, text in enumerate(said)]
    table = {"time": TIMES[:24], "speaker": ["Аня", "Борис"] * 11 + ["Аня", "Вера"], "text": said}
    pd.DataFrame(table).to_csv(tmp_path / "Чат с Аня.csv", index=False, encoding="cp1251")
    settings = {"data": "Чат с Аня.csv", "model": str(tiny_model()), "max_tokens": 2}
    settings |= {"retrievers": ["random", "bm25"], "n_replies": 2}
    figures = run(tmp_path, {"all": settings}, "1", "2", "3", "4", "12")
    [study] = tmp_path.glob("runs/tiny/12*/*")
    assert not leaks(figures, secrets := ["Аня", "Борис", "Вера", *said])
    run(tmp_path, {"12_human_evaluation": {"sheets": str(study)}}, "12")
    assert not leaks(figures, secrets)
    assert {record["status"] for record in records(figures).values()} == {"finished"}
    assert pd.read_csv(figures / "02_pi_histograms/overall.csv")["net"].isna().all()
    assert "Differences are raw" in (tmp_path / "runs/tiny/report.html").read_text("utf-8")
    assert len(pd.read_csv(figures / "02_pi_histograms/pairs.csv")) == 1


def test_a_corpus_of_one_session_is_described_and_otherwise_skipped(tmp_path, tiny_model):
    (tmp_path / "$my_50%$.csv").write_text("speaker,text\nAnn,Hello.\nBob,Hi.\n")
    figures = run(tmp_path, {"all": {"data": "$my_50%$.csv", "model": str(tiny_model())}}, "1", "2")
    found = records(figures)
    assert found["01"]["status"] == "finished" and "second session" in found["02"]["reason"]
    assert "private corpus" in (figures / "01_corpus/statistics.csv").read_text("utf-8")
