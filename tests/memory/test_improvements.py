"""Our changes to EPISODE: the PI selector, dates, and short lines as they were said."""

from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtalk import memory
from longtalk.dialogue import Memory, Session, Utterance
from longtalk.errors import LongtalkError, LongtalkWarning
from longtalk.memory import Choice, PiSelector
from longtalk.retrieval import Dense
from made_up import episode

TEXTS = ["Ann has a cat called Miso.", "Ann works as a nurse.", "Bob lives in Oslo."]
POOL = [Memory(text, "persona", text[:3]) for text in TEXTS]


def asked(text, pool=POOL):
    return Choice([Utterance("question", "", text)], "", pool)


class Fixed:
    def __init__(self, *memories):
        self.extract = lambda sessions: [list(memories) for _ in sessions]

    def select(self, choices):
        return [range(len(choice.pool)) for choice in choices]


@pytest.fixture(scope="module")
def encoder():
    return Dense()


@settings(max_examples=20)
@given(st.integers(1, 60))
def test_the_selector_takes_the_best_and_what_else_fits_its_budget(encoder, smol, budget):
    def size(places):
        return smol.tokens.count("\n".join(TEXTS[place] for place in places))

    [places] = PiSelector(encoder, smol, budget).select([asked("What is the cat called?")])
    assert places[0] == 0 and len(set(places)) == len(places)
    assert size(places) <= budget or places == [0]
    assert all(size([*places, left]) > budget for left in {1, 2}.difference(places))


def test_the_selector_learns_to_put_first_what_gains_most(encoder, tiny):
    choices = [asked("Tell me of the cat, Bob."), asked("Does Bob know a nurse?")]
    unfitted = PiSelector(encoder, tiny, 1)
    for gains, first in (([[1, 0, 0], [0, 1, 0]], [[0], [1]]), ([[0, 0, 1]] * 2, [[2], [2]])):
        assert unfitted.fitted(choices * 200, np.array(gains * 200)).select(choices) == first
    # Two lessons are too few to unlearn that a memory should match what was said.
    few = unfitted.fitted(choices, np.array([[0, 0, 1]] * 2))
    assert few.select(choices) == unfitted.select(choices) != [[2], [2]]
    with pytest.warns(LongtalkWarning, match="not fitted"):
        assert unfitted.fitted(choices, np.ones((2, 3))) == unfitted
    assert unfitted.select([asked("Who?", []), Choice([], "Ann", POOL)]) == [[], []]
    with pytest.raises(LongtalkError, match="budget"):
        PiSelector(encoder, tiny, 0)


@pytest.mark.parametrize(
    ("dated", "date", "line"),
    [
        (True, datetime(2023, 5, 8), f"[8 May 2023] {TEXTS[0]}"),
        (True, None, TEXTS[0]),
        (False, datetime(2023, 5, 8), TEXTS[0]),
    ],
)
def test_a_bank_keeps_the_date_and_only_a_dated_system_shows_it(dated, date, line):
    parts = Fixed(POOL[0])
    system = memory.Framework(parts, parts, None, dated=dated)
    bank = system.remember(None, Session(1, (), date))
    assert bank.entries[0].date == date and system.recall(bank, [], "Ann") == [line]


def test_a_short_line_stands_in_place_of_its_rewordings():
    said = [
        "Ann: Hi! My cat is called Miso.",
        "Bob: Have I met it?",
        "Bob: I live in Oslo, in an old flat by the sea.",
    ]
    [session] = episode("e", said).sessions
    parts = Fixed(Memory("Bob is a cat.", "persona", "Bob"), POOL[2])
    paper, ours = (memory.Framework(parts, parts, None, verbatim=words) for words in (0, 8))
    assert [e.text for e in paper.remember(None, session).active] == ["Bob is a cat.", TEXTS[2]]
    long, short = ours.remember(None, session).active
    [other] = episode("e", ["Ann: Got a cat!", "Bob: I swim."]).sessions
    assert [e.text for e in ours.remember(None, other).active] == [u.line for u in other.utterances]
    assert long.text == TEXTS[2]
    assert (short.text, short.owner, short.evidence) == (said[0], "Ann", ("D1:1",))


def test_a_memory_in_the_first_person_is_recalled_on_its_owners_line():
    told = [Memory(text, "persona", "Al") for text in ("I also swim.", "AL swims.", "I row.")]
    parts = Fixed(*told, Memory("They swam.", "shared_memory"))
    system = memory.Framework(parts, parts, None)
    recalled = system.recall(system.remember(None, Session(1, ())), [], "Al")
    assert recalled == ["Al: I also swim. I row.", "AL swims.", "They swam."]
