"""WhatsApp's "Export chat": a text file in the phone's own language and manner of writing dates.

Android does not mark its notices of deletions and calls, so they are known only in the languages
of `corpora/placeholders.py`. In another language they pass for messages.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

import regex

from longtalk.corpora.chats import MEDIA, NOTICE, Message, Part
from longtalk.corpora.clocks import Stamp, read_stamps
from longtalk.corpora.options import Options
from longtalk.corpora.placeholders import is_placeholder
from longtalk.corpora.reading import Repairs
from longtalk.corpora.sources import Source
from longtalk.errors import LongtalkError

# An iPhone sets this mark of direction before whatever the app wrote itself.
_APP = "\u200e"
_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
_UNMARKED = dict.fromkeys(map(ord, _MARKS))
_DATE = rf"(?P<date>\d{{1,4}}[{_MARKS}]*(?P<stroke>[./-]) ?\d\d?[{_MARKS}]*[./-] ?\d{{1,4}})"
_CLOCK = r"(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
_WORDS = r"[^\d\]:–-]"
# After the clock, a delimiter shows a table's row. A hyphen may be that of "après-midi".
_PERIOD = r"(?:[^\d\]:,;\t–-]|(?<=\p{L})-(?=\p{L}))"
_HEADER = regex.compile(
    rf"(?P<marks>[{_MARKS}]*)(?P<bracket>\[?)[{_MARKS}]*"
    rf"(?:{_DATE}(?P<before>{_WORDS}{{1,25}}?){_CLOCK}(?P<after>{_PERIOD}{{0,25}}?)"
    rf"|{_CLOCK}(?P<after>{_WORDS}{{1,25}}?){_DATE})"  # as in Vietnamese
    r"(?P<end>\]:?\s|\s[-–]\s|:\s)"
)
_NAME = re.compile(r"([^\n]{1,100}?):(?:[ \xa0]|$|(?=\n))")
_MOST_PASTED = 20  # headers of another style that may end a file
_LOG_LEVELS = {"DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL"}
# The app's notes are known by their form, in any language. Neither <3 nor <script> is one.
_NOTE = regex.compile(r"< ?(?![!-~]*>)\p{L}[^<>=\n]*>")
_EDITED = regex.compile(r"\s<(?:\p{Lu}[\p{L} ]* \p{Ll}+|\p{Lo}[\p{Lo}\p{Lm}\p{M} ]+)[.。]?>$")
_ATTACHED = re.compile(r"(?P<file>[^\n]+\.\w{0,5}) \((?P<note>[^()\n]+)\)(?:\n|$)")
_APPS_FILE = re.compile(r"[A-Z]{3}-\d{8}-WA\d+")
_DOCUMENT = re.compile(r".+(\.\w+ •|\.(pdf|docx?|xlsx?|pptx?|txt|csv|zip|vcf|ics|epub))", re.I)
_STOCK = regex.compile(
    r"null|Messages and calls are end-to-end encrypted\..*"
    r"|[\p{L} ]+: https://maps\.google\.com/\?q=[-\d.,]+"  # a location
    r"|\p{Lu}+:\n.+(?:\n+\p{Lu}+: .* \([^()\n]*\))+"  # a poll
)


def recognises(source: Source) -> bool:
    lines = list(islice(filter(str.strip, source.text.open()), 200)) if source.text else []
    headers = [_HEADER.match(line) for line in lines]
    names = {n[1] for h in headers if h and (n := _NAME.match(h.string, h.end()))}
    for line, header in zip(lines[:5], headers, strict=False):
        if header:
            return bool(names - _LOG_LEVELS)
        if not Options().wanted().absent_from(re.split("[,;\t]", line)):
            break  # It is a table, whose cells may quote a chat.
    return False


def read(source: Source, path: Path, options: Options, repairs: Repairs) -> Iterator[Part]:
    assert source.text
    entries: list[tuple[regex.Match[str], list[str]]] = []
    stamps, pasted = [], list[int]()
    for number, line in enumerate(source.text.open(), 1):
        header = _HEADER.match(line)
        # One phone writes all headers alike. Any other was pasted into a message.
        if header and entries and _style(header) != _style(entries[0][0]):
            repairs.note("lines like a header of another style, kept in the message above")
            pasted.append(number)
        elif header:
            entries.append((header, [line[header.end() :]]))
            clock = (int(header[unit] or 0) for unit in ("hour", "minute", "second"))
            period = header["after"].translate(_UNMARKED).strip() or header["before"] or ""
            date = header["date"].translate(_UNMARKED)
            stamps.append(Stamp(f"{path}, line {number}", date, period, *clock))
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
    times = read_stamps(stamps, options.date_order, repairs)
    messages = [
        _message(header, body, time, attached)
        for (header, _), body, time in zip(entries, bodies, times, strict=True)
    ]
    # An iPhone calls each file _chat.txt, and names the archive after the chat.
    title = path.resolve().parent.name.removesuffix(".zip") if path.stem == "_chat" else path.stem
    yield Part(path, path, title, messages)


def _style(header: regex.Match[str]) -> tuple[str | bool, ...]:
    signs = header["bracket"], header["stroke"], header["end"].strip().replace("–", "-")
    before, after = header["before"] or "", header["after"].translate(_UNMARKED).strip()
    long_year = bool(re.search(r"\d{4}", header["date"]))
    return *signs, long_year, not before, "," in before, not after, not header["second"]


def _message(
    header: regex.Match[str], body: str, time: datetime, attached: set[str]
) -> Message | str:
    name = _NAME.match(body)
    # A colon in a notice stands within the quotes of a group's title.
    if not name or len(re.findall('["“”„«»「」]', name[1])) % 2:
        return NOTICE
    speaker, text = name[1].translate(_UNMARKED).lstrip("~").strip(), body[name.end() :]
    is_iphone = header["end"].strip() not in ("-", "–")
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
