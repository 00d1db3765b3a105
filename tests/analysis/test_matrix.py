import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.corpora import sample_replies

NAMES = ["random", "bm25", "likelihood", "bow_oracle", "pi_oracle"]
KEY = ["episode", "reply", "condition"]


@pytest.fixture(scope="module")
def scored(sample, tiny):
    replies = sample_replies(sample, 4, per_session=2, sessions=[2], max_position=2)
    return replies, analysis.turn_matrix(sample, tiny, replies, NAMES)


def test_reading_off_the_matrix_equals_running_each_retriever(scored, sample, tiny):
    replies, matrix = scored
    read = analysis.read_off(matrix).set_index(KEY)
    direct = (
        lt.perplexity_improvement(sample, tiny, NAMES, replies=replies)
        .set_index(KEY)
        .loc[read.index]
    )
    assert len(read) == 40 and list(read["recalled"]) == list(direct["recalled"])
    assert list(read["pi"]) == pytest.approx(list(direct["pi"]))
    oracle = read.xs("pi_oracle", level="condition")
    assert oracle["recall@1"].all() and list(oracle["spearman"]) == pytest.approx([1] * 4)


def test_the_heat_maps_cells_tile_the_past(scored):
    replies, matrix = scored
    past = len(replies[0].past[0].utterances)
    for _, turns in analysis.session_cells(matrix).groupby("reply"):
        assert [
            p + i for p, n in zip(turns["place"], turns["size"], strict=True) for i in range(n)
        ] == [*range(1, past + 1)]


def test_ranks_and_shares_by_hand():
    def turns(episode, past, pi):
        who = {
            "episode": episode,
            "session": 2,
            "reply": "r",
            "position": 1,
            "past": past,
            "age": 1,
        }
        scores = {"score:mine": [1, 3, 2], "score:flat": 0, "score:pi_oracle": pi}
        return pd.DataFrame(who | {"turn": list("xyz"), "pi": pi} | scores)

    matrix = pd.concat(
        [
            turns(e, *past)
            for e in "abcde"
            for past in (("own", [0.0, 0.2, 0.8]), ("stranger", [0.0, 0.1, 0.3]))
        ]
    )
    picks = analysis.read_off(matrix, ks=[1, 2])
    mine, flat = (picks[picks["condition"] == name].iloc[0] for name in ("mine", "flat"))
    assert list(mine[["recalled", "recall@1", "recall@2", "spearman"]]) == ["y", False, True, 0.5]
    assert list(flat[["recalled", "spearman"]]) == ["z", 0]
    shares = analysis.oracle_shares(picks).query("condition == 'mine'")
    assert list(shares["mean"]) == pytest.approx([0.2 / 0.8, 0.1 / 0.5])


def test_a_plus_in_an_id_does_not_widen_its_cell(scored):
    _, matrix = scored
    odd = matrix.assign(turn="c++" + matrix["turn"])
    plain, cells = analysis.session_cells(matrix), analysis.session_cells(odd)
    assert cells[["place", "size"]].equals(plain[["place", "size"]])
