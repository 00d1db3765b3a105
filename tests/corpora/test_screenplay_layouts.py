"""Screenplays with one indent, unusual cues or page headers. The scripts are model-written."""

import random
import textwrap
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from longtalk.corpora.formats import screenplay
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
SCENES = screenplay.scenes(bundled("data/screenplays/slack_water.fountain").read_text())[:12]
SPEECHES = [f"{s.speaker}: {s.text}" for scene in SCENES for s in scene.speeches]
ACTIONS = [
    "A gull lands on the rail and looks at the two of them for a long while, then flies off.",
    "The kettle boils over and nobody minds it.",
    "Maud shrugs.",
    "A pause.",
]
WRAPPED = "lines of action that only their wrapping tells from the speech above"


class Notes(Counter):
    def __init__(self):
        self.examples = []

    def note(self, what, example=""):
        self[what] += 1
        self.examples.append((what, example))


def said(text, notes=None):
    scenes = screenplay.scenes(text, notes)
    return [f"{s.speaker}: {s.text}" for scene in scenes for s in scene.speeches]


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


def typeset(rng, margin=10, cue=25, width=35, between=(), name="{}".format):
    rows = []

    def put(indent, text, width):
        wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
        rows.extend(" " * indent + row for row in wrapped)

    for scene in SCENES:
        rows += [" " * margin + scene.heading, ""]
        put(margin, ACTIONS[0], 60)
        for speech in scene.speeches:
            rows += ["", " " * cue + name(speech.speaker)]
            put(margin, speech.text, width)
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
    doubts = [example for what, example in notes.examples if "may be" in what]
    wrong = [(a, b) for a, b in zip(found, SPEECHES, strict=True) if a != b]
    for read, real in wrong:
        rest = max(read, real, key=len)[min(len(read), len(real)) :].strip()
        assert any(rest.startswith(doubt.strip()) for doubt in doubts), (read, real)
    assert len(wrong) < 0.1 * len(SPEECHES)
    assert width == 60 or not any("gull" in read for read, _ in wrong)


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(), st.sampled_from(PLACES), st.sampled_from([30, 35, 60]))
def test_blank_lines_at_one_indent_leave_no_doubt(seed, place, width):
    text = typeset(random.Random(seed), *place, width, between=["", ACTIONS])
    assert said(text, notes := Notes()) == SPEECHES and not notes


@pytest.mark.parametrize("place", [(10, 25), (0, 0)])
@pytest.mark.parametrize(
    "name", ["{}:".format, "{} (V.O.):".format, str.title, lambda name: f"{name.title()} (cont'd):"]
)
def test_cues_with_a_colon_or_small_letters(name, place):
    text = typeset(random.Random(0), *place, between=["", [*ACTIONS, "ANGLE ON:"]], name=name)
    assert screenplay.recognises_text(text)
    assert [line.upper() for line in said(text)] == [line.upper() for line in SPEECHES]


def test_one_odd_cue_among_capitals():
    for odd in ("Teodor", "TEODOR:"):
        before, _, after = LIGHTHOUSE.rpartition("TEODOR")
        assert said(before + odd + after) == said(LIGHTHOUSE)
    assert said(f"{before}Young Man{after}")[-1] == "Young Man: You told me to."


def test_a_label_is_no_speaker():
    text = typeset(random.Random(0), 0, 0, name="{}:".format)
    assert said(f"{text}\nSUPER:\nTen years on\n\nCLOSE ON:\nThe tide.\n") == SPEECHES


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("case", [str.upper, str.title])
def test_a_cue_and_its_speech_on_one_line(gap, case):
    rows = []
    for scene in SCENES:
        rows.append(scene.heading)
        for speech in scene.speeches:
            line = f"{case(speech.speaker)} (low): {speech.text}"
            rows.append(textwrap.fill(line, 50, subsequent_indent="   ", break_on_hyphens=False))
        rows.append(ACTIONS[1])
    found = said(text := gap.join(rows), notes := Notes())
    assert screenplay.recognises_text(text)
    assert [line.upper() for line in found] == [line.upper() for line in SPEECHES]
    assert bool(notes) == (gap == "\n")


@pytest.mark.parametrize(
    "header",
    [
        ["", "SLACK WATER - {}", ""],
        ["", " " * 60 + "{}.", "", " " * 25 + "SLACK WATER", ""],
        ["", "          Slack Water, shooting script", " " * 60 + "{}.", ""],
        ["\f" + " " * 25 + "SLACK WATER", ""],
        ["          Slack Water / {}"],
    ],
)
def test_a_page_header_is_dropped_wherever_the_page_ends(header):
    rows = typeset(random.Random(0)).split("\n")
    # A page ends between two speeches or within a sentence, and never under a cue.
    ends = [n for n, row in enumerate(rows) if not row or row.strip()[0].islower()][9::12]
    for page, place in reversed(list(enumerate(ends, 2))):
        rows[place:place] = [row.format(page) for row in header]
    assert said("\n".join(rows), notes := Notes()) == SPEECHES
    assert notes == {"lines that recur as page headers do, dropped": len(ends)}


def test_numbered_characters_and_counting_are_no_headers():
    chat = f"\n{'':25}ANN\n{'':10}Go on.\n" * 10
    turns = (f"{chat}\n{'':25}COP {n}\n{'':10}Take {n}.\n" for n in range(1, 6))
    found = said(f"{'':10}INT. SET - DAY\n\n{'':10}Lights.\n{''.join(turns)}")
    assert [line for line in found if "COP" in line] == [f"COP {n}: Take {n}." for n in range(1, 6)]
