"""A column of times, however they are spelt. One with a zone is given in UTC, without it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache, partial
from typing import Annotated

from dateutil import parser
from pydantic import AfterValidator

from longtalk.corpora.reading import Repairs
from longtalk.errors import LongtalkError

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = re.compile(
    r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([ap])\.?m\b\.?)?", re.I
)
_EPOCH, _ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{1,19}(\.\d+)?")
_NUMERIC_DATE = re.compile(r"(?<![\d./:-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_DOTTED_CLOCK = re.compile(r"(?<=\d)(?:,? |T)\d\d?(?:\.\d\d){1,2}(?![\d.])")  # as in Denmark
_RANGE = re.compile(r" \d\d?:\d\d(?:-| - )\d\d?:\d\d")  # its end would be read as an offset
_ZERO_YEARS = (1, 1899, 1900, 1970)  # where databases and spreadsheets count from
_YEAR_FIRST = re.compile(r"\d{8}|\d{4}[-/. ]+\d\d?[-/. ]+\d")
# dateutil cannot read a bracketed weekday or zone, and reads GMT+9 as nine hours behind.
_ASIDES = re.compile(r"\([^()]*\)|(?:GMT|UTC)(?=[+-])")
_JAPANESE = str.maketrans({"年": "/", "月": "/", "日": " "})
_ZONE_NAME = re.compile(r"\b(?!SAT|OCT|SEPT|GMT)([A-Z]{2,4}T|MSK|MES?Z)\b")
# Hours ahead of UTC. IST and the like stand for several zones.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
Times = Mapping[str, datetime | None]


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""From ISO 8601, or from Unix time in seconds or milliseconds."""


def date_as(pattern: str, text: object, repairs: Repairs) -> datetime | None:
    """A session's date in a corpus that always spells it one way."""
    try:
        return datetime.strptime(str(text), pattern) if text else None
    except ValueError:
        repairs.note("unreadable dates, left empty", f"{text!s:.40}")
        return None


def read_times(
    places: Mapping[str, str], order: str | None, repairs: Repairs
) -> dict[str, datetime | None]:
    """Each text's time, or None if it is no date. `places` says where each text first occurs.

    It reads ISO 8601, Unix times, and dates in numbers or English words. An offset is converted to
    UTC, and so is a zone's name such as PST, unless it is the only zone. A spreadsheet's serial
    number is no date. Nor is "2024-03-02 10:15-11:00", which may be a range: a negative offset
    needs the seconds or the T.
    """
    # dateutil is slow, so it sees each day once, and the time of day is added afterwards.
    times, days = dict[str, datetime | None](), dict[str, list[tuple[str, timedelta]]]()
    zoned = set[bool]()

    def plain(time: datetime) -> datetime:
        zoned.add(time.tzinfo is not None)
        return time if time.tzinfo is None else _EPOCH + (time - _ZONED_EPOCH)

    for text in places:
        spelt = text if ":" in text else _DOTTED_CLOCK.sub(lambda m: m[0].replace(".", ":"), text)
        try:
            times[text] = (time := _standard(spelt)) and plain(time)
            if time is None:
                day, clock = _split(spelt)
                days.setdefault(day, []).append((text, clock))
        except (ValueError, ArithmeticError):
            times[text] = None
    order = order or settle_order(
        {day: places[texts[0][0]] for day, texts in days.items()}, repairs
    )
    midnights = {}
    for day in days:
        with suppress(ValueError, ArithmeticError):
            midnights[day] = _day(day, order)
    names = {
        day: m[0] for day, t in midnights.items() if not t.tzinfo and (m := _ZONE_NAME.search(day))
    }
    zones = set(names.values())
    if len(zones) + (True in zoned or any(t.tzinfo for t in midnights.values())) > 1:
        hours = _ZONES | ({"CST": -6} if "CDT" in zones else {})  # else it may be China's
        for day, name in names.items():
            if name not in hours:
                raise LongtalkError(
                    f"{places[days[day][0][0]]}: the times are in several zones, and {name} does "
                    "not tell which. Write offsets in place of names, as in 10:15:00+05:30."
                )
            midnights[day] = midnights[day].replace(tzinfo=timezone(timedelta(hours=hours[name])))
    for day, midnight in midnights.items():
        with suppress(ArithmeticError):
            midnight = plain(midnight)
            times.update((text, midnight + clock) for text, clock in days[day])
    if len(zoned) > 1:
        repairs.note("files where only some times have a zone, the others taken as UTC")
    for text in (text for text, time in times.items() if time and time.year in _ZERO_YEARS):
        repairs.note("times that may stand for a missing date, kept", f"{text:.40}")
    return times


def settle_order(
    places: Mapping[str, str], repairs: Repairs, orders: Sequence[str] = ORDERS
) -> str:
    """The one order of day, month and year that suits every date such as 01/02/2024.

    If several of `orders` do, dates with dots are taken as day first, and others are an error.
    """
    dates: dict[str, str] = {}
    for text, where in places.items():
        if match := _NUMERIC_DATE.search(text):
            dates.setdefault(match[0], where)
    for date, where in dates.items():
        fitting = [order for order in ORDERS if iso_date(date, order)]
        orders = [order for order in orders if order in fitting or not fitting]
        if not orders:
            raise LongtalkError(f"{where}: {date!r} has day and month unlike the dates before it.")
    for date, where in dates.items():
        if len({iso_date(date, order) for order in orders}) > 1:
            if "." not in date or "dmy" not in orders:
                raise LongtalkError(
                    f"{where}: the date {date!r} may be in the order {' or '.join(orders)}. Give "
                    "date_order=, or --date-order to longtalk convert."
                )
            repairs.note("files whose dotted dates are taken as day first", date)
            break
    return orders[0]


def iso_date(date: str, order: str) -> str:
    """A numeric date as year-month-day, or nothing if it cannot be in this order."""
    parts = dict(zip(order, re.findall(r"\d+", date), strict=True))
    with suppress(ValueError):
        year = int(parts["y"])
        year += 0 if len(parts["y"]) == 4 else 2000 if year < 69 else 1900
        return datetime(year, int(parts["m"]), int(parts["d"])).date().isoformat()
    return ""


def _standard(text: str) -> datetime | None:
    """A time in ISO 8601, or a Unix time in seconds or their thousandths, and so on."""
    if len(text) > 100 or _RANGE.search(text):
        raise ValueError(text)
    if not text[:4].isdigit():
        return None
    if _NUMBER.fullmatch(text):
        for unit in (1, 1e3, 1e6, 1e9):
            if 6e8 < float(text) / unit < 4e9:  # from 1989 to 2096
                return datetime.fromtimestamp(float(text) / unit, UTC)
        if not text.isdigit() or len(text) not in (8, 12, 14):  # else as in 20240302
            raise ValueError(text)
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _split(text: str) -> tuple[str, timedelta]:
    """The text as if it were at midnight, and the time since then."""
    text = unicodedata.normalize("NFKC", text)
    if not (clock := CLOCK.search(text, max(0, text.find(":") - 2))):
        return text, timedelta()
    return text.replace(clock[0], "00:00:00", 1), _since_midnight(*clock.groups(""))


@lru_cache(maxsize=100_000)
def _since_midnight(hour: str, minute: str, second: str, half: str) -> timedelta:
    if int(hour) > 24 or int(minute) > 59:
        raise ValueError(hour, minute)
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return timedelta(hours=hours, minutes=int(minute), seconds=float(second.replace(",", ".") or 0))


def _day(text: str, order: str) -> datetime:
    text = _ASIDES.sub(" ", text).translate(_JAPANESE)
    text = _NUMERIC_DATE.sub(lambda match: iso_date(match[0], order) or "no date", text)
    if day := _standard(text):
        return day
    # dateutil fills in what is missing and guesses an order, which a second try shows up.
    parse = partial(parser.parse, text, tzinfos=lambda name, offset: offset)
    day = parse(default=datetime(2000, 1, 1))
    if day != parse(default=datetime(2004, 3, 3), dayfirst=not _YEAR_FIRST.search(text)):
        raise ValueError(text)
    return day
