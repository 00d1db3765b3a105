import math
import random

import numpy as np
import pytest

import longtalk as lt
from longtalk.core.ranking import score_candidates
from longtalk.retrieval import Longest, Random, Weighted, fit_weighted
from longtalk.retrieval.weighted import SIGNALS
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
    rng = np.random.default_rng(seed)
    planted = Weighted(Random(), dict(zip(SIGNALS, rng.uniform(-1, 1, 8), strict=True)))
    replies, others = replies_of(8, seed), replies_of(4, seed + 9)
    labels = [0.02 * own for own in score_candidates(planted, replies)]
    fitted = fit_weighted(replies, labels, Random(), temperature=0.02)
    wanted, found = (np.concatenate(score_candidates(r, others)) for r in (planted, fitted))
    assert np.corrcoef(wanted, found)[0, 1] > 0.98
    assert fitted.weights["dense"] == pytest.approx(planted.weights["dense"], abs=0.05)


def test_only_the_pools_labels_are_learnt_from():
    replies = replies_of(4, 0)
    labels = score_candidates(Random(1), replies)
    in_pool = [own >= np.sort(own)[-3] for own in score_candidates(Random(), replies)]
    spoilt = [np.where(kept, own, 9) for kept, own in zip(in_pool, labels, strict=True)]
    first, second = (fit_weighted(replies, own, Random(), pool_size=3) for own in (labels, spoilt))
    assert first.weights == second.weights != fit_weighted(replies, spoilt, Random()).weights


def test_what_cannot_be_fitted_is_refused():
    replies = replies_of(1, 0)
    flat = [np.zeros(len(reply.candidates())) for reply in replies]
    with pytest.raises(lt.LongtalkError, match="no reply's labels differ"):
        fit_weighted(replies, flat, Random())
    with pytest.raises(lt.LongtalkError, match="temperature must be"):
        fit_weighted(replies, flat, Random(), temperature=0)
    with pytest.raises(lt.LongtalkError, match="lenght"):
        Weighted(Random(), {"lenght": 1})
