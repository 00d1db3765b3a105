"""A figure remembers the call that drew it, so that the call can be saved and made again."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec
from weakref import WeakKeyDictionary

import pandas as pd
from matplotlib.figure import Figure

from longtalk.errors import LongtalkError
from longtalk.report import names

Arguments = ParamSpec("Arguments")


class Recipe(NamedTuple):
    function: str
    numbers: pd.DataFrame
    arguments: dict[str, Any]
    names: dict[str, str]


RECIPES: WeakKeyDictionary[Figure, Recipe] = WeakKeyDictionary()


def redrawable(plot: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Record each call of a plot in `RECIPES`. It must take a DataFrame, then only plain data."""

    @functools.wraps(plot)
    def draw(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        (_, numbers), *rest = inspect.signature(plot).bind(*args, **kwargs).arguments.items()
        if numbers.empty:
            raise LongtalkError(f"The table given to plots.{plot.__name__} has no rows to draw.")
        figure = plot(*args, **kwargs)
        RECIPES[figure] = Recipe(plot.__name__, numbers, dict(rest), names.given())
        return figure

    return draw
