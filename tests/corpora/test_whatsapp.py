from datetime import datetime, timedelta

import pytest
from babel.dates import format_date, format_time
from hypothesis import given, settings
from hypothesis import strategies as st

import longtalk as lt
from longtalk.errors import LongtalkWarning

pytestmark = pytest.mark.filterwarnings("ignore::longtalk.errors.LongtalkWarning")

ANDROID, IPHONE = "13/03/2024, 21:05 - ", "[13/03/2024, 21:05:00] "


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("whatsapp") / "chat.txt"

    def load(*lines, **options):
        path.write_text("\n".join(lines), "utf-8")
        return lt.load(path, **options)[0]

    return load


@pytest.mark.parametrize(
    "header",
    [
        "3/13/24, 9:05 PM - ",
        "3/13/24, 9:05:00 PM: ",
        "13/3/2024, 9:05\u202fp.\xa0m. - ",
        "2024-03-13, 9:05 p.m. - ",
        "2024-03-13 21 h 05 - ",
        "13.03.24 à 21:05 - ",
        "13.03.24, 9:05 abends - ",
        "13/03/2024, 21:05 après-midi - ",
        "13.3.2024 klo 21.05 - ",
        "13/03/24 21.05 - ",
        "13-03-2024 21:05 - ",
        "13. 3. 2024. 21:05 - ",
        "13.03.2024 г., 21:05 ч. - ",
        "21:05, 13/3/24 - ",
        "2024. 3. 13. 오후 9:05 - ",
        "[2024/3/13 晚上9:05:00] ",
        "[13.03.24, 21:05:00] ",
        "13.03.24, 9:05:00 nachm.: ",
        "13. 3. 2024. 21:05:00 ",
        "3/13/24, 9:05 PM ",
        "[13/3/2567 BE, 21:05:00] ",
        "[3/13/67\u202fBE, 9:05:00 PM] ",
        "13/3/2567 21:05 - ",
        "[13/3/R6, 21:05:00] ",
        "[R6/03/13 21:05:00] ",
        "\u200f١٣\u200f/٣\u200f/٢٠٢٤، ٩:٠٥ م - ",
    ],
)
def test_a_header_is_read_in_any_locale(load, header):
    [session] = load(f"{header}Ann: at 4:30 - or: later", f"{header}Bo: ok").sessions
    assert session.date == datetime(2024, 3, 13, 21, 5)
    assert [u.line for u in session.utterances] == ["Ann: at 4:30 - or: later", "Bo: ok"]


LOCALES = "en_US en_GB en_IN en_CA de es_MX fr pt ru tr nl fi sv pl hu el hi ar he id zh_TW ja ko"


@pytest.mark.parametrize("locale", LOCALES.split())
@settings(max_examples=8)
@given(
    st.sampled_from(["HH:mm", "h:mm a", "a h:mm", "h:mm B"]),
    st.lists(st.integers(1, 5000), min_size=1, max_size=6),
)
def test_times_come_back_as_any_phone_wrote_them(load, locale, clock, steps):
    if "B" in clock and locale not in ("de", "zh_TW", "es_MX", "hi", "id"):
        clock = "h:mm a"
    if locale in ("pl", "hu", "ru"):
        clock = "HH:mm"
    times = [datetime(2023, 12, 30, 23, 59), datetime(2023, 12, 31, 0, 30)]
    for minutes in steps:
        times.append(times[-1] + timedelta(minutes=minutes))
    lines = (
        f"{format_date(t, 'short', locale)}, {format_time(t, clock, locale=locale)} - A: a"
        for t in times
    )
    assert [session.date for session in load(*lines, gap=0.01).sessions] == times


@pytest.mark.parametrize(
    ("days", "first"),
    [
        ("21/06/24 22/06/24", (2024, 6, 21)),
        ("24/06/21 24/06/22", (2024, 6, 21)),
        ("12/01/24 01/02/24", (2024, 1, 12)),
        ("01/12/24 02/01/24", (2024, 1, 12)),
        ("01.02.24 02.02.24", (2024, 2, 1)),
    ],
)
def test_the_order_of_a_date_is_settled_by_the_whole_file(load, days, first):
    episode = load(*(f"{day}, 00:00 - A: a" for day in days.split()))
    assert episode.sessions[0].date == datetime(*first)


def test_dates_that_nothing_settles_are_refused_until_their_order_is_given(load):
    lines = "01/02/24, 10:00 - A: a", "02/02/24, 10:00 - B: b"
    with pytest.raises(lt.LongtalkError, match=r"line 1: .* dmy or mdy\. Give date_order"):
        load(*lines)
    assert load(*lines, date_order="mdy").sessions[0].date == datetime(2024, 1, 2, 10)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("13/03/24, 9:00 yy - B: b", "24-hour clock"),
        ("33/33/24, 9:00 xx - B: b", "line 2: no date"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(load, second, cause):
    with pytest.raises(lt.LongtalkError, match=cause):
        load("13/03/24, 8:00 xx - A: a", second)


def test_times_that_step_back_leave_the_order_alone(load):
    episode = load("13/03/24, 10:00 - A: a", "13/03/24, 08:00 - B: b", "13/03/24, 08:01 - A: c")
    assert [[u.text for u in s.utterances] for s in episode.sessions] == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (ANDROID + 'Ann changed the subject from "a" to "Trip: 2024"', None),
        (ANDROID + "Bo: <Без медиафайлов>", None),
        (ANDROID + "Bo: <メディアなし>", None),
        (ANDROID + "Bo: <Media omitted>\nthe kite", "the kite"),
        (ANDROID + "Bo: Du hast diese Nachricht gelöscht.", None),
        (ANDROID + "Bo: ", None),
        (ANDROID + "Bo: \u200eIMG-20240313-WA0001.jpg (Datei angehängt)\nda", "da"),
        (ANDROID + "Bo: My plan.pdf (file attached)\nMy plan.pdf", None),
        (ANDROID + "Bo: IMG-20240313-WA0001.jpg (file attached) \nthe kite", "the kite"),
        (ANDROID + "Bo: DOC-20240313-WA0001. (file attached)\nDOC-20240313-WA0001.", None),
        *(
            (f"{ANDROID}Bo: plan\n{typed}", f"plan\n{typed}")
            for typed in ("20/03/24, 10:00 - gym", "20/03/2024 10:00 - Cy: gym")
        ),
        (f"{ANDROID}Bo: a\n20/03/2024, 9:00 pm - gym", "a\n20/03/2024, 9:00 pm - gym"),
        (ANDROID + "Bo: location: https://maps.google.com/?q=1.5,-2.5", None),
        (ANDROID + "Bo: POLL:\nWhen?\nOPTION: Now (1 vote)\nOPTION: Never (0 votes)\n", None),
        (ANDROID + "Bo: ja <Diese Nachricht wurde bearbeitet.>", "ja"),
        (ANDROID + "~\u202f\u202aBo\u202c: hi @\u2068Ann\u2069", "hi @Ann"),
        *((ANDROID + f"Bo: {text}", text) for text in ("<3", "<script>", "Dear <Your Name>")),
        (ANDROID + "Bo: see plan.pdf (final one)", "see plan.pdf (final one)"),
        (f"{ANDROID}Bo: look\n{IPHONE}Cy: pasted", f"look\n{IPHONE}Cy: pasted"),
        (f"{IPHONE}Kites: \u200eAnn added you", None),
        (f"\u200e{IPHONE}Bo: ours \u200eBild weggelassen", "ours"),
        (f"\u200e{IPHONE}Bo: plan.pdf \u200e<attached: 001-plan.pdf>", None),
        (f"{IPHONE}Bo: <attached: 001.jpg>", None),
        (f"{IPHONE}Bo: call \u200e555 now", "call 555 now"),
    ],
)
def test_only_what_was_typed_is_kept(load, line, text):
    first = f"{ANDROID if line.startswith(ANDROID) else IPHONE}Ann: hi"
    kept = [(u.speaker, u.text) for u in load(first, line).utterances[1:]]
    assert kept == ([("Bo", text)] if text else [])


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["time,speaker,text", "2024-03-13 21:05,Ann,hi - note: a"], "hi - note: a"),
        (["time\tspeaker\ttext", "2024-03-13 21:05:00\tAnn\tPS: note: a"], "PS: note: a"),
        (["speaker,text", 'Ann,"see', f'{ANDROID}Cy: hi"'], f"see\n{ANDROID}Cy: hi"),
    ],
)
def test_a_table_is_no_chat_however_its_rows_begin(load, lines, text):
    assert [(u.speaker, u.text) for u in load(*lines).utterances] == [("Ann", text)]


def test_a_table_with_other_headings_is_no_chat_either(load):
    lines = "when;who;what", "2024-03-13 21:05;Ann;hi - note: a"
    assert load(*lines, columns={"speaker": "who", "text": "what"}).speakers == ("Ann",)


def test_joined_exports_of_two_phones_are_refused_but_a_long_quotation_is_kept(load):
    lines = [f"{ANDROID}Ann: hi", *[f"{IPHONE}Bo: yo"] * 30]
    with pytest.raises(lt.LongtalkError, match=r"line 2: .* two exports"):
        load(*lines)
    assert len(load(*lines, f"{ANDROID}Bo: ok").utterances) == 2


def test_a_name_is_one_speaker_however_it_is_stored(load):
    names = "Zoë A", "Zoe\u0308\xa0A", "\u202aZoë A\u202c"
    assert load(*(f"{ANDROID}{name}: hi" for name in names)).speakers == ("Zoë A",)


def test_a_title_is_counted_and_a_programs_log_is_no_chat(load):
    with pytest.warns(LongtalkWarning, match="above the first message, skipped: 1"):
        load("Our chat", "", f"{ANDROID}Ann: hi")
    with pytest.raises(lt.LongtalkError, match="none of the known formats"):
        load("2024-03-13 10:00:00 - INFO: started")
