"""What every notebook's results must satisfy."""

import inspect
import json

import pandas as pd

import longtalk as lt
from command import run
from made_up import Latest

PLUG_IN = inspect.getsource(Latest).replace("class Latest", "class Mine")


def record(folder):
    return json.loads((folder / "run.json").read_text("utf-8"))


def check_run(folder, scratch):
    """It finished with figures and rows, quotes nothing of the sample, and replays exactly."""
    facts = record(folder)
    assert facts["status"] == "finished", facts["reason"]
    assert {"rows", "figure"} <= {result["kind"] for result in facts["results"]}
    assert any(result.get("answer") for result in facts["results"])
    written = "".join(
        pd.read_parquet(f).to_csv() if f.suffix == ".parquet" else f.read_text("utf-8")
        for f in folder.rglob("*.*")
        if f.suffix not in (".png", ".pdf")
    )
    said = [u.text[:30] for e in lt.load("sample") for u in e.utterances if len(u.text) > 30]
    assert not [text for text in said if text in written]

    again = run(scratch, {"all": {"replay": str(folder)}}, folder.name) / folder.name
    assert record(again)["replay"]["started"] == facts["started"]
    for path in [*folder.glob("*.csv"), *folder.glob("*.png")]:
        assert (again / path.name).read_bytes() == path.read_bytes(), path.name
