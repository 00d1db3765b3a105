from dataclasses import replace

import pytest

import longtalk as lt
from longtalk.core import recall, resolve
from longtalk.retrieval import Dense, Hybrid
from made_up import numbered

TALK = numbered("e", 4, 3, 2)


class Lines:
    closed = 0

    def __init__(self):
        self.lines = []

    def add(self, session):
        self.lines += [u.line for u in session.utterances]

    def search(self, query):
        return sorted(self.lines, key=lambda line: -len(set(query.split()) & set(line.split())))

    def close(self):
        Lines.closed += 1


class Openings:
    def remember(self, memory, session):
        return [*(memory or []), session.utterances[0].line]

    def recall(self, memory, context, speaker):
        return memory


def filled(condition, sessions, **settings):
    store = lt.store(condition, **settings)
    for session in sessions:
        store.add(session)
    return store


@pytest.mark.parametrize("limit", [{}, {"k": 3}, {"budget": 40}])
def test_a_store_recalls_what_measure_does_after_each_session(sample, tiny, tiny_encoder, limit):
    talk, setup = sample[0], lt.Setup(lm=tiny, placebo=False, **limit).completed()
    items = [*lt.sample_replies([talk], 6), *lt.sample_questions([talk], 2)]
    for given in ("none", "history", "random", "bm25", Hybrid(tiny_encoder), Lines, Openings()):
        store = lt.store(given, setup)
        for wanted in recall(items, resolve([given], setup), setup, [talk]):
            for session in wanted.reply.past[len(store.sessions) :]:
                store.add(session)
            found = store.recall(replace(wanted.reply, past=()))
            assert (found.text, found.pieces) == (wanted.text, wanted.pieces)


def test_search_gives_the_texts_of_a_question_or_of_a_reply(sample):
    talk, setup = sample[0], lt.Setup(k=4, placebo=False)
    items = [*lt.sample_questions([talk], 1), list(talk.replies())[-1]]
    question, reply = recall(items, resolve(["bm25"]), setup, [talk])
    store = filled("bm25", talk.sessions)
    found = store.search(items[0].context[-1].text)
    assert len(found) == len(talk.utterances) and "\n".join(found[:4]) == question.text
    store = filled("bm25", talk.sessions[:-1], k=4)
    found = store.search(items[1].context[-1].content, items[1].utterance.speaker)
    assert len(found) == 4 and all(map(str.endswith, found, [t.text for t in reply.turns]))
    assert lt.store("hybrid").search("Anything?") == lt.store(Lines).search("Anything?") == []


def test_nothing_is_embedded_twice_or_on_the_path_of_a_search(tiny_encoder, tmp_path, monkeypatch):
    embedded, encode = [], Dense._encode
    monkeypatch.setattr(Dense, "_encode", lambda s, t, q: embedded.append(t) or encode(s, t, q))
    store = filled(Hybrid(tiny_encoder, cache=tmp_path / "c"), TALK.sessions, repliers=["Bob"])
    assert [{text[5:9] for text in own} for own in embedded] == [{"es1u"}, {"es2u"}, {"es3u"}]
    found = store.search("es2u1", "Bob")
    resumed = lt.store(Hybrid(tiny_encoder, cache=tmp_path / "c"), repliers=["Bob"])
    resumed.restore(TALK.sessions)
    assert resumed.search("es2u1", "Bob") == found and embedded[3:] == [["es2u1"]]


@pytest.mark.parametrize("given", ["bm25", Lines, Openings()])
def test_restoring_forgets_what_is_left_out(given):
    store = filled(given, TALK.sessions)
    assert "es1" in str(store.search("es1u0"))
    store.restore(TALK.sessions[1:])
    assert "es2" in (found := str(store.search("es1u0"))) and "es1" not in found


def test_a_system_resumes_from_its_memory_and_a_store_is_closed():
    store = lt.store(Openings())
    store.restore(TALK.sessions[:2], ["kept"])
    store.add(TALK.sessions[2])
    assert store.search("?") == store.memory == ["kept", "Ann: es3u0"]
    before = Lines.closed
    lt.store(Lines).close()
    assert Lines.closed == before + 1


def test_bad_input_is_refused_and_changes_nothing():
    store = filled("bm25", TALK.sessions[:2])
    for wrong, cause in [
        (lambda: lt.store("bow_oracle"), "is an oracle"),
        (lambda: lt.store("bm25", budget=(8, 16)), "one budget"),
        (lambda: store.add(["Ann: Hello."]), r"takes an lt\.Session"),
        (lambda: store.add(TALK.sessions[1]), "cannot follow session 2"),
        (lambda: store.restore(TALK.sessions[::-1]), "cannot follow session 3"),
        (lambda: lt.store(lambda: 1 / 0), "being made. ZeroDivisionError"),
        (lambda: lt.store("bm25", repliers="Bob"), "come in a list"),
        (lambda: store.search(None), "A query is a text"),
    ]:
        with pytest.raises(lt.LongtalkError, match=cause):
            wrong()
    assert store.sessions == TALK.sessions[:2]


def test_thousands_of_sessions_leave_room_for_a_budget(tiny):
    store = lt.store("recent", tiny, budget=30)
    store.restore(numbered("e", *[1] * tiny.window).sessions)
    assert store.search("Well?")
