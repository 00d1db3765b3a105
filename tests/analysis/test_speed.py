import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import speed
from longtalk.analysis.speed.contenders import CONTENDERS
from longtalk.analysis.speed.machine import needed_flop
from longtalk.analysis.speed.timing import largest_batch, try_sizes


@pytest.mark.parametrize("peer", ["lm-eval", "minicons"])
def test_a_peer_gives_the_scorers_values_on_every_workload(tiny_model, sample, peer):
    lm = lt.LanguageModel(tiny_model("llama"), cache=False)
    score = CONTENDERS[peer](lm)(2)
    for pairs in speed.workloads(sample, 2, 1, 3, 3).values():
        assert score(pairs[:3]) == pytest.approx(lm.loglikelihood(pairs[:3]), abs=2e-3)


def sizes_tried(seconds, most):
    tried = try_sizes(lambda _, size: {"size": size, "seconds": seconds[size]}, [], seconds, most)
    return [own["size"] for own in tried]


def test_the_search_goes_past_a_size_that_is_only_a_little_slower():
    assert sizes_tried({1: 10, 2: 10.5, 4: 8, 8: 9, 16: 1}, most=16) == [1, 2, 4, 8]


def test_a_batch_whose_logits_would_not_fit_is_never_tried(tiny):
    pairs = [("a b c d", " e"), ("a", " b")]
    most = largest_batch(tiny, pairs, logits_gb=5 * (4 * 4 * 49152) / 1e9)
    assert most == pytest.approx(5) and sizes_tried({1: 3, 4: 2, 16: 1}, most) == [1, 4]


def test_the_speed_up_is_over_each_rounds_fastest_peer():
    times = pd.DataFrame({"condition": 2 * list(CONTENDERS), "seconds": [2, 30, 24, 4, 20, 28]})
    times = times.assign(workload="w", repeat=[0, 0, 0, 1, 1, 1])
    assert speed.speed_ups(times)["speed_up"].tolist() == [12, 5]


def test_sharing_counts_the_tokens_that_are_read(tiny):
    shared = speed.sharing(tiny, {"w": [("a b c", " d"), ("a b c", " e")]})
    assert shared.to_numpy().tolist() == [["w", 6, 3, 2.0]]


def test_the_needed_work_counts_each_distinct_token_once(tiny):
    layer = 2 * 16 * 16 + 2 * 16 * 8 + 3 * 16 * 32
    # Three tokens are read and two predict, though the first pair lies within the second.
    products = 3 * 2 * layer + 2 * 16 * 49152 + 2 * 2 * 16 * (1 + 2 + 3)
    assert needed_flop(tiny, [("a b", " c"), ("a b", " c d")]) == 2 * products


def test_an_unknown_peer_is_named():
    with pytest.raises(lt.LongtalkError, match="Did you mean 'lm-eval'"):
        speed.require_peers(["lm_eval"])
