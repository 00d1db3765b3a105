import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longtalk.dialogue import Memory
from longtalk.errors import LongtalkError
from longtalk.memory import Bank, Decision

ADD = Decision("add")


def fact(text, owner="Ann"):
    return Memory(text, "persona", owner, ("D1:1",))


@pytest.fixture
def bank():
    first = Bank().after(1, [(fact("Ann lives in Oslo."), ADD), (fact("Ann has a cat."), ADD)])
    second = first.after(2, [(fact("Ann lives in Rome."), Decision("revise", 0))])
    return second.after(3, [(fact("Ann is learning Italian."), Decision("link", 2))])


def test_each_entry_knows_its_session_and_what_it_replaced(bank):
    assert [entry.id for entry in bank.active] == [1, 2, 3]
    line = [bank.entries[id] for id in (0, 2, 3)]
    assert [(e.session, e.replaces, e.follows) for e in line] == [
        (1, None, None),
        (2, 0, None),
        (3, None, 2),
    ]


def test_a_link_with_a_sentence_for_both_takes_its_targets_place(bank):
    merged = bank.after(4, [(fact("It ran off."), Decision("link", 1, "Ann's cat ran off."))])
    assert [e.text for e in merged.active if "cat" in e.text] == ["Ann's cat ran off."]
    assert merged.log[-1].text == "It ran off."


@pytest.mark.parametrize("decision", [("duplicate", 1), ("prune",), ("unreadable",)])
def test_what_is_turned_away_is_logged_and_changes_no_entry(bank, decision):
    after = bank.after(4, [(fact("Ann owns a cat."), Decision(*decision))])
    assert after.entries == bank.entries
    assert (after.log[-1].operation, after.log[-1].text) == (decision[0], "Ann owns a cat.")


def test_two_revisions_of_one_entry_lose_neither(bank):
    both = [(fact(f"Ann has {n} cats."), Decision("revise", 1)) for n in (2, 3)]
    assert [e.text for e in bank.after(4, both).active[-2:]] == [m.text for m, _ in both]


def test_a_repeat_of_what_was_just_revised_does_not_bring_it_back(bank):
    both = [
        (fact("Ann has no cat."), Decision("revise", 1)),
        (fact("A cat."), Decision("duplicate", 1)),
    ]
    assert [e.text for e in bank.after(4, both).active if "cat" in e.text] == ["Ann has no cat."]


@pytest.mark.parametrize("decision", [("revise", 0), ("link", 9), ("revise",), ("add", 1)])
def test_a_decision_with_a_wrong_target_is_refused(bank, decision):
    with pytest.raises(LongtalkError, match="with the target"):
        bank.after(4, [(fact("Ann moved."), Decision(*decision))])


@given(st.data())
def test_an_update_touches_its_target_alone_and_survives_saving(tmp_path_factory, data):
    bank = Bank()
    for session in range(1, 5):
        decisions = st.sampled_from([ADD, Decision("prune"), Decision("unreadable")])
        if bank.active:
            operations = st.sampled_from(["link", "revise", "duplicate"])
            ids = st.sampled_from([entry.id for entry in bank.active])
            decisions |= st.builds(Decision, operations, ids, st.text(max_size=3))
        taken = data.draw(st.lists(st.tuples(st.builds(fact, st.text()), decisions), max_size=4))
        after = bank.after(session, taken, data.draw(st.none() | st.datetimes()))
        targets = {decision.target for _, decision in taken}
        assert {e for e in bank.active if e.id not in targets} <= set(after.active)
        assert after.entries[: len(bank.entries)] == bank.entries
        assert len(after.log) == len(bank.log) + len(taken)
        bank = after
    path = tmp_path_factory.mktemp("bank") / "bank.json"
    bank.save(path)
    assert Bank.load(path) == bank


def test_a_forgotten_entry_leaves_no_word_and_brings_nothing_back(bank, tmp_path):
    again = [("Rome is home.", Decision("duplicate", 2)), ("Ann lives in Rome.", ADD)]
    bank = bank.after(4, [(fact(text), decision) for text, decision in again])
    bank.without(2).save(path := tmp_path / "bank.json")
    assert "Rome" not in path.read_text() and "Oslo" not in path.read_text()
    assert Bank.load(path).active == (bank.entries[1], bank.entries[3])
    with pytest.raises(LongtalkError, match="no entry 2"):
        Bank.load(path).without(2)


def test_a_revision_keeps_the_evidence_of_both(bank):
    moved = Memory("Ann has no cat.", "persona", "Ann", ("D4:2",))
    assert bank.after(4, [(moved, Decision("revise", 1))]).active[-1].evidence == ("D1:1", "D4:2")


ENTRY = {"text": "Ann sails.", "kind": "persona", "owner": "Ann", "evidence": ["D1:2"]}
ENTRY |= {"id": 0, "session": 1, "replaces": None, "follows": None}
CHANGE = {"session": 1, "operation": "add", "text": "Ann sails.", "target": None}
FORMAT_1 = {"format": 1, "entries": [ENTRY], "log": [CHANGE]}


def test_format_1_opens(tmp_path):
    (tmp_path / "bank.json").write_text(json.dumps(FORMAT_1))
    sails = Memory("Ann sails.", "persona", "Ann", ("D1:2",))
    assert Bank.load(tmp_path / "bank.json") == Bank().after(1, [(sails, ADD)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FORMAT_1 | {"format": 3}, "newer longtalk"),
        (FORMAT_1 | {"entries": [ENTRY | {"kind": "dream"}]}, "'persona'"),
        (FORMAT_1 | {"entries": [ENTRY | {"follows": 0}]}, "entry 0 has a wrong"),
        ([], "cannot be read"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bank.json").write_text(json.dumps(content))
    with pytest.raises(LongtalkError, match=cause):
        Bank.load(tmp_path / "bank.json")
