"""A column of times, however they are spelt. One with a zone is given in UTC, without it."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from dateutil import parser

from longtalk.corpora.reading import Repairs
from longtalk.errors import LongtalkError

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = re.compile(
    r"(?<![\d:+-])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([ap])\.?m\b\.?)?", re.I
)
_NUMBER = re.compile(r"\d{1,19}(\.\d+)?")
_NUMERIC_DATE = re.compile(r"(?<![\d./:-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"\d{8}|\d{4}[-/. ]+\d\d?[-/. ]+\d")
# dateutil cannot read a bracketed weekday or zone, and reads GMT+9 as nine hours behind.
_ASIDES = re.compile(r"\([^()]*\)|(?:GMT|UTC)(?=[+-])")
_JAPANESE = str.maketrans({"年": "/", "月": "/", "日": " "})


def read_times(
    places: Mapping[str, str], order: str | None, repairs: Repairs
) -> dict[str, datetime | None]:
    """Each text's time, or None if it is no date. `places` says where each text first occurs."""
    order = order or _order(places, repairs)
    times, zoned = dict[str, datetime | None](), set[bool]()
    for text in places:
        try:
            time = _time(text, order)
            times[text] = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
            zoned.add(time.tzinfo is not None)
        except (ValueError, ArithmeticError):
            times[text] = None
    if len(zoned) > 1:
        repairs.note("files where only some times have a zone, the others taken as UTC")
    return times


def _order(places: Mapping[str, str], repairs: Repairs) -> str:
    """The one order of day, month and year that suits every date such as 01/02/2024."""
    dates: dict[str, str] = {}
    for text, where in places.items():
        if not text[:4].isdigit() and (match := _NUMERIC_DATE.search(text)):
            dates.setdefault(match[0], where)
    orders = list(ORDERS)
    for date, where in dates.items():
        fitting = [order for order in ORDERS if _iso(date, order)]
        orders = [order for order in orders if order in fitting or not fitting]
        if not orders:
            raise LongtalkError(f"{where}: {date!r} has day and month unlike the dates before it.")
    for date, where in dates.items():
        if len({_iso(date, order) for order in orders}) > 1:
            if "." not in date or "dmy" not in orders:
                raise LongtalkError(
                    f"{where}: the date {date!r} may be in the order {' or '.join(orders)}. Give "
                    "date_order=, or --date-order to longtalk convert."
                )
            repairs.note("files whose dotted dates are taken as day first", date)
            break
    return orders[0]


def _iso(date: str, order: str) -> str:
    """A numeric date as year-month-day, or nothing if it cannot be in this order."""
    parts = dict(zip(order, re.findall(r"\d+", date), strict=True))
    with suppress(ValueError):
        spelling = "%Y %m %d" if len(parts["y"]) == 4 else "%y %m %d"
        return f"{datetime.strptime(' '.join(map(parts.__getitem__, 'ymd')), spelling):%Y-%m-%d}"
    return ""


def _time(text: str, order: str) -> datetime:
    if len(text) > 100:
        raise ValueError(text)
    if _NUMBER.fullmatch(text):
        for unit in (1, 1e3, 1e6, 1e9):
            if 6e8 < float(text) / unit < 4e9:  # Unix time, from 1989 to 2096
                return datetime.fromtimestamp(float(text) / unit, UTC)
        if not text.isdigit() or len(text) not in (8, 12, 14):  # else as in 20240302
            raise ValueError(text)
    elif text[:4].isdigit():
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    # dateutil is slow, so it sees each day once, at midnight.
    text, seconds = unicodedata.normalize("NFKC", text), 0.0
    if clock := CLOCK.search(text):
        hour, minute, second = int(clock[1]), int(clock[2]), (clock[3] or "0").replace(",", ".")
        if hour > 24 or minute > 59:
            raise ValueError(text)
        if clock[4]:
            hour = hour % 12 + 12 * (clock[4] in "pP")
        seconds = 3600 * hour + 60 * minute + float(second)
        text = f"{text[: clock.start()]}00:00:00{text[clock.end() :]}"
    if (day := _day(text, order)) is None:
        raise ValueError(text)
    return day + timedelta(0, seconds)


@lru_cache(maxsize=10_000)
def _day(text: str, order: str) -> datetime | None:
    text = _ASIDES.sub(" ", text).translate(_JAPANESE)
    text = _NUMERIC_DATE.sub(lambda match: _iso(match[0], order) or "no date", text)
    with suppress(ValueError, ArithmeticError):
        # dateutil fills in what is missing and guesses an order, which a second try shows up.
        parse = partial(parser.parse, text, tzinfos=lambda name, offset: offset)
        one = parse(default=datetime(2000, 1, 1))
        other = parse(default=datetime(2004, 3, 3), dayfirst=not _YEAR_FIRST.search(text))
        return one if one == other else None
    return None
