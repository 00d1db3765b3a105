import pytest

from longtalk.errors import LongtalkError
from longtalk.records.folders import Folders
from longtalk.records.parameters import declared
from longtalk.runner import choose, load_profile, plan
from runner.throwaway import bundle, write_notebook


@pytest.fixture(autouse=True)
def notebooks(tmp_path, monkeypatch):
    bundle(
        tmp_path, monkeypatch, pi="replies = 4\nbins = 9", recall="replies = 4", train="lr = 0.1"
    )


@pytest.fixture
def values(tmp_path):
    def planned(profile="", **typed):
        (tmp_path / "mine.yaml").write_text(profile)
        loaded = load_profile(str(tmp_path / "mine.yaml"))
        jobs = plan(choose([]), loaded, typed, Folders(tmp_path, loaded.path.stem))
        return {job.notebook.name: job.values for job in jobs}

    return planned


def names(*arguments):
    return [notebook.name for notebook in choose(*arguments)]


def test_which_notebooks_run(tmp_path):
    assert names([]) == ["00_tour", "02_pi", "06_recall"]
    assert names([], True) == ["00_tour", "02_pi", "06_recall", "07_train", "13_build"]
    own = str(write_notebook(tmp_path / "own.ipynb"))
    assert names(["14", "2", "02_pi", "tour", own]) == ["14_speed", "02_pi", "00_tour", "own"]


def test_a_wrong_notebook_is_refused(tmp_path):
    (tmp_path / "bad.ipynb").write_text("[]")
    copy = write_notebook(tmp_path / "copy.ipynb", 'run = lt.Run("02_pi", globals())')
    for chosen, message in [
        (["06_recal"], "Did you mean '06_recall'"),
        (["gone.ipynb"], "no notebook at"),
        ([str(tmp_path / "bad.ipynb")], "Cannot read"),
        (["2", str(copy)], "both save as '02_pi'"),
    ]:
        with pytest.raises(LongtalkError, match=message):
            choose(chosen)


def test_typed_values_override_a_section_which_overrides_all(values, tmp_path):
    profile = "all: {replies: 1, bins: 1, lr: 1}\n02_pi: {replies: 2, bins: 2}\n07_train: {lr: 2}"
    own = {"profile": "mine", "out": str(tmp_path)}
    assert values(profile, bins="3") == {
        "00_tour": own,
        "02_pi": {"replies": 2, "bins": 3, **own},
        "06_recall": {"replies": 1, **own},
    }


@pytest.mark.parametrize(
    ("profile", "typed", "message"),
    [
        ("", {"replys": "1"}, "Did you mean 'replies'"),
        ("", {"lr": "1"}, "Unknown parameter 'lr'"),
        ("", {"out": "x"}, "--out"),
        ("", {"data": "no/such/corpus.json"}, "corpus.json"),
        ("all: {data: no/such/corpus.json}", {}, "corpus.json"),
        ("all: {bin: 1}", {}, "mine.yaml: .* Did you mean 'bins'"),
        ("02_pi: {bin: 1}", {}, "Did you mean 'bins'"),
        ("02_pie: {bins: 1}", {}, "Did you mean '02_pi'"),
        ("02_pi: {bins: null}", {}, "takes a whole number"),
        ("bins: 1", {}, "go under `all:`"),
        ("all: [", {}, "not valid YAML"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(values, profile, typed, message):
    with pytest.raises(LongtalkError, match=message):
        values(profile, **typed)


STORE = "class Mine:\n    def add(self, session): ...\n    def search(self, query): ...\n"


@pytest.fixture
def systems(tmp_path, monkeypatch):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles/mine.py").write_text(STORE + "class Other: ...\n")
    (tmp_path / "profiles/broken.py").write_text("import no_such_package\n")
    notebook = write_notebook(tmp_path / "own.ipynb", parameters='systems = ["bm25"]')
    monkeypatch.chdir(tmp_path)

    def planned(name):
        (tmp_path / "profiles/p.yaml").write_text(f"all: {{systems: [bm25, '{name}']}}")
        chosen, profile = choose([str(notebook)]), load_profile("profiles/p.yaml")
        return plan(chosen, profile, {}, Folders(tmp_path, "p"))[0].values["systems"][1]

    return planned


def test_a_plug_in_is_found_from_the_working_directory_or_beside_the_profile(systems, tmp_path):
    assert systems("profiles/mine.py:Mine") == "profiles/mine.py:Mine"
    assert systems("mine.py:Mine") == f"{tmp_path.resolve()}/profiles/mine.py:Mine"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.py:Mien", "Did you mean 'Mine'"),
        ("mine.py:Other", "is no condition"),
        ("gone.py:Mine", "no file gone.py"),
        ("broken.py:Mine", "No module named 'no_such_package'"),
        ("no_such.module:Mine", "No module named 'no_such'"),
    ],
)
def test_a_wrong_plug_in_stops_the_run_before_it_starts(systems, name, message):
    with pytest.raises(LongtalkError, match=f"In systems: .*{message}"):
        systems(name)


def test_an_unknown_profile_names_the_nearest():
    with pytest.raises(LongtalkError, match="Did you mean 'quick'"):
        load_profile("quik")


def test_a_file_that_needs_reader_options_is_not_refused(tmp_path):
    file = tmp_path / "export.csv"
    file.write_text("episode,session,Who,text\ne,1,A,hi\ne,1,B,hello\n")
    chosen = choose([str(write_notebook(tmp_path / "own.ipynb"))])
    chosen[0].parameters.update(declared("data = None\nreader = {}"))
    (tmp_path / "mine.yaml").write_text("")
    profile, folders = load_profile(str(tmp_path / "mine.yaml")), Folders(tmp_path, "mine")
    typed = {"data": str(file), "reader": "{columns: {speaker: Who}}"}
    [job] = plan(chosen, profile, typed, folders)
    assert job.values["reader"] == {"columns": {"speaker": "Who"}}
    with pytest.raises(LongtalkError, match="speaker"):
        plan(chosen, profile, {"data": str(file)}, folders)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"replay": "reference", "seed": "1"}, "measures nothing, so it cannot take seed"),
        ({"replay": "gone"}, "gone holds no run of own"),
        ({"width": "colum"}, "Did you mean 'column'"),
    ],
)
def test_a_wrong_replay_stops_the_run_before_it_starts(tmp_path, typed, message):
    notebook = write_notebook(tmp_path / "own.ipynb", parameters="replay = None\nwidth = None")
    with pytest.raises(LongtalkError, match=message):
        plan(choose([str(notebook)]), load_profile("quick"), typed, Folders(tmp_path, "quick"))


def test_a_section_for_one_corpus_applies_to_it_alone(tmp_path):
    notebook = write_notebook(tmp_path / "own.ipynb", parameters="data = None\nreplies = 4")
    path = tmp_path / "mine.yaml"

    def replies(profile, **typed):
        path.write_text(profile)
        [job] = plan(
            choose([str(notebook)]), load_profile(str(path)), typed, Folders(tmp_path, "a")
        )
        return job.values["replies"]

    profile = "own.data=sample: {replies: 6}\nown: {replies: 5}\n"
    assert replies(profile) == replies(profile, data="sample_screenplay") == 5
    assert replies(profile, data="sample") == replies(profile + "all: {data: sample}") == 6
    with pytest.raises(LongtalkError, match="smaple"):
        replies("own.data=smaple: {replies: 6}")
