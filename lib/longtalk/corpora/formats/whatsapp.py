"""WhatsApp's "Export chat": a text file in the phone's own language and manner of writing dates.

Android does not mark its notices of deletions and calls, so they are known only in the languages
of `corpora/sessions.py`. In another language they pass for messages.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

import regex

from longtalk.corpora.chats import MEDIA, NOTICE, Part
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sessions import Message, is_placeholder
from longtalk.corpora.sources import Options, Source
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import ORDERS, iso_date, settle_order
from longtalk.errors import LongtalkError

# Those whose phones often show a 12-hour clock, or once did.
_LANGUAGES = (
    "en es pt de fr it nl fi sv el tr ar he fa ur hi bn mr gu ta te kn ml ne th vi id ms sw sq "
    "zh zh_Hant yue ja ko"
)
# An iPhone sets this mark of direction before whatever the app wrote itself.
_APP = "\u200e"
_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
_UNMARKED = dict.fromkeys(map(ord, _MARKS))
_DATE = (
    rf"(?P<date>[HR]?\d{{1,4}}[{_MARKS}]*(?P<stroke>[./-]) ?\d\d?[{_MARKS}]*[./-] ?[HR]?\d{{1,4}}"
    r"(?:\sBE)?+)"
)
# A year of Japan's Heisei or Reiwa era, or a Buddhist one.
_OTHER_YEAR = re.compile(r"([HR])(\d+)|(\d+)\sBE|(25\d\d)")
_CLOCK = r"(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
_WORDS = r"[^\d\]:–-]"
# After the clock, a delimiter shows a table's row. A hyphen may be that of "après-midi".
_PERIOD = r"(?:[^\d\]:,;\t–-]|(?<=\p{L})-(?=\p{L}))"
_HALF_DAY = r"(?:\s?(?:[AaPp]\.?\s?[Mm]\b\.?|\p{Ll}+\.|[صم]\b))?+"
_END = r"(?P<end>\]:?\s|\s[-–]\s)"
# Without a dash or a bracket, any other word after the clock is the name.
_BARE_END = r"(?P<end>:\s| (?![^:\n]*[,;\t][^ ]))"
_HEADER = regex.compile(
    rf"(?P<marks>[{_MARKS}]*)(?P<bracket>\[?)[{_MARKS}]*"
    rf"(?:{_DATE}(?P<before>{_WORDS}{{1,25}}?){_CLOCK}"
    rf"(?:(?P<after>{_PERIOD}{{0,25}}?){_END}|(?P<after>{_HALF_DAY}){_BARE_END})"
    rf"|{_CLOCK}(?P<after>{_WORDS}{{1,25}}?){_DATE}(?:{_END}|(?P<end>:\s)))"  # as in Vietnamese
)
_NAME = re.compile(r"([^\n]{1,100}?):(?:[ \xa0]|$|(?=\n))")
_MOST_PASTED = 20  # headers of another style that may end a file
_LOG_LEVELS = {"DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL"}
# The app's notes are known by their form, in any language. Neither <3 nor <script> is one.
_NOTE = regex.compile(r"< ?(?![!-~]*>)\p{L}[^<>=\n]*>")
_EDITED = regex.compile(r"\s<(?:\p{Lu}[\p{L} ]* \p{Ll}+|\p{Lo}[\p{Lo}\p{Lm}\p{M} ]+)[.。]?>$")
_ATTACHED = re.compile(r"(?P<file>[^\n]+\.\w{0,5}) \((?P<note>[^()\n]+)\)[ \t]*(?:\n|$)")
_APPS_FILE = re.compile(r"[A-Z]{3}-\d{8}-WA\d+")
_DOCUMENT = re.compile(r".+(\.\w+ •|\.(pdf|docx?|xlsx?|pptx?|txt|csv|zip|vcf|ics|epub))", re.I)
_STOCK = regex.compile(
    r"null|Messages and calls are end-to-end encrypted\..*"
    r"|[\p{L} ]+: https://maps\.google\.com/\?q=[-\d.,]+"  # a location
    r"|\p{Lu}+:\n.+(?:\n+\p{Lu}+: .* \([^()\n]*\))+"  # a poll
)


class _Stamp(NamedTuple):
    """A message's date and clock as the file spells them, with the file and line in `where`."""

    where: str
    date: str
    period: str
    """The words beside the clock, such as "p. m." or 下午, or a mere "at"."""
    hour: int
    minute: int
    second: int


def recognises(source: Source) -> bool:
    lines = list(islice(filter(str.strip, source.text.open()), 200)) if source.text else []
    headers = [_HEADER.match(line) for line in lines]
    names = {n[1] for h in headers if h and (n := _NAME.match(h.string, h.end()))}
    for line, header in zip(lines[:5], headers, strict=False):
        if header:
            return any(name.partition(" ")[0].strip("[]") not in _LOG_LEVELS for name in names)
        if not Options().wanted().absent_from(re.split("[,;\t]", line)):
            break  # It is a table, whose cells may quote a chat.
    return False


def read(source: Source) -> Iterator[Part]:
    assert source.text
    path, repairs = source.path, source.repairs
    entries: list[tuple[regex.Match[str], list[str]]] = []
    stamps, pasted = [], list[int]()
    for number, line in enumerate(source.text.open(), 1):
        header = _HEADER.match(line)
        # One phone writes all headers alike. Any other was pasted into a message.
        if header and entries and _style(header) != _style(entries[0][0]):
            repairs.note("lines like a header of another style, kept in the message above")
            pasted += [number] if _NAME.match(line, header.end()) else []
        elif header:
            entries.append((header, [line[header.end() :]]))
            clock = (int(header[unit] or 0) for unit in ("hour", "minute", "second"))
            period = header["after"].translate(_UNMARKED).strip() or header["before"] or ""
            stamps.append(
                _Stamp(f"{path}, line {number}", _gregorian(header["date"]), period, *clock)
            )
            pasted.clear()
            continue
        if entries:
            entries[-1][1].append(line)
        elif line.strip():
            repairs.note("lines above the first message, skipped")
    if len(pasted) > _MOST_PASTED:
        raise LongtalkError(
            f"{path}, line {pasted[0]}: from here on the times are written in another way, as if "
            "two exports had been joined. Save each in a file of its own."
        )

    bodies = ["".join(lines).rstrip() for _, lines in entries]
    # The files that the app names itself show how this language says "file attached".
    files = filter(None, (_ATTACHED.match(body.partition(": ")[2]) for body in bodies))
    attached = {"file attached", *(f["note"] for f in files if _APPS_FILE.search(f["file"]))}
    times = _read_stamps(stamps, source.options.date_order, repairs)
    messages = [
        _message(header, body, time, attached)
        for (header, _), body, time in zip(entries, bodies, times, strict=True)
    ]
    # An iPhone calls each file _chat.txt, and names the archive after the chat.
    title = path.resolve().parent.name.removesuffix(".zip") if path.stem == "_chat" else path.stem
    yield Part(path, [path], title, messages)


def _style(header: regex.Match[str]) -> tuple[str | bool, ...]:
    signs = header["bracket"], header["stroke"], header["end"].strip().replace("–", "-")
    before, after = header["before"] or "", header["after"].translate(_UNMARKED).strip()
    long_year = bool(re.search(r"\d{4}", _gregorian(header["date"])))
    return *signs, long_year, not before, "," in before, not after, not header["second"]


def _message(
    header: regex.Match[str], body: str, time: datetime, attached: set[str]
) -> Message | str:
    name = _NAME.match(body)
    # A colon in a notice stands within the quotes of a group's title.
    if not name or len(re.findall('["“”„«»「」]', name[1])) % 2:
        return NOTICE
    speaker, text = name[1].translate(_UNMARKED).lstrip("~").strip(), body[name.end() :]
    is_iphone = header["end"][0] in "]:"
    if is_iphone and _APP in text and not text.startswith(f"{_APP}@"):
        caption, _, note = text.partition(_APP)
        if not caption.strip():
            return MEDIA if header["marks"] else NOTICE
        if _APP in header["marks"] or is_placeholder(note) or _NOTE.fullmatch(note):
            if _APP in header["marks"] and _DOCUMENT.fullmatch(caption.strip()):
                return MEDIA
            text = caption
    text = _EDITED.sub("", text.translate(_UNMARKED).strip())
    first, _, rest = text.partition("\n")
    if _NOTE.fullmatch(first.strip()):
        text = rest
    elif (file := _ATTACHED.match(text)) and file["note"] in attached:
        # Below a document stands its name again, where a picture has its caption.
        text = "" if rest in (file["file"], file["file"].rpartition(".")[0]) else rest
    elif _STOCK.fullmatch(text) or is_placeholder(text):
        return NOTICE
    return Message(speaker, text, time)


@lru_cache(maxsize=1000)
def _gregorian(spelt: str) -> str:
    """A header's date without marks of direction, and with its year in our calendar."""

    def year(match: re.Match[str]) -> str:
        if match[1]:
            return str(int(match[2]) + {"H": 1988, "R": 2018}[match[1]])
        return str(2500 + int(match[3] or match[4]) % 100 - 543)

    return _OTHER_YEAR.sub(year, spelt.translate(_UNMARKED))


def _read_stamps(stamps: Sequence[_Stamp], order: str | None, repairs: Repairs) -> list[datetime]:
    """Each stamp's time on the phone's own clock, with no zone.

    Without an `order`, such as "dmy", all the stamps together settle it.
    """
    places: dict[str, str] = {}
    for stamp in stamps:
        places.setdefault(stamp.date, stamp.where)
    order = order or settle_order(places, repairs, _likely_orders(places))
    days, periods = {text: iso_date(text, order) for text in places}, _periods(stamps)
    times = []
    for where, day, period, hour, minute, second in stamps:
        if hours := periods.get(period):
            # Only a word such as "night" has hours on both sides of noon.
            is_pm = min(hours) >= 12 or (max(hours) >= 12 and hour % 12 + 12 in hours)
            hour = hour % 12 + 12 * is_pm
        if not days[day] or hour > 24 or max(minute, second) > 59:
            raise LongtalkError(f"{where}: no date and time, with {day!r} in the order {order}.")
        times.append(
            datetime.combine(date.fromisoformat(days[day]), time(hour % 24, minute, second))
        )
    return times


def _likely_orders(dates: Collection[str]) -> Sequence[str]:
    """Those in which the days step back least often.

    Nearly every 21/06/24 could also be in 2021. The year is taken to come first only if that
    makes the chat shorter.
    """
    ranks, possible = {}, [text for text in dates if any(iso_date(text, o) for o in ORDERS)]
    for order in ORDERS if possible else ():
        if all(spelt := [iso_date(text, order) for text in possible]):
            days = [date.fromisoformat(text).toordinal() for text in spelt]
            # A journey to the west may turn the clock back to the day before.
            ranks[order] = sum(a - b > 1 for a, b in pairwise(days)), max(days) - min(days)
    if not ranks or min(ranks, key=ranks.__getitem__) == "ymd":
        return ["ymd"] if ranks else ORDERS
    fewest = min(ranks.values())[0]
    return [order for order, (steps, _) in ranks.items() if steps == fewest and order != "ymd"]


def _periods(stamps: Sequence[_Stamp]) -> Mapping[str, Collection[int]]:
    """The hours that each word beside a 12-hour clock may stand for."""
    words = {period: folded(period) for period in {stamp.period for stamp in stamps}}
    words = {period: word for period, word in words.items() if word}
    if not words or any(stamp.hour > 12 for stamp in stamps if stamp.period in words):
        return {}
    for language in _LANGUAGES.split():
        if (known := _words_of(language)).keys() >= set(words.values()):
            return {period: known[word] for period, word in words.items()}
    if len(set(words.values())) > 1:
        raise LongtalkError(
            f"{stamps[0].where}: the words {sorted(set(words.values()))!s:.100} beside the times "
            "are not known. Set the phone to a 24-hour clock, and export the chat again."
        )
    return {}


@cache
def _words_of(language: str) -> dict[str, set[int]]:
    from babel import Locale
    from babel.dates import get_period_id

    locale, hours = Locale.parse(language), defaultdict[str, set[int]](set)
    for hour in range(24):
        for period in ("am" if hour < 12 else "pm", get_period_id(time(hour, 30), locale=locale)):
            for names in locale.day_periods["format"].values():
                hours[folded(names.get(period, ""))].add(hour)
    return hours
