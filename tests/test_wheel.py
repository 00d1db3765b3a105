"""What is built holds all that it should and nothing else, and works outside the checkout."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from importlib.metadata import distribution, distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import longtalk as lt

ROOT = Path(__file__).parents[1]
LITTER = [
    "chats.csv",
    "data/chats.csv",
    "data/raw/locomo/locomo10.json",
    "figures/quick/01_corpus/sessions.png",
    "lib/longtalk/__pycache__/cli.pyc",
    "notebooks/.ipynb_checkpoints/00_tour-checkpoint.ipynb",
    "notebooks/Untitled.ipynb",
    "notebooks/profiles/.ipynb_checkpoints/quick-checkpoint.yaml",
    "runs/quick/adapters/proposed/adapter_model.safetensors",
]


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if not any(map(is_hidden, path.parts))}


def is_hidden(name):
    return name.startswith(".") or name == "__pycache__"


def build(builder, source, **options):
    [path] = builder(str(source)).build(directory=str(source / "dist"), **options)
    return Path(path)


def listing(wheel):
    with ZipFile(wheel) as archive:
        return set(archive.namelist())


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the checkout, with what a user leaves lying in one."""
    copy = tmp_path_factory.mktemp("source")
    results = "figures/reference", "figures/reference.data=msc"
    for name in ("lib", "notebooks", "benchmarks", "data", *results):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("raw"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for name in LITTER:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).touch()
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    return build(WheelBuilder, source, versions=["standard"])


def test_the_wheel_holds_the_package_the_notebooks_and_the_projects_own_data_alone(wheel):
    notebooks = [*ROOT.glob("notebooks/[0-9][0-9]_*.ipynb"), *ROOT.glob("notebooks/*/*.yaml")]
    code = ROOT.glob("benchmarks/*.py")  # 14_speed runs it.
    data = [ROOT / "data/rubrics.yaml", ROOT / "data/planted_facts.csv"]
    data += [*ROOT.glob("data/locomo_*"), *ROOT.glob("data/*/*.*")]
    runs = [*ROOT.glob("figures/reference/*/"), *ROOT.glob("figures/reference.data=msc/*/")]
    results = [path for run in runs for path in (*run.glob("rows/*"), *run.glob("run.json"))]
    paths = [path.relative_to(ROOT) for path in (*notebooks, *code, *data, *results)]
    expected = {f"longtalk/{name}" for name in files_in(ROOT / "lib/longtalk")} | {
        f"longtalk/bundled/{path.as_posix()}"
        for path in paths
        if not any(is_hidden(part) or part == "raw" for part in path.parts)
    }
    about = {name for name in listing(wheel) if ".dist-info/" in name}
    assert listing(wheel) - about == expected
    assert any(name.endswith("/LICENSE") for name in about)


def test_the_sdist_holds_no_litter_and_gives_the_same_wheel(source, wheel, tmp_path):
    with tarfile.open(build(SdistBuilder, source)) as archive:
        assert not {name.partition("/")[2] for name in archive.getnames()} & set(LITTER)
        archive.extractall(tmp_path, filter="data")
    [unpacked] = tmp_path.iterdir()
    assert listing(build(WheelBuilder, unpacked, versions=["standard"])) == listing(wheel)


def test_an_editable_install_copies_nothing(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy", ignore=shutil.ignore_patterns("dist"))
    editable = build(WheelBuilder, copy, versions=["editable"])
    [pointer] = [name for name in listing(editable) if ".dist-info/" not in name]
    with ZipFile(editable) as archive:
        assert Path(archive.read(pointer).decode().strip()).samefile(copy / "lib")


def test_installed_elsewhere_it_copies_and_runs_its_notebooks(wheel, tmp_path):
    site, here = tmp_path / "my packages", tmp_path / "my work"
    here.mkdir()
    # The dependencies are this environment's; the path puts the installed longtalk first.
    env = os.environ | {"PYTHONPATH": str(site)}

    def call(*words):
        command = [sys.executable, *words]
        done = subprocess.run(command, cwd=here, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    options = ["--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check"]
    call("-m", "pip", "install", *options, "--target", site, wheel)
    script = "import longtalk as lt; lt.load_rows('15', 'questions'); print(lt.__file__)"
    assert Path(call("-c", script)).is_relative_to(site)
    assert "init" in call(site / "bin/longtalk", "--help")

    # Both commands in one process, since its imports take as long as the notebook.
    script = "from longtalk.cli import app; app(['init', 'my notebooks'], standalone_mode=False)"
    call("-c", f"{script}; app(['run', '1', '--data', 'sample'])")
    assert files_in(here / "my notebooks") == files_in(site / "longtalk/bundled/notebooks")
    record = json.loads((here / "figures/quick/01_corpus/run.json").read_text())
    # A kernel that had imported the checkout would know its commit.
    assert (record["status"], record["commit"]) == ("finished", None)
    assert "image/png" in (here / "runs/quick/report.html").read_text("utf-8")


def test_every_import_is_declared_and_every_requirement_is_locked():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]

    def names(*lists):
        return {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}

    imported = set()
    for path in ROOT.glob("lib/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = names(project["dependencies"], *(extras[key] for key in extras.keys() - {"test"}))
    # packages_distributions() would tell the same, but takes seconds.
    installed = declared - names(extras["nf4"])
    records = (distribution(name).read_text("RECORD") for name in installed)
    provided = {re.split(r"[/.]", line)[0] for record in records for line in record.splitlines()}
    assert imported - sys.stdlib_module_names - provided == {"longtalk"}

    lock = (ROOT / "requirements.lock").read_text().splitlines()
    locked = names(line for line in lock if not line.startswith("#"))
    assert (declared | names(extras["test"])) - locked == {"longtalk"}


def test_the_lock_can_be_installed_on_the_oldest_python_that_is_promised():
    lock = (ROOT / "requirements.lock").read_text().splitlines()
    pins = (Requirement(line) for line in lock if not line.startswith("#"))
    oldest = {"python_version": "3.11", "python_full_version": "3.11.0"}
    binding = {canonicalize_name(p.name) for p in pins if not p.marker or p.marker.evaluate(oldest)}
    needs = {canonicalize_name(d.name): d.metadata.get("Requires-Python") for d in distributions()}
    assert [name for name in binding if "3.11.0" not in SpecifierSet(needs.get(name) or "")] == []


def test_the_citation_names_the_version_that_is_built(wheel):
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"]
    assert cited == lt.__version__ == wheel.name.split("-")[1]
