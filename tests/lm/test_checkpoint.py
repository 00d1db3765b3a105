"""A result is cached under the weights that gave it, and under the version of the code."""

import hashlib
import os
import shutil

import pytest
import transformers as tf
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

import longtalk as lt
from longtalk.evaluation import bertscore
from longtalk.lm import Checkpoint, ResultCache, checkpoint
from longtalk.lm.cache import digest
from longtalk.memory import update
from longtalk.retrieval import dense

PAIR = ("Ann: Tea?\nBob:", " Yes.")


@pytest.fixture
def opened(tiny_model, tiny_encoder, tmp_path):
    """Opens a model of some kind from a folder of its own. Gives that, and a call that uses it."""

    def open_one(kind):
        folder = tmp_path / "model"
        if kind == "adapter":
            base = tf.AutoModelForCausalLM.from_pretrained(tiny_model("llama"))
            get_peft_model(base, LoraConfig(task_type="CAUSAL_LM")).save_pretrained(folder)
        else:
            shutil.copytree(tiny_model("llama") if kind == "model" else tiny_encoder, folder)
        if kind == "embedding":
            dense._last_loaded.clear()
            encoder, texts = dense.Dense(str(folder), cache=False), iter(["Tea?", "Cake?"])
            return folder, lambda: encoder.embed([next(texts)], query=True)
        if kind == "bertscore":
            scorer = bertscore.BertScore(str(folder), layer=1, cache=False)
            scorer.score([], [])  # which opens the folder
            return folder, lambda: scorer.score(PAIR[:1], PAIR[1:])
        if kind == "inference":
            infer = update.EntailmentModel(str(folder), cache=False)
            return folder, lambda: infer([PAIR])
        lm = lt.LanguageModel(folder, cache=False)
        return folder, lambda: lm.loglikelihood([PAIR])

    return open_one


@pytest.mark.parametrize("kind", ["model", "embedding", "bertscore", "inference"])
def test_every_model_takes_the_chosen_device(opened, monkeypatch, kind):
    monkeypatch.setenv("LONGTALK_DEVICE", "abacus")
    with pytest.raises(lt.LongtalkError, match="The device 'abacus' cannot be used"):
        opened(kind)[1]()


@pytest.mark.parametrize("kind", ["model", "embedding", "bertscore", "inference"])
def test_no_model_fetches_kernels(opened, monkeypatch, kind):
    def tell(self, use_kernels, *_):
        raise LookupError(f"use_kernels={use_kernels}")

    _, use = opened(kind)
    monkeypatch.setattr(tf.PreTrainedModel, "set_use_kernels", tell)
    with pytest.raises(LookupError, match="use_kernels=False"):
        use()


def save_other_weights(folder):
    [path] = folder.glob("*.safetensors")
    save_file({name: 1 + tensor for name, tensor in load_file(path).items()}, path)


@pytest.mark.parametrize("kind", ["model", "adapter", "embedding", "bertscore", "inference"])
def test_weights_saved_after_opening_are_refused(opened, kind):
    folder, use = opened(kind)
    save_other_weights(folder)
    with pytest.raises(lt.LongtalkError, match="model was saved or trained again"):
        use()


@pytest.mark.parametrize("kind", ["model", "embedding", "bertscore"])
def test_weights_copied_over_loaded_ones_are_refused(opened, tmp_path, kind):
    folder, use = opened(kind)
    use()
    other = shutil.copytree(folder, tmp_path / "other")
    save_other_weights(other)
    shutil.copytree(other, folder, dirs_exist_ok=True)
    with pytest.raises(lt.LongtalkError, match="Open it anew"):
        use()


def test_the_same_weights_again_or_a_log_beside_them_change_nothing(opened, tiny):
    folder, use = opened("model")
    (folder / "model.safetensors").touch()
    (folder / "scores.csv").write_text("pi\n")
    assert use() == tiny.loglikelihood([PAIR])


def test_a_file_is_read_again_only_once_it_is_touched(tmp_path, monkeypatch):
    path, read, sha256 = tmp_path / "model.bin", [], checkpoint._sha256
    monkeypatch.setattr(checkpoint, "_sha256", lambda path: read.append(path) or sha256(path))
    path.write_bytes(b"old")
    os.utime(path, (0, 0))
    found = Checkpoint(tmp_path)
    found.require_unchanged()
    released = hashlib.sha256(b"model.bin" + hashlib.sha256(b"old").digest()).hexdigest()
    assert Checkpoint(tmp_path).revision == released and len(read) == 1
    path.write_bytes(b"new")
    with pytest.raises(lt.LongtalkError, match="Open it anew"):
        found.require_unchanged()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("kind", "module", "constant"),
    [
        ("embedding", dense, "EMBEDDING_VERSION"),
        ("bertscore", bertscore, "BERTSCORE_VERSION"),
        ("inference", update, "ENTAILMENT_VERSION"),
    ],
)
def test_version_1_has_the_released_keys(opened, monkeypatch, kind, module, constant, version):
    folder, use = opened(kind)
    revision = Checkpoint(folder).revision
    released = {
        "embedding": digest(digest("embedding", revision, None, True), "Tea?"),
        "bertscore": digest(digest("bertscore", revision, 1), [text.strip() for text in PAIR]),
        "inference": digest("inference", revision, PAIR),
    }

    def tell_keys(self, keys, *_):
        raise LookupError(*keys)

    monkeypatch.setattr(ResultCache, "fetch", tell_keys)
    monkeypatch.setattr(module, constant, version)
    with pytest.raises(LookupError) as asked:
        use()
    assert (asked.value.args == (released[kind],)) == (version == 1)


def test_an_encoder_does_not_read_the_file_of_an_equal_one(opened, tiny_encoder):
    folder, use = opened("embedding")
    expected, file = use(), folder / "model.safetensors"
    with file.open("r+b") as weights:  # in place, as `cp` writes
        weights.seek(file.stat().st_size // 2)
        weights.write(bytes(file.stat().st_size // 2))
    assert dense.Dense(tiny_encoder, cache=False).embed(["Tea?"], query=True) == pytest.approx(
        expected
    )
