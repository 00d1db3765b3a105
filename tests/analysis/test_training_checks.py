"""The rule for repetitive sessions, the two diagnoses and the target."""

import random

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import training
from longtalk.analysis.training.repetition import repeated_shares
from longtalk.corpora.splits import Splits
from longtalk.retrieval import BM25, Recent
from made_up import episode

FIRST = ["A: we went to the sea", "B: Hi"]
AGAIN = ["A: We went to the hills!", "B: Hi", "A: one two three four", "B: one two three four"]
FRESH = ["A: something else was said today", "B: Hi"]


def splits_of(*episodes):
    return Splits(*[list(episodes)] * 5)


def test_a_phrase_is_a_repeat_if_any_earlier_utterance_has_it():
    assert repeated_shares(episode("e", FIRST, AGAIN, FRESH, ["A: Hi"])) == [0, 0.5, 0, 0]


def test_a_repetitive_session_is_neither_a_reply_nor_a_past():
    splits = splits_of(episode("long", FIRST, AGAIN, FRESH), episode("short", FIRST, AGAIN))
    [kept] = training.without_repetitive(splits, 0.4).test
    [reply] = kept.replies()
    assert (reply.session, [session.number for session in reply.past]) == (3, [1])
    assert training.without_repetitive(splits, 0.5) == splits


@pytest.mark.parametrize("seed", range(5))
def test_a_higher_limit_keeps_more_and_one_keeps_all(seed):
    rng = random.Random(seed)

    def session():
        return [f"{who}: {' '.join(rng.choices('xyz', k=7))}" for who in "AB"]

    talks = (episode(f"e{n}", *(session() for _ in range(5))) for n in range(6))
    splits = splits_of(episode("safe", FIRST, FRESH), *talks)
    parts = [training.without_repetitive(splits, limit) for limit in (0, 0.2, 1)]
    few, more, every = ({(e.id, s) for e in part.dev for s in e.sessions} for part in parts)
    assert few < more < every and parts[-1] == splits


def test_a_limit_that_empties_a_split_or_is_no_share_is_refused():
    splits = splits_of(episode("short", FIRST, AGAIN))
    with pytest.raises(lt.LongtalkError, match="no episode of train keeps two sessions"):
        training.without_repetitive(splits, 0.1)
    with pytest.raises(lt.LongtalkError, match="from 0 to 1"):
        training.without_repetitive(splits, 10)


def test_habits_tell_a_retriever_that_ignores_the_query():
    past = ["A: tea", "B: yes", "A: cake", "B: no more"]
    now = ["A: tea", "B: 1", "A: cake", "B: 2", "A: tea", "B: 3", "A: more cake", "B: 4"]
    replies = [r for r in episode("e", past, now).replies() if r.utterance.speaker == "B"]
    rows = training.habits(replies, {"bm25": BM25(), "recent": Recent()})
    found = rows.groupby("condition")[["same_turn", "turn_words"]].agg(list)
    # The two replies to "tea" get the same turn for a reason, and so make no pair.
    assert found.loc["bm25"].tolist() == [[0, 1 / 3, 0, 1 / 3], [2, 3, 2, 3]]
    assert found.loc["recent", "same_turn"] == [1] * 4


def measured(seed=0, **means):
    noise = np.random.default_rng(seed).normal(0, 0.05, (len(means), 200))
    return pd.DataFrame(
        {"episode": n // 4, "session": 2, "reply": n, "condition": name, "pi": mean + own[n]}
        for (name, mean), own in zip(means.items(), noise, strict=True)
        for n in range(200)
    )


def test_the_swing_tells_too_much_trust_from_too_little_training():
    def model(seed, *pi):
        return measured(seed, keynext_placebo=pi[0], keynext=pi[1], bow_oracle=pi[2])

    models = {"usual": model(0, 0, 0.1, 0.2), "weak": model(1, -0.1, 0, 0.1)}
    found = training.trust(models | {"trusting": model(2, -0.1, 0.1, 0.3)}, against="usual")
    means = found.groupby("condition")["mean"].agg(list)
    assert means["weak"] == pytest.approx([-0.1, -0.1, -0.1, 0], abs=0.02)
    assert means["trusting"] == pytest.approx([-0.1, 0, 0.1, 0.2], abs=0.02)


def seeded(*means):
    rivals = measured(keynext=0, dense=0.1)
    runs = (pd.concat([rivals, measured(n, ours=mean)]) for n, mean in enumerate(means, 1))
    return pd.concat(rows.assign(seed=n) for n, rows in enumerate(runs))


def test_the_target_needs_every_seed_ahead_and_counts_each_reply_once():
    target = training.check_target(seeded(0.04, 0.05, 0.06), "ours")
    assert list(target["verdict"]) == ["holds", "fails", "holds"] and set(target["n"]) == {200}
    assert list(target["mean"][:2]) == pytest.approx([0.05, -0.05], abs=0.01)
    assert "meets 2 of the target's 3 parts" in training.target_finding(target, "ours", 3)

    uneven = training.check_target(seeded(0.3, 0.3, 0.05), "ours")
    assert uneven["significant"].all()
    assert list(uneven["verdict"]) == ["holds", "undecided", "holds"]


def test_positive_is_the_share_of_seeds_and_not_the_sign_of_their_mean():
    rows = training.over_seeds(seeded(9, -1, -1))
    assert set(rows.query("condition == 'ours'")["positive"]) == {1 / 3}
