"""Screenplays with speech and action at one indent. The scripts are model-written."""

import random
import textwrap
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from longtalk.corpora.formats import screenplay
from longtalk.corpora.reading import Repairs
from longtalk.files import bundled

LIGHTHOUSE = """\
          INT. LIGHTHOUSE - NIGHT

          Rain hammers the glass. MAUD, sixty, trims the great lamp
          while her nephew watches from the stairs.

                         MAUD
          You left the oil store open again,
          and the gulls got in.
          Teodor studies his boots and says nothing for a long while,
          then climbs the last three steps.

                         TEODOR
          I was counting the barrels.
          Maud snorts and hands him the rag.

                         MAUD
          Then count them shut.

          EXT. JETTY - DAY

          A supply boat noses in through a low and dirty swell.

                         TEODOR
          Nine barrels. There should be
          twelve of them.
          Maud takes the manifest and holds it out at arm's length.

                         MAUD
          Somebody is selling our oil.

          INT. OIL STORE - NIGHT

          They crouch behind the barrels with a shuttered lantern.

                         MAUD
          Did you shut the door?

                         TEODOR
          You told me to.
          The latch lifts slowly from the outside. Maud blows out the
          lantern and grips his sleeve.
"""
BAKERY = """\
          INT. BAKERY - DAWN

          Flour hangs in the air. ROSALIND kneads with her elbows.

                         ROSALIND
          The rye is late.

                         EMEKA

                         (BREATHLESS)
          The miller broke an axle on the
          hill road.

                         ROSALIND
          Then we bake wheat.

                         EMEKA
          All of it?

          INT. BAKERY OFFICE - DAY

          She wedges the telephone under her chin and opens a ledger.

                         ROSALIND
          Where are you?
          EMEKA (v.o.)
          Under the cart.

                         ROSALIND
          Is the rye dry?

                         EMEKA
          Drier than I am.

          EXT. YARD - DUSK

          The cart limps through the gate on a borrowed wheel.

                         EMEKA
          Six sacks.

                         ROSALIND

                         (COUNTING)
          I ordered eight.

                         EMEKA
          The axle cost two.

                         ROSALIND
          Of course it did.
"""
FOUNTAIN = bundled("data/screenplays/slack_water.fountain").read_text()
SCENES = screenplay.scenes(FOUNTAIN, Repairs())[:12]
SPEECHES = [f"{name}: {speech}" for scene in SCENES for name, speech in scene]
ACTIONS = [
    "A gull lands on the rail and looks at the two of them for a long while, then flies off.",
    "The kettle boils over and nobody minds it.",
    "Maud shrugs.",
    "A pause.",
]
WRAPPED = "lines that only their wrapping tells as speech or action"


class Notes(Counter):
    def __init__(self):
        self.examples = []

    def note(self, what, example="", times=1):
        if times:
            self[what] += times
            self.examples.append(example)


def said(text, notes):
    return [f"{name}: {line}" for scene in screenplay.scenes(text, notes) for name, line in scene]


def test_action_straight_under_a_speech_is_told_by_its_wrapping():
    assert said(LIGHTHOUSE, notes := Notes()) == [
        "MAUD: You left the oil store open again, and the gulls got in.",
        "TEODOR: I was counting the barrels.",
        "MAUD: Then count them shut.",
        "TEODOR: Nine barrels. There should be twelve of them.",
        "MAUD: Somebody is selling our oil.",
        "MAUD: Did you shut the door?",
        "TEODOR: You told me to.",
    ]
    assert notes == {WRAPPED: 4}


def test_a_parenthetical_after_a_blank_line_and_a_cue_at_the_margin():
    assert said(BAKERY, notes := Notes()) == [
        "ROSALIND: The rye is late.",
        "EMEKA: The miller broke an axle on the hill road.",
        "ROSALIND: Then we bake wheat.",
        "EMEKA: All of it?",
        "ROSALIND: Where are you?",
        "EMEKA: Under the cart.",
        "ROSALIND: Is the rye dry?",
        "EMEKA: Drier than I am.",
        "EMEKA: Six sacks.",
        "ROSALIND: I ordered eight.",
        "EMEKA: The axle cost two.",
        "ROSALIND: Of course it did.",
    ]
    assert not notes


def typeset(rng, margin=10, cue=25, width=35, between=()):
    rows = []

    def put(indent, text, width):
        wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
        rows.extend(" " * indent + row for row in wrapped)

    for scene in SCENES:
        rows += [" " * margin + "INT. SHED", ""]
        put(margin, ACTIONS[0], 60)
        for name, speech in scene:
            rows += ["", " " * cue + name]
            put(margin, speech, width)
            if rng.random() < 0.3 and between:
                rows += between[:-1]
                put(margin, rng.choice(between[-1]), 60)
        rows.append("")
    return "\n".join(rows)


PLACES = [(10, 25), (0, 20), (0, 0)]


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=8, phases=[Phase.generate])
@given(seed=st.integers(), width=st.sampled_from([30, 35, 40, 60]))
def test_at_one_indent_no_speech_is_wrong_without_a_word(seed, place, width):
    text = typeset(random.Random(seed), *place, width, between=[ACTIONS])
    found = said(text, notes := Notes())
    wrong = [(a, b) for a, b in zip(found, SPEECHES, strict=True) if a != b]
    for read, real in wrong:
        rest = max(read, real, key=len)[min(len(read), len(real)) :].strip()
        assert any(rest.startswith(doubt.strip()) for doubt in notes.examples), (read, real)
    assert len(wrong) < 0.1 * len(SPEECHES)
    assert width == 60 or not any("gull" in read for read, _ in wrong)


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(), st.sampled_from(PLACES), st.sampled_from([30, 35, 60]))
def test_blank_lines_at_one_indent_set_action_apart(seed, place, width):
    text = typeset(random.Random(seed), *place, width, between=["", ACTIONS])
    assert said(text, Notes()) == SPEECHES
