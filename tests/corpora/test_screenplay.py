import json
import random
import textwrap
import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.corpora.formats import screenplay, share
from longtalk.corpora.formats.screenplay import Scene, Speech
from longtalk.corpora.sources import open_source
from longtalk.files import bundled, checkout

FOUNTAIN = bundled("data/screenplays/slack_water.fountain").read_text()


class Notes(Counter):
    def note(self, what, example="", times=1):
        if times:
            self[what] += times


def said(text, notes=None):
    scenes = screenplay.scenes(text, notes)
    return [[f"{s.speaker}: {s.text}" for s in scene.speeches] for scene in scenes]


def test_the_bundled_screenplay_gives_its_six_pairs():
    notes = Notes()
    episodes = screenplay.read_text(FOUNTAIN, "slack_water", notes)
    assert len(screenplay.scenes(FOUNTAIN)) == 25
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
    episodes = screenplay.read_text(FOUNTAIN, "slack_water", Notes())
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
    assert [scene.heading for scene in screenplay.scenes(MARKED_UP)] == [
        "int. shed - day",
        "THE ROOF",
    ]
    assert said(MARKED_UP) == [
        [
            "ANN: It was so very dark in there, you s**t. 2 * 3, then.",
            "McCoy: La la la.",
            "McCoy: 12.",
            "ANN: No blank line.",
        ],
        ["ÉLODIE: NO!"],
    ]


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
    assert [s.heading for s in screenplay.scenes(text)] == [
        "INT./EXT. SHED - DAY",
        "EXT. PLATFORM 14",
    ]
    assert said(text, notes) == [
        [
            "O'NEIL: It is a top-of-the-range shed, and I built it in 1984.",
            "O'NEIL: GOOD SHED",
            "ANN: 12.",
            "ANN: Where did you put it?",
        ],
        ["ANN: There it goes.", "DR. LI JR.: So it does."],
    ]
    assert notes == {"lines that may be a cue or speech, taken for action": 1}


def test_a_scene_with_speeches_side_by_side_is_no_session():
    both = f"\n{'ANN':>20}{'BO':>25}\n{'Mine!':>15}{'No, mine!':>30}\n"
    notes = Notes()
    found = screenplay.scenes(ARCHIVE + both)
    screenplay.read_text(ARCHIVE + both, "shed", notes)
    assert [scene.complete for scene in found] == [True, False]
    assert found[1].speeches == screenplay.scenes(ARCHIVE)[1].speeches
    assert notes["scenes with speeches side by side, skipped"] == 1


def test_speech_before_any_heading_is_counted():
    notes = Notes()
    text = FOUNTAIN.replace("FADE IN:", "MAUD (V.O.)\nIt began with a notice.")
    assert said(text, notes) == said(FOUNTAIN)
    assert notes == {"speeches before the first scene heading, skipped": 1}


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_a_screenplay_without_indents_or_paragraphs_is_not_guessed_at(ending):
    text, notes = ending.join(filter(None, FOUNTAIN.split("\n"))), Notes()
    assert screenplay.recognises_text(text) and screenplay.read_text(text, "flat", notes) == []
    assert notes == {"screenplays in which no speech can be told from action, skipped": 1}


SCENES = [
    *screenplay.scenes(FOUNTAIN)[:10],
    Scene("INT. ROOM 12", (Speech("KIT", "STOP"), Speech("KIT", "12."), Speech("MAN #2", "I..."))),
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
        title = f"{n:<4}{scene.heading:<56}  {n}" if numbered else " " * action + scene.heading
        rows.extend([title, blank])
        for place, line in enumerate(scene.speeches):
            if rng.random() < (0.1 if place else 0.8):
                put(action, ACTION, 60)
                rows.append(blank)
            put_cue(line.speaker, ["", "", " (V.O.)", " (O.S.)", " (cont'd)"])
            for k, row in enumerate(textwrap.wrap(line.text, 35, break_on_hyphens=False)):
                if k and rng.random() < 0.1:
                    put(cue, "(MORE)")
                    turn_page()
                    put_cue(line.speaker, [" (CONT'D)", " (V.O.) (cont'd)"])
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
    assert screenplay.recognises_text(text)
    assert screenplay.scenes(text, notes) == SCENES and not notes


@settings(max_examples=10)
@given(st.integers())
def test_any_layout_gives_the_same_episodes(seed):
    text = typeset(screenplay.scenes(FOUNTAIN), random.Random(seed))
    assert screenplay.read_text(text, "a", Notes()) == screenplay.read_text(FOUNTAIN, "a", Notes())


ROWS = st.sampled_from([*ARCHIVE.split("\n"), *MARKED_UP.split("\n")]) | st.text(max_size=6)


@settings(max_examples=200)
@given(st.text() | st.lists(ROWS, max_size=40).map(lambda rows: "\n".join(rows * 3)))
def test_any_text_gives_sound_episodes(text):
    screenplay.recognises_text(text)
    for episode in screenplay.read_text(text, "any", Notes()):
        assert isinstance(episode, lt.Episode) and len(episode.sessions) >= 3
        assert len(episode.speakers) == 2 and all(u.text for u in episode.utterances)


@pytest.mark.parametrize(
    "piece", [" ", "(", "/* ", "[[", " *a", " _a", "1 ", "A ", " #", "\r", " V.O.", "rev ", "a-\n"]
)
def test_time_is_linear(piece):
    flood = piece * 20_000
    text = f"{FOUNTAIN}\nINT. A{flood}B\n\nKIT{flood}x\n\nKIT\nSo {flood}x\n{flood}x"
    start = time.process_time()
    screenplay.read_text(text, "long", Notes())
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    "text",
    [
        "",
        "speaker,text\nANN,Hello\nBO,INT. SHED - DAY\n",
        "INT. SHED,ANN,HELLO\nINT. SHED,BO,HELLO\nEXT. SHED,ANN,BYE\n",
        'speaker,text\nANN,"Read this:\nINT. SHED - DAY\n\nANN\nHi.\n\nBO\nHi."\n',
        json.dumps(FOUNTAIN.split("\n"), indent=1),
        "# Parser\n\nIt reads:\n\n```\nINT. SHED - DAY\n\nANN\nHi.\n\nBO\nHi.\n```\n",
        "NAME\n    talk - a parser\n\nUSAGE\n    talk FILE\n\n.gitignore\n\nBUGS\nMany.\n",
        "     A LICENCE\n\nTERMS AND CONDITIONS\nUse it.\n\nNO WARRANTY\nNONE AT ALL\n",
        *(path.read_text() for path in checkout().glob("*.md")),
    ],
    ids=lambda text: text[:12],
)
def test_other_text_is_not_recognised(text):
    assert not screenplay.recognises_text(text)


@pytest.mark.parametrize("text", [FOUNTAIN, ARCHIVE, MARKED_UP], ids=len)
def test_a_screenplay_is_recognised(text):
    assert screenplay.recognises_text(text)


def indented(heading="INT. SHED - DAY", cue="ANN", between=""):
    speech = f"{'':25}{cue}\n{'':15}I went to the\n{between}{'':15}shop.\n"
    return f"     {heading}\n\n     Rain.\n\n{speech}\n"


@pytest.mark.parametrize(
    "furniture",
    [
        " " * 15 + "The Shed - Shooting Script - {}.",
        "     THE SHED            {}",
        " " * 60 + "p. {}",
        "Script provided for educational purposes. More scripts can be found here: example.org",
    ],
)
def test_what_heads_every_page_neither_enters_a_speech_nor_ends_it(furniture):
    text = "".join(indented(between=f"\n{furniture.format(page)}\n\n") for page in (9, 10, 11))
    assert said(text) == [["ANN: I went to the shop."]] * 3


@pytest.mark.parametrize(
    "heading", ["SCENE 2 INT. HALL", "2-3 EXT. YARD", "FLASHBACK - INT. HALL", "INT—HALL"]
)
def test_an_unusual_heading_starts_a_scene(heading):
    assert len(said(indented() + indented(heading))) == 2


def test_a_heading_that_is_not_understood_is_counted():
    said(indented() + indented("Later, INT. HALL"), notes := Notes())
    assert notes == {"lines that may be a scene heading, taken for action": 1}


@pytest.mark.parametrize("cue", ["ANN VO", "ANN - V.O.", "ANN [O.S.]", "ANN CONT.", "ANN*"])
def test_a_mark_after_a_cue_makes_no_new_speaker(cue):
    assert said(indented() + indented(cue=cue)) == [["ANN: I went to the shop."]] * 2
