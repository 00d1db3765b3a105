from dataclasses import replace

import pytest

import longtalk as lt
from longtalk.analysis import training
from longtalk.core import System, build_prompt
from longtalk.corpora import split_episodes
from longtalk.lm import continuation
from longtalk.retrieval import Longest, Recent
from longtalk.retrieval.training import Pool
from made_up import episode, numbered

TALKS = [numbered(f"e{n}", 6, 4, 4, speakers=("user", "bot")) for n in range(10)]
REPLIES = list(TALKS[0].replies())[3:]


@pytest.fixture(scope="module")
def other(tiny_model):
    return lt.LanguageModel(tiny_model("gpt2"))


def pi_by_hand(lm, baseline, reply, turn, text):
    [aided] = lm.token_logprobs([(build_prompt(reply, turn.text), continuation(text))])
    [alone] = baseline.token_logprobs([(build_prompt(reply), continuation(text))])
    return aided.mean() - alone.mean()


def test_a_turns_label_is_the_pi_of_its_own_target_against_the_baseline(tiny, other):
    unlabelled = training.top_turns(REPLIES, Recent(), 3)
    pairs = [(pool.reply, turn) for pool in unlabelled for turn in pool.turns]
    targets = {"own": [f"Text {n}" for n in range(9)], "same": ["Tea for two"] * 9}
    labelled = training.label_pools(unlabelled, targets, lt.Setup(lm=tiny, baseline=other))
    for kind, pools in labelled.items():
        assert [list(pool.turns) for pool in pools] == [r.candidates()[-3:] for r in REPLIES]
        cases = zip(pairs, targets[kind], strict=True)
        expected = [pi_by_hand(tiny, other, *pair, text) for pair, text in cases]
        assert [x for pool in pools for x in pool.labels] == pytest.approx(expected, abs=1e-4)


def test_a_context_with_too_few_distinct_turns_is_left_out_and_counted():
    echo = episode("echo", ["A: Hi", "B: Hi"] * 4, ["A: Tea?", "B: Yes"])
    with pytest.warns(UserWarning, match="1 of 4 contexts have no labels: they have fewer than 3"):
        pools = training.top_turns([*echo.replies(), *REPLIES], Recent(), 3)
    assert [pool.reply for pool in pools] == REPLIES


def test_one_empty_target_takes_its_pool_from_every_kind(tiny):
    drawn, setup = training.top_turns(REPLIES, Recent(), 2), lt.Setup(lm=tiny)
    with pytest.warns(UserWarning, match="1 of 3 contexts have no labels: a reply is empty"):
        pools = training.label_pools(drawn, {"a": ["x", "x", "", *"xxx"], "b": "xxxxxx"}, setup)
    assert [p.reply for p in pools["a"]] == [p.reply for p in pools["b"]] == REPLIES[::2]
    with pytest.raises(lt.LongtalkError, match="3 of 3 contexts"):
        training.label_pools(drawn, {"a": [""] * 6}, setup)


def test_recall_at_one_counts_the_best_labelled_turn():
    turns = REPLIES[0].candidates()
    pools = [
        Pool(REPLIES[0], tuple(turns[:3]), (0.1, 0.2, 0.3)),
        Pool(REPLIES[2], tuple(turns[:3]), (0.2, 0.3, 0.1)),
    ]
    rows = training.rank_pools(pools, {"recent": Recent()})
    assert list(rows["label"]) == pytest.approx([0.2, 0.2, 0.3, 0.1])
    hits = rows.groupby("condition")["recall@1"].agg(list)
    assert hits["recent"] == [1, 0] and hits["chance"] == pytest.approx([1 / 3, 1 / 3])


def test_each_system_is_scored_by_its_own_model_against_the_baseline(tiny, other):
    systems = [System("nopast", other), System("longest", tiny, Longest())]
    rows = lt.measure(TALKS, tiny, systems, items=REPLIES, baseline=other)
    pi = rows.groupby("condition")["pi"].agg(list)
    assert set(pi.index) == {"nopast", "longest", "longest_placebo"} and pi["nopast"] == [0] * 3
    reply = REPLIES[0]
    expected = pi_by_hand(tiny, other, reply, reply.candidates()[-1], reply.utterance.text)
    assert pi["longest"][0] == pytest.approx(expected, abs=1e-4)


def test_models_with_different_tokens_give_no_pi(tiny):
    baseline = lt.LanguageModel("distilbert/distilgpt2")
    with pytest.raises(lt.LongtalkError, match="different tokens"):
        lt.measure(TALKS, tiny, [System("a", tiny)], items=REPLIES, baseline=baseline)


def test_replies_are_of_last_sessions_unless_every_one_is_asked_for(tiny, tiny_encoder, tmp_path):
    chain = training.Chain(split_episodes(TALKS), tiny, tmp_path, tiny_encoder)
    last = {(e.id, 3) for e in chain.splits.train}
    assert {(r.episode, r.session) for r in chain.replies(chain.splits.train, None)} == last
    first, again, other = (
        chain.replies(TALKS, 30, last_session=False, seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other and {reply.session for reply in first} == {2, 3}


def test_a_session_that_copies_its_past_is_not_measured(tiny, tiny_encoder, tmp_path):
    lines = ["user: Tea?", "bot: Yes", "user: Milk?", "bot: No"]
    copy = episode("copy", lines, [*lines[:3], "bot: A drop"])
    among = {("copy", "D2:2"), ("e0", "D2:2"), ("e0", "D3:2")}
    chain = training.Chain(split_episodes(TALKS), tiny, tmp_path, tiny_encoder, among=among)
    with pytest.warns(UserWarning, match="1 sessions mostly repeat"):
        assert [r.key for r in chain.replies([copy, TALKS[0]], None)] == [("e0", "D3:2")]
    assert len(chain.replies([copy, TALKS[0]], None, to_learn=True)) == 2


def test_japanese_switches_the_prompt_the_words_and_the_metrics_together():
    class Parrot:
        def generate(self, prompts, decoding=None):
            self.prompts = [prompt.text for prompt in prompts] + getattr(self, "prompts", [])
            return ["猫が好きです"] * len(prompts)

    talk = episode("j", ["A: 犬は？", "B: 猫が好き"], ["A: 好きな動物は？", "B: 猫です"])
    parrot, talks = Parrot(), [replace(talk, language="ja")]
    [row] = lt.generate(talks, parrot, ["recent"], placebo=False).itertuples()
    expected = "AとBの会話。\n\n以前:\nA: 犬は？\nB: 猫が好き\n\n現在:\nA: 好きな動物は？\nB:"
    assert expected in parrot.prompts
    assert row.rouge1 == pytest.approx(2 / 3)  # two of the four words, and both of the two
