"""Times as a phone writes them, in any language, and in the order in which they passed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, time
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from longtalk.corpora.reading import Repairs
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import ORDERS, iso_date, settle_order
from longtalk.errors import LongtalkError

# Those whose phones often show a 12-hour clock, or once did.
_LANGUAGES = (
    "en es pt de fr it nl fi sv el tr ar he fa ur hi bn mr gu ta te kn ml ne th vi id ms sw sq "
    "zh zh_Hant yue ja ko"
)


class Stamp(NamedTuple):
    """A message's date and clock as the file spells them, with the file and line in `where`."""

    where: str
    date: str
    period: str
    """The words beside the clock, such as "p. m." or 下午, or a mere "at"."""
    hour: int
    minute: int
    second: int


def read_stamps(stamps: Sequence[Stamp], order: str | None, repairs: Repairs) -> list[datetime]:
    """Each stamp's time on the phone's own clock, with no zone.

    Dates must be numeric and Gregorian. Without an `order`, such as "dmy", all the stamps together
    settle it.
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


def _periods(stamps: Sequence[Stamp]) -> Mapping[str, Collection[int]]:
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
