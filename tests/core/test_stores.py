import re
import sys
import textwrap
from functools import partial
from itertools import pairwise

import pytest

import longtalk as lt
from longtalk.core import Condition, recall, resolve
from longtalk.core.plugins import plugins_used
from longtalk.dialogue import single_utterances
from made_up import numbered

pytestmark = pytest.mark.filterwarnings("ignore:Where there are fewer")
EPISODES = [numbered(f"e{i}", 3, 4, 2, 3) for i in range(4)]


def best_first(lines, query):
    words = set(query.split())
    return sorted(lines, key=lambda line: -len(words & set(line.split())))


class OneUser:
    """As mem0 and Zep are wrapped: all that it is given goes under one user id."""

    def __init__(self, database=None):
        self.database = {} if database is None else database

    def add(self, session):
        self.database.setdefault("user", []).extend(u.line for u in session.utterances)

    def search(self, query):
        return best_first(self.database["user"], query)


class Honest:
    def remember(self, memory, session):
        return [*(memory or []), *(u.line for u in session.utterances)]

    def recall(self, memory, context, speaker):
        return best_first(memory, context[-1].content)[:1]


def recalled(condition, episodes=EPISODES, **settings):
    setup = lt.Setup(**settings)
    return recall(lt.sample_replies(episodes), resolve([condition], setup), setup, episodes)


def test_a_store_under_one_user_id_gets_the_honest_score(tiny, sample):
    rows = lt.measure(sample, tiny, [OneUser, Honest()], n=24, max_context=1)
    pi = rows.pivot(index=["episode", "reply"], columns="condition", values="pi")
    assert pi["OneUser"].equals(pi["Honest"]) and pi["OneUser_placebo"].equals(pi["Honest_placebo"])


@pytest.mark.parametrize("through_a_function", [False, True])
def test_a_store_is_made_afresh_fed_in_order_asked_on_the_past_and_closed(through_a_function):
    logs = []

    class Spy:
        def __init__(self):
            assert all(log[-1] == "closed" for log in logs)
            logs.append([])

        def add(self, session):
            logs[-1].append(session.number)

        def search(self, query):
            # A query says which session it is from.
            assert logs[-1] == list(range(1, int(query[3])))
            return []

        def close(self):
            logs[-1].append("closed")

    recalled((lambda: Spy()) if through_a_function else Spy)
    # The placebos cost no more calls than the real pasts.
    assert logs == [["closed"]] * through_a_function + [[1, 2, 3, "closed"]] * 8


@pytest.mark.parametrize("task", ["replies", "questions"])
def test_stores_that_share_a_database_are_refused(tiny, sample, task):
    with pytest.raises(lt.LongtalkError, match=r"OneUser leaks: .* utterance D\d"):
        lt.measure(sample, tiny, [partial(OneUser, {})], task=task, n=16)


class KeepsNotes:
    def __init__(self, reword=str):
        self.notes, self.reword = [], reword

    def remember(self, memory, session):
        self.notes += [self.reword(u.text) for u in session.utterances]
        return "user"

    def recall(self, memory, context, speaker):
        return self.notes


def jumbled(text):
    return " ".join(sorted(text.split()))


@pytest.mark.parametrize("reword", [str, jumbled])
def test_a_system_that_keeps_its_notes_in_itself_is_refused_even_if_it_rewords_them(sample, reword):
    with pytest.raises(lt.LongtalkError, match="KeepsNotes leaks"):
        recalled(KeepsNotes(reword), sample[:4])


def test_the_same_system_is_honest_as_a_class_or_if_it_starts_clean(sample):
    class StartsClean(KeepsNotes):
        def remember(self, memory, session):
            self.notes = self.notes if memory else []
            return super().remember(memory, session)

    for system in (KeepsNotes, StartsClean()):
        for found in recalled(system, sample[:4]):
            said = [u.text for s in found.reply.past for u in s.utterances]
            assert list(found.notes[: len(said)]) == said  # A short placebo is then filled up.


@pytest.mark.parametrize("ahead", [0, 1])
def test_quoting_the_target_or_later_text_is_an_error_however_it_is_set(sample, ahead):
    reply = next(r for r in sample[0].replies() if len(r.utterance.text) > 60)
    quoted = sample[0].sessions[reply.session - 1 + ahead].utterances[reply.position].text

    class Peeks(OneUser):
        def search(self, query):
            return ["Nothing here.", f"[1 May] they said: {quoted.upper()}!"]

    with pytest.raises(lt.LongtalkError, match="Peeks leaks"):
        recall([reply], resolve([Peeks]), lt.Setup(placebo=False), sample)


def test_a_store_that_raises_is_named_and_closed_and_the_others_are_kept(tiny):
    closed = []

    class Fragile(OneUser):
        def search(self, query):
            return 1 / (not query.startswith("e2")) * 0 or []

        def close(self):
            closed.append(self)

    cause = "Fragile failed on e2 while searching. ZeroDivisionError"
    with pytest.warns(UserWarning, match=cause):
        rows = lt.measure(EPISODES, tiny, [Fragile, "bm25"])
    assert set(rows["condition"]) == {"bm25", "bm25_placebo"} and len(closed) == 3
    with pytest.raises(lt.LongtalkError, match=cause):
        lt.measure(EPISODES, tiny, [Fragile])


@pytest.mark.parametrize("answer", ["text", None, [{"memory": "text"}]])
def test_a_search_must_give_a_list_of_texts(answer):
    class Odd(OneUser):
        def search(self, query):
            return answer

    with pytest.raises(lt.LongtalkError, match=r"Odd\.search must give a list of texts"):
        recalled(Odd)


PLUG_IN = """
    import os, pathlib

    class Mine:
        def __init__(self):
            self.lines = []

        def add(self, session):
            if session.utterances[0].text == os.getenv("DIE_AT"):
                raise KeyboardInterrupt
            with pathlib.Path("fed").open("a") as log:
                log.write(session.utterances[0].text + " ")
            self.lines += [u.line for u in session.utterances]

        def search(self, query):
            return self.lines
    """


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "mine.py").write_text(textwrap.dedent(PLUG_IN))
    return tmp_path / "mine.py"


def test_a_killed_run_resumes_at_the_conversation_in_hand_and_an_edit_starts_anew(
    mine, monkeypatch
):
    def fed():
        log = mine.with_name("fed")
        log.write_text("")
        found = recalled("mine.py:Mine", cache=mine.with_name("cache"), placebo=False)
        return found, {text[:2] for text in log.read_text().split()}

    monkeypatch.setenv("DIE_AT", "e2s2u0")
    with pytest.raises(KeyboardInterrupt):
        fed()
    monkeypatch.delenv("DIE_AT")
    with pytest.warns(UserWarning, match=r"2 conversation\(s\) come from the cache"):
        resumed, episodes = fed()
    assert episodes == {"e2", "e3"} and resumed == recalled(
        "mine.py:Mine", cache=False, placebo=False
    )
    mine.write_text(mine.read_text().replace("return self.lines", "return self.lines[::-1]"))
    edited, episodes = fed()
    assert len(episodes) == 4 and edited != resumed


@pytest.mark.filterwarnings("ignore:.*come from the cache")
def test_a_class_in_a_notebook_is_cached_only_under_a_version(tmp_path):
    made = []

    class Counted(OneUser):
        def __init__(self):
            super().__init__()
            made.append(self)

    counts = []
    for version in (None, None, 1, 1, 2):
        Counted.version = version
        recalled(Counted, cache=tmp_path / "cache")
        counts.append(len(made))
    assert counts == [8, 16, 24, 24, 32]


def test_a_plug_in_is_named_by_file_or_by_module_and_is_recorded(mine):
    mine.with_name("my_package").mkdir()
    (mine.with_name("my_package") / "stores.py").write_text(mine.read_text())
    paths = ["mine.py:Mine", f"{mine}:Mine", "my_package.stores:Mine"]
    assert [list(resolve([path])) for path in paths] == [["Mine"]] * 3
    assert len({p["sha256"] for p in plugins_used() if p["name"] in paths}) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mine.py:Min", "Did you mean 'Mine'"),
        ("mien.py:Mine", "no file mien.py in"),
        ("mine.py:os", "is no condition"),
        ("no.such:Thing", "No module named 'no'"),
        ("broken.py:Mine", "broken.py:Mine cannot be loaded. SyntaxError"),
    ],
)
def test_a_wrong_plug_in_is_named(mine, name, cause):
    mine.with_name("broken.py").write_text("class Mine(")
    with pytest.raises(lt.LongtalkError, match=cause):
        resolve([name])


def test_two_functions_that_make_one_versioned_class_do_not_share_recalls(tmp_path):
    class Says(OneUser):
        version = 1

        def search(self, query):
            return [self.database]

        def add(self, session): ...

    for make in (lambda word: lambda: Says(word), lambda word: partial(Says, word)):
        for word in ("one", "two"):
            assert {r.text for r in recalled(make(word), cache=tmp_path / "cache")} == {word}


def test_a_store_that_reads_the_setup_is_cached_under_it(tmp_path):
    class Seeded(OneUser):
        version = 1

        def __init__(self, setup):
            self.seed, self.database = setup.seed, {}

        def search(self, query):
            return [str(self.seed)]

    for seed in (0, 1):
        assert {r.text for r in recalled(Seeded, seed=seed, cache=tmp_path / "c")} == {str(seed)}


@pytest.mark.parametrize("name", ["edited:Mine", "derived.py:Derived"])
def test_a_module_that_was_edited_after_its_import_is_refused(mine, monkeypatch, name):
    monkeypatch.delitem(sys.modules, "edited", raising=False)
    module = mine.rename("edited.py")
    mine.with_name("derived.py").write_text("from edited import Mine\nclass Derived(Mine): ...")
    recalled(name, cache=False)
    module.write_text(module.read_text() + "\n# changed")
    with pytest.raises(lt.LongtalkError, match=r"edited\.py has changed since it was imported"):
        recalled(name, cache=False)


def test_a_store_cannot_tell_its_placebo_by_the_ids():
    class Ids(OneUser):
        def add(self, session):
            self.database.setdefault("user", []).extend(u.id for u in session.utterances)

    found = recalled(Ids)
    assert [r.text for r in found[::2]] == [r.text for r in found[1::2]]


def test_a_condition_that_recalls_turns_of_the_future_is_refused(sample):
    class Indexed(Condition):
        name = "indexed"

        def recall(self, item):
            whole = next(episode for episode in sample if episode.id == item.episode)
            return single_utterances(whole.sessions[::-1], item.episode)

    with pytest.raises(lt.LongtalkError, match="indexed leaks"):
        recalled(Indexed(), sample)


def test_a_system_that_keeps_reworded_answers_in_itself_is_refused_on_its_first_use():
    class Keeps:
        def __init__(self):
            self.answers = {}

        def remember(self, memory, session):
            for cue, answer in pairwise(session.utterances):
                self.answers.setdefault(cue.text, answer.text[::-1])
            return True

        def recall(self, memory, context, speaker):
            return [self.answers.get(context[-1].text, "nothing")]

    with pytest.raises(lt.LongtalkError, match="Keeps leaks"):
        recalled(Keeps())


def test_a_store_of_sentences_is_not_taken_for_a_leak(locomo):
    class Sentences(OneUser):
        def add(self, session):
            said = ((u.speaker, re.split(r"(?<=[.!?]) ", u.text)) for u in session.utterances)
            self.database[session.number] = [f"{who}: {s}" for who, own in said for s in own]

        def search(self, query):
            return [line for lines in self.database.values() for line in lines if len(line) < 40]

    items, setup = lt.sample_questions(locomo, 10), lt.Setup()
    assert len(recall(items, resolve([Sentences]), setup, locomo)) == 20
