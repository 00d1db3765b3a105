import json
import shutil
from dataclasses import replace

import pytest

import longtalk as lt
from longtalk import LongtalkError, memory
from longtalk.core import System
from longtalk.errors import LongtalkWarning
from longtalk.lm.lora import train_adapter
from longtalk.lm.training import Training
from longtalk.memory import load_system, save_system
from longtalk.memory.saved import describe
from longtalk.retrieval import Dense
from made_up import numbered

EPISODES = [numbered(id, 4, 4) for id in "ab"]
TRAINED_FOR = {"layout": "before_reply", "max_context": 1, "decoding": lt.Decoding(max_tokens=5)}


def edit(folder, change):
    record = json.loads((folder / "system.json").read_text())
    change(record)
    (folder / "system.json").write_text(json.dumps(record))


def test_a_moved_system_needs_none_of_its_sources(tiny_model, tiny_encoder, tiny, tmp_path):
    here, taught = tmp_path / "here", numbered("c", 4, 4)
    base = lt.LanguageModel(shutil.copytree(tiny_model(), here / "base"), cache=False)
    training = Training(epochs=1, batch_size=1, learning_rate=0.1, max_length=64)
    lm = train_adapter(base, [("Ann:", " Hello")], here / "adapter", training, episodes=[taught])
    encoder = Dense(str(shutil.copytree(tiny_encoder, here / "encoder")))
    system = System("proposed", lm, here / "encoder", **TRAINED_FOR)
    save_system(system, here / "system")
    plain = System("proposed", lm, encoder)
    written = lt.generate(EPISODES, tiny, [plain], placebo=False, **TRAINED_FOR)
    scored = lt.measure(EPISODES, tiny, [plain], placebo=False, **TRAINED_FOR)

    moved = shutil.move(here / "system", tmp_path / "moved")
    shutil.rmtree(here)
    again = lt.generate(EPISODES, tiny, [moved], placebo=False, cache=False)
    columns = ["condition", "recalled_text", "generated"]
    assert again[columns].equals(written[columns])
    assert "before_reply" in again["system_model"][0]
    with pytest.warns(LongtalkWarning, match="1 episodes were in the training"):
        rows = lt.measure([*EPISODES, taught], tiny, [str(moved)], placebo=False, cache=False)
    assert list(rows["prompt"]) == list(scored["prompt"])
    assert list(rows["pi"]) == pytest.approx(list(scored["pi"]), abs=1e-4)


def test_a_given_setting_wins_but_for_the_layout(tiny):
    system = System("own", tiny, "bm25", **TRAINED_FOR)
    rows = lt.measure(EPISODES, tiny, [system, "bm25"], placebo=False, max_context=2)
    own, other = rows.query("position == 3").groupby("condition", sort=False).head(1)["prompt"]
    assert own.endswith("Now:\nBob:") and "as2u1" in own
    assert other.endswith("as2u2\nBob:")


def test_every_part_of_episode_comes_back(tiny, tiny_encoder, mock, tmp_path):
    encoder, served = Dense(tiny_encoder), lt.Endpoint("m", mock.url, system=False)
    framework = memory.Framework(
        memory.PromptedExtractor(tiny, True, span=3),
        memory.PiSelector(encoder, tiny, 3),
        memory.PromptedUpdater(served, encoder=encoder, prune=True),
        memory.systems.individual,
    )
    for ranker in [framework, memory.Rsum(memory.Summariser(tiny)), "bm25", None]:
        system = System("episode", tiny, ranker, **TRAINED_FOR)
        save_system(system, tmp_path / "system")
        loaded = load_system(tmp_path / "system")
        assert describe(loaded, tmp_path / "a") == describe(system, tmp_path / "b")


def test_a_selector_with_other_signals_is_refused(tiny, tiny_encoder, tmp_path):
    selector = memory.PiSelector(Dense(tiny_encoder), tiny)
    framework = memory.Framework(memory.PromptedExtractor(tiny), selector, None)
    save_system(System("episode", tiny, framework), tmp_path)

    def part(record):
        return record["system"]["arguments"]["ranker"]["arguments"]["selector"]

    edit(tmp_path, lambda record: part(record)["arguments"].update(weights=[1] * 16))
    with pytest.raises(LongtalkError, match="other signals"):
        load_system(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: r.update(format=2), "newer longtalk"),
        (lambda r: r.pop("system"), "is damaged"),
        (lambda r: r["system"].update(part="Mine"), "is damaged"),
        (lambda r: r["system"]["arguments"].update(ranker="mine.py:Mine"), "neither a bundled"),
        (lambda r: r["system"]["arguments"]["lm"]["arguments"].update(colour=1), "is damaged"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(change, cause, tiny, tmp_path):
    save_system(System("mine", tiny, "bm25"), tmp_path)
    edit(tmp_path, change)
    with pytest.raises(LongtalkError, match=cause):
        lt.generate(EPISODES, tiny, [tmp_path])


def test_a_model_s_own_code_is_not_run(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    save_system(System("mine", tiny), tmp_path / "system")
    [config] = tmp_path.rglob("config.json")
    config.write_text(json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Mine"}}))
    config.with_name("mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(LongtalkError, match="cannot be loaded"):
        load_system(tmp_path / "system")
    assert not (tmp_path / "ran").exists()


def test_another_machine_s_server_must_be_allowed(tmp_path, monkeypatch):
    """Nothing is sent: an `Endpoint` connects only when it is asked."""
    address = "http://models.invalid/v1"
    save_system(System("mine", lt.Endpoint("m", address), "bm25"), tmp_path)
    with pytest.raises(LongtalkError, match="set OPENAI_BASE_URL"):
        load_system(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    assert load_system(tmp_path).lm.base_url == address


def test_what_cannot_be_saved_replaces_nothing(tiny, tmp_path):
    system = System("mine", tiny, "bm25")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(LongtalkError, match="holds other files"):
        save_system(system, tmp_path)
    with pytest.raises(LongtalkError, match=r"no trained system's .* no system\.json"):
        lt.generate(EPISODES, tiny, [tmp_path])
    save_system(system, tmp_path / "system")
    with pytest.raises(LongtalkError, match="object cannot be saved"):
        save_system(replace(system, ranker=object()), tmp_path / "system")
    assert load_system(tmp_path / "system").ranker == "bm25"
