import numpy as np
import pytest

import longtalk as lt
from longtalk.retrieval import PIOracle, ShortlistOracle
from made_up import episode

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
    budget = tiny.tokens.count("A: so\nB: my old")
    [(cut, *_)] = ShortlistOracle(tiny).estimates(replies, budget)
    assert 0 < cut < phrase


def test_a_reply_that_cannot_fit_leaves_its_turns_tied(tiny_model):
    narrow = lt.LanguageModel(tiny_model("llama"), window=40)
    replies = list(
        episode("e", ["A: a", "B: b", "A: c"], ["A: so", "B: " + "long " * 60]).replies()
    )
    with pytest.warns(UserWarning, match="cannot fit"):
        [scores] = ShortlistOracle(narrow).scores_in_hindsight(replies)
    assert list(scores) == [0, 0]
