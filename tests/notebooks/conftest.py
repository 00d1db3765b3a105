import pytest
import yaml

from longtalk.files import bundled
from published import PLUG_IN


@pytest.fixture(scope="module")
def models(tiny_model):
    return {"model": str(tiny_model("llama")), "second_model": str(tiny_model("gpt2"))}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, with a store in `mine.py`, and two short episodes in `talks/`."""
    folder = tmp_path_factory.mktemp("a user's folder")
    (folder / "mine.py").write_text(PLUG_IN)
    (folder / "talks").mkdir()
    for name in ("allotment.yaml", "boat.yaml"):
        talk = yaml.safe_load((bundled("data/sample") / name).read_text("utf-8"))
        talk["sessions"] = talk["sessions"][:3]
        talk["questions"] = [q for q in talk["questions"] if max(q["evidence"]) < "D4"]
        (folder / "talks" / name).write_text(yaml.safe_dump(talk))
    return folder
