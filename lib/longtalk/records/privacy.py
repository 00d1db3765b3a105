"""What may go under figures/, which people publish: no corpus text, and no private id or name."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from longtalk import files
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
_URL = re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"]*[^\s'\".,;:)]")
_FOLDERS = re.compile(r"(?<![^\s'\"(=\[])(?:~|[A-Za-z]:)?[/\\](?:[^\s/\\'\"]+[/\\])+")
_QUOTE = 24  # So many letters in a row are no accident.


class Privacy:
    """Learns each corpus that a run uses, and takes its traces out of what is saved.

    A chat may well hold a word such as `train` or `selected`, which our tables hold too. So a text
    counts as the corpus's only if the code lacks it: the library's, and the notebook's `cells`.
    Episodes keep their real ids in the notebook, since draws and strangers depend on them.
    """

    def __init__(self, cells: Sequence[str] = ()) -> None:
        self.aliases: dict[str, str] = {}
        """For the ids and names of the user's own corpora."""
        self._cells, self._known = cells, set[tuple[str, str]]()
        self._all_text = self._private_text = ""
        self._messages: set[str] = set()
        self._categories: set[str] = set()
        self._salt = ""

    def learn(self, episodes: Sequence[Episode], published: bool) -> bool:
        """Note these episodes, and say if any is new. A `published` corpus keeps its ids."""
        new = [episode for episode in episodes if (episode.corpus, episode.id) not in self._known]
        self._known |= {(episode.corpus, episode.id) for episode in new}
        utterances = [u for episode in new for u in episode.utterances]
        questions = [question for episode in new for question in episode.questions]
        texts = [u.line for u in utterances] + [f"{q.text} {q.answer or ''}" for q in questions]
        self._all_text += (text := letters(" ".join(texts)))
        if published or not new:
            return bool(new)
        self._private_text += text
        self._messages |= {plain for u in utterances if len(plain := letters(u.text)) >= 10}
        # A category in small letters, such as `health`, names nobody.
        categories = [question.category for question in questions]
        self._categories |= {
            letters(name) for name in categories if re.fullmatch(r"[a-z _-]+", name)
        }
        speakers = [name for episode in new for name in episode.speakers if not is_role(name)]
        self._alias("episode", [episode.id for episode in new])
        self._alias("speaker", speakers)
        self._alias("category", [name for name in categories if not self._is_ours(name)])
        self.aliases |= {episode.corpus: PRIVATE_CORPUS for episode in new if episode.corpus}
        # A first name may stand alone, and so may whoever the file is named after.
        for name in dict.fromkeys([*speakers, *(episode.corpus for episode in new)]):
            for word in re.findall(r"[^\W\d_]{3,}", name):
                if name in speakers or not self._is_ours(word):
                    self.aliases.setdefault(
                        word, self.aliases[name] if name in speakers else HIDDEN
                    )
        if not all(_JUST_A_NUMBER.fullmatch(u.id) for u in utterances):
            # The salt is the same for each run on this corpus, and is never saved.
            self._salt = self._salt or digest(texts).hex()
            self.aliases = {u.id: self._hashed(u.id) for u in utterances} | self.aliases
        return True

    def text(self, text: str) -> str:
        """With aliases for ids and names; hidden altogether if it quotes a corpus."""
        if text not in self.aliases and self._quotes(text):
            return HIDDEN
        # In running text, an id such as `a` or `12` cannot be told from a word or a number.
        found = (
            n for n in self.aliases if n in text and not re.fullmatch(r"[ -~]{1,2}|\d{3,4}", n)
        )
        names = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        pattern = rf"(?<![A-Za-z0-9])({names})(?![A-Za-z0-9])"
        return re.sub(pattern, lambda name: self.aliases[name[0]], text) if names else text

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """With aliases in its cells and headings, and without any column of corpus text."""
        table = table.drop(columns=TEXT_COLUMNS, errors="ignore")
        if "episode" in table and table["episode"].dtype.kind == "i" and self.aliases:
            table = table.astype({"episode": str})
        for name, column in table.items():
            if column.dtype.kind != "O" or name in _OUR_COLUMNS:
                continue
            cells = {cell for cell in column.explode().dropna() if isinstance(cell, str) and cell}
            # Ours, such as `train` and `test`, stay even if a chat has one of them as its name.
            if cells - self.aliases.keys() and all(map(self._is_our_word, cells)):
                continue
            public = {cell: self._cell(name, cell) for cell in cells}
            hidden = sum(cell == HIDDEN for cell in public.values())
            changed = any(cell != shown for cell, shown in public.items())
            if 2 * hidden > len(cells) or (changed and column.map(pd.api.types.is_list_like).any()):
                warn(f"The column {name!r} quotes the corpus, so is left out under figures/.")
                table = table.drop(columns=[name])
            elif changed:
                table[name] = column.astype(object).map(public).fillna(column.astype(object))
        for name in table.columns.intersection(_OUR_COLUMNS) if self.aliases else ():
            table[name] = table[name].replace(self._with_aliases(table[name]))
        # A pivot's headings are values, and other headings are names of ours.
        ours = [] if table.columns.name else [name for name in table if self._is_our_word(name)]
        return table.rename(columns=lambda name: name if name in ours else self.text(name))

    def record(self, value: Any, parameters: Mapping[str, Any]) -> Any:
        """Each text in a record, however deep, also without addresses and without paths' folders.

        Paths are recognised by their shape, or by being among the `parameters`, which also catches
        those that are relative or hold spaces.
        """
        known = [files.checkout(), files.cache_folder(), *files.corpus_folders(), Path.home()]
        paths, texts = {str(path) for path in known if path}, list[str]()
        _map_texts(texts.append, dict(parameters))
        for text in texts:
            # A model's id has a slash too, but is not on disk.
            if os.sep in text and (text.startswith((os.sep, "~/")) or os.path.exists(text)):  # noqa: PTH110
                paths |= {text, str(Path(text).expanduser().resolve())}
        longest_first = sorted((path for path in paths if Path(path).name), key=len, reverse=True)
        pattern = re.compile(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])")

        def public(text: str) -> str:
            # A stand-in root lets one rule drop the folders above and below a known path.
            text = pattern.sub(lambda m: f"/root/{Path(m[0]).name}", _URL.sub("(address)", text))
            return self.text(_FOLDERS.sub("", text))

        return _map_texts(public, value)

    def _alias(self, kind: str, names: list[str]) -> None:
        taken = sum(alias.startswith(f"{kind}-") for alias in self.aliases.values())
        new = (name for name in dict.fromkeys(names) if name not in self.aliases)
        self.aliases |= {name: f"{kind}-{number}" for number, name in enumerate(new, taken + 1)}

    def _with_aliases(self, conditions: pd.Series) -> dict[str, str]:
        """A condition that is a file may be named after someone, as in `recalls of Ann`."""
        named = (name for name in conditions.unique() if isinstance(name, str) and " " in name)
        return {name: self.text(name) for name in named}

    def _cell(self, column: str, cell: str) -> str:
        if column in _UTTERANCE_COLUMNS and all(
            map(_JUST_A_NUMBER.fullmatch, re.split("[ +]", cell))
        ):
            return self._hashed(cell) if self._salt else cell
        if column in ("episode", "speaker") and cell in self.aliases:
            return self.aliases[cell]
        is_id = column in _UTTERANCE_COLUMNS and self._salt and not self._quotes(cell)
        return self._hashed(cell) if is_id else self.text(cell)

    def _hashed(self, ids: str) -> str:
        """A recall lists its ids with spaces and plus signs between them."""
        return re.sub(r"[^ +]+", lambda id: digest(self._salt, id[0]).hex()[:12], ids)

    def _quotes(self, text: str) -> bool:
        """Whether it holds a long stretch of any corpus, or is or holds a bit of a private one."""
        plain = letters(text)
        stretches = (plain[at : at + _QUOTE] for at in range(0, len(plain) - _QUOTE + 1, 8))
        found = [stretch for stretch in stretches if stretch in self._all_text]
        found += [message for message in self._messages if message in plain]
        # A short number or a letter or two, as on an axis, is in any chat.
        if plain in self._private_text and not re.fullmatch(r"[a-z]?\d{0,5}|[a-z]{2}", plain):
            found.append(plain)
        return not all(map(self._is_ours, found))

    def _is_ours(self, text: str) -> bool:
        plain, sources = letters(text), (_library(), " ".join(self._cells))
        # A few letters stand by accident within some longer word, so they must be whole words.
        found = (plain in _phrases(s) if len(plain) < 8 else plain in _letters(s) for s in sources)
        return plain in self._categories or any(found)

    def _is_our_word(self, text: str) -> bool:
        # So short a word is no quote, so only a private corpus calls for reading the code.
        is_word = bool(re.fullmatch(r"[a-z_]{1,20}", text))
        return is_word and (not self.aliases or self._is_ours(text))


def _map_texts(change: Callable[[str], object], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


@cache
def _library() -> str:
    package = Path(__file__).parents[1]
    sources = [*package.rglob("*.py"), package / "report" / "names.csv"]
    return " ".join(path.read_text("utf-8") for path in sources)


_letters = lru_cache(maxsize=2)(letters)


@lru_cache(maxsize=2)
def _phrases(code: str) -> set[str]:
    """Its words, and each two in a row."""
    words = re.findall(r"[^\W_]+", code.casefold())
    return {*words, *map("".join, pairwise(words))}
