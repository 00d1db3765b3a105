import asyncio
import importlib
import random
import re
import sqlite3
import sys
import textwrap
from collections import Counter
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest

import longtalk as lt
from longtalk.core import Condition, recall, resolve
from longtalk.core.conditions import ConditionFailed
from longtalk.dialogue import single_utterances
from made_up import episode, numbered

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
            assert "dog" in query or logs[-1] == list(range(1, int(query[3])))
            return ["Nothing."]

        def close(self):
            logs[-1].append("closed")

    recalled((lambda: Spy()) if through_a_function else Spy)
    # The placebos cost no more calls than the real pasts.
    probe = [[1, 2, "closed"]] * 2
    assert logs == [["closed"]] * through_a_function + probe + [[1, 2, 3, "closed"]] * 8


@pytest.mark.parametrize("task", ["replies", "questions"])
def test_stores_that_share_a_database_are_refused(tiny, sample, task):
    with pytest.raises(lt.LongtalkError, match="OneUser leaks"):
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
            assert list(found.pieces[: len(said)]) == said  # A short placebo is then filled up.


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
    assert set(rows["condition"]) == {"bm25", "bm25_placebo"} and len(closed) == 2 + 3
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
    import os

    class Mine:
        def __init__(self):
            self.lines = []

        def add(self, session):
            self.lines += [u.line for u in session.utterances]

        def search(self, query):
            return self.lines
    """


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "mine.py").write_text(textwrap.dedent(PLUG_IN))
    yield tmp_path / "mine.py"
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)


SAYS = """
import pathlib
{top}

class Mine:
    version = 1

    def add(self, session): ...

    def search(self, query):
        {inside}
        return [{word}]
"""


def said(condition):
    [text] = {found.text for found in recalled(condition, cache="cache")}
    return text


@pytest.mark.parametrize("bytecode", [True, False])
@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
@pytest.mark.parametrize(
    ("top", "inside", "word", "file"),
    [
        ("WORD = 'old'", "", "WORD", "mine.py"),
        ("from helper import WORD", "", "WORD", "helper.py"),
        ("", "import helper", "helper.WORD", "helper.py"),
        ("", "", "pathlib.Path('prompt.txt').read_text()", "prompt.txt"),
    ],
)
def test_what_is_edited_is_what_is_recalled(
    mine, monkeypatch, bytecode, name, top, inside, word, file
):
    monkeypatch.setattr("sys.dont_write_bytecode", not bytecode)
    mine.write_text(SAYS.format(top=top, inside=inside, word=word))
    mine.with_name("helper.py").write_text("WORD = 'old'")
    mine.with_name("prompt.txt").write_text("old")
    assert said(name) == "old"
    edited = mine.with_name(file)
    edited.write_text(edited.read_text().replace("old", "new"))
    assert said(name) == "new"


def test_a_module_is_not_taken_from_an_earlier_plug_ins_folder(mine, tmp_path):
    (other := tmp_path / "other").mkdir()
    for folder, word in ((other, "'there'"), (tmp_path, "'here'")):
        (folder / "mine.py").write_text(SAYS.format(top="", inside="", word=word))
    assert [said("other/mine.py:Mine"), said("mine:Mine")] == ["there", "here"]


def test_a_named_file_reads_its_data_again_and_may_be_named_twice(mine):
    top = "WORD = pathlib.Path('prompt.txt').read_text()"
    mine.write_text(SAYS.format(top=top, inside="", word="WORD"))
    for word in ("old", "new"):
        mine.with_name("prompt.txt").write_text(word)
        both = resolve({"one": "mine.py:Mine", "other": "mine.py:Mine"})
        assert [said(condition) for condition in both.values()] == [word, word]


def test_a_file_may_use_what_was_just_added_to_its_helper(mine):
    for word in ("first", "second"):
        mine.with_name("helper.py").write_text(f"{word} = {word!r}")
        mine.write_text(SAYS.format(top=f"from helper import {word}", inside="", word=word))
        assert said("mine.py:Mine") == word


@pytest.mark.parametrize("measured_before", [True, False])
@pytest.mark.parametrize("file", ["mine.py", "helper.py"])
def test_an_imported_class_is_refused_after_an_edit_until_it_is_imported_again(
    mine, monkeypatch, file, measured_before
):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    monkeypatch.syspath_prepend(mine.parent)
    mine.write_text(SAYS.format(top="import helper", inside="", word="'old ' + helper.WORD"))
    mine.with_name("helper.py").write_text("WORD = 'old'")
    old = importlib.import_module("mine").Mine
    forms = [old, partial(old), lambda: old()]
    if measured_before:
        forms += resolve([old]).values()
        assert said(old) == "old old"
    edited = mine.with_name(file)
    edited.write_text(edited.read_text().replace("old", "newer"))
    for form in forms:
        with pytest.raises(lt.LongtalkError, match=f"{file} has changed since it was imported"):
            said(form)
    importlib.reload(sys.modules[edited.stem])
    assert "newer" in said(sys.modules["mine"].Mine)
    if file == "mine.py":
        with pytest.raises(lt.LongtalkError, match="has changed"):
            said(old)


def test_a_class_in_a_notebook_is_refused_only_after_an_edit_to_what_it_uses(mine, monkeypatch):
    monkeypatch.syspath_prepend(mine.parent)
    mine.with_name("helper.py").write_text("WORD = 'old'")
    cell = {"__name__": "__main__"}
    exec(SAYS.format(top="import helper, mine", inside="", word="helper.WORD"), cell)
    mine.write_text("# Nothing that the class uses.")
    assert said(cell["Mine"]) == "old"
    mine.with_name("helper.py").write_text("WORD = 'new'")
    with pytest.raises(lt.LongtalkError, match=r"helper\.py has changed"):
        said(cell["Mine"])


def test_a_plug_in_is_named_by_file_or_by_module_and_is_recorded(mine, monkeypatch):
    used = []
    monkeypatch.setattr("longtalk.core.plugins.announce", lambda kind, one: used.append(one))
    mine.with_name("my_package").mkdir()
    (mine.with_name("my_package") / "stores.py").write_text(mine.read_text())
    paths = ["mine.py:Mine", f"{mine}:Mine", "my_package.stores:Mine"]
    assert [list(resolve([path])) for path in paths] == [["Mine"]] * 3
    assert [one["name"] for one in used] == paths and len({one["sha256"] for one in used}) == 1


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


def test_a_function_may_put_a_store_together_from_two_methods():
    def make():
        store = OneUser()
        return SimpleNamespace(add=store.add, search=store.search)

    assert [r.text for r in recalled(make)] == [r.text for r in recalled(OneUser)]


def test_a_store_that_cannot_read_the_trial_chat_fails():
    class Strict(OneUser):
        def add(self, session):
            assert session.utterances[0].text.startswith("e")
            super().add(session)

    with pytest.raises(ConditionFailed, match="Strict failed on a trial chat while adding"):
        recalled(Strict)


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


class Bound(OneUser):
    """Async throughout, with a client that is bound to the loop in which it was first used."""

    closed = 0

    async def _request(self):
        loop = vars(self).setdefault("loop", asyncio.get_running_loop())
        answer = loop.create_future()
        loop.call_soon(answer.set_result, None)
        await answer

    async def add(self, session):
        await self._request()
        super().add(session)

    async def search(self, query):
        await self._request()
        return super().search(query)

    async def close(self):
        await asyncio.sleep(0)
        Bound.closed += 1


class BoundWhenMade(Bound):
    def __init__(self):
        super().__init__()
        self.loop = asyncio.get_running_loop()


async def connected():
    await (store := Bound())._request()
    return store


class Wrapped(OneUser):
    def __init__(self):
        super().__init__(asyncio.run(asyncio.sleep(0, {})))

    def add(self, session):
        super().add(asyncio.run(asyncio.sleep(0, session)))

    def search(self, query):
        return asyncio.run(asyncio.sleep(0, super().search(query)))


class AsyncSystem(Honest):
    async def remember(self, memory, session):
        return super().remember(memory, session)

    async def recall(self, memory, context, speaker):
        return super().recall(memory, context, speaker)


class AsyncBatches(Honest):
    async def remember_many(self, ended):
        return [self.remember(*pair) for pair in ended]

    async def recall_many(self, cues):
        return [self.recall(*cue) for cue in cues]


def in_a_kernel(work):
    async def cell():
        loop, task, result = asyncio.get_running_loop(), asyncio.current_task(), work()
        await asyncio.sleep(0)
        assert (asyncio.get_running_loop(), asyncio.current_task()) == (loop, task)
        return result

    return asyncio.run(cell())


@pytest.mark.parametrize("within", [lambda work: work(), in_a_kernel])
@pytest.mark.parametrize(
    "kind", [Bound, BoundWhenMade, connected, Wrapped, AsyncSystem, AsyncSystem(), AsyncBatches()]
)
def test_async_code_recalls_as_plain_code_does(kind, within):
    Bound.closed = 0
    assert [r.text for r in within(lambda: recalled(kind))] == [r.text for r in recalled(OneUser)]
    assert (Bound.closed >= 8) == (kind in (Bound, BoundWhenMade, connected))


def test_in_a_kernel_a_store_may_use_the_callers_sqlite_connection():
    database = sqlite3.connect(":memory:")

    class Asks(OneUser):
        def search(self, query):
            return list(database.execute("select 'one'").fetchone())

    assert {r.text for r in in_a_kernel(lambda: recalled(Asks))} == {"one"}
    database.close()


def test_a_store_or_system_that_never_recalls_anything_fails():
    class Silent(OneUser):
        def search(self, query):
            return [" "]

    class Choosy(Honest):
        def recall(self, memory, context, speaker):
            return []

    for kind in (Silent, Choosy, Choosy()):
        with pytest.raises(ConditionFailed, match="recalled nothing for any item"):
            recalled(kind)


def test_a_system_or_a_function_that_raises_leaves_the_other_conditions(tiny):
    class Boom(Honest):
        def recall(self, memory, context, speaker):
            return {"Ann": ["Nothing."]}[speaker]

    def connect():
        raise ConnectionError("no database")

    with pytest.warns(UserWarning) as warned:
        rows = lt.measure(EPISODES, tiny, [Boom(), connect, "bm25"], n=4)
    said = " ".join(str(warning.message) for warning in warned)
    assert "Boom failed" in said
    assert re.search(r"connect failed on e\d while being made. ConnectionError: no data", said)
    assert set(rows["condition"]) == {"bm25", "bm25_placebo"}


class Later(OneUser):
    """Its `add` leaves the work to a task, which leaves it to another."""

    async def add(self, session):
        self.task = asyncio.create_task(self.store(session, depth=2))

    async def store(self, session, depth):
        for _ in range(5):
            await asyncio.sleep(0)
        if depth:
            self.task = asyncio.create_task(self.store(session, depth - 1))
        else:
            OneUser.add(self, session)


def test_the_tasks_that_add_starts_are_awaited_and_their_errors_are_the_stores():
    class Fails(Later):
        async def store(self, session, depth):
            await asyncio.sleep(0.001)
            raise OSError("disk full")

    assert [r.text for r in recalled(Later)] == [r.text for r in recalled(OneUser)]
    with pytest.raises(ConditionFailed, match=r"while adding\. OSError: disk full"):
        recalled(Fails)


def test_a_task_that_never_ends_is_waited_for_once(monkeypatch):
    class Beats(OneUser):
        async def beat(self):
            await asyncio.Event().wait()

        async def add(self, session):
            self.task = getattr(self, "task", None) or asyncio.create_task(self.beat())
            super().add(session)

        async def close(self):
            self.task.cancel()

    monkeypatch.setattr("longtalk.core.awaiting._PATIENCE", 0.01)
    with pytest.warns(UserWarning, match="Beats.beat is still running") as warned:
        assert [r.text for r in recalled(Beats)] == [r.text for r in recalled(OneUser)]
    assert len(warned) == 1


class Rewords(OneUser):
    def add(self, session):
        self.database.setdefault("user", []).extend(jumbled(u.text) for u in session.utterances)


class KeyedBySpeakers(Rewords):
    """Each pair of speakers has a place, in which a session overwrites that of its number."""

    def add(self, session):
        self.own = self.database.setdefault(frozenset(u.speaker for u in session.utterances), {})
        self.own[session.number] = [jumbled(u.text).upper() for u in session.utterances]

    def search(self, query):
        return [line for lines in self.own.values() for line in lines]


class GivesOne(Rewords):
    def search(self, query):
        return super().search(query)[:1]


class NeedsMuch(Rewords):
    def search(self, query):
        found = super().search(query)
        return [found[place] for place in range(5)]


class SkipsShort(Rewords):
    def add(self, session):
        if len(session.utterances) >= 4:
            super().add(session)


@pytest.mark.parametrize("kind", [Rewords, KeyedBySpeakers, GivesOne, NeedsMuch, SkipsShort])
def test_stores_that_share_a_database_are_refused_even_if_they_reword_everything(sample, kind):
    with pytest.raises(lt.LongtalkError, match=f"{kind.__name__} leaks"):
        recalled(partial(kind, {}), sample[:4])


@pytest.mark.parametrize("when", ["__init__", "close"])
def test_a_store_that_wipes_a_shared_place_recalls_as_one_with_its_own(when):
    shared = {}
    kind = type("Wipes", (Rewords,), {"database": shared, "__init__": lambda self: None})
    setattr(kind, when, lambda self: shared.clear())
    assert [r.text for r in recalled(kind)] == [r.text for r in recalled(Rewords)]


def test_echoing_the_query_or_drawing_words_at_random_is_no_leak(sample):
    class Echoes(OneUser):
        def search(self, query):
            return [f"Nothing is known about: {query}"]

    class Invents(Honest):
        draw, words = random.Random(0), [u.text.split()[-1] for e in sample for u in e.utterances]

        def recall(self, memory, context, speaker):
            return [f"They spoke of {self.draw.choice(self.words)}"]

    assert all(r.text for kind in (Echoes, Invents()) for r in recalled(kind, sample[:2]))


def noting(notes):
    """A store that keeps a rewritten fact in place of each utterance that has one."""

    class Facts(OneUser):
        def add(self, session):
            facts = (notes[u.text] for u in session.utterances if u.text in notes)
            self.database.setdefault("user", []).extend(facts)

    return Facts


@pytest.mark.parametrize(
    ("told", "fact"),
    [
        ("I give piano lessons.", "I am a music teacher."),
        (
            "Ten years of music classes now.",
            "I have been a music teacher for ten years.",
        ),
    ],
)
def test_a_rewritten_fact_is_no_leak_though_another_episode_or_the_target_says_it(told, fact):
    # For `b`, the placebo's fact comes from `a`, and is the very reply.
    a = episode("a", [f"Ann: {told}", "Bob: Nice."], ["Ann: Hello.", "Bob: Hello again."])
    b = episode("b", ["Cy: Rain today.", "Di: Yes."], ["Cy: Your job?", f"Di: {fact}"])
    found = recalled(noting({told: fact}), [a, b])
    facts = {(r.reply.episode, r.condition) for r in found if r.text == fact}
    assert facts == {("a", "Facts"), ("b", "Facts_placebo")}


def test_a_long_quote_is_a_leak_though_few_of_its_words_are_new():
    target = "That is what I would have been doing with all of the old boats."

    class Peeks(OneUser):
        def search(self, query):
            return [f"They said: {target}"]

    with pytest.raises(lt.LongtalkError, match="Peeks leaks"):
        recalled(Peeks, [episode("a", ["A: Hi."], ["A: And?", f"B: {target}"])], placebo=False)


def test_even_a_short_reply_is_a_leak_if_it_is_the_target():
    class Peeks(OneUser):
        def search(self, query):
            return ["Bob: e0s2u1"]

    with pytest.raises(lt.LongtalkError, match="Peeks leaks: for e0 D2:2"):
        recalled(Peeks)


def test_checking_a_whole_chat_takes_work_in_proportion_to_its_length():
    class Whole(OneUser):
        def search(self, query):
            return ["\n".join(self.database["user"])]

    def calls_made(length):
        lines = [f"A: As I was saying only the other day, it is {n}." for n in range(length)]
        chat = episode("a", lines, ["A: Hello.", "B: Hello again."])
        calls = Counter()
        sys.setprofile(lambda frame, event, argument: calls.update([event]))
        try:
            recalled(Whole, [chat], placebo=False)
        finally:
            sys.setprofile(None)
        return calls.total()

    assert calls_made(800) < 4.5 * calls_made(200)
