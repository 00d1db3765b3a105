"""`longtalk check` passes what is right, and fails each fault that it is there to find."""

import json
import shutil

import pytest
import torch
import transformers as tf
from typer.testing import CliRunner

from longtalk.cli import app
from longtalk.lm import LanguageModel, check
from longtalk.lm.check import byte_tokenizer, random_model
from longtalk.lm.engine import scorer, weights

EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 1}
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": 12},
    "qwen3": {},
    "qwen3_moe": {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16},
    "gemma3_text": {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]},
    "phi3": {},
    "olmo2": {},
    "gpt_oss": EXPERTS | {"sliding_window": 12},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "gpt_neox": {},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return random_model("tiny", tmp_path_factory.mktemp("shape"))


def checked(model, *only, **options):
    skip = set(check.TRIALS) - set(only or check.TRIALS)
    return check.check(model, device="cpu", skip=skip, say=lambda _: None, **options)


def verdicts(record, verdict):
    return [name for name, found in record["trials"].items() if found["verdict"] == verdict]


@pytest.mark.parametrize("family", FAMILIES)
def test_ten_families_pass(family, tmp_path):
    sizes = {"vocab_size": 300, "hidden_size": 16, "intermediate_size": 16, "head_dim": 8}
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1}
    marks = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1, "initializer_range": 0.3}
    config = tf.AutoConfig.for_model(family, **sizes, **layers, **marks, **FAMILIES[family])
    torch.manual_seed(0)
    tf.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    byte_tokenizer(300).save_pretrained(tmp_path)
    record = checked(tmp_path)
    assert record["passed"] and verdicts(record, "skipped") == ["dtype"], str(record)


def test_a_shape_is_checked_in_half_precision_and_its_figures_are_written(tmp_path):
    words = [
        "check",
        "--shape=tiny",
        "--device=cpu",
        "--dtype=bfloat16",
        f"--out={tmp_path}/a.json",
    ]
    result = CliRunner().invoke(app, words)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "Passed."), result.output
    record = json.loads((tmp_path / "a.json").read_text())
    assert record["format"] == 1 and verdicts(record, "ok") == ["files", *check.TRIALS]
    figures = {name: found["figures"] for name, found in record["trials"].items()}
    assert 1e-5 < figures["dtype"]["mean_error"] < figures["dtype"]["mean_size"]
    assert figures["memory"]["peak_gb"] > figures["weights"]["gb"] > 0
    assert min(figures["speed"].values()) > 0
    assert figures["lora"]["loss_after"] < figures["lora"]["loss_before"]


def test_a_yardstick_too_large_for_the_device_is_no_failure(folder, monkeypatch):
    size = (folder / "model.safetensors").stat().st_size
    monkeypatch.setattr(weights, "capacity", lambda device: size)
    record = checked(folder, "dtype", dtype="bfloat16")
    assert record["passed"] and record["trials"]["dtype"]["says"].startswith("Not measured")


@pytest.mark.parametrize(("shape", "millions"), [("135M", 135), ("1B", 1236), ("8B", 8030)])
def test_a_shape_has_its_real_models_size(shape, millions, tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(tf.LlamaForCausalLM, "save_pretrained", lambda own, _: made.append(own))
    monkeypatch.setattr(check, "byte_tokenizer", lambda _: byte_tokenizer(300))
    with torch.device("meta"):
        random_model(shape, tmp_path)
    assert round(made[0].num_parameters() / 1e6) == millions


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_scorer_that_loses_a_contexts_start_fails(folder, monkeypatch, dtype):
    right = scorer.score_shared

    def wrong(model, requests, size):
        return right(model, [r._replace(ids=r.ids[-40:]) for r in requests], size)

    monkeypatch.setattr(scorer, "score_shared", wrong)
    assert verdicts(checked(folder, "scores", dtype=dtype), "FAILED") == ["scores"]


def test_a_batch_that_mixes_up_its_rows_fails(folder, monkeypatch):
    right = LanguageModel.generate

    monkeypatch.setattr(LanguageModel, "generate", lambda *given: right(*given)[::-1])
    found = checked(folder, "generation")["trials"]["generation"]
    assert found["verdict"] == "FAILED" and found["says"].startswith("It wrote")


def test_a_step_that_learns_nothing_fails(folder, monkeypatch):
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self, closure=None: None)
    found = checked(folder, "lora")["trials"]["lora"]
    assert found["verdict"] == "FAILED" and len(set(found["figures"].values())) == 1


@pytest.mark.parametrize(
    ("file", "failed", "passed"),
    [
        ("chat_template.jinja", "template", ["files", "tokenizer", "weights", "scores"]),
        ("model.safetensors", "weights", ["files", "tokenizer", "template"]),
        ("config.json", "files", []),
    ],
)
def test_a_failure_exits_1_and_is_written_too(folder, tmp_path, file, failed, passed):
    broken, out = shutil.copytree(folder, tmp_path / "model"), tmp_path / "a.json"
    (broken / file).write_text("Nothing")
    skips = [f"--skip={name}" for name in list(check.TRIALS)[4:]]
    result = CliRunner().invoke(app, ["check", f"--model={broken}", f"--out={out}", *skips])
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, f"Failed: {failed}.")
    record = json.loads(out.read_text())
    assert not record["passed"] and verdicts(record, "ok") == passed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--shape=7B"], "Unknown shape '7B'"),
        (["--shape=1B", "--model=m"], "not both"),
        (["--skip=lore"], "Did you mean 'lora'"),
        (["--dtype=half"], "Unknown dtype"),
        (["--device=abacus"], "cannot be used"),
        (["--out=."], "is a folder"),
    ],
)
def test_a_mistake_is_one_line_and_exits_2(words, cause):
    result = CliRunner().invoke(app, ["check", *words])
    (line,) = result.output.splitlines()
    assert result.exit_code == 2 and cause in line
