import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import speed
from longtalk.analysis.speed.contenders import CONTENDERS
from longtalk.analysis.speed.machine import needed_flop
from longtalk.analysis.speed.timing import _best_size, _largest_batch


@pytest.mark.parametrize("peer", ["lm-eval", "minicons"])
def test_a_peer_gives_the_scorers_values_on_every_workload(tiny_model, sample, peer):
    lm = lt.LanguageModel(tiny_model("llama"), cache=False)
    score = CONTENDERS[peer](lm)(2)
    for pairs in speed.workloads(sample, 2, 1, 3, 3).values():
        assert score(pairs[:3]) == pytest.approx(lm.loglikelihood(pairs[:3]), abs=2e-3)


def test_the_search_goes_past_a_size_that_is_only_a_little_slower():
    seconds, tried = {1: 10, 2: 10.5, 4: 8, 8: 9, 16: 1}, []

    def timer(_, size):
        tried.append(size)
        return {"batch_size": size, "seconds": seconds[size]}

    assert _best_size(timer, [], list(seconds), 16)["batch_size"] == 4 and tried == [1, 2, 4, 8]


def test_a_batch_whose_logits_would_not_fit_is_never_tried(tiny):
    pairs = [("a b c d", " e"), ("a", " b")]
    most = _largest_batch(tiny, pairs, logits_gb=5 * (4 * 4 * 49152) / 1e9)
    assert most == pytest.approx(5)
    best = _best_size(lambda _, size: {"size": size, "seconds": 1 / size}, pairs, [1, 4, 16], most)
    assert best["size"] == 4


def test_the_speed_up_is_over_the_faster_peer():
    times = pd.DataFrame({"condition": list(CONTENDERS), "seconds": [2, 30, 24], "workload": "w"})
    assert speed.speed_ups(times)[["condition", "speed_up"]].to_numpy().tolist() == [
        ["minicons", 12]
    ]


def test_the_needed_work_counts_each_distinct_token_once(tiny):
    layer = 2 * 16 * 16 + 2 * 16 * 8 + 3 * 16 * 32
    # Three tokens are read and two predict, though the first pair lies within the second.
    products = 3 * 2 * layer + 2 * 16 * 49152 + 2 * 2 * 16 * (1 + 2 + 3)
    assert needed_flop(tiny, [("a b", " c"), ("a b", " c d")]) == 2 * products


def test_an_unknown_peer_is_named():
    with pytest.raises(lt.LongtalkError, match="Did you mean 'lm-eval'"):
        speed.require_peers(["lm_eval"])
