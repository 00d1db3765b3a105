from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk import memory
from longtalk.dialogue import Memory, Session
from longtalk.errors import LongtalkWarning
from longtalk.memory import Bank, Choice
from longtalk.memory.extract import extraction_examples
from longtalk.memory.selectors import selection_example
from longtalk.memory.systems import WORDS
from longtalk.memory.update import update
from longtalk.retrieval import Dense
from made_up import Scripted, episode
from servers import INSTRUCT

[SESSION] = episode("e", ["Ann: I nurse.", "Bob (Jr.): How is the cat?"]).sessions
TEXTS = ["Ann has a cat called Miso.", "Ann works as a nurse.", "Ann lives in Oslo."]
POOL = [Memory(text, "persona", "Ann") for text in TEXTS]
CHOICE = Choice(SESSION.utterances, "Ann", POOL)
BANK = update([(Bank(), Session(1, (), memories=POOL))], None)[0]
quiet = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


@pytest.fixture(scope="module")
def encoder():
    return Dense()


@pytest.fixture(scope="module")
def entailment(encoder):
    return memory.EntailmentUpdater(encoder)


@pytest.mark.parametrize("span", [None, 4])
def test_an_extractor_that_says_what_it_was_taught_gives_the_gold(sample, span):
    sessions = sample[0].sessions
    taught = {
        p.body: lt.Decoding(stop=["\nend"]).cut(a) for p, a in extraction_examples(sessions, span)
    }
    extractor = memory.PromptedExtractor(Scripted(taught.get), span=span)
    for session, found in zip(sessions, extractor.extract(sessions), strict=True):
        gold = {m.text: m for m in session.memories}
        assert {m.text: (m.kind, m.owner) for m in found} == {
            text: (m.kind, m.owner) for text, m in gold.items()
        }
        assert all(set(m.evidence) & set(gold[m.text].evidence) for m in found)
    assert extractor.unreadable == 0


def test_an_extractor_keeps_the_readable_lines_and_counts_the_answer():
    answer = (
        "- **Persona of ann:** Ann is a nurse.\nevent of Bob (Jr.): Bob asks after a cat.\n"
        "shared memory: none\npersona of Cy: Cy is unknown.\nmutual event: They were cut o"
    )
    extractor = memory.PromptedExtractor(Scripted(answer))
    with pytest.warns(LongtalkWarning, match="cannot read"):
        [found] = extractor.extract([SESSION])
    assert [(m.kind, m.owner) for m in found] == [
        ("persona", "Ann"),
        ("personal_event", "Bob (Jr.)"),
    ]
    assert (extractor.asked, extractor.unreadable) == (1, 1)


@quiet
@pytest.mark.parametrize("answer", ["", "Sure! Here you go.", "I nurse."])
def test_an_unreadable_extraction_leaves_the_bank_as_it_was(answer):
    extractor = memory.PromptedExtractor(Scripted(answer))
    system = memory.Framework(extractor, None, None)
    assert system.remember(BANK, SESSION) == BANK and extractor.unreadable == 1


@pytest.mark.parametrize("text", ["None mentioned.", "N/A", "(none)", "There is no mutual event."])
def test_a_heading_with_nothing_under_it_is_no_memory(text):
    extractor = memory.PromptedExtractor(Scripted(f"mutual event: {text}"))
    assert extractor.extract([SESSION]) == [[]] and extractor.unreadable == 0


@pytest.mark.parametrize("answer", ["[1, 3]", "Memories 1 and 3.", "1\n3", "3, 1,"])
def test_a_selector_reads_a_list_as_chat_models_write_it(answer):
    [plain], [other] = (
        memory.PromptedSelector(Scripted(a)).select([CHOICE]) for a in ("1, 3", answer)
    )
    assert len(plain) == 2 and set(plain) == set(other)


@pytest.mark.parametrize("answer", ["Add.", "add (nothing is like it)", "duplicate 1: it is there"])
def test_an_updater_may_give_its_reason(encoder, answer):
    bank = updated(memory.PromptedUpdater(Scripted(answer), encoder=encoder), "Ann sails.")
    assert answer.lower().startswith(bank.log[-1].operation)


def test_a_summary_keeps_its_titles_and_loses_its_preamble():
    text = "Mr. Smith met Dr. Jones. Mr. Brown left Dr. Jones. Mr. Brown cried."
    assert memory.Summariser(Scripted(f"Sure! Here it is:\n\n{text}")).summarise([SESSION]) == [
        text
    ]


def test_a_summary_loses_its_repeats_and_its_cut_end_but_nothing_before_a_dash():
    answer = "Ann rows - she loves it. Bob swims. Bob swims. Ann has - a c"
    [summary] = memory.Summariser(Scripted(answer)).summarise([SESSION])
    assert summary == "Ann rows she loves it. Bob swims."


def test_only_an_untrained_model_is_given_the_explanation():
    models = {trained: Scripted("none") for trained in (None, True)}
    for trained, model in models.items():
        memory.PromptedExtractor(model, trained).extract([SESSION])
    assert "shared memory" in models[None].prompts[0].header
    assert models[True].prompts == [prompt for prompt, _ in extraction_examples([SESSION])]


@pytest.mark.parametrize("right", [[], [0], [2, 1]])
def test_a_selector_that_says_what_it_was_taught_gives_the_places(right):
    prompt, answer = selection_example(CHOICE, right)
    model = Scripted(answer.strip())
    assert sorted(memory.PromptedSelector(model, True).select([CHOICE])[0]) == sorted(right)
    assert model.prompts == [prompt]


@quiet
@pytest.mark.parametrize("answer", ["", "0", "4", "1, 9", "not 2", "1-3", "1.5"])
def test_an_unreadable_selection_is_nothing_and_is_counted(answer):
    selector = memory.PromptedSelector(Scripted(answer))
    assert selector.select([CHOICE, CHOICE._replace(pool=[])]) == [[], []]
    assert (selector.asked, selector.unreadable) == (1, 1)


def test_the_pool_is_shuffled(sample):
    choices = [CHOICE._replace(context=[u]) for u in sample[0].utterances[:20]]
    assert {p[0] for p in memory.PromptedSelector(Scripted("1")).select(choices)} == {0, 1, 2}


def updated(updater, text, kind="persona", owner="Ann"):
    return update([(BANK, Session(2, (), memories=[Memory(text, kind, owner)]))], updater)[0]


@pytest.mark.parametrize(
    ("text", "operation", "target"),
    [
        ("Ann owns a cat.", "duplicate", 0),
        ("Ann lives in Bergen, and left Oslo for good.", "revise", 2),
        ("Ann took her cat Miso to the vet.", "link", 0),
        ("Ann collects stamps.", "add", None),
    ],
)
def test_the_entailment_updater_does_each_operation_and_keeps_every_old_word(
    entailment, text, operation, target
):
    bank = updated(entailment, text)
    assert (bank.log[-1].operation, bank.log[-1].target) == (operation, target)
    assert all(any(old in entry.text for entry in bank.active) for old in TEXTS)


def test_one_persons_memory_never_changes_anothers(entailment):
    assert updated(entailment, "Ann does not live in Oslo.", owner="Bob").active[:3] == BANK.active


def test_a_mutual_event_becomes_shared_unless_memories_only_accumulate(entailment):
    event = "Ann and Bob bake bread.", "mutual_event", None
    kinds = [updated(updater, *event).active[-1].kind for updater in (entailment, None)]
    assert kinds == ["shared_memory", "mutual_event"]


@quiet
def test_pruning_is_optional_and_logged(encoder):
    for prune in (False, True):
        updater = memory.PromptedUpdater(Scripted("prune"), encoder=encoder, prune=prune)
        change = updated(updater, "Ann mentions something.").log[-1]
        assert (change.operation == "prune") == prune
        assert change.text == "Ann mentions something."


def test_a_prompted_updaters_number_is_that_of_the_list_it_was_shown(encoder):
    model = Scripted("Revise 1: Ann has moved from Oslo to Rome.")
    bank = updated(memory.PromptedUpdater(model, encoder=encoder), "Ann no longer lives in Oslo.")
    assert "1. Ann lives in Oslo." in model.prompts[0].body
    assert [e.text for e in bank.active] == [*TEXTS[:2], "Ann has moved from Oslo to Rome."]


@quiet
@pytest.mark.parametrize("answer", ["", "revise 4: Gone.", "revise 1", "link 1: Cut o", "added?"])
def test_an_unreadable_update_leaves_the_entries_as_they_were(encoder, answer):
    updater = memory.PromptedUpdater(Scripted(answer), encoder=encoder)
    assert updated(updater, "Ann sails.").entries == BANK.entries and updater.unreadable == 1


@quiet
def test_a_teacher_passes_on_its_readable_answers_alone(encoder, sample):
    model = Scripted(lambda body: "duplicate 1" if len(body) % 2 else "Hmm")
    teacher = memory.PromptedUpdater(model, encoder=encoder)
    lessons = list(teacher.teach(sample[:1]))
    assert {answer for _, answer in lessons} == {" duplicate 1"}
    assert 0 < len(lessons) == teacher.asked - teacher.unreadable < teacher.asked


@quiet
@given(
    st.text()
    | st.from_regex(r"(link|revise|duplicate|event of Ann:)? ?\d*:? ?.{0,9}", fullmatch=True)
)
def test_no_answer_breaks_a_module_or_takes_two_memories_away(encoder, answer):
    model = Scripted(answer)
    assert all(m.text for m in memory.PromptedExtractor(model).extract([SESSION])[0])
    assert set(memory.PromptedSelector(model).select([CHOICE])[0]) <= {0, 1, 2}
    bank = updated(memory.PromptedUpdater(model, encoder=encoder), "Ann sails.")
    assert len(set(BANK.active) - set(bank.active)) <= 1


def test_the_prompted_baselines_rewrite_what_their_papers_say(sample):
    model = Scripted(lambda body: f"Text {len(model.prompts)}. And a cut")
    summariser, past = memory.Summariser(model), sample[0].sessions[:2]
    assert reduce(memory.Comedy(summariser).remember, past, None).active[0].text == "Text 4."
    assert model.prompts[-1].body.split() == ["Text", "1.", "Text", "3."]
    assert reduce(memory.Rsum(summariser).remember, past, None).active[0].text == "Text 6."
    assert model.prompts[-1].body.startswith("Memory: Text 5.")
    assert past[1].utterances[0].line in model.prompts[-1].body


@pytest.mark.parametrize("system", [memory.Comedy, memory.Rsum])
def test_a_stand_in_says_so_and_keeps_within_its_words(sample, system):
    sessions = [session for episode in sample[:2] for session in episode.sessions]
    gold = {session.utterances[0].line: session.summary for session in sessions}
    stand_in = system(memory.Summariser(Scripted(lambda body: gold[body.split("\n")[0]]), True))
    bank = reduce(stand_in.remember, sessions, None)
    [digest] = bank.active
    assert bank.without(digest.id).log == ()
    assert stand_in.name.endswith("_stand_in") and WORDS / 2 < len(digest.text.split()) <= WORDS


@quiet
@pytest.mark.parametrize("system", [memory.Comedy, memory.Rsum])
def test_an_unreadable_summary_leaves_the_old_one(system):
    old = system(memory.Summariser(Scripted("Ann sails."))).remember(None, SESSION)
    new = system(memory.Summariser(Scripted(""))).remember(old, SESSION)
    assert new.active == old.active and [entry.text for entry in old.active] == ["Ann sails."]


@quiet
def test_a_module_asks_a_real_server_and_a_local_chat_model(served):
    models = lt.Endpoint(INSTRUCT, served), lt.LanguageModel(INSTRUCT, chat=True)
    selectors = [memory.PromptedSelector(model) for model in models]
    for selector in selectors:
        assert set(selector.select([CHOICE])[0]) <= {0, 1, 2} and selector.asked == 1
