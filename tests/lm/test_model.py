import json
import shutil
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers as tf

import longtalk as lt
from longtalk.errors import LongtalkWarning
from longtalk.lm import ResultCache
from longtalk.lm.engine import devices

PAIRS = [(f"Question number {i} is", f" answer {i}") for i in range(12)]


def test_a_trailing_space_moves_to_the_reply(tiny):
    spaced, clean = tiny.token_logprobs([("Bob: ", "Yes"), ("Bob:", " Yes")])
    assert len(spaced) == 1 and spaced == clean


def test_empty_texts_and_lists(tiny):
    nothing, from_nothing = tiny.loglikelihood([("Hi", ""), ("", "Hi")])
    assert nothing == 0 and from_nothing < 0 and tiny.loglikelihood([]) == []


def test_a_long_context_loses_its_oldest_tokens_and_a_long_reply_is_refused(tiny, tiny_model):
    narrow = lt.LanguageModel(tiny_model("llama"), window=4, device="cpu")
    with pytest.warns(LongtalkWarning, match="1 contexts lost"):
        assert narrow.loglikelihood([("a b c d e", " f")]) == tiny.loglikelihood([(" c d e", " f")])
    with pytest.raises(lt.LongtalkError, match="pair 1 has 4 tokens"):
        narrow.loglikelihood([("a", " b"), ("a", " b c d e")])


def test_a_warm_cache_loads_no_weights(tiny_model, tmp_path, monkeypatch):
    first = lt.LanguageModel(tiny_model("llama"), cache=tmp_path / "c").loglikelihood(PAIRS)
    monkeypatch.setattr(tf.AutoModelForCausalLM, "from_pretrained", None)
    again = lt.LanguageModel(tiny_model("llama"), cache=tmp_path / "c")
    assert again.loglikelihood(PAIRS[::-1]) == first[::-1] and "model" not in vars(again)


def test_the_key_holds_the_weights_the_dtype_and_where_the_reply_starts(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")

    def score(pair=("a b", " c d"), dtype="float32"):
        return lt.LanguageModel(folder, cache=tmp_path / "c", dtype=dtype).loglikelihood([pair])[0]

    scores = [score(), score(dtype="bfloat16"), score(("a b c", " d"))]
    shutil.copytree(tiny_model("neox"), folder, dirs_exist_ok=True)
    assert len({*scores, score()}) == 4


def test_a_killed_run_resumes(tiny_model, tmp_path):
    script = f"""
import os, longtalk as lt
folder, cache = {str(tiny_model("llama"))!r}, {str(tmp_path / "c")!r}
lm = lt.LanguageModel(folder, cache=cache, batch_tokens=8, device="cpu")
assert lm.shares_prefixes
passes = iter(range(99))
lm.model.register_forward_hook(lambda *_: os.kill(os.getpid(), 9) if next(passes) == 5 else None)
lm.loglikelihood({PAIRS!r})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    lm, asked = lt.LanguageModel(tiny_model("llama"), cache=tmp_path / "c", device="cpu"), []
    score = lm._score
    lm._score = lambda requests: asked.extend(requests) or score(requests)
    whole = lt.LanguageModel(tiny_model("llama"), cache=False, device="cpu").loglikelihood(PAIRS)
    assert lm.loglikelihood(PAIRS) == pytest.approx(whole, abs=1e-4)
    assert 0 < len(asked) < len(PAIRS) - 3


def test_a_newer_cache_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / "newer").read_bytes()
    with pytest.raises(lt.LongtalkError, match="newer longtalk"):
        ResultCache(tmp_path / "newer").fetch([b"k"], [0], lambda _: [{0: b"v"}])
    assert (tmp_path / "newer").read_bytes() == before


def test_bad_arguments_name_their_cause(tiny, tiny_model, tmp_path):
    for options, cause in [
        ({"dtype": "int8"}, "Unknown dtype"),
        ({"device": "abacus"}, "abacus"),
        ({"chat": "false"}, "True or False"),
        ({"chat": True}, "no chat template"),
        ({"window": 10**6}, "limit of 2048"),
    ]:
        with pytest.raises(lt.LongtalkError, match=cause):
            lt.LanguageModel(tiny_model("llama"), **options)
    for name in (tmp_path, tmp_path / "absent"):
        with pytest.raises(lt.LongtalkError, match="cannot be loaded"):
            lt.LanguageModel(name)
    with pytest.raises(lt.LongtalkError, match="list of"):
        tiny.loglikelihood(("ab", "cd"))


def test_a_model_is_refused_only_if_it_needs_code_of_its_own(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert lt.LanguageModel(folder, cache=False).loglikelihood([("a", " b")])
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(lt.LongtalkError, match=r"needs code of its own.* Endpoint"):
        lt.LanguageModel(folder, cache=False).loglikelihood([("a", " b")])


def test_an_encoder_is_not_taken_for_a_causal_model(tiny, tmp_path):
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    tf.BertForMaskedLM(tf.BertConfig(initializer_range=0.5, **sizes)).save_pretrained(tmp_path)
    tiny.tokens.tokenizer.save_pretrained(tmp_path)
    with pytest.raises(lt.LongtalkError, match="causal"):
        lt.LanguageModel(tmp_path).loglikelihood([("a", " b")])


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_device_fits_the_machine_and_the_dtype_is_float32(monkeypatch, cuda, mps, device):
    monkeypatch.delenv("LONGTALK_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda _: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    assert devices.choose(None, None) == (device, "float32")


def test_only_a_pattern_needs_llguidance(tiny_model):
    script = f"""
import sys, longtalk as lt
sys.modules["llguidance"] = None
lm = lt.LanguageModel({str(tiny_model("llama"))!r}, cache=False)
lm.loglikelihood([("a", " b")]), lm.generate(["a"], lt.Decoding(max_tokens=1))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_half_precision_reports_its_error_and_keeps_its_weights(tiny_model):
    pairs = [("Ann: Is it far?\nBob:", " Two miles or so."), ("Bob:", " Tea, please.")]
    half = lt.LanguageModel(tiny_model("llama"), device="cpu", dtype="bfloat16", cache=False)
    with pytest.warns(LongtalkWarning, match=r"shifts a reply's loss by 0\.0*[1-9]"):
        first = half.loglikelihood(pairs)
    assert {str(weight.dtype) for weight in half.model.parameters()} == {"torch.bfloat16"}
    assert half.loglikelihood(pairs) == first


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_reported_error_is_the_real_one(tiny_model, tmp_path, dtype):
    # Published weights are mostly in half precision already, so that only the arithmetic differs.
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "halved")
    tf.AutoModelForCausalLM.from_pretrained(tiny_model("llama"), dtype=dtype).save_pretrained(
        folder
    )

    def losses(**options):
        lm = lt.LanguageModel(folder, device="cpu", cache=False, share_prefixes=False, **options)
        return np.array([row.mean() for row in lm.token_logprobs(PAIRS[:8])])

    with warnings.catch_warnings(action="error", category=LongtalkWarning):
        exact = losses()  # the default is not lossy, whatever the checkpoint's own dtype
    with pytest.warns(LongtalkWarning, match="shifts a reply's loss") as caught:
        error = np.abs(losses(dtype=dtype) - exact).mean()
    assert error > 1e-4 and f"by {error:.4f} nats" in str(caught.pop(LongtalkWarning).message)


def test_plain_passes_are_not_answered_by_shared_ones(tiny_model):
    lt.LanguageModel(tiny_model("llama")).loglikelihood([("a", " b")])
    plain = lt.LanguageModel(tiny_model("llama"), share_prefixes=False)
    plain.loglikelihood([("a", " b")])
    assert "model" in vars(plain)
