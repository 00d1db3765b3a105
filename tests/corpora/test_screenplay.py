import json
import random
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora.formats import screenplay, share
from longtalk.corpora.reading import Text
from longtalk.corpora.sources import Options, Source, open_source
from longtalk.files import bundled, checkout

FOUNTAIN = bundled("data/screenplays/slack_water.fountain").read_text()


class Notes(Counter):
    def note(self, what, example="", times=1):
        if times:
            self[what] += times


def source(text, notes):
    return Source(Path("slack_water.txt"), Options(), notes, text=Text("", text.encode(), "utf-8"))


def read(text, notes):
    return list(screenplay.read(source(text, notes)))


def recognises(text):
    return screenplay.recognises(source(text, Notes()))


def said(text, notes=None):
    text = source(text, notes).text.open().read()
    scenes = screenplay.scenes(text, Notes() if notes is None else notes)
    return [[f"{name}: {speech}" for name, speech in scene] for scene in scenes]


def test_the_bundled_screenplay_gives_its_six_pairs():
    notes = Notes()
    episodes = read(FOUNTAIN, notes)
    assert len(said(FOUNTAIN)) == 25
    assert notes == {
        "scenes without exactly two speakers, skipped": 5,
        "pairs with fewer than 3 scenes, skipped": 1,
    }
    assert episodes[0].id == "slack_water: ANSEL & MAUD" and len({e.id for e in episodes}) == 6
    for episode in episodes:
        assert episode.film == "slack_water" and len(episode.speakers) == 2
        assert [session.number for session in episode.sessions] == [1, 2, 3]


def test_the_bundled_screenplay_agrees_with_a_count_of_its_paragraphs():
    paragraphs = (part.split("\n") for part in FOUNTAIN.strip().split("\n\n"))
    cued = [f"{p[0].split()[0]}: {p[1]}" for p in paragraphs if len(p) == 2]
    assert [line for scene in said(FOUNTAIN) for line in scene] == cued


def test_its_episodes_survive_as_share(tmp_path):
    episodes = read(FOUNTAIN, Notes())
    share.write(episodes, tmp_path / "out.json")
    assert list(share.read(open_source(tmp_path / "out.json", None, Notes()))) == episodes


MARKED_UP = """\
Title: Marks
Notes:
    TWO
    lines

# Act one

= A synopsis.

int. shed - day #1A#

!BANG
The door falls in.

ANN (V.O.) (cont'd)
(low,
and slow)
It was *so* **very** _**dark**_ [[check this]]
[[and this]]
in there (beat), you s**t.
{glue}
2 \\* 3, then.

/* BO
Cut for length.

INT. NOWHERE - DAY */

@McCoy ^
~La la la.

McCOY
12.
ANN
No blank line.

SILENCE FALLS.
Nobody moves.

> THE END <

CUT TO:

===

.THE ROOF

...and so on.

ANN
(nods)

ÉLODIE
NO!
""".format(glue="  ")


def test_fountain_markup_is_never_speech():
    assert said(MARKED_UP) == [
        [
            "ANN: It was so very dark in there, you s**t. 2 * 3, then.",
            "McCoy: La la la.",
            "McCOY: 12.",
            "ANN: No blank line.",
        ],
        ["ÉLODIE: NO!"],
    ]


def test_a_note_or_an_abbreviation_at_a_lines_start_leaves_the_speech_whole():
    assert said("INT. SHED\n\nANN\n[[louder]] Ring\next. 42 now.\n") == [["ANN: Ring ext. 42 now."]]


def test_fountain_without_some_of_its_blank_lines():
    text = "INT. SHED\nANN\nTea?\nWAITER\nNone.\n\nBO\nOh.\nNO.\nNot again.\n"
    assert said(text) == [["ANN: Tea?", "WAITER: None.", "BO: Oh. NO. Not again."]]


ARCHIVE = """\
                         THE LONG SHED
                    A film in one building

FADE IN:

12A  INT./EXT. SHED - DAY                                12A

     A shed. Nothing in it is new.

                         O'NEIL (O.S.)
               It is a top-of-the-                          *
               range shed, and I
                         (MORE)
                                                 (CONTINUED)
     The Long Shed - Blue Rev. 3/14/99                    7.
12A  CONTINUED: (2)                                      12A

                         O'NEIL (CONT' D)
               built it in
               1984.
     He pats it.
                          O'NEIL (cont'd)
                    (to the shed,
               fondly)
               GOOD
               SHED
     ANN
     comes in.

                        ANN'S VOICE
               12.

                         ONE YEAR LATER

     The shed has gone.

                         ANN
               Where did you

8.

               put it?
                                                 SMASH CUT TO:
13   OMITTED                                              13

14   EXT. PLATFORM 14                                     14

     Trains.

                         ANN
               There it goes.

                                                          9.
14   EXT. PLATFORM 14 - CONTINUED                         14

                         DR. LI JR.
                    (never closed
               So it does.
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n", "\n\n", "   \n"])
def test_an_archives_quirks(ending):
    text, notes = ARCHIVE.replace("\n", ending), Notes()
    assert said(text, notes) == [
        [
            "O'NEIL: It is a top-of-the-range shed, and I built it in 1984.",
            "O'NEIL: GOOD SHED",
            "ANN: 12.",
            "ANN: Where did you put it?",
        ],
        ["ANN: There it goes.", "DR. LI JR.: So it does."],
    ]
    assert notes == {"lines that may be no action, taken for it": 1}


def test_speech_before_any_heading_is_counted():
    notes = Notes()
    text = FOUNTAIN.replace("FADE IN:", "MAUD (V.O.)\nIt began with a notice.")
    assert said(text, notes) == said(FOUNTAIN)
    assert notes == {"speeches before the first heading, skipped": 1}


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_a_screenplay_without_indents_or_paragraphs_is_not_guessed_at(ending):
    text, notes = ending.join(filter(None, FOUNTAIN.split("\n"))), Notes()
    assert read(text, notes) == []
    assert notes == {"screenplays in which no speech can be told from action, skipped": 1}


SCENES = [
    *screenplay.scenes(FOUNTAIN, Notes())[:10],
    [("KIT", "STOP"), ("KIT", "12."), ("MAN #2", "I...")],
]
ACTION = "A gull lands on the rail and looks at MAUD, who has seen it all before and says so."


def typeset(scenes, rng):
    """The scenes in a layout of some archive's."""
    cue = rng.randint(20, 36)
    speech = cue - rng.randint(8, 12)
    action = rng.choice([0, speech - 1, speech - 2, speech - 3, speech - 7])
    wobble, numbered, tight = rng.choice([0, 2]), rng.random() < 0.5, rng.random() < 0.4
    blank = rng.choice(["", " ", "  ", " " * 40])
    rows = [" " * cue + "SLACK WATER", blank, " " * cue + "by nobody", blank, "FADE IN:", blank]

    def put(indent, text, width=200):
        rows.extend(" " * indent + row for row in textwrap.wrap(text, width))

    def put_cue(name, extensions):
        put(cue + rng.randint(-wobble, wobble), name + rng.choice(extensions))

    def turn_page():
        rows.extend(rng.choice([[], [blank, " " * 55 + "(CONTINUED)"]]))
        rows.extend([blank, rng.choice(["", "\f"]) + " " * 60 + f"{len(rows) // 50}.", blank])
        rows.extend(rng.choice([[], ["CONTINUED:", blank]]))

    for n, scene in enumerate(scenes, start=1):
        title = f"{n:<4}{'INT. ROOM 12':<56}  {n}" if numbered else " " * action + "EXT. PIER"
        rows.extend([title, blank])
        for place, (speaker, speech_text) in enumerate(scene):
            if rng.random() < (0.1 if place else 0.8):
                put(action, ACTION, 60)
                rows.append(blank)
            put_cue(speaker, ["", "", " (V.O.)", " (O.S.)", " (cont'd)"])
            for k, row in enumerate(textwrap.wrap(speech_text, 35, break_on_hyphens=False)):
                if k and rng.random() < 0.1:
                    put(cue, "(MORE)")
                    turn_page()
                    put_cue(speaker, [" (CONT'D)", " (V.O.) (cont'd)"])
                if rng.random() < 0.1:
                    put(speech + 5, rng.choice(["(beat)", "(turning to look at the SEA)"]), 18)
                put(speech, row)
            rows.extend([] if tight else [blank])
        if rng.random() < 0.3:
            turn_page()
        rows.extend(rng.choice([[], [" " * 55 + "CUT TO:"], [blank, f"{n}A  OMITTED"]]))
        rows.append(blank)
    return rng.choice(["\n", "\r\n", "\n\n"]).join(rows)


@settings(max_examples=60)
@given(st.integers())
def test_any_layout_gives_the_same_scenes(seed):
    text, notes = typeset(SCENES, random.Random(seed)), Notes()
    assert recognises(text)
    assert said(text, notes) == [[f"{name}: {line}" for name, line in own] for own in SCENES]
    assert not notes


ROWS = st.sampled_from([*ARCHIVE.split("\n"), *MARKED_UP.split("\n")]) | st.text(max_size=6)


@settings(max_examples=200)
@given(st.text() | st.lists(ROWS, max_size=40).map(lambda rows: "\n".join(rows * 3)))
def test_any_text_gives_sound_episodes(text):
    recognises(text)
    for episode in read(text, Notes()):
        assert isinstance(episode, lt.Episode) and len(episode.sessions) >= 3
        assert len(episode.speakers) == 2 and all(u.text for u in episode.utterances)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "speaker,text\nANN,Hello\nBO,INT. SHED - DAY\n",
        "INT. SHED,ANN,HELLO\nINT. SHED,BO,HELLO\nEXT. SHED,ANN,BYE\n",
        json.dumps(FOUNTAIN.split("\n"), indent=1),
        "NAME\n    talk - a parser\n\nUSAGE\n    talk FILE\n\n.gitignore\n\nBUGS\nMany.\n",
        "     A LICENCE\n\nTERMS AND CONDITIONS\nUse it.\n\nNO WARRANTY\nNONE AT ALL\n",
        *(path.read_text() for path in checkout().glob("*.md")),
    ],
    ids=lambda text: text[:12],
)
def test_other_text_is_not_recognised(text):
    assert not recognises(text)


@pytest.mark.parametrize("text", [FOUNTAIN, ARCHIVE, MARKED_UP], ids=len)
def test_a_screenplay_is_recognised(text):
    assert recognises(text)


def indented(heading="INT. SHED - DAY", cue="ANN", between=""):
    speech = f"{'':25}{cue}\n{'':15}I went to the\n{between}{'':15}shop.\n"
    return f"     {heading}\n\n     Rain.\n\n{speech}\n"


@pytest.mark.parametrize("page", ["     THE SHED            9.", " " * 60 + "9", "\f   - 9 -"])
def test_a_pages_number_neither_enters_a_speech_nor_ends_it(page):
    assert said(indented(between=f"\n{page}\n\n")) == [["ANN: I went to the shop."]]


def test_speech_that_an_unknown_line_cuts_off_is_counted():
    assert said(indented(between="\n     The Shed, p. 9\n\n"), notes := Notes()) == [
        ["ANN: I went to the"]
    ]
    assert notes == {"lines that may be no action, taken for it": 1}


@pytest.mark.parametrize(
    "heading", ["SCENE 2 INT. HALL", "2-3 EXT. YARD", "FLASHBACK - INT. HALL", "INT—HALL"]
)
def test_an_unusual_heading_starts_a_scene(heading):
    assert len(said(indented() + indented(heading))) == 2


def test_a_heading_that_is_not_understood_is_counted():
    said(indented() + indented("Later, INT. HALL"), notes := Notes())
    assert notes == {"lines that may be no action, taken for it": 1}


@pytest.mark.parametrize("cue", ["ANN VO", "ANN - V.O.", "ANN [O.S.]", "ANN CONT.", "ANN*"])
def test_a_mark_after_a_cue_makes_no_new_speaker(cue):
    assert said(indented() + indented(cue=cue)) == [["ANN: I went to the shop."]] * 2
