"""What users do, on a real GPU, beside the same on the CPU."""

import gc
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

import longtalk as lt
from longtalk.errors import LongtalkWarning
from longtalk.lm.engine.scorer import score_plain
from longtalk.lm.lora import Lora, train_adapter
from longtalk.lm.training import Training
from longtalk.retrieval import Dense
from longtalk.retrieval.training import train_keynext

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SHARING = ["gpt2", "llama", "qwen2", "neox", "gemma2", "mistral"]
PAIRS = [("a b c " * 300, " d e"), ("a b c " * 70, " f g"), ("h", " i")]
PAIRS += [(f"{'Ann: Well. ' * (n % 5)}Ann: {n}?\nBob:", " kite" + " up" * n) for n in range(12)]
PROMPTS = [prompt for prompt, _ in PAIRS]
GREEDY = lt.Decoding(max_tokens=8, stop=("e",))  # Replies end at different steps.
SAMPLED = lt.Decoding(max_tokens=5, temperature=0.8, top_p=0.9, repetition_penalty=1.2, stop=())
BRIEF = Training(epochs=2, batch_size=4, learning_rate=0.02, max_length=128, checkpoint_seconds=0)


def opened(folder, device="cuda", **options):
    return lt.LanguageModel(folder, device=device, cache=False, **options)


@contextmanager
def users_tf32():
    torch.set_float32_matmul_precision("high")
    try:
        yield
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


def assert_agree(gpu, cpu):
    assert gpu.loglikelihood(PAIRS) == pytest.approx(cpu.loglikelihood(PAIRS), abs=1e-3)
    expected = cpu.generate(PROMPTS, GREEDY)
    for batch_size in (1, 4, None):
        assert gpu.generate(PROMPTS, GREEDY, batch_size=batch_size) == expected


@pytest.mark.parametrize("kind", [*SHARING, "mamba", "hybrid"])
@pytest.mark.parametrize("batch_tokens", [150, None])
def test_float32_agrees_with_the_cpu(tiny_model, kind, batch_tokens):
    gpu = opened(tiny_model(kind), batch_tokens=batch_tokens)
    assert gpu.shares_prefixes == (kind in SHARING) and gpu.model.device.type == "cuda"
    assert_agree(gpu, opened(tiny_model(kind), "cpu"))
    assert gpu.generate(PROMPTS, SAMPLED) == gpu.generate(PROMPTS, SAMPLED, batch_size=1)


@pytest.mark.parametrize("beams", [1, 3])
def test_beams_and_a_ban_on_repeats_agree_with_the_cpu(tiny_model, beams):
    decoding = replace(GREEDY, beams=beams, no_repeat_ngram=2)
    gpu, cpu = (opened(tiny_model(), on).generate(PROMPTS, decoding) for on in ("cuda", "cpu"))
    assert gpu == cpu


@pytest.mark.parametrize("device", ["auto", "cuda:0"])
def test_other_names_of_the_device(tiny_model, device):
    assert_agree(opened(tiny_model("llama"), device), opened(tiny_model("llama"), "cpu"))


@pytest.mark.parametrize("kind", SHARING)
@pytest.mark.parametrize(("dtype", "error"), [("tf32", 0.01), ("float16", 0.01), ("bfloat16", 0.1)])
def test_less_precision_is_near_and_says_so(tiny_model, kind, dtype, error):
    gpu, cpu = opened(tiny_model(kind), dtype=dtype), opened(tiny_model(kind), "cpu")
    with pytest.warns(LongtalkWarning, match=f"scores in {dtype}"):
        rounded, exact = (np.concatenate(lm.token_logprobs(PAIRS)) for lm in (gpu, cpu))
    assert gpu.shares_prefixes and np.abs(rounded - exact).mean() < error
    replies = (np.array(lm.generate(PROMPTS, replace(GREEDY, max_tokens=2))) for lm in (gpu, cpu))
    assert np.equal(*replies).mean() > 0.6


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_users_own_tf32_reaches_no_result(tiny_model, kind):
    with users_tf32():
        assert_agree(opened(tiny_model(kind)), opened(tiny_model(kind), "cpu"))


def test_an_encoder_agrees_with_the_cpu(tiny_encoder, monkeypatch):
    exact = Dense(tiny_encoder, cache=False).embed(PROMPTS[1:], query=False)
    monkeypatch.setenv("LONGTALK_DEVICE", "cuda")
    with users_tf32():
        vectors = Dense(tiny_encoder, cache=False).embed(PROMPTS[1:], query=False)
    assert np.abs(vectors - exact).max() < 1e-6


@pytest.mark.parametrize("stored", ["bfloat16", "float16", "float32"])
def test_wide_layers_are_as_exact_as_float32(tiny_model, tmp_path, stored):
    """An H100 splits their products, unless the weights have too many bits for that."""
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "wide")
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 2}
    torch.manual_seed(0)
    with torch.device("cuda"):
        exact = LlamaForCausalLM(LlamaConfig(vocab_size=49152, attention_bias=True, **sizes))
    for name, weight in exact.named_parameters():
        if name.endswith("bias"):
            weight.data.normal_()
    exact.to(getattr(torch, stored)).save_pretrained(folder)
    gpu = opened(folder)
    with users_tf32():
        scores = gpu.loglikelihood(PAIRS)
    exact = AutoModelForCausalLM.from_pretrained(folder, dtype="float64", device_map="cuda")
    expected = [row.sum() for row in score_plain(exact, gpu.requests(PAIRS))]
    assert scores == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_it_is_waited_for_once_a_step(tiny_model, kind):
    gpu = opened(tiny_model(kind))
    gpu.generate(["Hi"], SAMPLED)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as caught:
            gpu.generate(PROMPTS, SAMPLED)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(warning.message) for warning in caught) == 5


def test_writing_again_and_again_holds_no_more_memory(tiny_model):
    gpu, held = opened(tiny_model("llama")), []
    for _ in range(12):
        gpu.generate(PROMPTS, SAMPLED)
        held.append(torch.cuda.memory_reserved())
    assert held[-1] <= max(held[:4])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "nf4"])
def test_training_is_in_mixed_precision_and_resumes(tiny_model, tmp_path, killed_at, dtype):
    if dtype == "nf4":
        pytest.importorskip("bitsandbytes")
    base, pairs = opened(tiny_model("llama"), dtype=dtype), PAIRS[3:]
    whole = train_adapter(base, pairs, tmp_path / "whole", BRIEF)
    with killed_at(4):
        train_adapter(base, pairs, tmp_path / "broken", BRIEF)
    with killed_at(None) as steps:
        resumed = train_adapter(base, pairs, tmp_path / "broken", BRIEF)
    record = whole.adapter.record
    assert steps == [4, 5, 6] and record["mixed_precision"] in ("bfloat16", "float16")
    assert resumed.adapter.record["losses"] == pytest.approx(record["losses"], abs=0.01)
    assert sum(whole.loglikelihood(pairs)) > sum(base.loglikelihood(pairs))
    assert whole.generate(PROMPTS, SAMPLED) != base.generate(PROMPTS, SAMPLED)
    if dtype == "float32":
        assert_agree(whole, opened(tmp_path / "whole", "cpu"))


def test_a_dora_adapter_agrees_with_the_cpu(tiny_model, tmp_path):
    torch.manual_seed(0)
    config = LoraConfig(use_dora=True, init_lora_weights=False, target_modules="all-linear")
    get_peft_model(LlamaForCausalLM.from_pretrained(tiny_model()), config).save_pretrained(tmp_path)
    assert_agree(opened(tmp_path), opened(tmp_path, "cpu"))


def test_training_learns_what_the_cpu_does(tiny_model, tmp_path):
    gpu, cpu = (
        train_adapter(opened(tiny_model(), on), PAIRS[3:], tmp_path / on, BRIEF, Lora(dropout=0))
        for on in ("cuda", "cpu")
    )
    assert gpu.adapter.record["losses"] == pytest.approx(cpu.adapter.record["losses"], abs=0.1)


def test_an_encoder_learns(tiny_encoder, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGTALK_DEVICE", "cuda")
    settings = replace(BRIEF, epochs=8, batch_size=16, learning_rate=0.01)
    tuned = Dense(str(train_keynext(sample, Dense(tiny_encoder), tmp_path / "a", settings, 16)))
    losses = tuned.checkpoint.record["losses"]
    assert losses[-1] < losses[0] / 2 and tuned.load().device.type == "cuda"


@contextmanager
def room_for(megabytes):
    """Within it, torch's allocator refuses to take more of the card than this."""
    gc.collect()
    torch.cuda.empty_cache()
    most = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(most / torch.cuda.mem_get_info()[1])
    failures = torch.cuda.memory_stats()["num_ooms"]
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures


def test_batches_shrink_until_they_fit(tiny_model, tmp_path):
    gpu = opened(tiny_model("llama"))
    pairs, prompts = [(f"{n}", " a b" * 30) for n in range(64)], [f"So {n}" for n in range(512)]
    scores, replies = gpu.loglikelihood(pairs), gpu.generate(prompts, SAMPLED)
    with room_for(200):
        assert gpu.loglikelihood(pairs) == pytest.approx(scores, abs=1e-3)
    with room_for(200):
        assert gpu.generate(prompts, SAMPLED, batch_size=512) == replies
    with room_for(400), pytest.warns(LongtalkWarning, match="ran out of memory"):
        train_adapter(gpu, pairs, tmp_path / "a", replace(BRIEF, batch_size=64, micro_batch=64))
