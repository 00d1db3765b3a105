import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk import analysis
from longtalk.core.placebo import Strangers
from longtalk.corpora import sample_replies
from longtalk.retrieval import RANKERS, Settings, resolve
from made_up import episode, numbered

EPISODES = [numbered(f"e{i}", 3, 4, 3) for i in range(3)]


def test_pi_is_the_drop_in_mean_loss_over_the_replys_own_tokens(tiny):
    ours = episode("a", ["A: I sail.", "B: I row."], ["A: And now?", "B: Still rowing."])
    answer = replace(ours.sessions[1].utterances[1], caption="never scored")
    last = replace(ours.sessions[1], utterances=(ours.sessions[1].utterances[0], answer))
    episodes = [
        replace(ours, sessions=(ours.sessions[0], last)),
        episode("b", ["C: Tea?", "D: Please."]),
    ]
    own, twin = lt.perplexity_improvement(episodes, tiny, ["recent"]).itertuples()

    earlier = ("", "Earlier:\nA: I sail.\nB: I row.\n\n", "Earlier:\nA: Tea?\nB: Please.\n\n")
    prompts = [
        f"A conversation between A and B.\n\n{text}Now:\nA: And now?\nB:" for text in earlier
    ]
    alone, helped, placebo = tiny.token_logprobs([(prompt, " Still rowing.") for prompt in prompts])
    assert (own.condition, own.recalled, own.age, own.tokens) == (
        "recent",
        "D1:1+D1:2",
        1,
        len(alone),
    )
    assert own.gains == pytest.approx(helped - alone, abs=1e-5)
    assert (
        own.pi
        == pytest.approx(own.base_loss - own.loss)
        == pytest.approx((helped - alone).mean(), abs=1e-5)
    )
    assert (twin.condition, twin.pi) == (
        "recent_placebo",
        pytest.approx((placebo - alone).mean(), abs=1e-5),
    )


def test_a_real_model_gains_from_the_turn_that_holds_the_word(smol):
    ours = episode(
        "a",
        ["Ann: What is your cat called?", "Bob: Zanzibar.", "Ann: Nice day.", "Bob: It is."],
        ["Ann: How is your cat?", "Bob: Zanzibar is well."],
    )
    theirs = episode("b", ["Cy: Seen my cat?", "Di: No.", "Cy: Pity.", "Di: Sorry."])
    pi = lt.perplexity_improvement([ours, theirs], smol, ["bm25", "recent"]).set_index("condition")[
        "pi"
    ]
    assert pi["bm25"] > 0.5 + pi.drop("bm25").max()


def test_nothing_from_the_current_or_a_later_session_can_be_recalled(tiny):
    replies = sample_replies(EPISODES)
    settings = Settings(lm=tiny, bertscore_model="FacebookAI/roberta-base")
    rankers = resolve(list(RANKERS), settings)
    methods = [
        analysis.best_turns(rankers, k=99),
        analysis.turns_within(rankers, [999], tiny),
        analysis.latest_history([999], tiny),
    ]
    for method in methods:
        for recall in analysis.with_placebos(method, replies, Strangers(EPISODES)):
            sources = set(re.findall(r"(e\d)s(\d)", recall.text))
            if recall.condition.endswith("_placebo"):
                assert sources and recall.reply.episode not in {name for name, _ in sources}
            else:
                assert sources == {
                    (recall.reply.episode, str(s)) for s in range(1, recall.reply.session)
                }


def test_a_users_retriever_sees_only_what_came_before(tiny):
    seen = []

    class Oldest:
        def scores(self, context, candidates):
            seen.append((context, list(candidates)))
            return [-i for i in range(len(candidates))]

    reply = sample_replies(EPISODES)[1]
    table = lt.perplexity_improvement(EPISODES, tiny, [Oldest()], replies=[reply])
    assert (
        list(table["condition"]) == ["Oldest", "Oldest_placebo"] and table["recalled"][0] == "D1:1"
    )
    assert [u.id for u in seen[0][0]] == ["D2:1", "D2:2"] and reply.utterance.text not in repr(seen)


def test_an_empty_past_recalls_nothing(tiny):
    episodes = [numbered("a", 0, 2), numbered("b", 2)]
    table = lt.perplexity_improvement(episodes, tiny, ["bm25", "dense", "bow_oracle"])
    assert len(table) == 6 and (table["pi"] == 0).all() and (table["recalled"] == "").all()


def test_histograms_hold_every_reply_and_split_at_zero():
    pi = np.r_[np.random.default_rng(0).normal(0.02, 0.05, 200), 9.0, -9.0]
    bins = analysis.histogram(pd.DataFrame({"condition": "a", "pi": pi}))
    assert bins["share"].sum() == pytest.approx(1) and bins["right"].max() < 1
    assert bins.query("left >= 0")["share"].sum() == pytest.approx(bins["positive"][0])
    assert bins["median"][0] == np.median(pi)


@pytest.mark.filterwarnings("ignore:Where there are fewer")
def test_bands_count_each_reply_once(tiny):
    table = lt.perplexity_improvement(EPISODES, tiny, ["recent", "random"])
    position = analysis.by_position(table, (1, 2)).query("condition == 'recent'")
    assert list(zip(position["band"], position["n"], strict=True)) == [("1", 6), ("2+", 9)]
    assert set(analysis.by_age(table).groupby("condition")["n"].sum()) == {15}
    # The manual's four-row table, with one retriever, gives one reply and its twin.
    assert list(analysis.by_age(table.head(2))["n"]) == [1, 1]


def test_corpus_statistics(tiny):
    ours = analysis.corpus_statistics(EPISODES, tiny).set_index("statistic")["corpus"]
    wanted = [
        "Sessions",
        "Utterances per session",
        "Turns per session",
        "Replies with a past",
        "Replies in last sessions",
    ]
    assert list(ours[wanted]) == ["9", "3.33", "2.00", "15", "6"]
    sessions = analysis.session_table(EPISODES[:1], tiny)
    assert list(sessions["past_tokens"]) == [0, *sessions["tokens"].cumsum()[:-1]]
