import pytest

from longtalk.words import sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi!  It cost 3.50.\nReally?! Yes", ["Hi!", "It cost 3.50.", "Really?!", "Yes"]),
        ("A well-kept\nplot - you'd like it.", ["A well-kept plot", "you'd like it."]),
        ("你好。吃了吗？", ["你好。", "吃了吗？"]),
        (" \n", []),
    ],
)
def test_sentences_keep_their_marks_and_are_never_empty(text, expected):
    assert sentences(text) == expected
