"""What a system recalled elsewhere, read from a file, as a condition."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from longtalk.core.conditions import Condition
from longtalk.core.prompts import stamp
from longtalk.corpora.reading import Repairs, validate
from longtalk.corpora.sources import open_source
from longtalk.dialogue import Item, one_line
from longtalk.errors import LongtalkError, warn

_DATE_FORMS = ("%I:%M %p on %d %B, %Y", "%B %d, %Y")  # beside ISO's


class Record(BaseModel):
    """One line of the file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    episode: str
    question: str
    recalled: str | list[str]
    dates: list[str | None] | None = None
    correct: bool | None = None

    @model_validator(mode="after")
    def _has_a_date_for_each_text(self) -> Self:
        self.recalled = [self.recalled] if isinstance(self.recalled, str) else self.recalled
        if self.dates is not None and len(self.dates) != len(self.recalled):
            raise ValueError("`dates` must have a date, or null, for each recalled text")
        return self

    @property
    def texts(self) -> list[str]:
        """Each after its date, if it has one."""
        dated = zip(self.dates or [None] * len(self.recalled), self.recalled, strict=True)
        return [_stamp(date) + text for date, text in dated if text.strip()]


def _stamp(date: str | None) -> str:
    """As a retriever's dates are shown, so that no system gains or loses by the form of its own."""
    with suppress(ValueError):
        return stamp(datetime.fromisoformat(date or ""))
    for form in _DATE_FORMS:
        with suppress(ValueError):
            return stamp(datetime.strptime(date or "", form))
    return f"[{date}] " if date else ""


class RecallFile(Condition):
    """JSON Lines of `episode`, `question` (its text) and `recalled` (a text, or texts, best first).

    A line may also have `dates`, one for each text, and a judge's verdict as `correct`.
    The system cannot be run on a stranger's past, so there is no placebo.
    """

    has_placebo = ranks = False

    def __init__(self, path: str | Path) -> None:
        path, repairs = Path(path).expanduser(), Repairs()
        if not path.is_file():
            raise LongtalkError(f"There is no file of recalls at {path.resolve()}.")
        self.name = path.stem
        self._records: dict[tuple[str, str], Record] = {}
        for where, line in open_source(path, None, repairs).records:
            record = validate(Record, line, where)
            self._records.setdefault((record.episode, one_line(record.question)), record)
        if not self._records:
            raise LongtalkError(f"{path} holds no recalls: it takes a JSON object on each line.")
        repairs.report(path.name)

    def record(self, item: Item) -> Record | None:
        """The line for a question. Of several for the same words, the first counts."""
        return self._records.get((item.episode, one_line(item.context[-1].text)))

    def recall_all(self, items: Sequence[Item]) -> Iterator[tuple[int, list[str]]]:
        found = {place: own for place, item in enumerate(items) if (own := self.record(item))}
        if not found:
            raise LongtalkError(f"{self.name} has no recall for any of these {items[0].task}.")
        missing = len(items) - len(found)
        warn(
            f"{self.name} was recalled elsewhere, so it has no placebo and no net: its PI also "
            "holds what any text would give."
            + (f" It lacks {missing} of the {len(items)} questions." if missing else ""),
            note=not missing,
        )
        return ((place, record.texts) for place, record in found.items())
