from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import score_systems, training
from longtalk.core.experiment import System
from longtalk.core.placebo import Strangers
from longtalk.core.prompts import build_prompt
from longtalk.corpora import split_episodes
from longtalk.lm import continuation
from longtalk.retrieval import Longest, Recent
from longtalk.retrieval.training import Pool
from made_up import episode, numbered

TALKS = [numbered(f"e{n}", 6, 4, 4, speakers=("user", "bot")) for n in range(10)]
REPLIES = list(TALKS[0].replies())[3:]
BRIEF = {"epochs": 1, "batch_size": 8, "learning_rate": 0.01, "max_length": 128}
SHORT = lt.Decoding(max_tokens=3)


@pytest.fixture(scope="module")
def other(tiny_model):
    return lt.LanguageModel(tiny_model("gpt2"))


def pi_by_hand(lm, baseline, reply, turn, text):
    [aided] = lm.token_logprobs([(build_prompt(reply, turn.text), continuation(text))])
    [alone] = baseline.token_logprobs([(build_prompt(reply), continuation(text))])
    return aided.mean() - alone.mean()


def test_a_turns_label_is_the_pi_of_its_own_reply_against_the_baseline(tiny, other):
    labelled = training.label_pools(REPLIES, Recent(), tiny, other, SHORT)
    assert len(labelled.generated) == len(labelled.reference) == 3
    for generated, real in zip(*labelled, strict=True):
        reply = generated.reply
        assert list(generated.turns) == list(real.turns) == reply.candidates()[:-4:-1]
        for turn, label, ablated in zip(
            generated.turns, generated.labels, real.labels, strict=True
        ):
            [text] = tiny.generate([build_prompt(reply, turn.text)], SHORT)
            expected = [
                pi_by_hand(tiny, other, reply, turn, t) for t in (text, reply.utterance.text)
            ]
            assert [label, ablated] == pytest.approx(expected, abs=1e-4)


def test_a_context_with_too_few_distinct_turns_is_left_out_and_counted(tiny, other):
    echo = episode("echo", ["A: Hi", "B: Hi"] * 4, ["A: Tea?", "B: Yes"])
    with pytest.warns(UserWarning, match="1 of 4 contexts have no labels: 1 have fewer than 3"):
        labelled = training.label_pools([*echo.replies(), *REPLIES], Recent(), tiny, other, SHORT)
    assert [pool.reply for pool in labelled.generated] == REPLIES


def test_a_speakers_replies_in_a_session_share_a_wide_pool(tiny, other):
    first, between, last = training.label_wide_pools(REPLIES, Recent(), tiny, other, size=4)
    assert first.turns == last.turns != between.turns and len(first.turns) == 4
    expected = [
        pi_by_hand(tiny, other, last.reply, t, last.reply.utterance.text) for t in last.turns
    ]
    assert last.labels == pytest.approx(expected, abs=1e-4)


def test_recall_at_one_counts_the_best_labelled_turn_whatever_the_pools_order():
    turns = REPLIES[0].candidates()
    pools = [
        Pool(REPLIES[0], (turns[2], turns[0], turns[1]), (0.3, 0.1, 0.2)),
        Pool(REPLIES[2], (turns[1], turns[2], turns[0]), (0.3, 0.1, 0.2)),
    ]
    hits = (
        training.rank_pools(pools, {"recent": Recent()}).groupby("condition")["recall@1"].agg(list)
    )
    assert hits["recent"] == [1, 0] and hits["chance"] == pytest.approx([1 / 3, 1 / 3])


def test_each_system_is_scored_by_its_own_model_against_the_baseline(tiny, other):
    systems = [System("nopast", other), System("longest", tiny, Longest())]
    pi = (
        score_systems(systems, REPLIES, other, Strangers(TALKS))
        .groupby("condition")["pi"]
        .agg(list)
    )
    assert set(pi.index) == {"nopast", "longest", "longest_placebo"} and pi["nopast"] == [0] * 3
    reply = REPLIES[0]
    expected = pi_by_hand(tiny, other, reply, reply.candidates()[-1], reply.utterance.text)
    assert pi["longest"][0] == pytest.approx(expected, abs=1e-4)


def test_models_with_different_tokens_give_no_pi(tiny):
    with pytest.raises(lt.LongtalkError, match="different tokens"):
        score_systems([System("a", tiny)], REPLIES, lt.LanguageModel("distilbert/distilgpt2"))


def test_each_stage_learns_from_its_own_episodes_and_last_sessions(tiny, tiny_encoder, tmp_path):
    splits = split_episodes(TALKS)
    chain = training.Chain(
        splits,
        tiny,
        tmp_path,
        encoder=tiny_encoder,
        response_training=BRIEF,
        retriever_training=BRIEF,
    )
    for stage, part in [
        (chain.nopast_model.adapter, splits.train),
        (chain.keynext_model.adapter, splits.train),
        (chain.proposed_model.adapter, splits.half_a),
    ]:
        assert stage.record["episodes"] == [e.id for e in part]
        assert stage.record["examples"] == 3 * len(part)
    assert chain.keynext_retriever.checkpoint.record["episodes"] == [e.id for e in splits.train]
    assert chain.half_a_retriever.checkpoint.record["episodes"] == [e.id for e in splits.half_a]
    assert chain.losses().groupby(["kind", "condition"]).ngroups == 5

    held_out = tuple(e.id for e in splits.dev + splits.test)
    lent = chain.strangers.swap(chain.replies(splits.test, 1)[0]).past
    assert all(u.text.startswith(held_out) for session in lent for u in session.utterances)


def test_each_seed_draws_its_own_replies_from_every_session(tiny, tiny_encoder, tmp_path):
    settings = {"response_training": BRIEF, "retriever_training": BRIEF, "encoder": tiny_encoder}
    chain = training.Chain(split_episodes(TALKS), tiny, tmp_path, **settings)
    first, again, other = (chain.every_sessions_replies(TALKS, 30, seed) for seed in (0, 0, 1))
    assert first == again != other and {reply.session for reply in first} == {2, 3}
    assert chain.held_out("dev") == chain.splits.dev and chain.held_out("test") == chain.splits.test
    with pytest.raises(lt.LongtalkError, match="train"):
        chain.held_out("train")


def test_a_session_that_copies_its_past_is_not_measured(tiny, tiny_encoder, tmp_path):
    lines = ["user: Tea?", "bot: Yes", "user: Milk?", "bot: No"]
    copy = episode("copy", lines, [*lines[:3], "bot: A drop"])
    chain = training.Chain(
        split_episodes(TALKS),
        tiny,
        tmp_path,
        encoder=tiny_encoder,
        response_training=BRIEF,
        retriever_training=BRIEF,
        among={("copy", "D2:2"), ("e0", "D2:2"), ("e0", "D3:2")},
    )
    with pytest.warns(UserWarning, match="1 sessions mostly repeat"):
        assert [r.key for r in chain.replies([copy, TALKS[0]], None)] == [("e0", "D3:2")]


def measured(metric, **means):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(means), 200))
    return pd.DataFrame(
        {"episode": n // 4, "reply": n, "condition": name, metric: mean + own[n]}
        for (name, mean), own in zip(means.items(), noise, strict=True)
        for n in range(200)
    )


def test_a_claim_holds_fails_or_is_undecided_by_the_numbers():
    swapped = {"proposed_keynext_model": 0.1, "proposed_keynext_retriever": 0.4}
    generated = measured("rouge1", nopast=0.1, keynext=0.12, proposed=0.12, **swapped)
    second = measured("x", nopast=np.nan, keynext=0.1, proposed=0.3, **swapped)["x"]
    generated["consistency_rouge1"] = second
    pi = measured("pi", keynext=0, proposed=0)
    ranked = measured("recall@1", chance=1 / 3, proposed=0.5, reference_ablation=0.5)
    claims = training.check_claims(generated, pi, ranked)
    assert list(claims["verdict"]) == [*["holds"] * 5, "fails", "undecided", "holds", "fails"]
    assert claims["mean"][3] == pytest.approx(0.2, abs=0.005)

    ranked = measured("recall@1", chance=1 / 3, proposed=0.5, reference_ablation=0.1)
    assert training.check_claims(generated, pi, ranked)["verdict"].iloc[-1] == "holds"


def test_the_main_table_sets_percentages_above_the_published_rows():
    cells = [("nopast", "perplexity", 20.0, 9), ("nopast", "rouge1", 0.15, 9)]
    table = training.main_table(pd.DataFrame(cells, columns=["condition", "metric", "mean", "n"]))
    assert table.iloc[0, :4].tolist() == ["this run", "nopast", 20, 15] and table.shape == (6, 15)
    published = table.iloc[1:].set_index("system")
    assert published.loc[["keynext", "proposed"], "Cons. R-1"].tolist() == [13.03, 19.49]


def test_japanese_switches_the_prompt_the_words_and_the_metrics_together():
    class Parrot:
        def generate(self, prompts, decoding=None):
            self.prompts = prompts
            return ["猫が好きです"] * len(prompts)

    talk = episode("j", ["A: 犬は？", "B: 猫が好き"], ["A: 好きな動物は？", "B: 猫です"])
    system = System("recent", Parrot(), Recent())
    recalls = system.recalls(list(replace(talk, language="ja").replies()))
    [row] = lt.analysis.generate_replies(system.lm, recalls).itertuples()
    expected = "AとBの会話。\n\n以前:\nA: 犬は？\nB: 猫が好き\n\n現在:\nA: 好きな動物は？\nB:"
    assert system.lm.prompts[0].text == expected
    assert row.rouge1 == pytest.approx(2 / 3)  # two of the four words, and both of the two
