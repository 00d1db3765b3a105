"""Checked settings keep the values that released keys and fingerprints were made from."""

import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest

import longtalk as lt
from longtalk.lm.lora import Lora
from longtalk.lm.training import Training

BRIEF = Training(epochs=1, batch_size=2, learning_rate=0.1, max_length=3)


def test_equal_decodings_make_one_key():
    written = lt.Decoding(temperature=0, top_p=1, stop=["\n"], seed=np.int64(0))
    assert json.dumps(written.settings) == json.dumps(lt.Decoding().settings)
    assert {pickle.loads(pickle.dumps(written))} == {lt.Decoding()}


@pytest.mark.parametrize("zero", [0, 0.0])
def test_a_fingerprint_holds_numbers_as_they_were_written(zero):
    training = replace(BRIEF, learning_rate=zero + 1, warmup=zero)
    assert repr((training.learning_rate, training.warmup)) == repr((zero + 1, zero))
    assert json.dumps(asdict(Lora(dropout=zero, targets=["q"]))) == (
        f'{{"rank": 8, "alpha": 16, "dropout": {zero}, "targets": ["q"]}}'
    )


@pytest.mark.parametrize(
    ("valid", "change", "cause"),
    [
        (BRIEF, {"warmup": 1}, "warmup cannot be 1: input should be less than 1"),
        (BRIEF, {"learning_rate": 0}, "learning_rate cannot be 0: input should be greater"),
        (BRIEF, {"learning_rate": float("nan")}, "learning_rate cannot be nan"),
        (BRIEF, {"epochs": True}, "epochs cannot be True"),
        (BRIEF, {"micro_batch": 0}, "micro_batch cannot be 0"),
        (BRIEF, {"schedule": "cosin"}, "Did you mean 'cosine'"),
        (Lora(), {"targets": "q_proj"}, "targets cannot be 'q_proj': input should be a list"),
        (lt.Setup(), {"decoding": {"max_token": 3}}, "decoding cannot be .*unexpected keyword"),
        (Lora(), {"targets": []}, r"targets cannot be \[\]"),
    ],
)
def test_a_wrong_value_is_named(valid, change, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        replace(valid, **change)
