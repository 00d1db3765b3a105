"""Checks on the texts that metrics are given."""

from collections.abc import Iterable, Mapping, Set

import pandas as pd

from longtalk.errors import LongtalkError


def as_texts(name: str, texts: Iterable[str]) -> list[str]:
    """The texts as a list, or an error that calls them `name`."""
    # Each of these iterates, but over letters, keys or column names, or in no order.
    if isinstance(texts, str | Mapping | Set | pd.DataFrame) or not isinstance(texts, Iterable):
        raise LongtalkError(f"{name} must be a list of strings, not a {type(texts).__name__}.")
    items = list(texts)
    for position, text in enumerate(items):
        if not isinstance(text, str):
            raise LongtalkError(
                f"{name}[{position}] is {text!r}, not a string. "
                "Drop that pair, or pass '' to have it score 0."
            )
    return items


def as_pairs(predictions: Iterable[str], references: Iterable[str]) -> list[tuple[str, str]]:
    left, right = as_texts("predictions", predictions), as_texts("references", references)
    if len(left) != len(right):
        raise LongtalkError(f"There are {len(left)} predictions but {len(right)} references.")
    return list(zip(left, right, strict=True))


def index_of(predictions: Iterable[str]) -> pd.Index | None:
    """A column's own index, so that scores joined back onto its table land on the right rows."""
    return predictions.index if isinstance(predictions, pd.Series) else None
