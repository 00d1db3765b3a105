"""What may go under figures/, which people publish: no corpus text, and no private id or name."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from longtalk.core.blinding import letters
from longtalk.core.rows import TEXT_COLUMNS
from longtalk.corpora import is_role
from longtalk.dialogue import Episode
from longtalk.errors import warn
from longtalk.lm.cache import digest

HIDDEN, PRIVATE_CORPUS = "(private)", "private corpus"
_OUR_COLUMNS = ("condition", "against", "metric")
_UTTERANCE_COLUMNS = ("reply", "recalled", "turn", "evidence", "utterance")
_JUST_A_NUMBER = re.compile(r"D?\d{1,5}([:.-]\d{1,5})*")
_WORD = re.compile(r"[a-z_]{1,20}")
_QUOTE = 24  # So many letters in a row are no accident.


class Privacy:
    """Learns each corpus that a run uses, and takes its traces out of what is saved.

    Episodes keep their real ids in the notebook, since draws and strangers depend on them.
    """

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        """For the ids and names of the user's own corpora."""
        self._known: set[tuple[str, str]] = set()
        self._lines: set[str] = set()
        self._letters, self._salt = "", b""

    def learn(self, episodes: Sequence[Episode], published: bool) -> bool:
        """Note these episodes, and say if any is new. A `published` corpus keeps its ids."""
        new = [episode for episode in episodes if (episode.corpus, episode.id) not in self._known]
        self._known |= {(episode.corpus, episode.id) for episode in new}
        utterances = [u for episode in new for u in episode.utterances]
        texts = [u.content for u in utterances]
        texts += [f"{q.text} {q.answer or ''}" for episode in new for q in episode.questions]
        self._letters += letters(" ".join(texts))
        if published or not new:
            return bool(new)
        self._lines |= {text for u in utterances for text in (u.text, u.content, u.line)}
        speakers = [s for episode in new for s in episode.speakers if not is_role(s)]
        for kind, names in (("episode", [episode.id for episode in new]), ("speaker", speakers)):
            for name in names:
                self.aliases.setdefault(name, f"{kind}-{len(self.aliases) + 1}")
        self.aliases |= {episode.corpus: PRIVATE_CORPUS for episode in new if episode.corpus}
        if not all(_JUST_A_NUMBER.fullmatch(u.id) for u in utterances):
            # The salt is the same for each run on this corpus, and is never saved.
            self._salt = self._salt or digest(texts)
            self.aliases |= {
                u.id: self._hashed(u.id) for u in utterances if u.id not in self.aliases
            }
        return True

    def text(self, text: str) -> str:
        """With aliases for ids and names; hidden altogether if it quotes a corpus."""
        if self._quotes(text, 2 * _QUOTE):
            return HIDDEN
        # In running text, an id such as `a` or `12` cannot be told from a word or a number.
        found = (
            n for n in self.aliases if n in text and not re.fullmatch(r"[ -~]{1,2}|\d{3,4}", n)
        )
        for name in sorted(found, key=len, reverse=True):
            pattern = rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])"
            text = re.sub(pattern, self.aliases[name], text)
        return text

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """With aliases in its cells and headings, and without any column of corpus text."""
        table = table.drop(columns=TEXT_COLUMNS, errors="ignore")
        for name, column in table.items():
            if column.dtype.kind != "O" or name in _OUR_COLUMNS:
                continue
            cells = {cell for cell in column.explode().dropna() if isinstance(cell, str) and cell}
            if all(map(_WORD.fullmatch, cells)) and cells - self.aliases.keys() - self._lines:
                continue  # Words of ours, such as `train` and `test`, even if a chat is called so.
            public = {cell: self._cell(name, cell) for cell in cells}
            hidden = sum(cell == HIDDEN for cell in public.values())
            changed = any(cell != shown for cell, shown in public.items())
            if 2 * hidden > len(cells) or (changed and column.map(pd.api.types.is_list_like).any()):
                warn(f"The column {name!r} quotes the corpus, so is left out under figures/.")
                table = table.drop(columns=[name])
            elif changed:
                table[name] = column.astype(object).map(public).fillna(column.astype(object))
        # A pivot's headings are values. Other plain words are ours, even if a chat is called so.
        ours = [] if table.columns.name else [name for name in table if _WORD.fullmatch(name)]
        return table.rename(columns=lambda name: name if name in ours else self.text(name))

    def record(self, value: Any) -> Any:
        """Each text in a record, however deep."""
        if isinstance(value, dict):
            return {key: self.record(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.record(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _cell(self, column: str, cell: str) -> str:
        if column in _UTTERANCE_COLUMNS and self._salt and not self._quotes(cell, _QUOTE):
            return self._hashed(cell)
        if column in ("episode", "speaker") and cell in self.aliases:
            return self.aliases[cell]
        # Someone may once have written just `yes` or `2`, which a table of ours may hold too.
        whole_line = cell in self._lines and not re.fullmatch(r"[a-z]+|[\d.+-]+", cell)
        return HIDDEN if whole_line or self._quotes(cell, _QUOTE) else self.text(cell)

    def _hashed(self, ids: str) -> str:
        """A recall lists its ids with spaces and plus signs between them."""
        return re.sub(r"[^ +]+", lambda id: digest(self._salt.hex(), id[0]).hex()[:12], ids)

    def _quotes(self, text: str, length: int) -> bool:
        plain = letters(text)
        starts = range(0, len(plain) - length + 1, length // 2)
        return any(plain[start : start + length] in self._letters for start in starts)
