"""Which weights are in memory, and what happens where they do not fit."""

import weakref

import pytest
import torch
import transformers as tf
from accelerate import dispatch_model
from peft import (
    AutoPeftModelForCausalLM,
    IA3Config,
    LoraConfig,
    PromptTuningConfig,
    get_peft_model,
)

import longtalk as lt
from longtalk.errors import LongtalkWarning
from longtalk.lm.engine import weights
from longtalk.lm.lora import train_adapter
from longtalk.lm.training import Training

PAIRS = [(f"Ann: Is it {n}?\nBob:", " kite" + " up" * (n % 2)) for n in range(4)]
BRIEF = Training(epochs=2, batch_size=4, learning_rate=0.02, max_length=64, warmup=0)
LLAMA_8B = tf.LlamaConfig(vocab_size=128256, intermediate_size=14336, num_key_value_heads=8)


def opened(folder, **options):
    return lt.LanguageModel(folder, device="cpu", cache=False, **options)


def place(lm):
    return lm.model.get_input_embeddings().weight.data_ptr()


def random_adapter(base, folder, config):
    model = get_peft_model(tf.AutoModelForCausalLM.from_pretrained(base), config)
    torch.manual_seed(len(folder.name))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def loads(monkeypatch):
    """A weak reference to each model that is loaded from now on, when none is in memory."""
    made, load = [], weights.load

    def counted(*arguments):
        made.append(weakref.ref(model := load(*arguments)))
        return model

    monkeypatch.setattr(weights, "load", counted)
    monkeypatch.setattr(weights, "borrowed", weakref.WeakKeyDictionary())
    return made


def test_training_and_all_adapters_use_one_copy_which_the_last_frees(tiny_model, tmp_path, loads):
    base = opened(tiny_model())
    before = base.loglikelihood(PAIRS)
    first = train_adapter(base, PAIRS, tmp_path / "a", BRIEF)
    train_adapter(base, PAIRS[:1], tmp_path / "b", BRIEF)
    models = [first, opened(tmp_path / "b"), base]
    scores = [tuple(lm.loglikelihood(PAIRS)) for lm in models * 2]
    assert scores[:3] == scores[3:] and len(set(scores)) == 3 and list(scores[2]) == before
    assert len(loads) == 1 and len(set(map(place, models))) == 1
    for lm in models:
        assert loads[0]()
        lm.unload()
    assert not loads[0]()


@pytest.mark.parametrize(
    ("kind", "config", "shares"),
    [
        ("llama", LoraConfig(target_modules="all-linear"), True),
        ("llama", LoraConfig(use_dora=True), True),
        ("gpt2", LoraConfig(fan_in_fan_out=True), True),
        ("neox", LoraConfig(bias="all"), False),
        ("llama", LoraConfig(init_lora_weights="pissa"), False),
        ("llama", LoraConfig(modules_to_save=["lm_head"]), False),
        ("llama", IA3Config(), False),
    ],
)
def test_an_adapter_scores_as_if_merged_and_leaves_the_base_alone(
    tiny_model, tmp_path, kind, config, shares
):
    base = opened(tiny_model(kind))
    before = base.loglikelihood(PAIRS)
    config.task_type = "CAUSAL_LM"
    lm = opened(random_adapter(tiny_model(kind), tmp_path, config))
    merged = opened(tiny_model(kind))
    merged.model = AutoPeftModelForCausalLM.from_pretrained(tmp_path).merge_and_unload()
    scores = lm.loglikelihood(PAIRS)
    assert scores == pytest.approx(merged.loglikelihood(PAIRS), abs=1e-4)
    assert scores != pytest.approx(before, abs=1e-2) and base.loglikelihood(PAIRS) == before
    assert (
        place(lm) in {place(user) for user in list(weights.borrowed) if user is not lm}
    ) == shares


@pytest.mark.parametrize("resized", [None, 1, 64], ids=["spare rows", "resized", "padded"])
def test_an_adapter_with_added_tokens_scores_as_in_plain_peft(tiny_model, tmp_path, resized):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model())
    model = tf.AutoModelForCausalLM.from_pretrained(tiny_model())
    if not resized:
        model.resize_token_embeddings(len(tokenizer) + 8)
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "base")
    model = tf.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    tokenizer.add_tokens(["<memory>"])
    if resized:
        model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=resized)
    tuned = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
    for part in (tokenizer, tuned):
        part.save_pretrained(tmp_path / "adapter")
    ids = torch.tensor([tokenizer.encode("<memory> A kite")])
    expected = tuned(ids).logits[0, -2].log_softmax(-1)[ids[0, -1]].item()
    base = opened(tmp_path / "base")
    before = base.loglikelihood(PAIRS)
    scores = opened(tmp_path / "adapter").loglikelihood([("<memory> A", " kite")])
    assert scores == pytest.approx([expected], abs=1e-4) and base.loglikelihood(PAIRS) == before


def test_an_adapter_that_would_be_ignored_is_refused(tiny_model, tmp_path):
    config = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    with pytest.raises(lt.LongtalkError, match="acts on the prompt"):
        opened(random_adapter(tiny_model(), tmp_path, config)).loglikelihood(PAIRS)


def test_weights_that_a_user_changed_reach_no_other_model(tiny_model, tmp_path, loads):
    random_adapter(tiny_model(), tmp_path, LoraConfig(task_type="CAUSAL_LM"))
    expected = opened(tmp_path).loglikelihood(PAIRS)
    changed, other = opened(tiny_model()), opened(tiny_model())
    before = changed.loglikelihood(PAIRS)
    assert other.loglikelihood(PAIRS) == before
    changed.model.model.norm.weight.data.neg_()
    assert other.loglikelihood(PAIRS) == before != changed.loglikelihood(PAIRS)
    other.unload()
    assert opened(tmp_path).loglikelihood(PAIRS) == expected


def test_a_gpt2_adapter_is_loaded_once(tiny_model, tmp_path, loads):
    tuned = opened(random_adapter(tiny_model("gpt2"), tmp_path, LoraConfig(fan_in_fan_out=True)))
    assert tuned.loglikelihood(PAIRS) == tuned.loglikelihood(PAIRS) and len(loads) == 1


def test_a_loaded_adapter_does_not_follow_a_change_to_its_base(tiny_model, tmp_path, loads):
    random_adapter(tiny_model(), tmp_path, LoraConfig(task_type="CAUSAL_LM"))
    adapter, base = opened(tmp_path), opened(tiny_model())
    expected = adapter.loglikelihood(PAIRS)
    assert place(adapter) == place(base)
    base.model.model.norm.weight.data.neg_()
    assert adapter.loglikelihood(PAIRS) == expected


def test_a_second_model_makes_the_first_go_only_where_both_would_crowd(
    tiny_model, loads, monkeypatch
):
    first, second, third = (opened(tiny_model(kind)) for kind in ("llama", "mistral", "neox"))
    size = sum(weight.nbytes for weight in first.model.parameters())
    monkeypatch.setattr(weights, "capacity", lambda _: 3 * size)
    before = first.loglikelihood(PAIRS)
    second.loglikelihood(PAIRS)
    assert loads[0]() and loads[1]()
    third.loglikelihood(PAIRS)
    assert not loads[0]() and loads[1]() and first.loglikelihood(PAIRS) == before


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        OSError(12, "Cannot allocate memory"),
        RuntimeError("We encountered some issues during automatic conversion of the weights."),
    ],
)
def test_a_model_that_does_not_fit_gives_its_size_and_the_remedy(tiny_model, monkeypatch, error):
    def fail(*_, **__):
        raise error

    lm = opened(tiny_model())
    lm.config, lm.device = LLAMA_8B, "cuda"
    monkeypatch.setattr(tf.AutoModelForCausalLM, "from_pretrained", fail)
    for gigabytes, cause in [(24, r"29\.9 GB"), (48, "Out of memory")]:  # The first never loads.
        told = f"{cause}.*'auto'.*lossy.*'bfloat16'.*'nf4'"
        monkeypatch.setattr(weights, "capacity", lambda _, size=gigabytes: size * 2**30)
        with pytest.raises(lt.LongtalkError, match=told) as caught:
            lm.loglikelihood(PAIRS)
        assert (caught.value.__cause__ is error) == (gigabytes == 48)


def test_an_adapter_runs_on_layers_that_accelerate_has_placed(tiny_model, tmp_path, monkeypatch):
    """With several GPUs every layer has such hooks, and they must call the adapter's own layers."""
    random_adapter(tiny_model(), tmp_path, LoraConfig(task_type="CAUSAL_LM"))
    expected = [opened(name).loglikelihood(PAIRS) for name in (tmp_path, tiny_model())]
    load, places = weights.load, {"model": "cpu", "lm_head": "cpu"}
    monkeypatch.setattr(weights, "borrowed", weakref.WeakKeyDictionary())
    monkeypatch.setattr(
        weights, "load", lambda *a: dispatch_model(load(*a), places, force_hooks=True)
    )
    models = [opened(name) for name in (tmp_path, tiny_model())]
    for lm, scores in zip(models, expected, strict=True):
        assert lm.loglikelihood(PAIRS) == pytest.approx(scores, abs=1e-4)
        assert hasattr(lm.model, "_hf_hook") and lm.shares_prefixes


def test_a_notebooks_device_comes_from_the_environment(tiny_model, monkeypatch):
    monkeypatch.setenv("LONGTALK_DEVICE", "abacus")
    with pytest.raises(lt.LongtalkError, match="The device 'abacus' cannot be used"):
        lt.LanguageModel(tiny_model())
    assert opened(tiny_model()).device == "cpu"


def test_spreading_never_leaves_layers_off_the_gpus(tiny):
    # Where there are too few GPUs, as where there is none, transformers falls back to the CPU.
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(lt.LongtalkError, match="Out of memory loading"):
        weights.load(tiny.checkpoint, tiny.config, "auto", "float32")


def test_four_bits_train_and_say_that_they_are_lossy(tiny, tmp_path, loads):
    pytest.importorskip("bitsandbytes")
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = tf.LlamaConfig(vocab_size=tiny.config.vocab_size, num_hidden_layers=1, **sizes)
    tf.LlamaForCausalLM(config).save_pretrained(tmp_path / "base")
    tiny.tokens.tokenizer.save_pretrained(tmp_path / "base")
    base = opened(tmp_path / "base", dtype="nf4")
    with pytest.warns(LongtalkWarning, match="nf4, which is lossy"):
        before = base.loglikelihood(PAIRS)
    with pytest.warns(LongtalkWarning, match="rounded to 4 bits"):
        lm = train_adapter(base, PAIRS, tmp_path / "a", BRIEF)
    assert sum(lm.loglikelihood(PAIRS)) > sum(before) + 0.5 and base.loglikelihood(PAIRS) == before
    assert lm.model.model.layers[0].mlp.up_proj.weight.nbytes == 64 * 64 // 2
    assert len(loads) == 1 and lm.adapter.record["dtype"] == "nf4"
    assert before == pytest.approx(opened(tmp_path / "base").loglikelihood(PAIRS), abs=0.2)


def test_four_bits_name_their_extra(tiny_model, monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda _: None)
    with pytest.raises(lt.LongtalkError, match=r"needs bitsandbytes: pip install '\.\[nf4\]'"):
        opened(tiny_model(), dtype="nf4").generate(["Hi"])
