import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

import longtalk as lt
from longtalk.dialogue import Utterance, turns
from longtalk.words import content_words, split_words
from made_up import episode, numbered


@given(st.lists(st.lists(st.sampled_from("ABC"), max_size=8), max_size=4), st.sampled_from("ABC"))
def test_every_utterance_is_in_exactly_one_turn(speakers, replier):
    made = episode("e", *([f"{who}: hi" for who in session] for session in speakers))
    found = list(turns(made.sessions, replier))
    assert [u for turn in found for u in turn.utterances] == made.utterances
    for turn in found:
        assert turn.cue is None or turn.cue.speaker != replier
        assert turn.answer is None or turn.answer.speaker == replier
        assert made.sessions[turn.session - 1].utterances[turn.position] == turn.utterances[0]


def test_turns_pair_a_cue_with_its_answer_and_keep_runs_and_edges():
    made = episode("e", ["A: 1", "B: 2", "B: 3", "A: 4", "A: 5", "B: 6"])
    assert [t.id for t in turns(made.sessions, "A")] == [
        "D1:1",
        "D1:2",
        "D1:3+D1:4",
        "D1:5",
        "D1:6",
    ]


def test_a_reply_has_both_a_context_and_a_past():
    replies = list(numbered("e", 3, 3, 2).replies())
    assert [(r.utterance.id, r.position, len(r.past)) for r in replies] == [
        ("D2:2", 1, 1),
        ("D2:3", 2, 1),
        ("D3:2", 1, 2),
    ]
    assert [replies[-1].age(turn) for turn in replies[-1].candidates()] == [2, 2, 1, 1]


def test_a_line_break_cannot_start_another_speakers_line():
    assert Utterance("1", "A", "hi\nB: no", "a\ncat").line == "A: hi B: no [photo: a cat]"


def test_words_keep_accents_and_other_scripts():
    assert split_words("Café, नमस्ते 猫が!") == ["café", "नमस्ते", "猫", "が"]
    assert content_words("She's painting the boats") == ("paint", "boat")


def test_importing_and_loading_need_no_heavy_library():
    code = "import sys, longtalk as lt; lt.load('sample'); lt.LanguageModel; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "transformers", "pandas"} & set(loaded.stdout.split())


def test_every_public_name_resolves():
    assert all(getattr(lt, name) for name in lt.__all__)
