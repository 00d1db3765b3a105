"""WhatsApp's "Export chat": a text file in the phone's own language and manner of writing dates.

Android does not mark its notices of deletions and calls, so they are known only in the languages
of `corpora/sessions.py`. In another language they pass for messages.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import regex

from longtalk.corpora.chats import NOTICE, Part
from longtalk.corpora.sessions import Message, is_placeholder
from longtalk.corpora.sources import Source
from longtalk.corpora.spreadsheet import folded
from longtalk.corpora.times import ORDERS, iso_date, settle_order
from longtalk.errors import LongtalkError

# An iPhone sets this mark of direction before whatever the app wrote itself.
_APP = "\u200e"
_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
_UNMARKED = dict.fromkeys(map(ord, _MARKS))
_HEADER = regex.compile(
    rf"(?P<marks>[{_MARKS}]*)(?P<bracket>\[?)[{_MARKS}]*"
    rf"(?P<date>[HR]?\d{{1,4}}[{_MARKS}]*[./-] ?\d\d?[{_MARKS}]*[./-] ?[HR]?\d{{1,4}}(?:\sBE)?+)"
    r"(?P<before>[^\d\]:–-]{1,25}?)"
    r"(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    # After the clock, a delimiter shows a table's row.
    r"(?:(?P<after>[^\d\]:,;\t]{0,25}?)(?P<end>\]:?\s|\s[-–]\s)"
    # Without a dash or a bracket, any word after the clock but that for the half day is the name.
    r"|(?P<after>(?:\s?(?:[AaPp]\.?\s?[Mm]\b\.?|\p{Ll}+\.))?+)(?P<end>:\s| (?![^:\n]*[,;\t][^ ])))"
)
Header: TypeAlias = regex.Match[str]
_OTHER_YEAR = re.compile(r"([HR])(\d+)|(\d+)\sBE|(25\d\d)")
_MORNING = {"am", "vorm", "fm", "öö", "πμ", "ص", "午前", "오전", "上午", "凌晨", "清晨", "早上"}
_LATER = {"pm", "nachm", "em", "ös", "μμ", "م", "午後", "오후", "下午", "中午", "傍晚", "晚上"}
_NAME = re.compile(r"([^\n]{1,100}?):(?:[ \xa0]|$|(?=\n))")
_MOST_PASTED = 20  # headers of another style that may end a file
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


def recognises(source: Source) -> bool:
    """By the first line, since a table's cell may quote a chat. A program's log looks alike."""
    line = source.text.open().read(1000).lstrip().partition("\n")[0] if source.text else ""
    return bool(_HEADER.match(line)) and not re.search(r"\b(DEBUG|INFO|WARN|WARNING|ERROR)\b", line)


def read(source: Source) -> Iterator[Part]:
    assert source.text
    path, entries = source.path, list[tuple[int, Header, list[str]]]()
    pasted = 0
    for number, line in enumerate(source.text.open(), 1):
        header = _HEADER.match(line)
        # One phone writes all headers alike. Any other was pasted into a message.
        if header and (not entries or _style(header) == _style(entries[0][1])):
            entries.append((number, header, [line[header.end() :]]))
            pasted = 0
        elif entries:
            entries[-1][2].append(line)
            pasted += bool(header)
            source.repairs.note("pasted headers, kept in the message above", times=bool(header))
        else:
            source.repairs.note("lines above the first message, skipped")
    if pasted > _MOST_PASTED:
        raise LongtalkError(
            f"{path}, line {entries[-1][0]}: below this message the times are written in another "
            "way, as if two exports had been joined. Save each in a file of its own."
        )
    headers = {f"{path}, line {number}": header for number, header, _ in entries}
    bodies = ["".join(lines).rstrip() for _, _, lines in entries]
    # The files that the app names itself show how this language says "file attached".
    files = filter(None, (_ATTACHED.match(body.partition(": ")[2]) for body in bodies))
    attached = {"file attached", *(f["note"] for f in files if _APPS_FILE.search(f["file"]))}
    said = zip(headers.values(), bodies, _times(headers, source), strict=True)
    # An iPhone calls each file _chat.txt, and names the archive after the chat.
    title = path.resolve().parent.name.removesuffix(".zip") if path.stem == "_chat" else path.stem
    yield Part(path, [path], title, [_message(*message, attached) for message in said])


def _style(header: Header) -> tuple[str | bool, ...]:
    shape = re.sub(r"\d\d?", "0", _gregorian(header["date"]))
    has_words = bool(header["after"].translate(_UNMARKED).strip())
    return header["bracket"], shape, "," in header["before"], has_words, not header["second"]


def _message(header: Header, body: str, time: datetime, attached: set[str]) -> Message | str:
    name = _NAME.match(body)
    # A colon in a notice stands within the quotes of a group's title.
    if not name or len(re.findall('["“”„«»「」]', name[1])) % 2:
        return NOTICE
    speaker, text = name[1].translate(_UNMARKED).lstrip("~").strip(), body[name.end() :]
    if header["end"][0] in "]:" and not text.startswith(f"{_APP}@"):  # from an iPhone
        caption, _, note = text.partition(_APP)
        if _APP in header["marks"]:  # It holds a file.
            text = "" if _DOCUMENT.fullmatch(caption.strip()) else caption
        elif note and not caption.strip():
            return NOTICE
        elif is_placeholder(note) or _NOTE.fullmatch(note):
            text = caption
    text = _EDITED.sub("", text.translate(_UNMARKED).strip())
    first, _, rest = text.partition("\n")
    if _NOTE.fullmatch(first.strip()):
        text = rest
    elif (file := _ATTACHED.match(text)) and file["note"] in attached:
        # Below a document stands its name again, where a picture has its caption.
        text = "" if rest in (file["file"], file["file"].rpartition(".")[0]) else rest
    is_stock = _STOCK.fullmatch(text) or is_placeholder(text)
    return NOTICE if is_stock else Message(speaker, text, time)


@lru_cache(maxsize=1000)
def _gregorian(spelt: str) -> str:
    """The date without marks of direction, and with a Japanese or Buddhist year converted."""

    def year(match: re.Match[str]) -> str:
        if match[1]:
            return str(int(match[2]) + {"H": 1988, "R": 2018}[match[1]])
        return str(2500 + int(match[3] or match[4]) % 100 - 543)

    return _OTHER_YEAR.sub(year, spelt.translate(_UNMARKED))


def _times(headers: Mapping[str, Header], source: Source) -> Iterator[datetime]:
    """Each header's time on the phone's own clock. The keys are their files and lines."""
    places = {_gregorian(header["date"]): where for where, header in headers.items()}
    order = source.options.date_order or settle_order(places, source.repairs, _orders(places))
    days = {text: iso_date(text, order) for text in places}
    words = [folded(header["after"]) or folded(header["before"]) for header in headers.values()]
    has_24_hours = any(int(header["hour"]) > 12 for header in headers.values())
    if not has_24_hours and set(words) - _MORNING - _LATER - {""}:
        raise LongtalkError(
            f"{source.path}: the words {sorted(set(words))!s:.100} beside the times are not "
            "known. Set the phone to a 24-hour clock, and export the chat again."
        )
    for (where, header), word in zip(headers.items(), words, strict=True):
        hour, minute, second = (int(header[unit] or 0) for unit in ("hour", "minute", "second"))
        if word and not has_24_hours:
            hour = hour % 12 + 12 * (word in _LATER)
        try:
            day = date.fromisoformat(days[_gregorian(header["date"])])
            yield datetime.combine(day, time(hour % 24, minute, second))
        except ValueError as error:
            raise LongtalkError(f"{where}: no date and time in the order {order}.") from error


def _orders(dates: Collection[str]) -> Sequence[str]:
    """The orders of day, month and year in which the days step back least often.

    Nearly every 21/06/24 could also be in 2021, so the year comes first only in the shortest chat.
    """
    ranks = {}
    for order in ORDERS:
        days = [date.fromisoformat(day) for text in dates if (day := iso_date(text, order))]
        # A journey to the west may turn the clock back to the day before.
        steps = sum((a - b).days > 1 for a, b in pairwise(days))
        ranks[order] = -len(days), steps, max(days, default=date.min) - min(days, default=date.min)
    best = min(ranks, key=ranks.__getitem__)
    return [best] if best == "ymd" else [o for o in ORDERS[:2] if ranks[o][:2] == ranks[best][:2]]
