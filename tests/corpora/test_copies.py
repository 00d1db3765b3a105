"""Sessions and exports that repeat others, though not to the letter."""

from datetime import datetime, timedelta

import pandas as pd
import pytest

import longtalk as lt
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")


def talk(topic):
    said = [f"Here is thought {n} on the {topic}, which I had last night." for n in range(8)]
    return list(zip("AB" * 5, [*said, "Bye", "See you"], strict=True))


KITE, BOAT, GOAT = talk("kite"), talk("boat"), talk("goat")


def read(*sessions):
    rows = [(n, *line) for n, session in enumerate(sessions, 1) for line in session]
    [episode] = lt.load(pd.DataFrame(rows, columns=["session", "speaker", "text"]))
    return episode


def said(episode):
    return [[(u.speaker, u.text) for u in s.utterances] for s in episode.sessions]


@pytest.mark.parametrize(
    "copy",
    [
        BOAT[2:],
        BOAT[2:7],
        [*BOAT[:3], ("B", BOAT[3][1] + " :)"), *BOAT[4:]],
        [*BOAT[:-1], ("B", "See you soon")],
        [(speaker, text.upper().replace(" ", "  ")) for speaker, text in BOAT[1:]],
        [*KITE[4:], *BOAT[4:]],
    ],
)
def test_a_near_copy_is_dropped_and_later_ids_stay(copy):
    with pytest.warns(LongtalkWarning, match=f"repeat earlier ones, dropped: {len(copy)} "):
        episode = read(KITE, BOAT, copy, GOAT)
    assert said(episode) == [KITE, BOAT, GOAT]
    assert episode.sessions[2].utterances[0].id == "D4:1"


def test_what_follows_a_copied_part_is_kept():
    assert said(read(KITE, KITE[2:] + GOAT[:3])) == [KITE, GOAT[:3]]


def test_a_copy_in_short_messages_is_known():
    chat = [("AB"[n % 2], f"and then {n}") for n in range(30)]
    assert said(read(chat, chat[2:])) == [chat]


def test_greetings_stock_messages_and_a_bots_own_lines_are_no_copy():
    hello = [("A", "Hi"), ("B", "Welcome to the kite shop, where we are glad to help!" * 4)]
    goodbye = [("A", "Thanks"), ("B", "Thank you for your visit, and do come again!" * 4)]
    calls = [[*hello, ("A", f"Do you sell {x}?"), ("B", "No"), *goodbye] for x in ("glue", "tape")]
    stock = [("A", "Good night"), ("B", "Night!"), ("A", "Love you"), ("B", "Love you too")]
    assert said(read(*calls)) == calls
    assert said(read(stock, stock[1:], stock[::-1])) == [stock, stock[1:], stock[::-1]]


def export(path, sessions, start=0, end=None, names=(), hours=(0, 0, 0), iphone=False):
    lines = []
    for day, session in enumerate(sessions):
        for minute, (speaker, text) in enumerate(session):
            time = datetime(2024, 3, 13 + day, 20, minute, 17) + timedelta(hours=hours[day])
            header = f"[{time:%d/%m/%Y, %H:%M:%S}]" if iphone else f"{time:%d/%m/%Y, %H:%M} -"
            lines.append(f"{header} {dict(names).get(speaker, speaker)}: {text}")
    path.write_text("\n".join(lines[start:end]))


@pytest.mark.parametrize(
    "changes",
    [
        {"names": {"B": "Dad"}},
        {"hours": (9, 9, 9)},
        {"hours": (-5, -5, -4)},
        {"names": {"A": "Me", "B": "Dad"}, "hours": (1, 1, 1), "iphone": True},
    ],
)
def test_exports_with_other_names_or_clocks_are_one_chat(tmp_path, changes):
    export(tmp_path / "z.txt", [KITE, BOAT, GOAT], end=26)
    [first] = lt.load(tmp_path)
    export(tmp_path / "a.txt", [KITE, BOAT, GOAT], start=12, **changes)
    with pytest.warns(LongtalkWarning, match="another clock, matched: 1.*kept once: 14"):
        [episode] = lt.load(tmp_path)
    assert said(episode) == [KITE, BOAT, GOAT]
    assert episode.id == first.id
    assert [s.date for s in episode.sessions] == [s.date for s in first.sessions]


def test_three_exports_are_joined_through_the_middle_one(tmp_path):
    export(tmp_path / "b.txt", [KITE, BOAT, GOAT], end=16)
    export(tmp_path / "c.txt", [KITE, BOAT, GOAT], start=10, end=26, hours=(2, 2, 2))
    export(tmp_path / "a.txt", [KITE, BOAT, GOAT], start=20, names={"B": "Dad"})
    assert list(map(said, lt.load(tmp_path))) == [[KITE, BOAT, GOAT]]


def test_a_broadcast_with_the_same_short_answers_joins_no_chats(tmp_path):
    broadcast = [(speaker, text if speaker == "A" else "Thank you!") for speaker, text in KITE]
    export(tmp_path / "a.txt", [broadcast, BOAT])
    export(tmp_path / "b.txt", [broadcast, GOAT], names={"B": "Cy"})
    assert [episode.speakers for episode in lt.load(tmp_path)] == [("A", "B"), ("A", "Cy")]
