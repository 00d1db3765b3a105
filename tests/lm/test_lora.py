import json
import math
import shutil
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import AutoPeftModelForCausalLM, LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

import longtalk as lt
from longtalk.lm.check import random_model
from longtalk.lm.lora import Lora, lora_learner, reply_loss, train_adapter
from longtalk.lm.training import Training, prepare

PAIRS = [(f"{'Ann: Well. ' * (n % 3)}Ann: {n}?\nBob:", " kite" + " up" * (n % 2)) for n in range(8)]
BRIEF = Training(epochs=2, batch_size=4, learning_rate=0.02, max_length=64, checkpoint_seconds=0)


def weights(lm):
    found = load_file(f"{lm.adapter.source}/adapter_model.safetensors")
    return torch.cat([found[name].flatten() for name in sorted(found)])


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    return train_adapter(tiny, PAIRS, tmp_path_factory.mktemp("stage") / "kite", BRIEF)


def test_the_loss_is_the_mean_of_each_replys_mean_and_leaves_out_the_prompt():
    class Fixed(torch.nn.Module):
        device = torch.device("cpu")

        def forward(self, input_ids, use_cache):
            logits = torch.tensor([0.5, 0.25, 0.125, 0.125]).log().expand(*input_ids.shape, 4)
            return SimpleNamespace(logits=logits)

    # The replies cost (1 + 2) / 2 bits and 3 bits.
    batch, model = [([3, 3, 3, 0, 1], 2), ([0, 2], 1)], SimpleNamespace(get_base_model=Fixed)
    bits = [float(reply_loss(model, length, False, batch)) / math.log(2) for length in (None, 1.5)]
    assert bits == pytest.approx([(1.5 + 3) / 2, (1 + 2 + 3) / 3])


def plain_loss(model, examples):
    """By transformers' own labels, one example at a time."""
    rows = [(ids, [-100] * (len(ids) - size) + ids[-size:]) for ids, size in examples]
    losses = [model(torch.tensor([ids]), labels=torch.tensor([own])).loss for ids, own in rows]
    return torch.stack(losses).mean()


def untouched(lm):
    return AutoModelForCausalLM.from_pretrained(lm.checkpoint.source, dtype="float32")


def assert_pefts_gradients(lm, examples, folder):
    ours = lora_learner(lm, Lora(dropout=0))
    learnt = {name: p for name, p in ours.model.named_parameters() if p.requires_grad}
    torch.manual_seed(0)
    for weight in learnt.values():  # While B is zero, A has no gradient.
        torch.nn.init.normal_(weight, std=0.05)
    ours.model.save_pretrained(folder)
    plain = PeftModel.from_pretrained(untouched(lm), folder, is_trainable=True).eval()
    prepare(ours.model).eval()
    losses = ours.loss(examples), plain_loss(plain, examples)
    sum(losses).backward()
    assert losses[0].item() == pytest.approx(losses[1].item(), abs=1e-4)
    for name, weight in learnt.items():
        expected = plain.get_parameter(name).grad
        assert (weight.grad - expected).norm() < 1e-3 * expected.norm(), name


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "neox"])
def test_gradients_equal_plain_pefts(tiny_model, tmp_path, kind, share):
    """With shared beginnings, a repeat, one example within another, and over 128 tokens in all."""
    rng = np.random.default_rng(0)
    stem = rng.integers(5, 50, 30).tolist()
    examples = [(stem[:n] + rng.integers(5, 50, 30).tolist(), 1 + n) for n in (0, 3, 3, 9, 20)]
    examples += [examples[1], (examples[4][0][:40], 15)]
    lm = lt.LanguageModel(tiny_model(kind), share_prefixes=share)
    assert_pefts_gradients(lm, examples, tmp_path)


def test_a_real_models_gradients_equal_plain_pefts(smol, tmp_path):
    examples = [([*map(int, (*ids, *reply))], len(reply)) for ids, reply in smol.encode(PAIRS[:3])]
    assert_pefts_gradients(smol, examples, tmp_path)


def test_the_loop_learns_what_transformers_trainer_does(tiny, tmp_path):
    """The order of the examples, the schedule, the clipping and a short last batch are its too."""
    settings = replace(BRIEF, batch_size=3, schedule="cosine", warmup=0.2)
    ours = train_adapter(tiny, PAIRS, tmp_path / "ours", settings, Lora(dropout=0))
    torch.manual_seed(settings.seed)
    config = LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "k_proj", "v_proj"])
    plain, end = get_peft_model(untouched(tiny), config), tiny.tokens.replies(["\n"])[0]
    examples = [([*map(int, (*p, *r, *end))], len(r) + len(end)) for p, r in tiny.encode(PAIRS)]

    class Plain(Trainer):
        def compute_loss(self, model, inputs, **_):
            return plain_loss(model, inputs["examples"])

    sizes = {"num_train_epochs": 2, "per_device_train_batch_size": 3, "learning_rate": 0.02}
    sizes |= {"lr_scheduler_type": "cosine", "warmup_steps": 0.2, "seed": 0, "use_cpu": True}
    arguments = TrainingArguments(tmp_path, **sizes, save_strategy="no", report_to="none")
    Plain(plain, arguments, lambda batch: {"examples": batch}, examples).train()
    plain.save_pretrained(tmp_path / "plain")
    assert torch.allclose(weights(ours), weights(tiny.with_adapter(tmp_path / "plain")), atol=1e-3)


def test_a_real_model_learns_a_planted_reply_and_where_it_ends(smol, tmp_path):
    pairs = [(f"Ann: {word}?\nBob:", " Zanzibar") for word in ("Tea", "Now", "Why", "Rain")]
    settings = Training(epochs=10, batch_size=2, micro_batch=2, learning_rate=5e-3, max_length=32)
    lm = train_adapter(smol, pairs, tmp_path / "planted", settings)
    assert lm.generate(["Ann: Cake?\nBob:"], lt.Decoding(max_tokens=8)) == ["Zanzibar"]
    losses = lm.adapter.record["losses"]
    assert len(losses) == 20 and losses[-1] < losses[0] / 4


def test_training_leaves_the_base_model_and_its_cached_scores_alone(tiny_model, tmp_path):
    base = lt.LanguageModel(tiny_model("llama"), cache=False)
    before = base.loglikelihood(PAIRS)
    train_adapter(base, PAIRS, tmp_path / "a", BRIEF).loglikelihood(PAIRS)
    assert base.loglikelihood(PAIRS) == before


def test_an_adapter_opens_by_its_folder_and_in_plain_peft(tiny, trained):
    [(prompt, reply)] = tiny.encode(PAIRS[:1])
    ids = torch.tensor([[*prompt, *reply]])
    logits = AutoPeftModelForCausalLM.from_pretrained(trained.adapter.source)(ids).logits
    expected = logits[0, -2].log_softmax(-1)[reply[0]].item()
    base = tiny.loglikelihood(PAIRS[:1])[0]  # in the cache, under the same token ids
    named = lt.LanguageModel(trained.adapter.source)
    assert named.loglikelihood(PAIRS[:1])[0] == pytest.approx(expected, abs=1e-4)
    assert expected > base + 0.1 and named.shares_prefixes and named.name.endswith(" + kite")


def test_in_16_bits_the_adapter_still_counts(trained):
    with pytest.warns(UserWarning, match="bfloat16"):
        halved = lt.LanguageModel(trained.adapter.source, dtype="bfloat16").loglikelihood(PAIRS)
    assert halved == pytest.approx(trained.loglikelihood(PAIRS), abs=0.5)


@pytest.mark.parametrize(
    "change",
    [
        {"pairs": PAIRS[1:]},
        {"training": replace(BRIEF, learning_rate=0.01)},
        {"training": replace(BRIEF, seed=1)},
        {"lora": Lora(rank=2)},
    ],
)
def test_a_stage_is_reused_only_while_nothing_has_changed(
    tiny, trained, tmp_path, killed_at, change
):
    folder = shutil.copytree(trained.adapter.source, tmp_path / "kite")
    same = {"pairs": PAIRS, "folder": folder, "training": BRIEF}
    with killed_at(None) as steps:
        scores = train_adapter(tiny, **same).loglikelihood(PAIRS)
    assert not steps
    with pytest.warns(UserWarning, match="is kept as"):
        assert train_adapter(tiny, **same | change).loglikelihood(PAIRS) != scores


def test_training_again_keeps_the_earlier_model_and_going_back_restores_it(
    tiny, trained, tmp_path, killed_at
):
    folder = shutil.copytree(trained.adapter.source, tmp_path / "kite")
    with pytest.warns(UserWarning, match=r"is kept as kite\.earlier-"):
        with killed_at(3):
            train_adapter(tiny, PAIRS[1:], folder, BRIEF)
        second = weights(train_adapter(tiny, PAIRS[2:], folder, BRIEF)).clone()
    [kept] = tmp_path.glob("kite.earlier-*")
    assert lt.LanguageModel(kept).loglikelihood(PAIRS) == trained.loglikelihood(PAIRS)
    with pytest.warns(UserWarning, match="is kept as"), killed_at(None) as steps:
        assert torch.equal(weights(train_adapter(tiny, PAIRS, folder, BRIEF)), weights(trained))
        assert torch.equal(weights(train_adapter(tiny, PAIRS[2:], folder, BRIEF)), second)
        train_adapter(tiny, PAIRS[1:], folder, BRIEF)
    assert steps == [3, 4]  # The unfinished run was not lost either.


def test_an_adapter_names_its_own_base_and_not_an_equal_one_in_memory(
    trained, tiny_model, tmp_path
):
    _ = trained.model
    base = shutil.copytree(tiny_model("llama"), tmp_path / "base")
    tuned = train_adapter(lt.LanguageModel(base), PAIRS[:1], tmp_path / "a", BRIEF)
    assert tuned.checkpoint.source == str(base.resolve())


def test_an_adapter_is_prompted_as_it_was_trained(tmp_path):
    base = random_model("tiny", tmp_path / "base")
    train_adapter(
        lt.LanguageModel(base, chat=True), PAIRS[:1], tmp_path / "a", replace(BRIEF, max_length=256)
    )
    for lm in (
        lt.LanguageModel(tmp_path / "a"),
        lt.LanguageModel(base).with_adapter(tmp_path / "a"),
    ):
        assert lm.tokens.chat and lm.adapter.record["mixed_precision"] is None


def test_an_adapter_that_was_replaced_is_not_scored_under_its_old_key(tiny, trained, tmp_path):
    opened = lt.LanguageModel(shutil.copytree(trained.adapter.source, tmp_path / "kite"))
    with pytest.warns(UserWarning, match="is kept as"):
        train_adapter(tiny, PAIRS[2:], tmp_path / "kite", BRIEF)
    with pytest.raises(lt.LongtalkError, match="trained again since it was opened"):
        opened.loglikelihood([("Ann: New?\nBob:", " kite")])


def test_a_killed_run_resumes_to_the_same_weights(tiny, trained, tmp_path, killed_at):
    with killed_at(4):
        train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    assert not (tmp_path / "kite").exists()
    with killed_at(None) as steps:
        resumed = train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    assert steps == [4] and not list(tmp_path.glob(".kite.checkpoint*"))
    assert torch.equal(weights(resumed), weights(trained))
    assert resumed.adapter.record["losses"] == trained.adapter.record["losses"]


def test_a_damaged_checkpoint_is_trained_anew(tiny, trained, tmp_path, killed_at):
    with killed_at(3):
        train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    [state] = tmp_path.glob(".kite.checkpoint*/state")
    state.write_bytes(state.read_bytes()[:999])
    again = train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    assert torch.equal(weights(again), weights(trained))


def test_a_resumed_step_changes_every_weight(tiny, tmp_path, killed_at):
    with killed_at(3):
        train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    [state] = tmp_path.glob(".kite.checkpoint*/state")
    _, (before, *_) = torch.load(state)
    with killed_at(None) as steps:
        train_adapter(tiny, PAIRS, tmp_path / "kite", BRIEF)
    after = load_file(tmp_path / "kite/adapter_model.safetensors")
    assert steps == [3, 4] and len(after) == len(before)
    assert not any(torch.equal(new, old) for new in after.values() for old in before.values())


def test_accumulated_gradients_equal_those_of_one_large_batch(tiny, tmp_path):
    one, four = (
        train_adapter(
            tiny, PAIRS, tmp_path / str(n), replace(BRIEF, micro_batch=n), Lora(dropout=0)
        )
        for n in (3, 4)
    )
    assert one.adapter.record["losses"] == pytest.approx(four.adapter.record["losses"], abs=1e-3)
    assert torch.allclose(weights(one), weights(four), atol=1e-3)


def short_of_memory(monkeypatch, most):
    """A pass of more rows fails late in its backward half, when most gradients have been added."""
    normalise = torch.nn.LayerNorm.forward

    def fail(_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    def forward(self, states):
        if not states.requires_grad:
            states.requires_grad_()
        if len(states) > most and torch.is_grad_enabled() and next(calls) >= 0:
            first.setdefault("norm", self)
            if first["norm"] is self:
                states.register_hook(fail)
        return normalise(self, states)

    calls, first = count(-10), {}  # The first two passes, of five norms each, succeed.
    monkeypatch.setattr(torch.nn.LayerNorm, "forward", forward)


def test_a_lack_of_memory_shrinks_the_passes_and_changes_no_gradient(
    tiny_model, tmp_path, monkeypatch
):
    base, gradients = lt.LanguageModel(tiny_model("neox"), share_prefixes=False), []
    settings = replace(BRIEF, batch_size=8, micro_batch=4, warmup=0)
    same = {"pairs": PAIRS, "training": settings, "lora": Lora(dropout=0)}

    def keep(optimizer, *_):
        learnt = (p for group in optimizer.param_groups for p in group["params"])
        gradients.append(torch.cat([p.grad.flatten() for p in learnt]))

    with register_optimizer_step_pre_hook(keep):
        whole = train_adapter(base, folder=tmp_path / "whole", **same)
        short_of_memory(monkeypatch, 2)  # from the second step on
        with pytest.warns(UserWarning, match="goes on with 2 examples"):
            parts = train_adapter(base, folder=tmp_path / "parts", **same)
    assert torch.allclose(torch.stack(gradients[:2]), torch.stack(gradients[2:]), atol=1e-4)
    assert parts.adapter.record["losses"] == pytest.approx(whole.adapter.record["losses"], abs=1e-4)


def test_a_lack_of_memory_for_one_example_names_the_remedies(tiny_model, tmp_path, monkeypatch):
    base = lt.LanguageModel(tiny_model("neox"))
    short_of_memory(monkeypatch, 0)
    with pytest.raises(lt.LongtalkError, match=r"one example in a pass\. Lower max_length"):
        train_adapter(base, PAIRS, tmp_path / "a", replace(BRIEF, micro_batch=2))


def test_a_lack_of_memory_for_the_optimiser_is_named(tiny, tmp_path):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    refused = pytest.raises(lt.LongtalkError, match=r"runs out of memory.*LoRA rank")
    with register_optimizer_step_pre_hook(fail), refused:
        train_adapter(tiny, PAIRS, tmp_path / "a", BRIEF)


def test_gradient_checkpointing_keeps_less_and_learns_the_same(tiny, tmp_path):
    def train(name, on):
        kept, settings = [], replace(BRIEF, gradient_checkpointing=on)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(1) or x, lambda x: x):
            return train_adapter(tiny, PAIRS, tmp_path / name, settings, Lora(dropout=0)), len(kept)

    (lean, few), (usual, many) = train("on", True), train("off", False)
    assert few < many / 3 and torch.allclose(weights(lean), weights(usual), atol=1e-3)
    assert lean.adapter.record["fingerprint"] == usual.adapter.record["fingerprint"]


@pytest.mark.parametrize(
    ("kind", "targets"),
    [
        ("llama", ["k_proj", "q_proj", "v_proj"]),
        ("gpt2", ["c_attn"]),
        ("neox", ["query_key_value"]),
    ],
)
def test_the_default_targets_are_each_familys_own(tiny_model, tmp_path, kind, targets):
    base = lt.LanguageModel(tiny_model(kind))
    lm = train_adapter(base, PAIRS, tmp_path / "a", BRIEF)
    config = json.loads((tmp_path / "a/adapter_config.json").read_text())
    assert config["target_modules"] == targets
    assert sum(lm.loglikelihood(PAIRS)) > sum(base.loglikelihood(PAIRS))


def test_one_misspelt_target_among_right_ones_is_an_error(tiny, tmp_path):
    with pytest.raises(lt.LongtalkError, match=r"'v_prj'\. Did you mean 'v_proj'.*k_proj"):
        train_adapter(tiny, PAIRS, tmp_path / "a", BRIEF, Lora(targets=["q_proj", "v_prj"]))


def test_a_reply_that_cannot_fit_is_reported_and_never_cut(tiny, tmp_path):
    long = ("Bob:", " kite" * 70)
    with pytest.warns(UserWarning, match="1 of 9 training examples exceed 64"):
        assert (
            train_adapter(tiny, [*PAIRS, long], tmp_path / "a", BRIEF).adapter.record["examples"]
            == 8
        )
    with pytest.warns(UserWarning), pytest.raises(lt.LongtalkError, match="nothing to train b on"):
        train_adapter(tiny, [long], tmp_path / "b", BRIEF)


def test_nothing_of_the_users_is_written_over(tiny, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(lt.LongtalkError, match="did not train"):
        train_adapter(tiny, PAIRS, tmp_path, BRIEF)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with pytest.raises(lt.LongtalkError, match="adapter already"):
        train_adapter(trained, PAIRS, tmp_path / "a", BRIEF)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "newer longtalk"), ({"revision": "0"}, "has changed since")],
)
def test_an_adapter_that_cannot_be_trusted_is_refused(trained, tmp_path, change, cause):
    folder = shutil.copytree(trained.adapter.source, tmp_path / "kite")
    (folder / "longtalk.json").write_text(json.dumps(trained.adapter.record | change))
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.LanguageModel(folder)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"epochs": 1}, "lack batch_size, learning_rate, max_length"),
        (vars(BRIEF) | {"learningrate": 1}, "Did you mean 'learning_rate'"),
        (vars(BRIEF) | {"learning_rate": "fast"}, "learning_rate cannot be 'fast'"),
    ],
)
def test_wrong_settings_are_named(values, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        Training(**values)
