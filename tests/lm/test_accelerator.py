"""The branch that a GPU takes, run on the CPU with its calls and waits counted."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import longtalk as lt
from longtalk.errors import LongtalkWarning
from longtalk.lm.engine import attention, devices, kernels, llama
from longtalk.lm.engine.attention import Pass, Slots
from longtalk.lm.engine.scorer import report_rounding, score_batched, score_plain, score_shared
from longtalk.lm.engine.tree import PrefixTree, Request

SAMPLED = lt.Decoding(max_tokens=5, temperature=0.8, top_p=0.9, repetition_penalty=1.2, stop=())
# The calls that bring a tensor's values to the host, which must wait for the device to have them.
WAITS = ("cpu", "item", "tolist", "nonzero", "multinomial", "__bool__", "__int__", "__float__")


class Calls(TorchFunctionMode):
    """Counts torch's calls, and notes each attention's shape and whether cuDNN could take it."""

    def __init__(self):
        super().__init__()
        self.counts, self.shapes, self.cudnn, self.waits = Counter(), [], False, 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.counts[func.__name__] += 1
        self.waits += func.__name__ in WAITS
        if func.__name__ == "scaled_dot_product_attention":
            self.shapes.append((len(args[0]), args[0].shape[2], args[1].shape[2]))
            self.cudnn |= torch.backends.cuda.cudnn_sdp_enabled()
        return func(*args, **kwargs or {})


@pytest.fixture
def lm(tiny_model, monkeypatch):
    monkeypatch.setattr(attention, "CPU_BLOCKS", attention.GPU_BLOCKS)
    monkeypatch.setattr(kernels, "ONEDNN", False)
    monkeypatch.setattr(llama, "applies", lambda _: False)
    monkeypatch.setattr(kernels, "FBGEMM", False)
    lm = lt.LanguageModel(tiny_model("llama"), device="cpu", cache=False)
    assert lm.shares_prefixes
    return lm


def requests(histories, history, replies, reply):
    random = np.random.default_rng(0)
    stems = random.integers(49152, size=(histories, history), dtype=np.int32)
    return [
        Request(np.append(stem, random.integers(49152, size=reply, dtype=np.int32)), 2)
        for stem in stems
        for _ in range(replies)
    ]


@pytest.mark.parametrize(
    "sizes", [(130, 30, 1, 32), (2, 1500, 60, 30)], ids=["unrelated", "histories"]
)
def test_a_pass_is_one_call_a_layer_and_one_wait(lm, sizes):
    asked = requests(*sizes)
    with Calls() as calls:
        [scores] = score_shared(lm.model, asked, 8192)
    assert len(calls.shapes) == lm.config.num_hidden_layers
    assert (calls.waits, calls.counts["log_softmax"], calls.cudnn) == (1, 1, False)
    assert torch.backends.cuda.cudnn_sdp_enabled()
    for index, expected in enumerate(score_plain(lm.model, asked[::40])):
        assert scores[40 * index] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("decoding", [lt.Decoding(max_tokens=5, stop=()), SAMPLED])
def test_generation_waits_once_a_step(lm, decoding):
    prompts, passes = [f"Number {n}" + " and so on" * n for n in range(8)], []
    lm.model.register_forward_pre_hook(lambda *_: passes.append(1))
    with Calls() as calls:
        lm.generate(prompts, decoding)
    assert calls.waits == len(passes) == 5 and not calls.cudnn
    steps = calls.shapes[-4 * lm.config.num_hidden_layers :]
    assert {shape[:2] for shape in steps} == {(8, 2)}


def test_plain_generation_waits_as_often_for_many_rows_as_for_two(tiny_model, lm):
    plain = lt.LanguageModel(tiny_model("llama"), device="cpu", cache=False, share_prefixes=False)
    _ = plain.model
    waits = []
    for rows in (2, 8):
        with Calls() as calls:
            plain.generate([f"So {n}" for n in range(rows)], SAMPLED)
        waits.append(calls.waits)
    assert waits[0] == waits[1] and not calls.cudnn


def test_split_products_take_only_weights_that_tensor_cores_read_whole(monkeypatch):
    monkeypatch.setattr(kernels, "LEAST_SPLIT_WORK", 1)
    monkeypatch.setattr(kernels, "ONEDNN", False)
    torch.manual_seed(0)
    short, full, x = torch.nn.Linear(1100, 8), torch.nn.Linear(8, 8), torch.randn(5, 1100)
    model = kernels.speed_up(torch.nn.Sequential(short.half().float(), full))
    with torch.inference_mode():
        expected = model(x)
        with Calls() as calls, kernels.SplitProducts(model, len(x)):
            assert torch.allclose(model(x), expected, atol=1e-6)
    assert (calls.counts["linear"], calls.counts["addmm_"]) == (2, 3)


def test_layers_may_lie_on_different_devices():
    """The meta device stands in for a second GPU. It has no values to wait for."""

    def feed(_model, feeder, tokens, *_):
        for device in ("cpu", "meta"):
            query, key, value = (torch.ones(n, len(tokens), 8, device=device) for n in (4, 2, 2))
            output = feeder.attend(query, key, value, 3, None)
            assert (output.shape, output.device.type) == ((len(tokens), 4, 8), device)

    tree, current, slots = PrefixTree(requests(1, 2, 3, 3)), None, Slots(2, 9)
    for _ in range(2):
        current = Pass(tree, current, 4)
        current.run(None, current.nodes, feed)
    slots.add(current, np.array([5, 6]))
    slots.run(None, [1, 2], feed)
    slots.free(0)
    slots.run(None, [1], feed)


@pytest.fixture
def matmul():
    settings = torch.backends.cuda.matmul
    usual = settings.fp32_precision
    yield settings
    settings.fp32_precision = usual


@pytest.mark.parametrize(("dtype", "usual"), [("tf32", "none"), ("float32", "tf32")])
def test_tf32_is_on_for_its_own_passes_alone(lm, matmul, dtype, usual):
    matmul.fp32_precision, seen = usual, []
    model, asked = lm.model, requests(1, 4, 1, 4)
    devices.set_precision(model, dtype)
    model.register_forward_pre_hook(lambda *_: seen.append(matmul.fp32_precision))
    for score in (score_shared, score_batched):
        for _ in score(model, asked, 512):
            assert matmul.fp32_precision == usual
    lm.generate(["Hi"], lt.Decoding(max_tokens=1))
    with pytest.warns(
        LongtalkWarning, match=f"scores in {dtype}, which shifts a reply's loss by 0"
    ):
        report_rounding(model, "It", dtype, asked)
    assert seen == [dtype.replace("float32", "ieee")] * 4 + ["ieee"]

    def interrupt(*_):
        raise KeyboardInterrupt

    with model.register_forward_pre_hook(interrupt), suppress(KeyboardInterrupt):
        score_plain(model, asked)
    assert matmul.fp32_precision == usual


def test_tf32_and_auto_depend_on_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose("auto", None)[0] in ("cpu", "mps")
    with pytest.raises(lt.LongtalkError, match="tf32' needs a CUDA GPU"):
        devices.choose("auto", "tf32")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.delenv("LONGTALK_DEVICE")
    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    assert devices.choose("auto", None) == ("auto", "float32")
    assert devices.choose(None, "tf32") == ("cuda", "tf32")
