"""The key of a study: which system wrote the reply in each row of each sheet."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from longtalk.analysis.ratings.rubrics import Rubric
from longtalk.corpora.documents import parse
from longtalk.corpora.reading import validate
from longtalk.errors import LongtalkError
from longtalk.files import replace_text

FORMAT = 1
"""The version of key.json, of the sheets, and of how their ids are derived."""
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
        return _digest(self.model_dump(mode="json", exclude={"n_raters"}))

    @property
    def raters(self) -> list[str]:
        return [f"rater_{number}" for number in range(1, self.n_raters + 1)]

    @property
    def speakers(self) -> set[str]:
        """Whoever replies, or speaks in a context."""
        lines = (line for pair in self.pairs for line in pair.context.splitlines())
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
        record = {"format": FORMAT, "study": self.study, **self.model_dump(mode="json")}
        replace_text(folder / FILE, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder).expanduser() / FILE
        if not path.is_file():
            raise LongtalkError(f"{folder} is not a study's folder: it holds no {FILE}.")
        record = parse(path)
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise LongtalkError(f"{path} is not in format {FORMAT}, which this longtalk reads.")
        key = validate(cls, record, str(path))
        if key.study != record.get("study"):
            raise LongtalkError(f"{path} has been edited since its sheets were written.")
        return key


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
