"""The key of a study: what raters are asked, and which system wrote each row of each sheet."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import pandas as pd
from pydantic import BaseModel

from longtalk.corpora.reading import validate
from longtalk.corpora.sources import parse
from longtalk.errors import LongtalkError
from longtalk.files import replace_text

FILE = "key.json"
RatedText = tuple[int, str]
"""A pair's number and one of its texts. Where both systems said the same, one stands for both."""


class Rubric(BaseModel, frozen=True):
    """The question for each criterion, and the meaning of each rating."""

    criteria: dict[str, str]
    scale: dict[int, str]
    asks_confidence: bool
    unit: Literal["replies", "self-chats"] = "replies"

    @property
    def asked(self) -> list[str]:
        """The columns of a sheet that a rater fills in."""
        return [*self.criteria, *["confident"] * self.asks_confidence]


class Pair(BaseModel, frozen=True):
    """A place in a conversation, and what each system said there."""

    episode: str
    session: int | None
    reply: str
    context: str
    speaker: str
    texts: tuple[str, str]


class Key(BaseModel, frozen=True):
    """What key.json holds: the systems, rubric and replies. No sheet can be read without it."""

    systems: tuple[str, str]
    sources: tuple[str, ...]
    note: str
    rubric: Rubric
    seed: int
    delimiter: str
    n_raters: int
    pairs: tuple[Pair, ...]

    @cached_property
    def study(self) -> str:
        """A digest of everything but the number of raters, so that more can join."""
        return _digest(self.model_dump(mode="json", exclude_defaults=True, exclude={"n_raters"}))

    @property
    def raters(self) -> list[str]:
        return [f"rater_{number}" for number in range(1, self.n_raters + 1)]

    @cached_property
    def items(self) -> dict[RatedText, int]:
        """What there is to rate, numbered."""
        texts = ((index, text) for index, pair in enumerate(self.pairs) for text in pair.texts)
        return {item: number for number, item in enumerate(dict.fromkeys(texts))}

    def sheet(self, rater: str) -> dict[str, RatedText]:
        """A rater's items by id, in the order of the ids, which is the shuffle.

        An id belongs to one study and one rater. Its letter keeps it from being read as a number.
        """
        ids = {f"r{_digest([self.study, rater, *item])}": item for item in self.items}
        return dict(sorted(ids.items()))

    def grid(self) -> pd.DataFrame:
        """A row for each rating that is asked for, with whose text it is of; the baseline first."""
        return pd.DataFrame(
            {"episode": pair.episode, "session": pair.session, "reply": pair.reply}
            | {"condition": system, "item": self.items[index, text], "rater": rater}
            | {"criterion": criterion}
            for index, pair in enumerate(self.pairs)
            for system, text in zip(self.systems, pair.texts, strict=True)
            for rater in self.raters
            for criterion in self.rubric.criteria
        )

    def save(self, folder: Path) -> None:
        # Format 2 adds the rubric's `unit`. A study of replies needs none, and so keeps its ids.
        record = {"format": 1 if self.rubric.unit == "replies" else 2, "study": self.study}
        record |= self.model_dump(mode="json", exclude_defaults=True)
        replace_text(folder / FILE, json.dumps(record, indent=1, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The key in a study's folder. One that was edited is refused."""
        path = Path(folder).expanduser() / FILE
        if not path.is_file():
            raise LongtalkError(f"{folder} is not a study's folder: it holds no {FILE}.")
        record = parse(path)
        if not isinstance(record, dict) or record.get("format") not in (1, 2):
            raise LongtalkError(f"{path} is not in format 1 or 2, which this longtalk reads.")
        key = validate(cls, record, str(path))
        if key.study != record.get("study"):
            raise LongtalkError(f"{path} has been edited since its sheets were written.")
        return key


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
