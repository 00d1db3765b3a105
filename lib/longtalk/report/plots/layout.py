"""Panels, titles, legends and notes that fit one column of a paper, or two."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeAlias

import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from longtalk.errors import unknown
from longtalk.report.names import (
    condition_label,
    group_label,
    heading,
    is_oracle,
    label,
    measure_label,
)
from longtalk.report.style import use_style

Width: TypeAlias = str | None
"""One of `WIDTHS`. None is a column for one panel, and a page for more."""
WIDTHS = {"column": 3.3, "page": 6.9}
"""In inches, as in a two-column paper."""
_Y_AXIS = 0.65
"""The inches that an axis's numbers and label take."""
_ROW_NAME = 1.25
"""The inches beyond which a condition's name is wrapped."""


def inches(width: Width, count: int = 1) -> float:
    """How wide a figure of `count` panels is."""
    if width is not None and width not in WIDTHS:
        raise unknown("width", width, WIDTHS)
    return WIDTHS[width or ("column" if count == 1 else "page")]


def length(text: str, size: float = 8) -> float:
    """About how many inches the longest line takes, without needing its font."""
    wide = (sum(unicodedata.east_asian_width(c) in "WF" for c in line) for line in text.split("\n"))
    characters = max(len(line) + 0.8 * n for line, n in zip(text.split("\n"), wide, strict=True))
    return characters * size * 0.56 / 72


def wrap(text: str, room: float, size: float = 8) -> str:
    """In lines of at most `room` inches. A unit in brackets goes to the next line whole."""
    if "\n" in text:
        return "\n".join(wrap(line, room, size) for line in text.split("\n"))
    if length(text, size) <= room:
        return text
    if text.endswith(")") and text.rfind(" (") > 0:
        return wrap("\n(".join(text.rsplit(" (", 1)), room, size)
    characters = max(6, int(len(text) * room / length(text, size)))
    return textwrap.fill(text, characters, break_on_hyphens=False)


def height(texts: Iterable[str], size: float = 8) -> float:
    """The inches that the tallest of these takes."""
    return max((len(text.splitlines()) for text in texts), default=0) * size * 1.25 / 72


def groups_of(numbers: pd.DataFrame, column: str | None) -> list[tuple[Any, pd.DataFrame]]:
    """Each value of `column` with its rows, in the table's order. With None, one group of all."""
    return list(numbers.groupby(column, sort=False)) if column else [("", numbers)]


def title_of(key: object, column: str | None) -> str:
    """The title of the panel in which `column` has the value `key`."""
    if column and isinstance(key, Real) and not isinstance(key, bool):
        return f"{heading(column)} {float(key):.10g}"
    return measure_label(str(key)) if column == "metric" else group_label(key)


def is_net(rows: pd.DataFrame) -> bool:
    """Whether the means are paired differences, as `net_as_mean` makes them."""
    moved = "net" in rows and rows["net"].notna().any() and rows["mean"].equals(rows["net"])
    return bool(moved or (rows["metric"] == "net").all())


def axis_label(rows: pd.DataFrame) -> str:
    metric = rows["metric"].iloc[0]
    return f"Net: {label(metric)}" if metric != "net" and is_net(rows) else label(metric)


def sample_size(rows: pd.DataFrame) -> str:
    """For a panel whose n is not the one in the figure's stamp."""
    ends = rows["n"].agg(["min", "max"]).fillna(0)
    return "n = " + " to ".join(dict.fromkeys(f"{n:,.0f}" for n in ends))


def oracle_note(conditions: Iterable[str]) -> str:
    return "Diamonds: oracles, which know the target." if any(map(is_oracle, conditions)) else ""


class Panels:
    """A figure whose panels run on to further rows when its width holds no more.

    Each panel is a stack of `stacked` axes, `tall` inches each, and at least `least` inches wide.
    With `names`, each has a line for each of these conditions, and is as tall as they need.
    The figure grows by whatever is written around its panels, so they keep their size.
    """

    def __init__(
        self,
        count: int,
        width: Width,
        tall: float,
        *,
        least: float = 1.15,
        stacked: int = 1,
        names: Sequence[str] = (),
        **shared: Any,
    ) -> None:
        use_style()
        self.width = inches(width, count)
        shown = [wrap(condition_label(name), _ROW_NAME, 7) for name in names]
        margin = max((length(name, 7) + 0.1 for name in shown), default=_Y_AXIS)
        if names:
            shared["sharey"] = True
            tall = 0.35 + len(names) * max(tall, height(shown, 7) + 0.03)
        self.down = math.ceil(count / max(1, int((self.width - margin) / least)))
        self.across = math.ceil(count / self.down)
        self.room = (self.width - margin) / self.across - 0.1
        self.figure, grid = plt.subplots(
            self.down * stacked,
            self.across,
            figsize=(self.width, self.down * stacked * tall),
            layout="constrained",
            squeeze=False,
            **shared,
        )
        stacks = [list(s) for top in range(self.down) for s in grid[top * stacked :][:stacked].T]
        self.stacks: list[list[Axes]] = stacks[:count]
        self.axes = [ax for stack in self.stacks for ax in stack]
        for ax in (ax for stack in stacks[count:] for ax in stack):
            ax.remove()
        for stack in self.stacks[-self.across :]:
            stack[-1].tick_params(labelbottom=True)
        if names:
            self.axes[0].set_yticks(range(len(names)), shown)
            self.axes[0].set_ylim(len(names) - 0.4, -0.6)
            for ax in self.axes:
                ax.spines["left"].set_visible(False)
                ax.tick_params(left=False)
                ax.locator_params(
                    "x", nbins=max(3, min(5, int(self.room / 0.3))), steps=[1, 2, 5, 10]
                )

    @property
    def leftmost(self) -> list[list[Axes]]:
        return self.stacks[:: self.across]

    def titles(self, texts: Iterable[str]) -> None:
        shown = [wrap(text, self.room) for text in texts]
        for stack, text in zip(self.stacks, shown, strict=True):
            stack[0].set_title(text, loc="left")
        self.grow(self.down * height(shown))

    def xlabels(self, texts: Iterable[str]) -> None:
        shown = [wrap(text, self.room) for text in texts]
        for stack, text in zip(self.stacks, shown, strict=True):
            stack[-1].set_xlabel(text)
            stack[-1].tick_params(labelbottom=True)
        self.grow(self.down * height(shown))

    def legend(self, entries: Sequence[tuple[Artist, str]]) -> None:
        """Above the panels, and read across. The names are given outright, so `_mine` stays."""
        entries = [(handle, wrap(name, self.width - 0.6, 7)) for handle, name in entries]

        def fits(across: int) -> bool:
            widths = [length(name, 7) + 0.4 for _, name in entries]
            return sum(max(widths[start::across]) for start in range(across)) <= self.width

        if entries:
            most = max(filter(fits, range(1, len(entries) + 1)), default=1)
            down = math.ceil(len(entries) / most)
            across = even if fits(even := math.ceil(len(entries) / down)) else most
            in_columns = [entry for start in range(across) for entry in entries[start::across]]
            handles, names = zip(*in_columns, strict=True)
            spacing: dict[str, Any] = {"columnspacing": 1.2, "handletextpad": 0.5}
            self.figure.legend(handles, names, loc="outside upper center", ncols=across, **spacing)
            self.grow(0.1 + down * (height(names, 7) + 0.03))

    def finish(self, *notes: str, xlabel: str = "") -> Figure:
        """Write the label that the x axes share, and under it what the marks mean."""
        if xlabel and len(self.stacks) == 1:
            self.xlabels([xlabel])
            xlabel = ""
        note = wrap(" ".join(filter(None, notes)), self.width - 0.05, 6.5)
        xlabel = wrap(xlabel, self.width - 0.2)
        low = height([note], 6.5) + 0.04 * bool(note)
        foot = low + height([xlabel])
        self.grow(foot)
        total = self.figure.get_figheight()
        if xlabel:
            self.figure.text(0.5, low / total, xlabel, ha="center", va="bottom")
        if note:
            self.figure.text(0.04 / self.width, 0.01 / total, note, size=6.5, va="bottom")
        self.figure.set_layout_engine("constrained", rect=(0, foot / total, 1, 1 - foot / total))
        return self.figure

    def grow(self, by: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + by)
