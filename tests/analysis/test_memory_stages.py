from dataclasses import replace

import pandas as pd
import pytest

import longtalk as lt
from longtalk.analysis import memory
from longtalk.analysis.memory.selections import Picks
from longtalk.analysis.memory.updates import tuned_on_banks
from longtalk.corpora import split_episodes
from longtalk.dialogue import Memory, Question
from longtalk.errors import LongtalkError
from longtalk.memory import CheckedExtractor, CopyExtractor, Decision, EntailmentUpdater, PiSelector
from longtalk.memory.selectors import Choice
from made_up import episode

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")
TRAINING = {"epochs": 1, "batch_size": 2, "learning_rate": 0.01, "max_length": 2048}
SETTINGS = {"training": TRAINING, "max_context": 1, "n_examples": {"selector": 3}}


@pytest.fixture
def modules(sample, tiny, tmp_path):
    short = memory.first_sessions(sample, 3)
    return memory.Modules(split_episodes(short, 0.1, 0.4), tiny, tmp_path, **SETTINGS)


class Latest:
    """Takes the last memory, and notes what it was asked."""

    def __init__(self):
        self.queries = set()

    def select(self, choices):
        self.queries |= {choice.context[-1].text for choice in choices}
        return [[len(choice.pool) - 1] for choice in choices]


def test_each_stage_has_its_own_oracle_and_no_other(modules, tiny):
    modules.checked_extractor, modules.tuned_updater = CopyExtractor(), None
    modules.pi_selector = selector = Latest()
    [question] = memory.answerable(modules.splits.test, 1)
    asked, answer = question.context[-1].text, question.utterance.text
    setup = lt.Setup(lm=tiny, budget=256)
    memory.ask_systems(modules, ["episode_tuned", "individual"], [], [question], setup)
    assert selector.queries == {asked}

    rows = memory.ask_stages(modules, [question], setup)
    assert selector.queries == {asked, f"{asked} {answer}"}
    assert rows["base_loss"].max() - rows["base_loss"].min() < 1e-4
    texts, last = rows.set_index("condition")["recalled_text"], question.past[-1]
    assert last.utterances[-1].line in texts["episode_tuned"] == texts["selector_oracle"]
    assert last.memories[-1].text in texts["extractor_oracle"] == texts["both_oracle"]
    lent = texts["both_oracle_placebo"]
    assert lent and not any(m.text in lent for s in question.past for m in s.memories)
    others = [e for e in modules.episodes if e.id != question.episode]
    assert not any(name in lent for e in others for name in e.speakers)


def test_the_step_from_filled_to_pi_changes_the_selectors_weights_alone(modules):
    filled, learnt = modules.systems(["episode_filled", "episode_pi"]).values()
    assert filled.selector == PiSelector(learnt.selector.encoder, modules.lm, 128)
    assert filled.selector.weights != learnt.selector.weights
    assert replace(filled, selector=learnt.selector, name=learnt.name) == learnt


@pytest.mark.parametrize("n", [3, None])
def test_the_pi_selector_learns_from_the_training_episodes_pasts_alone(
    sample, tiny, tmp_path, monkeypatch, n
):
    monkeypatch.setattr(PiSelector, "fitted", lambda self, choices, gains: (choices, gains))
    splits = split_episodes(memory.first_sessions(sample, 2), 0.1, 0.4)
    splits = replace(splits, train=splits.train[:1])
    settings = SETTINGS | {"n_examples": {"selector": n}}
    choices, gains = memory.Modules(splits, tiny, tmp_path, **settings).train("pi_selector")
    [own] = splits.train
    assert len(choices) == (n or len(lt.sample_questions([own])) + len(list(own.replies())))
    for choice, pi in zip(choices, gains, strict=True):
        assert isinstance(choice, Choice) and len(pi) == len(choice.pool)
        past = own.sessions[:1] if choice.speaker else own.sessions
        assert {m.text for m in choice.pool} == {m.text for s in past for m in s.memories}


def test_two_folds_hold_out_every_episode_once_and_keep_their_models_apart(modules, tiny, tmp_path):
    folds = memory.two_folds(modules.splits, tiny, tmp_path, **SETTINGS)
    assert sorted(e.id for f in folds for e in f.splits.test) == sorted(
        e.id for e in modules.episodes
    )
    for fold in folds:
        lenders = [other for e in fold.splits.test for other in fold.strangers.lenders(e.id)]
        assert not {e.id for e in fold.splits.train} & {e.id for e in fold.splits.test + lenders}
    assert folds[0].splits.train == modules.splits.train
    assert folds[0]._folder == modules._folder != folds[1]._folder
    with pytest.raises(LongtalkError, match="Did you mean 'extractor'"):
        modules.train("extracter")


def test_a_question_about_a_session_that_was_cut_off_is_not_asked(sample):
    asked = memory.answerable(memory.first_sessions(sample, 2), None)
    assert 0 < len(asked) < len(memory.answerable(sample, None))
    assert all(id.startswith(("D1:", "D2:")) for item in asked for id in item.question.evidence)


def test_a_question_without_evidence_is_asked_only_of_a_whole_episode():
    plain = episode("e", ["A: a cat", "B: oh"], ["A: a dog", "B: oh"])
    cat = Question("Pet?", "cat", "single-hop", (plain.utterances[0].id,))
    own = [replace(plain, questions=(cat, Question("Other pet?", "dog", "single-hop", ())))]
    [asked] = memory.answerable(own, None, first=1)
    assert asked.question == cat and len(asked.past) == 1
    assert len(memory.answerable(own, None, first=2)) == len(memory.answerable(own, None)) == 2


def test_picking_everything_is_no_lead_over_chance():
    rows = pd.DataFrame(
        {"episode": e, "reply": "r", "condition": name, "pool_size": 40, "wanted": 20}
        | {"picked": picked, "hits": hits}
        for e in range(8)
        for name, (picked, hits) in {"ours": (20, 12 + e % 2), "everything": (40, 20)}.items()
    )
    leads = memory.f1_leads(rows).set_index("condition")
    assert list(leads["net"]) == pytest.approx([2.5 / 20, 0])
    assert list(leads["significant"]) == [True, False] and list(leads["n"]) == [8, 8]


def test_no_hit_where_chance_expects_one_is_not_shown_to_be_below_chance():
    rows = pd.DataFrame(
        {"episode": e, "reply": "r", "condition": "unlucky", "pool_size": 10 + e, "wanted": 1}
        | {"picked": 1, "hits": 0}
        for e in range(12)
    )
    [lead] = memory.f1_leads(rows).to_dict("records")
    assert lead["net"] < 0 and not lead["significant"] and pd.isna(lead["net_high"])


class Says:
    """Extracts the same texts from every session."""

    def __init__(self, *texts):
        self.texts = texts

    def extract(self, sessions):
        return [[Memory(text, "persona") for text in self.texts] for _ in sessions]


def test_a_short_copy_takes_the_longest_sentence_of_each_utterance():
    lines = ["A: Hi! It cost 3.50 today. And you?", "B: oh", "A: はい。猫を飼いました。"]
    [copied] = memory.ShortCopy().extract(episode("e", lines).sessions)
    assert [m.text for m in copied] == ["A: It cost 3.50 today.", "B: oh", "A: 猫を飼いました。"]


def test_rejections_are_counted_before_equal_quotes_merge_and_on_the_gold_too():
    def infer(pairs):
        return [[0.0 if "false" in hypothesis else 1.0] for _, hypothesis in pairs]

    check = CheckedExtractor(Says("false 1", "false 2", "false 3", "true"), infer)
    shares = memory.rejections(check, PETS[:1]).groupby("condition")["rejected"].mean()
    assert shares.to_dict() == {"extractor": 0.75, "gold": 0}
    assert len(check.extract(PETS[0].sessions)[0]) == 2


def test_planned_pairs_are_the_measured_neighbours_corrected_among_themselves():
    pairs = pd.DataFrame(
        {"condition": ["c", "b", "b"], "against": ["a", "a", "c"], "p": [0.001, 0.02, 0.04]}
    )
    planned = memory.planned_pairs(pairs, ["a", "absent", "b", Says(), "c", "c"])
    assert list(planned["against"]) == ["a", "c"]
    assert list(planned["p_holm"]) == pytest.approx([0.04, 0.04])
    assert memory.planned_pairs(pairs, ["a"]).empty


def test_a_selector_without_a_hit_has_no_interval_of_no_width(modules):
    cases = modules.cases(modules.episodes, "oracle", None)
    nothing = Picks([[] for _ in cases])
    f1 = memory.score_selection({"none": nothing}, cases).set_index("metric").loc["f1"]
    assert f1["mean"] == f1["low"] == 0 < f1["high"]


def test_extraction_counts_the_memories_that_only_quote():
    class Half:
        def extract(self, sessions):
            return [[Memory(s.utterances[0].line, "persona"), *s.memories] for s in sessions]

    rows = memory.score_extraction({"copy": CopyExtractor(), "half": Half()}, PETS[:1])
    assert list(rows["quoted"]) == [1, 1, 1, 0.5, 0.5, 0.5]


def test_a_reply_that_one_row_could_not_score_counts_in_no_rows_perplexity():
    written = pd.DataFrame(
        {"episode": "e", "reply": reply, "condition": name, "rouge1": 0.5, "tokens": 1}
        | {"loss": None if (name, reply) == ("cued", 3) else reply}
        for name in ("plain", "cued")
        for reply in (1, 2, 3)
    )
    pooled = memory.reply_means(written).query("metric == 'perplexity'")
    assert pooled["mean"].nunique() == 1 and list(pooled["n"]) == [2, 2]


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
    met = memory.arrivals(PETS[:1], PETS)
    assert [(a.own.memory.text, a.placebo.memory.text) for a in met] == [
        ("Ann has an old cat.", "Ann has an old dog."),
        ("Ann has a black cat.", "Ann has a black dog."),
    ]
    assert [(len(a.own.entries), a.own.entries == a.placebo.entries) for a in met] == [
        (1, True),
        (2, True),
    ]

    class LinksCats:
        def decide(self, cases):
            return [Decision("link" if "cat" in case.memory.text else "add") for case in cases]

    shares = memory.decide_arrivals({"u": LinksCats()}, met).groupby("condition")
    assert shares[list(memory.CHANGES)].mean().to_numpy().tolist() == [[1, 0, 0], [0, 0, 0]]


def test_tuning_on_banks_stops_the_updater_from_touching_them_for_a_stranger():
    met, usual = memory.arrivals(PETS, PETS), EntailmentUpdater()
    rows = memory.decide_arrivals({"usual": usual, "tuned": tuned_on_banks(usual, met)}, met)
    touched = rows[list(memory.CHANGES)].sum(axis=1).groupby(rows["condition"]).mean()
    assert touched["usual_placebo"] > touched["tuned_placebo"] == 0 < touched["tuned"]
    assert usual.related == 0.3 and tuned_on_banks(usual, []) is usual
