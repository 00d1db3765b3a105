import math
import random

import numpy as np
import pytest
from scipy.special import softmax

import longtalk as lt
from longtalk.retrieval import Hybrid, Longest, Random, Weighted
from longtalk.retrieval.weighted import PI_SIGNALS as SIGNALS
from longtalk.retrieval.weighted import fit_weights
from made_up import episode

WORDS = ["kite", "boat", "cake", "piano", "tea", "rain", "train", "garden", "dog", "song", "map"]


def replies_of(count, seed):
    rng = random.Random(seed)

    def session():
        return [f"{who}: {' '.join(rng.sample(WORDS, rng.randint(1, 5)))}" for who in "AB" * 4]

    talks = (episode(f"e{n}", session(), session(), session()) for n in range(count))
    return [reply for talk in talks for reply in talk.replies() if reply.session == 3]


def test_the_signals_by_hand():
    past = ["A: tea now", "B: yes please", "A: cake"], ["A: boat", "B: yes sir"]
    [*_, reply] = episode("e", *past, ["A: tea now", "B: no"]).replies()
    [rows] = Weighted(Longest(), {}).signals([(reply.context, reply.candidates())])
    found = dict(zip(SIGNALS, rows.T.tolist(), strict=True))
    one, two = math.sqrt(2), math.sqrt(0.5)  # the z-scores where one of three stands apart
    assert found["bm25"] == pytest.approx([one, -two, -two]) == found["like_cue"]
    assert found["typical"] == pytest.approx([two, -one, two])
    assert found["answered"] == [1, 0, 1] and found["latest"] == [0, 0, 1]
    assert found["same_place"] == pytest.approx([0, -math.log(2), 0])
    assert np.argsort(found["dense"]).tolist() == [1, 2, 0]
    assert np.expm1(found["length"]) == pytest.approx([4, 1, 4])  # content words, with the tag B


@pytest.mark.parametrize("seed", range(4))
def test_planted_weights_are_found_again(seed):
    planted, replies = np.random.default_rng(seed).uniform(-1, 1, 8), replies_of(8, seed)
    signals = Weighted(Random(), {}).signals([(r.context, r.candidates()) for r in replies])
    found = fit_weights(signals, [softmax(rows @ planted) for rows in signals])
    rows = np.concatenate(signals)
    assert np.corrcoef(rows @ planted, rows @ found)[0, 1] > 0.98
    assert found[0] == pytest.approx(planted[0], abs=0.05)


def test_fitted_weights_are_not_measured_on_their_own_episodes(tiny, tiny_encoder, sample):
    replies = list(sample[0].replies())[:4]
    weighted = Weighted(Random(), {}).weighing({"dense": 1}, replies)
    hybrid = lt.analysis.fit_hybrid(Hybrid(tiny_encoder), lt.analysis.searches(sample[:1]))
    for fitted in (weighted, hybrid):
        with pytest.warns(UserWarning, match=f"1 episodes were in the training of {fitted.name}"):
            rows = lt.measure(sample[:3], tiny, [fitted], n=4, max_context=1, placebo=False)
        assert set(rows["episode"]) == {episode.id for episode in sample[1:3]}
        with pytest.raises(lt.LongtalkError, match="All of these episodes were in the training"):
            lt.measure(sample[:1], tiny, [fitted], n=2)


def test_an_unknown_signal_is_refused():
    with pytest.raises(lt.LongtalkError, match="lenght"):
        Weighted(Random(), {"lenght": 1})
