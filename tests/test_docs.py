"""The manual: its examples run, its commands fit the notebooks, and its links lead somewhere."""

import ast
import csv
import inspect
import json
import re
import runpy
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

import longtalk as lt
from echo_server import echoing
from longtalk import cli, runner
from longtalk.analysis import ratings
from longtalk.files import checkout
from longtalk.report import names
from servers import completion, mock, no_settings_from_outside  # noqa: F401

ROOT = checkout()
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# By test_own_system.py, and by a test of its own below.
RUN_ELSEWHERE = ("docs/own-system.md", "docs/papers.md")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def examples(page):
    """Its blocks of Python, but for those that say that they are not run."""
    for kind, block in re.findall(r"(?ms)^```(python|pycon)\n(.*?)^```", PAGES[page]):
        if kind == "pycon":
            block = "\n".join(re.findall(r"(?m)^(?:>>>|\.\.\.) (.*)", block))
        if "# not run by the tests" not in block.lower():
            yield block


def commands():
    """The arguments of each `longtalk run` that stands on a line of its own."""
    for text in PAGES.values():
        lines = text.replace("\\\n", " ").replace(" && ", "\n")
        for line in re.findall(r"(?m)^ *(?:\./run_all\.sh|longtalk run)\b(.*)", lines):
            if (arguments := shlex.split(line, comments=True)) != ["test"]:
                yield arguments


def made_small(code, literals):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.value = literals.get(node.value, node.value)
        elif isinstance(node, ast.keyword) and node.arg == "n":
            node.value = ast.Constant(3)
    return compile(ast.fix_missing_locations(tree), "example", "exec")


class MyStore:
    def add(self, session):
        self.lines = [utterance.line for utterance in session.utterances]

    def search(self, query):
        return self.lines


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page)) and page not in RUN_ELSEWHERE]
)
def test_a_pages_examples_run_in_order(page, sample, tiny, tiny_model, mock, tmp_path, monkeypatch):  # noqa: F811
    model = str(tiny_model("llama"))
    echo = echoing(model)
    mock.answer = lambda body: echo(body) if body.get("echo") else completion("yes")
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    monkeypatch.chdir(tmp_path)
    literals = {"locomo": "sample", "gapchat": "sample", "http://localhost:8000/v1": mock.url}
    literals |= {"HuggingFaceTB/SmolLM2-135M": model, "runs/quick/adapters/proposed": model}
    said = {"type": "message", "date": "2024-03-02T10:15:00", "from": "Ann", "text": "Hello."}
    (tmp_path / "result.json").write_text(json.dumps({"name": "Bob", "messages": [said]}))
    rows = lt.measure(sample, tiny, ["random", "bm25"], n=6, budget=96, max_context=1)
    scope = {"lt": lt, "episodes": sample, "lm": tiny, "rows": rows, "MyStore": MyStore}
    scope |= {"__name__": "__main__", "out": str(tmp_path)}
    monkeypatch.setattr(names, "given", {})  # Some examples rename things.
    for example in examples(page):
        exec(made_small(example, literals), scope)


def test_the_example_of_rating_sheets_reads_what_raters_wrote(tmp_path, monkeypatch):
    table = pd.DataFrame(
        {"episode": f"e{n}", "reply": "D2:2", "condition": name}
        | {"context": f"Ann: Line {n}.", "generated": f"By {name}."}
        for n in range(6)
        for name in ("none", "bm25")
    )
    write_sheets = ratings.write_sheets

    # The example writes blank sheets and reads them back, so raters step in at that point.
    def write_and_rate(*arguments, **options):
        folder = write_sheets(*arguments, **options)
        for sheet in (folder / "sheets").glob("*.csv"):
            header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
            filled = [[*row[:3], *[4 if "bm25" in row[2] else 2] * 3, "yes"] for row in rows]
            with sheet.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([header, *filled])
        return folder

    monkeypatch.setattr(ratings, "write_sheets", write_and_rate)
    monkeypatch.chdir(tmp_path)
    [example], scope = examples("docs/papers.md"), {"table": table}
    exec(example, scope)
    means = ratings.statistics.rating_means(scope["kept"])
    assert list(means.query("condition == 'bm25'")["net"]) == [2] * 3


@pytest.mark.parametrize("arguments", list(commands()), ids=" ".join)
def test_a_command_names_real_notebooks_options_and_parameters(arguments, tmp_path, monkeypatch):
    planned = []
    monkeypatch.setattr(runner, "run_jobs", lambda jobs, _: planned.extend(jobs) or [])
    # The user's own files and machines are not here to be opened.
    monkeypatch.setitem(runner.plan.__globals__, "_found_conditions", lambda _, value, *__: value)
    monkeypatch.setitem(runner.plan.__globals__, "read_corpus", lambda *_: [])
    monkeypatch.chdir(tmp_path)
    if any(argument.startswith("mine/") for argument in arguments):
        CliRunner().invoke(cli.app, ["init", "mine"])
    workers = {at + n for at, word in enumerate(arguments) if word == "--workers" for n in (0, 1)}
    kept = [word for at, word in enumerate(arguments) if at not in workers]
    done = CliRunner().invoke(cli.app, ["run", *kept])
    assert done.exit_code == 0 and planned, done.output


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", PAGES[page])
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose):
        file, _, anchor = link.partition("#")
        target = ((ROOT / page).parent / file).resolve() if file else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ], link


def test_the_api_page_is_what_the_docstrings_give():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert PAGES["docs/api.md"] == script["page"](), "Run python docs/make_api.py"
    listed = " ".join(script["SUPPORTED"].values()).split()
    modules = {name for name in lt.__all__ if inspect.ismodule(getattr(lt, name))}
    assert set(lt.__all__) - modules <= set(listed)
    assert all(script["supported"](name).__doc__ for name in listed)
    shown = "\n".join(examples("docs/api.md"))
    assert not [n for n in listed if not re.search(rf"(\.|def ){n.split('.')[-1]}\b", shown)]


def test_the_readme_is_short():
    assert len(PAGES["README.md"].replace("|", " ").split()) <= 800


def test_the_manual_is_short():
    words = {page: len(text.split()) for page, text in PAGES.items() if page != "docs/api.md"}
    assert words["docs/results.md"] <= 1200 and sum(words.values()) <= 12_000
