"""Keeping the speakers' names out of figures/, where a file's name or an id would carry them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import regex

from longtalk.corpora.names import is_role
from longtalk.corpora.registry import CORPORA
from longtalk.dialogue import Episode
from longtalk.words import UNSPACED

HIDDEN = "(private)"
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
_NO_SPACES = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")


class Aliases:
    """Stand-ins for the names of corpora and the ids of episodes that hold a speaker's name.

    The episodes keep their real ids, on which draws and strangers depend. Only what is saved
    under figures/ gets the stand-ins.
    """

    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}
        self._files: dict[str, str] = {}
        self._names: set[str] = set()
        self._numbers, self._private = count(1), False

    def learn(self, episodes: Sequence[Episode], data: object) -> None:
        """From a corpus as it was loaded from `data`. A published one has nothing to hide."""
        if data is None or (isinstance(data, str) and data in CORPORA):
            return
        corpus = episodes[0].corpus
        self.hide(corpus, [e.id for e in episodes], {s for e in episodes for s in e.speakers})
        # An export's reader has renamed it, because its file bears the chat's title.
        if (
            isinstance(data, str | Path)
            and (file := Path(data).expanduser().resolve().name) != corpus
        ):
            self._files[file] = corpus

    def hide(self, corpus: str, ids: Iterable[str], speakers: Iterable[str]) -> None:
        """Give a stand-in to the corpus's name and to each id, if it holds a speaker's name."""
        self._private = True
        for words in (_words(s) for s in speakers if not is_role(s)):
            self._names |= {w for w in words if not (w.isdigit() or (len(w) == 1 and w.isascii()))}
            # Files are also named `annlee`, or after a whole telephone number.
            self._names |= {whole} if len(whole := "".join(words)) > 4 else set()
        if self._names_someone(corpus):
            self._aliases.setdefault(corpus, "private corpus")
        for id in ids:
            if id not in self._aliases and self._names_someone(id):
                self._aliases[id] = f"private-{next(self._numbers)}"

    def text(self, text: str) -> str:
        for real in sorted((real for real in self._aliases if real in text), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(real)}(?!\w)", self._aliases[real], text)
        return text

    def frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With stand-ins in its cells, its headings and its index."""
        if not self._aliases:
            return frame
        hidden = frame.rename(index=self._cell, columns=self._cell)
        for place, dtype in enumerate(frame.dtypes):
            if dtype.kind == "O":
                hidden.isetitem(place, hidden.iloc[:, place].map(self._cell).array)
        return hidden

    def record(self, record: dict[str, Any]) -> dict[str, Any]:
        """What may be published of run.json. The report, under runs/, has the warnings whole."""
        if not self._private:
            return record
        checks: dict[str, Callable[[str], str]] = {"parameters": self._parameter}
        checks |= dict.fromkeys(["warnings", "notes", "reason"], self._warning)
        checks |= dict.fromkeys(["corpora", "results"], self.text)
        record = {k: _each_text(v, checks[k]) if k in checks else v for k, v in record.items()}
        reader = record.get("parameters", {}).get("reader")
        # A chat is chosen by its title, which may name someone who does not write in it.
        if isinstance(reader, dict) and reader.get("chats") not in (None, "pairs", "groups"):
            reader["chats"] = HIDDEN
        return record

    def _cell(self, cell: Any) -> Any:
        return self._aliases.get(cell, cell) if isinstance(cell, str) else cell

    def _parameter(self, text: str) -> str:
        text = self._files.get(text) or self.text(text)
        return HIDDEN if self._names_someone(text) else text

    def _warning(self, text: str) -> str:
        # A reader gives its examples in brackets, and they may be anything in the file.
        if text.startswith("Reading ") and " (" in text:
            return "Reading the corpus gave a warning that may quote it: see the report."
        return _WORD.sub(
            lambda word: HIDDEN if self._names.intersection(_words(word[0])) else word[0],
            self.text(text),
        )

    def _names_someone(self, text: str) -> bool:
        words = _words(text) + _words(regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", text))
        run_on = "".join(words)
        inside = (name for name in self._names if len(name) > 4 or _NO_SPACES.match(name))
        return not self._names.isdisjoint(words) or any(name in run_on for name in inside)


def _words(text: str) -> list[str]:
    """Without case and accents: a file's name may lack them, and macOS stores them apart."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A result's `name` and `kind` are ours, and say which files are its own."""
    if isinstance(value, dict):
        own = {"name", "kind"} if "kind" in value else set()
        return {k: v if k in own else _each_text(v, change) for k, v in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
