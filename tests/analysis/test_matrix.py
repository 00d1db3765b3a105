import pytest

import longtalk as lt
from longtalk.analysis import turn_matrix

NAMES = ["random", "bm25", "likelihood", "bow_oracle", "pi_oracle"]
KEY = ["episode", "reply", "condition"]


@pytest.fixture(scope="module")
def replies(sample):
    return lt.sample_replies(sample, 4, per_session=2, sessions=[2], max_position=2)


def test_each_first_turn_is_the_one_that_measure_recalls(sample, tiny, replies):
    matrix = turn_matrix(sample, lt.Setup(lm=tiny), NAMES, replies)
    first = matrix.drop_duplicates(KEY).set_index(KEY)
    direct = lt.measure(sample, tiny, NAMES, items=replies).set_index(KEY).loc[first.index]
    assert len(first) == 40 and list(first["turn"]) == list(direct["recalled"])
    assert list(first["pi"]) == pytest.approx(list(direct["pi"]), abs=1e-5)
    assert list(first["oracle"]) == list(direct["oracle"])


def test_the_pi_oracle_ranks_every_turn_by_its_pi(sample, tiny, replies):
    matrix = turn_matrix(sample, lt.Setup(lm=tiny), ["pi_oracle"], replies[:1])
    own = matrix[matrix["condition"] == "pi_oracle"]
    assert sorted(own["turn"]) == sorted(turn.id for turn in replies[0].candidates())
    assert list(own["pi"]) == pytest.approx(sorted(own["pi"], reverse=True), abs=1e-5)


def test_a_window_that_no_reply_fits_is_an_error(sample, tiny_model, replies):
    narrow = lt.Setup(lm=lt.LanguageModel(tiny_model("llama"), window=8))
    with pytest.raises(lt.LongtalkError, match="no reply that fits"):
        turn_matrix(sample, narrow, ["bm25"], replies)
