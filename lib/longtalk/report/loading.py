"""A corpus as a notebook names it."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from longtalk import corpora
from longtalk.corpora.registry import CORPORA
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, LongtalkWarning, unknown
from longtalk.lm.cache import digest
from longtalk.report.inputs import located, places_searched


def read_corpus(data: Any, options: Mapping[str, Any]) -> list[Episode]:
    """`corpora.load`, with whichever options it has, from any place where paths are looked for.

    An export's bursts of messages are joined unless the options say otherwise.
    """
    _, *known = inspect.signature(corpora.load).parameters
    if wrong := sorted(options.keys() - known):
        raise unknown("reader option", wrong[0], known)
    data, named = located("data", data), isinstance(data, str) and data in CORPORA
    path = Path(data).expanduser() if isinstance(data, str | Path) and not named else None
    if path and not path.is_absolute() and not path.exists():
        error = unknown("corpus, file or folder", str(data), CORPORA)
        raise LongtalkError(f"{error} Looked in {' and '.join(map(str, places_searched()))}.")
    with warnings.catch_warnings(record=True) as caught:
        episodes = corpora.load(data, **{"join_bursts": "auto", **options})
    for found in caught:
        # A published corpus is pinned by its checksum, so its faults are known and mended.
        if named and "questions" not in options and isinstance(found.message, LongtalkWarning):
            found.message.note |= str(found.message).startswith(f"Reading {data}:")
        warnings.showwarning(found.message, found.category, found.filename, found.lineno)
    return episodes


def described(episodes: Sequence[Episode]) -> dict[str, str]:
    """What a record says of a corpus."""
    corpus = {"name": episodes[0].corpus, "checksum": corpora.checksum(episodes)}
    if any(episode.questions for episode in episodes):
        corpus["questions"] = digest([list(map(repr, e.questions)) for e in episodes]).hex()
    return corpus
