import math
import re
from itertools import count

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import memory
from longtalk.analysis.memory import pools
from longtalk.corpora import sample_replies, split_episodes
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.evaluation.judge import CRITERIA, Judge
from longtalk.memory import Decision, PromptedSelector, PromptedUpdater, Responder
from longtalk.memory.chat import response_example
from made_up import Scripted, numbered

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
TRAINING = {"epochs": 1, "batch_size": 2, "learning_rate": 0.01, "max_length": 2048}
LONG = [numbered(id, *[10] * 7) for id in "abc"]


def modules_for(episodes, lm, folder, **options):
    splits = split_episodes(episodes, 0.1, 0.4)
    return memory.Modules(splits, lm, folder, training=TRAINING, max_context=1, **options)


def test_only_the_oracle_pool_holds_a_locomo_replys_own_label(locomo):
    replies = [reply for reply in sample_replies(locomo[:1]) if reply.utterance.labels]
    for case in pools.cases(locomo, replies, "oracle"):
        assert {case.choice.pool[i].text for i in case.right} == set(case.reply.utterance.labels)
        assert not any(m.evidence for m in case.choice.pool)
        assert not any(u.labels for u in case.choice.context)
    assert not any(case.right for case in pools.cases(locomo, replies, "past"))


def test_locomos_past_only_answers_are_the_observations_on_selects_evidence(locomo, tiny, tmp_path):
    modules = modules_for(locomo, tiny, tmp_path)
    assert [
        len(part) for part in (modules.splits.train, modules.splits.dev, modules.splits.test)
    ] == [5, 1, 4]
    cases = modules.cases(modules.splits.test, "past", 20)
    assert [bool(case.right) for case in cases] == [True] * 10 + [False] * 10
    evidence = modules.select_labels.set_index(["episode", "reply"])["evidence"]
    for reply, choice, right in cases[:10]:
        [source] = [u for s in reply.past for u in s.utterances if u.id == evidence[reply.key]]
        assert {choice.pool[i].text for i in right} == set(source.labels)
    modules.extractor = modules.updater = None
    modules.selector_for = lambda pool: None
    with pytest.warns(LongtalkWarning, match="no_shared is not applicable"):
        assert list(modules.systems(["no_shared", "episode"])) == ["episode"]


def test_selection_is_pooled_over_memories_and_counts_false_picks(sample):
    class Fixed:
        def select(self, choices):
            return [[0, 1], [0], [2], [], []]

    right = [{0}, {0, 1, 2}, set(), set(), {1}]
    cases = pools.cases(sample, sample_replies(sample, 5), "past")
    cases = [case._replace(right=frozenset(own)) for case, own in zip(cases, right, strict=True)]
    means = memory.score_selection({"fixed": Fixed()}, cases).set_index("metric")["mean"]
    assert means.to_dict() == {
        "precision": 2 / 4,
        "recall": 2 / 5,
        "f1": 4 / 9,
        "rightly_none": 0.5,
    }


def test_the_gold_scores_1_as_an_extraction_and_nothing_scores_0(sample):
    class Gold:
        def __init__(self, keep):
            self.extract = lambda sessions: [s.memories[:keep] for s in sessions]

    table = memory.score_extraction({"gold": Gold(None), "none": Gold(0)}, sample[:1])
    assert table.groupby("condition")["rouge2"].agg(list).to_dict() == {
        "gold": [1] * 6,
        "none": [0] * 6,
    }


def test_the_update_pairs_are_balanced_and_share_nothing_with_those_for_tuning():
    class Adds:
        def decide(self, cases):
            assert all(len(case.entries) == 1 for case in cases)
            return [Decision("add")] * len(cases)

    dev, test = (memory.decide_pairs(Adds(), split) for split in ("dev", "test"))
    assert len(test) >= 80 and set(dev["old"]).isdisjoint(test["old"])
    assert memory.update_accuracy(test)["mean"].tolist() == [0.25, 1, 0, 0, 0]
    assert memory.confusions(test)["add"].sum() == len(test)


def test_every_module_can_be_fine_tuned_and_on_the_training_episodes_alone(sample, tiny, tmp_path):
    forms = {"selector": "trained", "updater": "trained"}
    n_examples = dict.fromkeys(["extractor", "selector", "updater", "summariser", "responder"], 2)
    teacher = Scripted("add")
    modules = modules_for(
        sample, tiny, tmp_path, forms=forms, assistant=teacher, n_examples=n_examples
    )
    assert isinstance(modules.selector, PromptedSelector)
    assert isinstance(modules.updater, PromptedUpdater)
    parts = modules.extractor, modules.selector, modules.updater, modules.summariser
    assert all(part.trained for part in parts)
    for model in [modules.responder, *(part.generator for part in parts)]:
        assert model.adapter.record["examples"] == 2
        assert set(model.adapter.record["episodes"]) == {e.id for e in modules.splits.train}
    shown = " ".join(prompt.body for prompt in teacher.prompts)
    assert shown and not any(m.text in shown for m in memory.gold(modules.splits.test))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"forms": {"updater": "trained"}}, "set assistant"),
        ({"forms": {"extractor": "encoder"}}, "Unknown form of extractor"),
        ({"n_examples": {"extracter": 1}}, "Did you mean 'extractor'"),
        ({"n_examples": {"extractor": 0}}, "from 1 up"),
    ],
)
def test_wrong_settings_are_named(sample, tiny, tmp_path, options, cause):
    with pytest.raises(LongtalkError, match=cause):
        modules_for(sample, tiny, tmp_path, **options)


def test_the_five_rows_are_cued_as_their_names_say(sample, tiny, tmp_path):
    modules = modules_for(sample, tiny, tmp_path, n_examples={"selector": 40})
    modules.responder = modules.plain_responder = tiny
    replies = modules.replies(modules.splits.test, 20, memory.reply_keys(sample, last=False))
    rows = memory.five_rows(modules, replies)
    cues = {name: cues for name, (_, cues) in rows.items()}
    assert len(cues) == 5 and not any(cues["zero_shot"] + cues["no_memory"])
    assert all(cues["gold_oracle"]) and any(cues["individual_oracle_pool"])
    owners = {m.text: m.owner for m in memory.gold(sample)}
    for reply, lines in zip(replies, cues["individual_oracle_pool"], strict=True):
        assert all(owners[line] == reply.utterance.speaker for line in lines)

    written = memory.write_replies(rows, replies, lt.Decoding(max_tokens=1), 1, convention="share")
    pairs = [response_example(reply, reply.utterance.labels, 1) for reply in replies]
    gold = written.query("condition == 'gold_oracle'")
    assert (gold["loss"] * gold["tokens"]).sum() == pytest.approx(-sum(tiny.loglikelihood(pairs)))
    [whole] = tiny.token_logprobs([(pairs[0][0].text[:1], pairs[0][0].text[1:] + pairs[0][1])])
    assert gold["perplexity_with_prompt"].iloc[0] == pytest.approx(
        math.exp(-whole.mean()), rel=1e-3
    )
    assert len(memory.reply_table(memory.reply_means(written))) == 10


class FirstWord:
    def remember(self, memory, session):
        return [*(memory or []), session]

    def recall(self, memory, context, speaker):
        return [memory[0].utterances[0].text]


def chats_by(answer):
    return memory.self_chat(LONG, {"x": FirstWord(), "y": FirstWord()}, Responder(Scripted(answer)))


def test_self_chat_follows_the_protocol():
    chat = chats_by("Made up.")["b", "x"]
    assert chat.memory == chat.sessions and len(chat.sessions) == 6
    assert chat.sessions[:2] == list(LONG[1].sessions[:2])
    for session, real in zip(chat.sessions[2:], LONG[1].sessions[2:], strict=False):
        assert session.utterances[:2] == real.utterances[:2]
        assert [u.line for u in session.utterances[2:]] == ["Ann: Made up.", "Bob: Made up."] * 4
    assert memory.long_enough([*LONG, numbered("short", *[10] * 5)]) == LONG


def test_the_measures_tell_a_parrot_from_a_user_of_its_memory():
    numbers = count()
    parrot = chats_by("one two three")
    user = chats_by(
        lambda body: f"{re.search('Earlier:.(.*?).Now', body, re.S)[1].strip()} w{next(numbers)} x"
    )
    assert set(memory.variety(parrot)["repetition"]) == {7 / 8}
    assert (
        set(memory.variety(user)["repetition"])
        == set(memory.memory_use(parrot)["memory_use"])
        == {0}
    )
    use = memory.memory_use(user).groupby("condition")["memory_use"].mean()
    assert (use["x"], use["x_placebo"]) == (pytest.approx(1 / 10), 0)


def in_order(body):
    places = re.findall(r"u(\d)", body)
    return "3" if places == sorted(places) else "0"


@pytest.mark.parametrize(
    ("answer", "auc", "passed"),
    [
        (in_order, 1, True),
        ("2", 0.5, False),
        (lambda body: str(3 - int(in_order(body))), 0, False),
        (lambda body: in_order(body) if re.search("s[1-3]u", body) else "?", 1, False),
        ("?", float("nan"), False),
    ],
)
def test_a_judge_passes_only_by_telling_real_from_scrambled(answer, auc, passed):
    trial = memory.try_judge(Judge(Scripted(answer), runs=1), LONG, 20)
    assert trial.auc.mean == pytest.approx(auc, nan_ok=True) and trial.passed == passed
    assert ("mean nothing" in trial.caveat) != passed


def test_a_missing_score_is_left_out_of_the_means_and_never_a_zero():
    chats = chats_by("Made up.")
    judge = Judge(Scripted(lambda body: "?" if "as4u0" in body else "2"), runs=1)
    means = memory.judged_means(memory.judge_chats(judge, chats, LONG))
    assert set(means["mean"]) == {2} and set(means["metric"]) == set(CRITERIA)
    counts = means.groupby("sessions")["n"].max().to_dict()
    assert counts == {"4": 2, "5": 3, "6": 3, "4 to 6": 8, "1 to 5": 2}
    assert memory.judged_means(memory.judge_chats(Judge(Scripted("?"), 1), chats, LONG)).empty


def test_cost_is_set_beside_the_net_gain():
    rows = [("a", 0.3, 10), ("a_placebo", 0.1, 12)]
    pi = pd.DataFrame(
        {"episode": e, "reply": 1, "group": "all", "condition": c, "pi": pi, "recalled_tokens": n}
        for e in "abcde"
        for c, pi, n in rows
    )
    means = memory.gain_and_cost(pi, "group").set_index("metric")["mean"]
    assert means.to_dict() == pytest.approx({"net": 0.2, "recalled_tokens": 10})
