from dataclasses import replace

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import select
from longtalk.analysis.memory import Modules
from longtalk.corpora import Splits, sample_replies, split_episodes
from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.files import bundled
from longtalk.memory import EntailmentUpdater, Entry, PiSelector, PromptedSelector, PromptedUpdater
from longtalk.memory.gold import (
    first_sessions,
    gold_choices,
    gold_memories,
    gold_pasts,
    spoken_choice,
)
from longtalk.memory.systems import everything, individual, unshared
from longtalk.memory.update import Case
from made_up import Scripted, episode

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
TRAINING = {"epochs": 1, "batch_size": 2, "learning_rate": 0.01, "max_length": 2048}


def modules_for(episodes, lm, folder, **options):
    splits = split_episodes(episodes, 0.1, 0.4)
    return Modules(splits, lm, folder, training=TRAINING, max_context=1, **options)


def test_no_pool_holds_a_locomo_replys_own_label_or_any_annotation(locomo):
    replies = [reply for reply in sample_replies(locomo[:1]) if reply.utterance.labels]
    for reply, choice, right in gold_choices(replies):
        assert not right and all(m.session < reply.session for m in choice.pool)
        assert not any(m.evidence for m in choice.pool)
        assert not any(u.labels for u in choice.context)


def test_a_system_that_cannot_be_saved_or_does_not_apply_is_named(locomo, tiny, tmp_path):
    modules = modules_for(locomo, tiny, tmp_path)
    modules.extractor = modules.updater = modules.selector = modules.responder = object()
    with pytest.warns(LongtalkWarning, match="episode is not saved"):
        modules.save(["episode", "mine.py:Mine"], 32)
    with pytest.warns(LongtalkWarning, match="no_shared is not applicable"):
        made, other = modules.systems(["no_shared", "episode", "mine.py:Mine"], 32)
    assert (made.name, other) == ("episode", "mine.py:Mine")


def test_the_model_that_selected_replies_cannot_score_a_draw_of_them(locomo, smol, tmp_path):
    among = select.keys_of(select.selection(locomo, smol).query("selected"))
    replies = modules_for(locomo, smol, tmp_path, among=among).replies(locomo, 2)
    with pytest.raises(LongtalkError, match="selected these replies"):
        lt.measure(locomo, smol, ["recent"], items=replies, placebo=False)


def test_the_update_pairs_are_balanced_and_share_nothing_with_those_for_tuning():
    dev, test = (pd.read_csv(bundled(f"data/memory_updates/{s}.csv")) for s in ("dev", "test"))
    assert list(test["operation"].value_counts()) == [30] * 4
    assert set(dev["old"]).isdisjoint(test["old"])


def test_the_default_updater_decides_most_held_out_pairs_rightly():
    def entry(text, owner):
        return Entry(text, "persona" if owner else "shared_memory", owner or None, id=0, session=1)

    pairs = pd.read_csv(bundled("data/memory_updates/test.csv"), keep_default_na=False)
    cases = [Case(entry(p.new, p.owner), [entry(p.old, p.owner)]) for p in pairs.itertuples()]
    decided = [decision.operation for decision in EntailmentUpdater().decide(cases)]
    assert (pairs["operation"] == decided).mean() > 0.75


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


def noted(id, pet):
    """As in MSC: each note is in the first person, and labels the line that it was drawn from."""
    plain = episode(
        id,
        [f"Ann: My {pet} bit {id}.", f"Bob: I row, {id}."],
        [f"Bob: How is it, {id}?", f"Ann: {pet}"],
    )
    notes = [f"I have a {pet}", "I row."], ["I ask.", "I row."]
    sessions = []
    for session, own in zip(plain.sessions, notes, strict=True):
        pairs = list(zip(session.utterances, own, strict=True))
        said = tuple(replace(u, labels=(note,)) for u, note in pairs)
        memories = tuple(Memory(note, "persona", u.speaker, (u.id,)) for u, note in pairs)
        sessions.append(replace(session, utterances=said, memories=memories))
    return replace(plain, sessions=tuple(sessions))


PETS = [noted("a", "tortoise"), noted("b", "parrot")]


@pytest.fixture
def pets(tiny, tmp_path):
    splits = Splits(PETS[:1], [], [], [], PETS[1:])
    return Modules(splits, tiny, tmp_path, training=TRAINING, max_context=1)


def test_where_no_label_cites_the_past_a_reply_uses_the_memory_that_helps_it_most(pets):
    [(_, choice, right)] = pets.choices(PETS[1:], None)
    assert [choice.pool[place].text for place in right] == ["I have a parrot"]


def test_a_gold_bank_has_a_strangers_as_its_placebo():
    told, [item] = gold_pasts(PETS, sample_replies(PETS[:1]))
    own, placebo = (spoken_choice(i) for i in (item, lt.core.Strangers(told).swap(item)))
    assert own == gold_choices(sample_replies(PETS[:1]))[0].choice
    assert [m.text for m in placebo.pool] == ["I have a parrot", "I row."]


def test_earlier_lines_keep_the_labels_that_an_ablation_allows(pets):
    [reply] = PETS[0].replies()
    for offers, line in {everything: "(Bob: I ask.) Bob:", individual: "Bob:"}.items():
        labelled = pets.labelled(reply, offers)
        prompt, _ = pets.response_example(labelled, labelled.utterance.labels)
        assert prompt.body == f"Now:\n{line} How is it, a?\n\nEarlier:\nAnn: I row.\n\nNow:\n"


def test_each_kind_of_memory_has_a_responder_on_the_responders_own_model(pets, tiny_model):
    pets.responder_lm = lt.LanguageModel(tiny_model("gpt2"))
    offers = everything, individual, unshared
    systems = [*(lt.memory.Framework(None, None, None, o) for o in offers), lt.memory.Rsum(None)]
    models = [pets.responder_for(system) for system in systems]
    names = [model.adapter.name.removeprefix("responder") for model in models]
    assert names == ["", "_individual", "_unshared", "_summary"]
    assert {m.checkpoint.revision for m in models} == {pets.responder_lm.checkpoint.revision}
