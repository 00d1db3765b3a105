"""Scoring through a server: one written here, and llama-cpp-python's where it is installed.

To install that one and test against it:

    micromamba create -p ./llama -c conda-forge llama-cpp-python gguf 'llama.cpp=*=cpu*'
    LONGTALK_LLAMA_CPP=$PWD/llama pytest tests/lm/test_echo.py
"""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf

import longtalk as lt
from echo_server import echoing
from llama_server import serving
from longtalk.analysis.select import select_replies
from longtalk.errors import LongtalkWarning
from longtalk.lm import Prompt, scoring_model
from longtalk.lm.check import random_model
from servers import completion

PAIRS = [
    (Prompt("Two people talk.", "Ann: Tea?\n", "Bob:"), " Yes, é 🍵."),
    ("Ann: Tea?\nBob: ", "No."),
    ("", "Hi"),
    ("Ann:", ""),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model with a BOS token and a chat template."""
    return random_model("tiny", tmp_path_factory.mktemp("shape"))


def logprobs(response):
    return response["choices"][0]["logprobs"]


def without_bos(response):
    for values in logprobs(response).values():
        del values[0]


def endpoint(url, folder, **options):
    usual = {"tokenizer": folder, "chat": False, "cache": False, "retries": 0, "concurrency": 1}
    return lt.Endpoint("m", url, **usual | options)


def assert_same_scores(remote, local, pairs=PAIRS, tolerance=1e-4):
    for ours, theirs in zip(remote.token_logprobs(pairs), local.token_logprobs(pairs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("server", "options"),
    [
        ({}, {}),
        ({}, {"chat": True}),
        ({"spell": "id"}, {}),
        ({"spell": "entry"}, {}),
        ({"change": without_bos}, {}),
        ({}, {"send_ids": False}),
    ],
)
def test_a_server_gives_the_local_scores(mock, folder, server, options):
    mock.answer = echoing(folder, **server)
    local = lt.LanguageModel(folder, device="cpu", chat=options.get("chat", False))
    assert_same_scores(endpoint(mock.url, folder, **options), local)
    assert {type(body["prompt"]) for body in mock.bodies} == {
        str if "send_ids" in options else list
    }


def test_measure_takes_an_endpoint_and_asks_nothing_twice(
    mock, tiny_model, tiny, sample, tmp_path, models_used
):
    mock.answer = echoing(folder := tiny_model("llama"))
    options = {"conditions": ["bm25"], "n": 2, "budget": 32, "max_context": 1}
    expected = lt.measure(sample, tiny, **options)
    for warm in (False, True):
        mock.bodies = []
        rows = lt.measure(sample, endpoint(mock.url, folder, cache=tmp_path / "cache"), **options)
        np.testing.assert_allclose(rows["pi"], expected["pi"], atol=1e-4)
        assert rows["recalled_text"].equals(expected["recalled_text"])
        assert (len(mock.bodies) == 2) == warm  # These are the probe.
    assert rows["pi"].abs().min() > 1e-3
    assert {"name": "m", "endpoint": mock.url, "chat": False, "scores": True} in models_used
    lt.measure(sample, endpoint(f"{mock.url}/other", folder, cache=tmp_path / "cache"), **options)
    assert len(mock.bodies) > 6


def test_other_weights_under_the_same_name_do_not_get_the_old_scores(mock, tiny_model, tmp_path):
    def noisy(response):
        values = logprobs(response)["token_logprobs"]
        values[1:] = [value - 0.002 for value in values[1:]]

    remote = endpoint(mock.url, tiny_model("llama"), cache=tmp_path / "cache")
    for kind in ("llama", "neox"):
        mock.answer = echoing(tiny_model(kind))
        assert_same_scores(remote, lt.LanguageModel(tiny_model(kind)))
    mock.answer, mock.bodies = echoing(tiny_model("llama"), noisy), []
    assert_same_scores(remote, lt.LanguageModel(tiny_model("llama")))
    assert len(mock.bodies) == 2


def test_a_served_model_selects_as_the_local_one_does(mock, tiny_model, tiny, sample, monkeypatch):
    mock.answer = echoing(folder := tiny_model("llama"))
    monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
    with pytest.warns(LongtalkWarning, match="its server chooses the dtype"):
        served = scoring_model(str(folder), "big", dtype="float16")
    replies = lt.sample_replies(sample, 2, sessions=[2])
    ours, theirs = (
        select_replies(sample, lm, replies, threshold=0, budget=48) for lm in (served, tiny)
    )
    np.testing.assert_allclose(ours["margin"], theirs["margin"], atol=1e-3)
    assert ours.attrs == theirs.attrs | {"model": "big", "dtype": "unknown"}


def test_requests_that_begin_another_share_its_echo(mock, folder):
    mock.answer = echoing(folder)
    pairs = [("A: one\nB:", " two"), ("A:", " on"), ("A:", " off"), ("A: one\nB: two\nA:", " 3")]
    assert_same_scores(endpoint(mock.url, folder), lt.LanguageModel(folder, device="cpu"), pairs)
    assert len(mock.bodies) == 2 + 2  # Two of them are the probe.


def test_a_request_leaves_room_in_the_servers_window(mock, folder):
    mock.answer = echoing(folder)
    with pytest.warns(LongtalkWarning, match="lost their oldest tokens"):
        endpoint(mock.url, folder, window=10).loglikelihood([("a" * 20, " b")])
    assert len(mock.bodies[-1]["prompt"]) + mock.bodies[-1]["max_tokens"] == 10


def replacing(name, change):
    return {"change": lambda r: logprobs(r).update({name: change(logprobs(r)[name])})}


def unstated(response):
    del response["usage"]


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"change": lambda r: r["choices"][0].pop("logprobs")}, "echoed 0"),
        ({"read": lambda ids: ids[-9:]}, "does not cut its prompts"),
        ({"read": lambda ids: [0, *ids]}, "of 61 tokens, it read 62"),
        ({"read": lambda ids: [0, *ids], "change": unstated}, "it read some and echoed 63"),
        ({"read": lambda ids: [*ids[:-1], 50], "spell": "id"}, "echoed the token 'token_id:50'"),
        (replacing("tokens", lambda old: [text.upper() for text in old]), "echoed the token"),
        ({"spell": "id", "change": lambda r: r["choices"][0].update(text="Other")}, "not what"),
        (replacing("token_logprobs", lambda old: [None] * len(old)), "gave None"),
        (replacing("token_logprobs", lambda old: [-9999.0] * len(old)), "gave -9999"),
        (replacing("token_logprobs", lambda old: [0.0] * len(old)), "do not belong"),
        (replacing("token_logprobs", lambda old: [-1.0, *old[:-1]]), "gave None|do not belong"),
        ({"late": 1}, "do not belong"),
    ],
)
def test_a_server_that_cannot_score_is_refused(mock, folder, tmp_path, server, cause):
    mock.answer = echoing(folder, **server)
    remote = endpoint(mock.url, folder, cache=tmp_path / "cache")
    with pytest.raises(lt.LongtalkError, match=f"gave no scores: .*({cause})"):
        remote.token_logprobs(PAIRS)
    mock.answer = echoing(folder)
    assert_same_scores(remote, lt.LanguageModel(folder, device="cpu"))


def test_every_answer_is_checked_and_not_the_probes_alone(mock, folder):
    mock.answer = echoing(folder, read=lambda ids: ids[-80:])
    with pytest.raises(lt.LongtalkError, match="does not cut its prompts"):
        endpoint(mock.url, folder).loglikelihood([("a" * 90, " b")])
    assert len(mock.bodies) == 3


def test_a_server_without_echo_or_ids_and_a_missing_tokenizer_are_explained(mock, folder, tmp_path):
    mock.answer = lambda _: completion("Tea.")
    with pytest.raises(lt.LongtalkError, match="`echo` and `logprobs`"):
        endpoint(mock.url, folder).loglikelihood(PAIRS)
    mock.answer = lambda _: (422, {"detail": "prompt must be a string"})
    with pytest.raises(lt.LongtalkError, match=r"send_ids=False.*must be a string"):
        endpoint(mock.url, folder).loglikelihood(PAIRS)
    with pytest.raises(lt.LongtalkError, match="hub name or folder as `tokenizer`"):
        endpoint(mock.url, tmp_path / "gone").loglikelihood(PAIRS)


def test_a_model_with_no_chat_template_scores_plain_text_and_says_so(mock, tiny_model, tiny):
    mock.answer = echoing(folder := tiny_model("llama"))
    with pytest.warns(LongtalkWarning, match="no chat template"):
        assert_same_scores(endpoint(mock.url, folder, chat=True), tiny, PAIRS[:1])


@pytest.fixture(params=[True, False], ids=["with BOS", "without"])
def served_by_llama_cpp(request, tiny_model, tmp_path):
    """A tiny model's folder, whether it has a BOS token, and the address that serves it."""
    if not (prefix := os.environ.get("LONGTALK_LLAMA_CPP")):
        pytest.skip("set LONGTALK_LLAMA_CPP to a conda environment with llama-cpp-python and gguf")
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_model("llama"), add_bos_token=request.param)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = tf.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    config.update({"initializer_range": 0.15, "bos_token_id": 0, "eos_token_id": 0})
    torch.manual_seed(0)
    tf.LlamaForCausalLM(config).save_pretrained(folder := tmp_path / "model")
    tokenizer.save_pretrained(folder)
    with serving(folder, Path(prefix), tmp_path) as url:
        yield folder, request.param, url


def test_llama_cpp_python_gives_the_local_scores_or_is_refused(served_by_llama_cpp):
    folder, has_bos, url = served_by_llama_cpp
    with pytest.raises(lt.LongtalkError, match="send_ids=False"):
        endpoint(url, folder).loglikelihood(PAIRS[:2])
    remote = endpoint(url, folder, send_ids=False)
    if has_bos:
        assert_same_scores(remote, lt.LanguageModel(folder, device="cpu"), PAIRS[:2], 0.02)
    else:
        with pytest.raises(lt.LongtalkError, match="do not belong"):
            remote.loglikelihood(PAIRS[:2])
