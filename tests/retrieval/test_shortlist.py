import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.retrieval import PIOracle, ShortlistOracle
from longtalk.retrieval.likelihood import TUNED_ON, VERIFIED
from made_up import episode, numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer", "ignore:A share has no")


def test_a_shortlist_of_every_turn_is_the_exhaustive_oracle(tiny, sample):
    replies = lt.sample_replies(sample, 3, sessions=[2])
    ours = ShortlistOracle(tiny, 999, max_context=1).scores_in_hindsight(replies)
    exact = PIOracle(tiny, max_context=1).scores_in_hindsight(replies)
    assert np.concatenate(ours) == pytest.approx(np.concatenate(exact), abs=1e-5)


def test_only_the_shortlist_is_scored_and_it_ranks_above_the_rest(tiny, sample, monkeypatch):
    replies, asked, score = lt.sample_replies(sample, 1, sessions=[4]), set(), tiny.token_logprobs
    monkeypatch.setattr(tiny, "token_logprobs", lambda pairs: asked.update(pairs) or score(pairs))
    oracle = ShortlistOracle(tiny, 3, max_context=1)
    [scores], [guess] = oracle.scores_in_hindsight(replies), oracle.estimates(replies)
    assert len(asked) == 1 + 3 < len(scores)
    assert min(guess[np.argsort(scores)[-3:]]) == sorted(guess)[-3]


def test_the_estimate_prefers_a_phrase_to_its_words_and_those_to_nothing(tiny):
    past = ["A: so", "B: my old red kite", "A: so", "B: kite red old my", "A: so", "B: tea"]
    replies = list(episode("e", past, ["A: well?", "B: my old red kite"]).replies())
    [(phrase, words, nothing)] = ShortlistOracle(tiny).estimates(replies)
    assert phrase > words > nothing == 0


def test_a_reply_that_cannot_fit_leaves_its_turns_tied(tiny_model):
    narrow = lt.LanguageModel(tiny_model("llama"), window=40)
    replies = list(
        episode("e", ["A: a", "B: b", "A: c"], ["A: so", "B: " + "long " * 60]).replies()
    )
    with pytest.warns(UserWarning, match="cannot fit"):
        [scores] = ShortlistOracle(narrow).scores_in_hindsight(replies)
    assert list(scores) == [0, 0]


def test_the_check_reads_off_what_the_oracle_itself_finds(tiny, sample):
    replies, setup = lt.sample_replies(sample, 2, sessions=[4]), lt.Setup(lm=tiny, max_context=1)
    check = analysis.shortlist_check(replies, setup, sizes=[1, 999])
    rows = lt.measure(sample, setup, ["shortlist_oracle"], items=replies, placebo=False)
    in_use = check[(check["verified"] == VERIFIED) & (check["condition"] == "shortlist_oracle")]
    assert list(in_use["pi"]) == pytest.approx(list(rows["pi"]), abs=1e-5)
    shares = analysis.shortlist_shares(check).set_index(["metric", "verified"])["mean"]
    assert shares["share", 999] == shares["share_of_tokens", 999] == 1
    assert 0 < shares["share_of_tokens", 1] < shares["share_of_tokens", VERIFIED] < 1


def test_the_check_avoids_the_episodes_that_it_was_tuned_on():
    episodes = [numbered(id, 2, 4, 4) for id in (*TUNED_ON, "other")]
    replies = analysis.replies_to_check(episodes, 3, sessions=[14])
    assert {(reply.episode, reply.session) for reply in replies} == {("other", 3)}
    with pytest.warns(UserWarning, match="flatters"):
        analysis.replies_to_check(episodes[:-1], 3, sessions=[2])


def test_the_check_covers_the_placebos_that_the_nets_rest_on(tiny, sample):
    replies = lt.sample_replies(sample, 2, sessions=[3])
    setup = lt.Setup(lm=tiny, max_context=1, strangers=analysis.strangers_for("all", sample))
    check = analysis.shortlist_check(replies, setup, sizes=[])
    rows = lt.measure(sample, setup, ["shortlist_oracle", "pi_oracle"], items=replies)
    both = check.merge(rows, on=["episode", "reply", "condition"])
    assert len(both) == 8 and list(both["pi_x"]) == pytest.approx(list(both["pi_y"]), abs=1e-5)


def test_a_shortlist_that_misses_more_of_the_strangers_past_overstates_the_net():
    pi = {"pi_oracle": 1.0, "pi_oracle_placebo": 0.6}
    pi |= {"shortlist_oracle": 0.9, "shortlist_oracle_placebo": 0.3}
    check = pd.DataFrame(
        {"episode": e, "reply": "r", "condition": name, "verified": VERIFIED}
        | {"pi": value * (10 + e), "tokens_read": 1}
        for e in range(6)
        for name, value in pi.items()
    )
    shares = analysis.shortlist_shares(check).set_index("metric")
    assert list(shares["mean"]) == pytest.approx([0.9, 1.5, 1])
    assert shares.loc["net_share", "high"] == pytest.approx(1.5)
