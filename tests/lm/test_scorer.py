import warnings
from functools import cache
from itertools import count

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

import longtalk as lt
from longtalk.core.prompts import build_prompt
from longtalk.errors import LongtalkWarning
from longtalk.lm import continuation
from longtalk.lm.engine import attention, kernels, llama, scorer
from longtalk.lm.engine.scorer import score_batched, score_plain, score_shared
from longtalk.lm.engine.tree import PrefixTree, Request

SHARING = ["gpt2", "llama", "qwen2", "neox", "gemma2", "mistral"]


@st.composite
def request_trees(draw):
    """Each request branches off an earlier one at any point, or repeats it."""
    requests, sequences = [], [[]]
    for _ in range(draw(st.integers(1, 8))):
        parent = draw(st.sampled_from(sequences))
        ids = parent[: draw(st.integers(0, len(parent)))]
        ids += draw(st.lists(st.integers(255, 258), min_size=max(0, 2 - len(ids)), max_size=20))
        sequences.append(ids)
        requests.append(Request(np.array(ids, np.int32), draw(st.integers(1, len(ids) - 1))))
    return requests


@cache
def untouched(source):
    """The model as transformers alone runs it."""
    return AutoModelForCausalLM.from_pretrained(
        source, dtype="float32", attn_implementation="eager"
    )


@cache
def opened(folder):
    return lt.LanguageModel(folder, cache=False, device="cpu")


@torch.no_grad()
def plain_pass(source, request):
    ids = torch.tensor(request.ids).long()
    logprobs = untouched(source)(ids[None]).logits[0, -request.scored - 1 : -1].log_softmax(-1)
    return logprobs.gather(1, ids[-request.scored :, None])[:, 0].numpy()


def shared(model, requests, batch_tokens, score=score_shared):
    found = {i: row for batch in score(model, requests, batch_tokens) for i, row in batch.items()}
    return [found[index] for index in range(len(requests))]


@pytest.mark.parametrize("kind", SHARING)
@settings(max_examples=20)
@given(request_trees(), st.sampled_from([3, 16, 512]), st.sampled_from([2, 7, 128]))
def test_the_tree_equals_plain_passes(tiny_model, kind, requests, batch_tokens, block):
    lm = opened(tiny_model(kind))
    assert lm.shares_prefixes
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attention, "BLOCK", block)
        patch.setattr(scorer, "LOGIT_ROWS", block)
        in_blocks = shared(lm.model, requests, batch_tokens)
        patch.setattr(kernels, "ONEDNN", False)
        fused = shared(lm.model, requests, batch_tokens)
        patch.setattr(attention, "CPU_BLOCKS", 3)  # as on a GPU
        stacked = shared(lm.model, requests, batch_tokens)
    padded = shared(lm.model, requests, batch_tokens, score_batched)
    for request, *results in zip(requests, in_blocks, fused, stacked, padded, strict=True):
        assert np.abs(results - plain_pass(tiny_model(kind), request)).sum(1).max() < 1e-3


@settings(max_examples=20)
@given(request_trees(), st.sampled_from([3, 16]), st.integers(2, 4), st.integers(0, 12))
def test_passes_side_by_side_equal_plain_ones_though_one_runs_out_of_memory(
    tiny_model, requests, batch_tokens, lanes, failing
):
    model, calls, normalise = opened(tiny_model("qwen2")).model, count(), llama._normalise
    threads = torch.get_num_threads()

    def run_out(x, norm):
        if len(x) > 1 and next(calls) == failing:
            raise MemoryError
        return normalise(x, norm)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: lanes)
        patch.setattr(kernels, "LEAST_IN_A_LANE", 1)
        patch.setattr(llama, "_normalise", run_out)
        results = shared(model, requests, batch_tokens)
    torch.set_num_threads(threads)
    for request, result in zip(requests, results, strict=True):
        assert np.abs(result - plain_pass(tiny_model("qwen2"), request)).sum() < 1e-3


def test_our_llama_pass_gives_way_to_hooks_and_replaced_parts(tiny_model):
    assert not llama.applies(opened(tiny_model("gemma2")).model)
    model = lt.LanguageModel(tiny_model("qwen2"), cache=False, device="cpu").model
    layer = model.model.layers[0]
    with layer.mlp.up_proj.register_forward_hook(lambda *_: None):
        assert not llama.applies(model)
    assert llama.applies(model)
    layer.mlp.act_fn = torch.nn.GELU()
    assert not llama.applies(model)
    layer.mlp = torch.nn.Identity()
    assert not llama.applies(model)


@given(request_trees())
def test_each_distinct_prefix_is_one_node(requests):
    prefixes = {tuple(r.ids[:n]) for r in requests for n in range(1, len(r.ids))}
    assert len(PrefixTree(requests).tokens) == len(prefixes)


def test_smollm2_equals_plain_passes_in_float32(smol, sample):
    replies = list(sample[0].replies())[:2]
    recalled = ["", replies[0].candidates()[2].text]
    pairs = [
        (build_prompt(r, text), continuation(r.utterance.text))
        for r in replies
        for text in recalled
    ]
    expected = [plain_pass(smol.name, request).sum() for request in smol.requests(pairs)]
    assert smol.loglikelihood(pairs) == pytest.approx(expected, abs=1e-3)
    assert smol.shares_prefixes and smol.model.dtype == torch.float32


@pytest.mark.parametrize("kind", ["mamba", "bloom", "hybrid", "dynamic_rope"])
def test_a_model_that_cannot_share_says_so_once_and_takes_plain_batches(tiny_model, kind):
    lm, shapes = lt.LanguageModel(tiny_model(kind), cache=False, device="cpu"), []
    pairs = [("One two three", " four five"), ("One two", " six seven"), ("Seven", " eight")]
    expected = [plain_pass(tiny_model(kind), request).sum() for request in lm.requests(pairs)]
    with pytest.warns(LongtalkWarning, match="cannot share prefixes, as it") as caught:
        for _ in range(2):
            assert lm.loglikelihood(pairs) == pytest.approx(expected, abs=1e-3)
    assert [warning.category for warning in caught].count(LongtalkWarning) == 1
    lm.model.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    lm.loglikelihood(pairs)
    assert not lm.shares_prefixes and shapes == [(3, 4)]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("No room"), ValueError("No support")])
def test_a_failed_trial_ends_sharing_unless_memory_ran_out(tiny_model, error):
    lm = lt.LanguageModel(tiny_model("llama"), cache=False, device="cpu")

    def fail(*_):
        raise error

    with lm.model.register_forward_pre_hook(fail):
        if isinstance(error, ValueError):
            with pytest.warns(LongtalkWarning, match="ValueError.*No support"):
                assert not lm.shares_prefixes
            return
        with pytest.raises(lt.LongtalkError, match="Out of memory"):
            _ = lm.shares_prefixes
    with warnings.catch_warnings(action="error", category=LongtalkWarning):
        assert lm.shares_prefixes


@pytest.mark.parametrize("sharing", [True, False])
def test_the_log_softmax_of_a_half_precision_model_is_taken_in_float32(tiny_model, sharing):
    model = lt.LanguageModel(tiny_model("llama"), device="cpu", dtype="bfloat16").model
    request, seen = Request(np.arange(300, 312, dtype=np.int32), 8), []
    with model.register_forward_hook(lambda _, __, output: seen.append(output.logits[0])):
        [batch] = (
            score_shared(model, [request], 512) if sharing else [score_plain(model, [request])]
        )
    [logits] = seen
    exact, rounded = (
        values.log_softmax(-1)[range(8), range(304, 312)].double().numpy()
        for values in (logits.double(), logits)
    )
    assert logits.dtype == torch.bfloat16
    assert np.abs(batch[0] - exact).max() < 1e-4 < 1e-2 < np.abs(rounded - exact).max()


def test_only_distinct_tokens_are_fed_and_only_reply_positions_get_logits(tiny_model):
    model, sizes = opened(tiny_model("llama")).model, {"fed": [], "logits": []}
    layers = {"fed": model.get_input_embeddings(), "logits": model.get_output_embeddings()}
    requests = [Request(np.array([*range(100), 200 + i, 7, 8], np.int32), 2) for i in range(5)]
    with (
        layers["fed"].register_forward_hook(lambda _, __, out: sizes["fed"].append(out.shape[1])),
        layers["logits"].register_forward_hook(
            lambda _, __, out: sizes["logits"].append(out.shape[1])
        ),
    ):
        shared(model, requests, 32)
    assert (sum(sizes["fed"]), max(sizes["fed"]), sum(sizes["logits"])) == (110, 28, 10)


@pytest.mark.parametrize("score", [score_shared, score_batched])
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("Invalid buffer size: 20.00 GB"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_the_batch_shrinks_when_memory_runs_out(tiny_model, score, error):
    model, room = opened(tiny_model("llama")).model, 32
    requests = [Request(np.array([*range(30), 50 + i, 7], np.int32), 5) for i in range(3)]
    expected = shared(model, requests, 512)

    def run_out(_, inputs):
        if inputs[0].shape[:2].numel() > room:
            raise error

    with model.model.layers[1].mlp.register_forward_pre_hook(run_out):
        assert np.allclose(shared(model, requests, 512, score), expected, atol=1e-4)
        room = 0
        with pytest.raises(lt.LongtalkError, match="smallest batch"):
            shared(model, requests, 512, score)
        error = RuntimeError("CUDA error: an illegal memory access was encountered")
        with pytest.raises(RuntimeError, match="illegal"):
            shared(model, requests, 512, score)
