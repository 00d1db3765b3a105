"""`load`: from a name, a file, a folder or a DataFrame to episodes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from longtalk.corpora import checks
from longtalk.corpora.chats import chat_episode, choose, service_of
from longtalk.corpora.folders import Contents
from longtalk.corpora.formats import (
    FORMATS,
    gapchat,
    locomo,
    longmemeval,
    msc,
    real_persona_chat,
    share,
)
from longtalk.corpora.questions import with_questions
from longtalk.corpora.sources import Options
from longtalk.dialogue import GAP_HOURS, Episode, collecting_seldom
from longtalk.errors import LongtalkError, unknown
from longtalk.files import bundled
from longtalk.usage import announce

if TYPE_CHECKING:
    import pandas as pd

CORPORA: dict[str, Callable[[], list[Path]]] = {
    "locomo": lambda: [locomo.DOWNLOAD.fetch()],
    "gapchat": lambda: [download.fetch() for download in gapchat.DOWNLOADS],
    "real_persona_chat": lambda: [real_persona_chat.DOWNLOAD.fetch()],
    "longmemeval": lambda: longmemeval.SMALL.fetch(),
    "longmemeval_s": lambda: longmemeval.SMALL.fetch(),
    "longmemeval_oracle": lambda: longmemeval.ORACLE.fetch(),
    "longmemeval_slice": lambda: [longmemeval.SLICE.fetch()],
    "msc": lambda: [msc.DOWNLOAD.fetch()],
    "share": lambda: share.fetch(),
    "sample": lambda: [bundled("data/sample")],
    "sample_screenplay": lambda: [bundled("data/screenplays")],
}


@collecting_seldom()
def load(
    source: "str | PathLike[str] | pd.DataFrame",
    format: str | None = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    gap: float = GAP_HOURS,
    date_order: str | None = None,
    encoding: str | None = None,
    questions: "str | PathLike[str] | pd.DataFrame | None" = None,
    chats: str | Iterable[str] | None = None,
    join_bursts: bool | Literal["auto"] = False,
    split: str | None = None,
) -> list[Episode]:
    """Read a known corpus, a file, a folder, a ZIP archive or a DataFrame of utterances.

    The format is recognised by content unless `format` names it. Whatever had to be repaired or
    left out is reported in one warning.

    columns: the file's heading for a column, as in {"speaker": "Who"}. None leaves one unread.
    gap: in an export, or a table without sessions, a pause of this many hours starts one.
    date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
    encoding: such as "cp1251". Otherwise it is detected.
    questions: a table with the columns question and answer, and optionally episode, category and
        evidence. It replaces the corpus's own questions. By default it is `talk.questions.csv`
        beside `talk.csv`, or `questions.csv` in a folder, if there is one.
    chats: which of an export's chats to read: ids or titles as `corpora.list_chats` gives them,
        "pairs" or "groups". By default, all in which two or more people write.
    join_bursts: make one utterance of the messages that a speaker sends in a row. It keeps the
        first one's id, and evidence follows. "auto" joins them only in a service's export.
    split: read only this part of a corpus that was published in parts, such as MSC's "test".

    Returns the episodes. The known corpora are in `data/README.md`.

    >>> episodes = lt.load("locomo")
    """
    if join_bursts not in (True, False, "auto"):
        raise LongtalkError(f"join_bursts must be True, False or 'auto', not {join_bursts!r}.")
    options = Options(columns=columns or {}, gap=gap, date_order=date_order, encoding=encoding)
    given = Path(questions).expanduser() if isinstance(questions, str | PathLike) else None
    name, found = _read(source, format, options, given)
    episodes, repairs, left_out = found.episodes, found.repairs, set[str]()
    if found.chats:
        chosen = choose(found.chats, chats, repairs)
        episodes = [e for chat in chosen if (e := chat_episode(chat, gap, repairs)).sessions]
        left_out = {chat.id for chat in found.chats} - {chat.id for chat in chosen}
    if not episodes:
        raise LongtalkError(f"{name} holds no conversation; {repairs}".removesuffix("; ") + ".")
    if chats is not None and not found.chats:
        raise LongtalkError(f"{name} is no service's export, so it has no chats to choose from.")
    # An export's file is often named after the other person, and a corpus's name is on each figure.
    services = dict.fromkeys(service_of(episode.id) for episode in episodes)
    if is_export := all(services):
        name = f"{' and '.join(services)} export"
    checks.require_unique_ids(episodes)
    is_named = isinstance(source, str) and source in CORPORA
    # An export is in the order in which it was written, even if the phone's clock went back.
    episodes = [checks.checked(e, name, repairs, is_named or is_export) for e in episodes]
    if tables := found.questions if questions is None else [(questions, "")]:
        episodes = with_questions(episodes, tables, options, repairs, left_out)
    if split is not None:
        if split not in (parts := {episode.split for episode in episodes} - {""}):
            raise LongtalkError(f"{name} has no split {split!r}, but {sorted(parts) or 'none'}.")
        episodes = [episode for episode in episodes if episode.split == split]
    joining = is_export if join_bursts == "auto" else bool(join_bursts)
    checks.warn_of_distortions(episodes, name, joining)
    if joining:
        episodes = [checks.with_bursts_joined(episode, repairs) for episode in episodes]
    if is_export:
        repairs.examples.clear()  # They may name someone.
    repairs.report(name)
    announce("published" if is_named and questions is None else "episodes", episodes)
    return episodes


def list_chats(
    source: str | PathLike[str],
    format: str | None = None,
    *,
    date_order: str | None = None,
    encoding: str | None = None,
) -> "pd.DataFrame":
    """An export's chats, longest first: id, title, speakers, messages, first and last.

    Give ids or titles to `load` as `chats`. Titles name people, so keep this table private.

    >>> lt.corpora.list_chats("result.json")
    """
    import pandas as pd  # slow to import

    name, found = _read(source, format, Options(date_order=date_order, encoding=encoding))
    if not found.chats:
        raise LongtalkError(f"{name} is no service's export, so it has no chats to list.")
    rows = []
    for chat in found.chats:
        days = [message.time.date() for message in chat.messages]
        rows.append((chat.id, chat.title, chat.speakers, len(days), min(days), max(days)))
    frame = pd.DataFrame(rows, columns=["id", "title", "speakers", "messages", "first", "last"])
    return frame.sort_values("messages", ascending=False, kind="stable", ignore_index=True)


def label(corpus: str) -> str:
    """A corpus's name on a figure, which says of the bundled ones that a model wrote them."""
    ours = corpus in ("sample", "sample_screenplay")
    return f"bundled {corpus.replace('_', ' ')} (model-written)" if ours else corpus


def checksum(episodes: Iterable[Episode]) -> str:
    """A digest of who said what, however it was saved. Dates and annotations are not in it."""
    content = [
        (e.id, [[(u.id, u.speaker, u.text, u.caption) for u in s.utterances] for s in e.sessions])
        for e in episodes
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _read(
    source: object, format: str | None, options: Options, questions: Path | None = None
) -> tuple[str, Contents]:
    """The corpus's name, and what it holds."""
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    found = Contents(format, options)
    if not isinstance(source, str | PathLike):
        found.read_frame(source)
        return "DataFrame", found
    if isinstance(source, str) and source in CORPORA:
        found.read_paths(CORPORA[source](), questions)
        found.questions.clear()  # A published corpus keeps its own, whatever lies beside it.
        return source, found
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise unknown("corpus, file or folder", str(source), CORPORA)
    found.read_paths([path], questions)
    return path.resolve().name, found
