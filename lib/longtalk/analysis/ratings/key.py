"""The key of a study: which system wrote the reply in each row of each sheet."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from longtalk.analysis.ratings.rubrics import Rubric
from longtalk.corpora.reading import validate
from longtalk.corpora.sources import parse
from longtalk.errors import LongtalkError
from longtalk.files import replace_text

FORMAT = 2
"""The version of key.json, of the sheets, and of how their ids are derived.

Version 2 adds the rubric's `unit`. A study of replies needs none and is still written in version 1,
so that it keeps its folder and its ids.
"""
FILE = "key.json"


class Pair(BaseModel, frozen=True):
    """A place in a conversation, and what each system said there."""

    episode: str
    session: int | None
    reply: str
    context: str
    speaker: str
    texts: tuple[str, str]


class Item(NamedTuple):
    """A row to rate. Where both systems said the same, one item stands for both."""

    pair: int
    text: str


class Key(BaseModel, frozen=True):
    """What key.json holds: the systems, rubric and replies. No sheet can be read without it."""

    systems: tuple[str, str]
    sources: tuple[str, ...]
    """The corpus and the models, to stamp figures with."""
    note: str
    rubric: Rubric
    seed: int
    delimiter: str
    n_raters: int
    pairs: tuple[Pair, ...]

    @cached_property
    def study(self) -> str:
        """A digest of everything but the number of raters, so that more can join."""
        return _digest({name: own for name, own in self._stored.items() if name != "n_raters"})

    @property
    def _stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def raters(self) -> list[str]:
        return [f"rater_{number}" for number in range(1, self.n_raters + 1)]

    @property
    def speakers(self) -> set[str]:
        """Whoever replies, or speaks in a context or a self-chat."""
        texts = [pair.context for pair in self.pairs]
        if self.rubric.unit == "self-chats":
            texts += [text for pair in self.pairs for text in pair.texts]
        lines = (line for text in texts for line in text.splitlines())
        return {line.partition(": ")[0] for line in lines} | {pair.speaker for pair in self.pairs}

    def items(self) -> Iterator[Item]:
        for index, pair in enumerate(self.pairs):
            yield from (Item(index, text) for text in dict.fromkeys(pair.texts))

    def sheet(self, rater: str) -> dict[str, Item]:
        """A rater's items by id, in the order of the ids, which is the shuffle.

        An id belongs to one study and one rater. Its letter keeps it from being read as a number.
        """
        ids = {f"r{_digest([self.study, rater, *item])}": item for item in self.items()}
        return dict(sorted(ids.items()))

    def save(self, folder: Path) -> None:
        version = 1 if self.rubric.unit == "replies" else FORMAT
        record = {"format": version, "study": self.study, **self._stored}
        replace_text(folder / FILE, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The key in a study's folder. One that was edited is refused."""
        path = Path(folder).expanduser() / FILE
        if not path.is_file():
            raise LongtalkError(f"{folder} is not a study's folder: it holds no {FILE}.")
        record = parse(path)
        if not isinstance(record, dict) or record.get("format") not in (1, FORMAT):
            raise LongtalkError(
                f"{path} is not in format 1 or {FORMAT}, which this longtalk reads."
            )
        key = validate(cls, record, str(path))
        if key.study != record.get("study"):
            raise LongtalkError(f"{path} has been edited since its sheets were written.")
        return key


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
