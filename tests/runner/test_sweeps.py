import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import longtalk as lt
from longtalk import runner
from longtalk.cli import app
from longtalk.records.folders import Folders, to_parquet


def test_each_combination_has_folders_of_its_own_and_keeps_its_text():
    runs = runner.sweep("p", {"model": "org/a, org/b", "sessions": "[[2, 3], null, 007]"})
    assert list(runs)[:2] == ["p.model=a.sessions=2-3", "p.model=a.sessions=null"]
    assert [run["sessions"] for run in runs.values()] == ["[2, 3]", "null", "007"] * 2
    assert runner.sweep("p", {}) == {"p": {}}


def test_a_users_file_does_not_name_a_folder():
    names = list(runner.sweep("p", {"data": "[locomo, chats/Chat with Ann.zip]"}))
    assert names[0] == "p.data=locomo" and "Ann" not in names[1]
    assert "Ann" not in str(list(runner.sweep("p", {"reader": "[{chats: Ann Lee}, {gap: 3}]"})))


@given(st.lists(st.text("aA/ .é#,", min_size=1, max_size=4), min_size=1, max_size=4, unique=True))
def test_any_values_get_distinct_plain_folders(values):
    runs = runner.sweep("p", {"model": json.dumps(values)})
    assert [run["model"] for run in runs.values()] == values
    assert len({Folders("out", name).figures.name.lower() for name in runs}) == len(values)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--sweep", "seed", "[0, 0]"], "each only once"),
        (["--sweep", "seed", "[0, 1"], "takes a list"),
        (["--sweep", "seed", "[0, one]"], "takes a whole number"),
        (["--sweep", "sed", "[0]"], "Did you mean 'seed'"),
        (["--sweep", "seed", "[0]", "-p", "seed", "1"], "both set and swept"),
    ],
)
def test_a_wrong_sweep_stops_before_anything_runs(tmp_path, words, told):
    done = CliRunner().invoke(app, ["run", "2", "--out", str(tmp_path), *words])
    assert done.exit_code == 2 and told in done.output and not list(tmp_path.iterdir())


def saved(root, profile, started, corpus="locomo", status="finished", **parameters):
    folder = root / "figures" / profile / "02"
    (folder / "rows").mkdir(parents=True)
    record = {"format": 1, "status": status, "started": started, "seed": 0}
    record["corpora"] = [{"name": corpus, "checksum": corpus}]
    record["parameters"] = {"model": "org/small", "n": 9, "profile": profile} | parameters
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "rows/overall.parquet").write_bytes(to_parquet(pd.DataFrame({"pi": [0.1]})))
    return folder


def test_runs_are_named_by_what_differs(tmp_path):
    big = saved(tmp_path, "p.model=big", "2", model="org/big", n=3)
    gap = saved(tmp_path, "p.data=gapchat", "1", corpus="gapchat")
    plain = saved(tmp_path, "p", "3")
    names = ["small, locomo", "small, gapchat", "big, locomo"]
    assert list(lt.load_rows([plain, gap, big], "overall")["run"]) == names
    with pytest.raises(lt.LongtalkError, match="same parameters"):
        lt.load_rows([plain, plain], "overall")


def test_reference_rows_load_by_name_and_a_wrong_name_is_told(tmp_path):
    assert lt.load_rows("15", "questions").equals(lt.load_rows("15_leaderboard", "questions"))
    with pytest.raises(lt.LongtalkError, match="Did you mean 'questions'"):
        lt.load_rows("15", "question")
    with pytest.raises(lt.LongtalkError, match="There is no run"):
        lt.load_rows(tmp_path, "overall")
    folder = saved(tmp_path, "p", "1")
    (folder / "rows/overall.parquet").write_bytes(b"PAR1")
    with pytest.raises(lt.LongtalkError, match="damaged"):
        lt.load_rows(folder, "overall")
