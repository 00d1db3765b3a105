from dataclasses import replace

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import select
from longtalk.analysis.memory import Modules, arrivals, first_sessions, gold_choices, gold_memories
from longtalk.corpora import sample_replies, split_episodes
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.files import bundled
from longtalk.memory import PiSelector, PromptedSelector, PromptedUpdater
from made_up import Scripted, episode

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
TRAINING = {"epochs": 1, "batch_size": 2, "learning_rate": 0.01, "max_length": 2048}


def modules_for(episodes, lm, folder, **options):
    splits = split_episodes(episodes, 0.1, 0.4)
    return Modules(splits, lm, folder, training=TRAINING, max_context=1, **options)


def test_only_the_oracle_pool_holds_a_locomo_replys_own_label(locomo):
    replies = [reply for reply in sample_replies(locomo[:1]) if reply.utterance.labels]
    for reply, choice, right in gold_choices(locomo, replies, "oracle"):
        assert {choice.pool[i].text for i in right} == set(reply.utterance.labels)
        assert not any(m.evidence for m in choice.pool)
        assert not any(u.labels for u in choice.context)
    assert not any(case.right for case in gold_choices(locomo, replies, "past"))


def test_locomos_past_only_answers_are_the_observations_on_selects_evidence(locomo, tiny, tmp_path):
    modules = modules_for(locomo, tiny, tmp_path)
    cases = modules.choices(modules.splits.test, "past", 20)
    assert [bool(case.right) for case in cases] == [True] * 10 + [False] * 10
    evidence = modules.select_labels.set_index(["episode", "reply"])["evidence"]
    for reply, choice, right in cases[:10]:
        [source] = [u for s in reply.past for u in s.utterances if u.id == evidence[reply.key]]
        assert {choice.pool[i].text for i in right} == set(source.labels)
    modules.extractor = modules.updater = modules.selector = modules.responder = object()
    with pytest.warns(LongtalkWarning, match="episode is not saved"):
        modules.save(["episode", "mine.py:Mine"])
    with pytest.warns(LongtalkWarning, match="no_shared is not applicable"):
        made, other = modules.systems(["no_shared", "episode", "mine.py:Mine"])
    assert (made.name, other) == ("episode", "mine.py:Mine")


def test_the_model_that_selected_replies_cannot_score_a_draw_of_them(locomo, smol, tmp_path):
    modules = modules_for(locomo, smol, tmp_path)
    replies = modules.replies(locomo, 2, select.keys_of(modules.select_labels.query("selected")))
    with pytest.raises(LongtalkError, match="selected these replies"):
        lt.measure(locomo, smol, ["recent"], items=replies, placebo=False)


def test_the_update_pairs_are_balanced_and_share_nothing_with_those_for_tuning():
    dev, test = (pd.read_csv(bundled(f"data/memory_updates/{s}.csv")) for s in ("dev", "test"))
    assert list(test["operation"].value_counts()) == [30] * 4
    assert set(dev["old"]).isdisjoint(test["old"])


def test_every_module_can_be_fine_tuned_and_on_the_training_episodes_alone(sample, tiny, tmp_path):
    forms, teacher = {"selector": "trained", "updater": "trained"}, Scripted("add")
    n_lessons = dict.fromkeys(["extractor", "selector", "updater", "summariser", "responder"], 2)
    modules = modules_for(
        sample, tiny, tmp_path, forms=forms, assistant=teacher, n_lessons=n_lessons
    )
    assert isinstance(modules.selector, PromptedSelector)
    assert isinstance(modules.updater, PromptedUpdater)
    parts = modules.extractor, modules.selector, modules.updater, modules.summariser
    assert all(part.trained for part in parts)
    for model in [modules.responder, *(part.generator for part in parts)]:
        assert model.adapter.record["examples"] == 2
        assert set(model.adapter.record["episodes"]) == {e.id for e in modules.splits.train}
    shown = " ".join(prompt.body for prompt in teacher.prompts)
    assert shown and not any(m.text in shown for m in gold_memories(modules.splits.test))
    assert modules.unreadable().to_numpy().tolist() == [["teacher", len(teacher.prompts), 0]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"forms": {"updater": "trained"}}, "set assistant"),
        ({"forms": {"extractor": "encoder"}}, "Unknown form of extractor"),
        ({"n_lessons": {"extracter": 1}}, "Did you mean 'extractor'"),
        ({"n_lessons": {"extractor": 0}}, "from 1 up"),
        ({"prune": True}, "can prune"),
        ({"verbatim": -1}, "from 0 up"),
    ],
)
def test_wrong_settings_are_named(sample, tiny, tmp_path, options, cause):
    with pytest.raises(LongtalkError, match=cause):
        modules_for(sample, tiny, tmp_path, **options)


@pytest.mark.parametrize("n", [3, None])
def test_the_pi_selector_learns_from_the_training_episodes_pasts_alone(
    sample, tiny, tmp_path, monkeypatch, n
):
    monkeypatch.setattr(PiSelector, "fitted", lambda self, choices, gains: (choices, gains))
    modules = modules_for(first_sessions(sample, 2), tiny, tmp_path, n_lessons={"selector": n})
    own = modules.splits.train[0]
    choices, gains = replace(modules, splits=replace(modules.splits, train=[own])).pi_selector
    assert len(choices) == (n or len(lt.sample_questions([own])) + len(list(own.replies())))
    for choice, pi in zip(choices, gains, strict=True):
        assert len(pi) == len(choice.pool)
        past = own.sessions[:1] if choice.speaker else own.sessions
        assert {m.text for m in choice.pool} == {m.text for s in past for m in s.memories}


def with_gold(id, name, *texts):
    plain = episode(id, *([f"{name}: {id} {n}"] for n in range(len(texts))))
    sessions = (
        replace(session, memories=(Memory(f"{name} {text}.", "persona", name),))
        for session, text in zip(plain.sessions, texts, strict=True)
    )
    return replace(plain, sessions=tuple(sessions))


PETS = [
    with_gold("a", "Ann", "has a cat", "has an old cat", "has a black cat"),
    with_gold("b", "Bob", "has a dog", "has an old dog", "has a black dog"),
]


def test_a_new_memory_and_a_strangers_meet_the_same_bank_of_earlier_sessions():
    met = list(arrivals(PETS[:1], PETS))
    assert [(own.memory.text, placebo.memory.text) for own, placebo in met] == [
        ("Ann has an old cat.", "Ann has an old dog."),
        ("Ann has a black cat.", "Ann has a black dog."),
    ]
    assert [len(own.entries) for own, placebo in met if own.entries == placebo.entries] == [1, 2]
    assert not list(arrivals(PETS[:1], PETS[:1]))


def test_tuning_on_banks_stops_the_updater_from_touching_them_for_a_stranger(
    sample, tiny, tmp_path
):
    modules = modules_for(sample, tiny, tmp_path)
    modules = replace(modules, splits=replace(modules.splits, train=PETS))
    own, placebo = zip(*arrivals(PETS, PETS), strict=True)

    def touches(updater, cases):
        return any(decision.operation != "add" for decision in updater.decide(cases))

    assert touches(modules.tuned_updater, own) and not touches(modules.tuned_updater, placebo)
    assert touches(modules.updater, placebo)
