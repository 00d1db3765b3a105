"""A figure as files; and figures and tables made again from their CSVs and run.json alone."""

import io
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from longtalk.errors import LongtalkError, unknown, warn
from longtalk.files import replace_bytes, replace_text
from longtalk.report import fonts, names, plots, provenance, tables
from longtalk.report.latex import to_latex
from longtalk.report.page import plain_name, read_record
from longtalk.report.plots.layout import Width, inches
from longtalk.report.plots.recipes import RECIPES


def plot_record(figure: Figure, numbers: pd.DataFrame) -> dict[str, Any] | None:
    """How to draw `figure` again, if one of `plots` drew it from these `numbers`."""
    recipe = RECIPES.get(figure)
    if recipe is None or not numbers.filter(list(recipe.numbers)).equals(recipe.numbers):
        return None
    try:
        arguments = provenance.plain(recipe.arguments)
    except TypeError:
        return None
    # A CSV cannot tell the band "1" from the number.
    text = [str(k) for k, column in numbers.items() if any(isinstance(c, str) for c in column)]
    record = {"function": recipe.function, "arguments": arguments, "text_columns": text}
    return record | ({"names": recipe.names} if recipe.names else {})


def redraw(path: str | Path, width: Width = None) -> Figure:
    """A saved figure, stamped and open to restyling. `path` is its PDF, PNG or CSV.

    `width` is "column" or "page"; None keeps the one that it had.
    The stamp hangs below the page, so save it with `bbox_inches="tight"`.
    """
    path = Path(path).expanduser()
    name = path.stem if path.suffix in (".pdf", ".png", ".csv") else path.name
    entries = _entries(path.parent, "figure")
    if name not in entries:
        raise unknown("figure", name, entries)
    figure = _draw(path.parent, entries[name], width)
    with fonts.naming_what_is_missing(figure):
        stamp(figure, entries[name]["stamp"])
    figure.texts[-1].set_in_layout(True)  # so that a tight box takes it in
    return figure


def redraw_folder(folder: Path, out: Path | None = None, width: Width = None) -> Iterator[Path]:
    """Rewrite the figures and tables of a notebook's or a profile's folder.

    Yields each PDF, which has its PNG beside it, and each LaTeX file.
    """
    inches(width)  # A wrong one is refused before anything is written.
    records = [*folder.glob("run.json"), *sorted(folder.glob("[!.]*/run.json"))]
    if not records:
        raise LongtalkError(f"There is no run.json in {folder}, or in a folder directly in it.")
    for source in (record.parent for record in records):
        target = (out or folder) / source.relative_to(folder)
        for name, entry in _entries(source, "figure").items():
            if "plot" not in entry:
                warn(f"{source / name} is left out: run.json does not say how it was drawn.")
                continue
            for suffix, content in render(_draw(source, entry, width), entry["stamp"])[0].items():
                replace_bytes(target / f"{name}.{suffix}", content)
            yield target / f"{name}.pdf"
        for name, entry in _entries(source, "table").items():
            replace_text(target / f"{name}.tex", _table_as_latex(source, entry))
            yield target / f"{name}.tex"


def _entries(folder: Path, kind: str) -> dict[str, dict[str, Any]]:
    results = read_record(folder / "run.json")["results"]
    return {plain_name(kind, r["name"]): r for r in results if r["kind"] == kind}


def _table_as_latex(folder: Path, entry: dict[str, Any]) -> str:
    path = folder / f"{entry['name']}.csv"
    try:
        frame = tables.from_csv(path.read_bytes().decode("utf-8-sig"))
    except ValueError as error:
        raise LongtalkError(f"{path} cannot be read as a table: {error!r}") from error
    with names.recorded(entry.get("names", {})):
        return to_latex(frame, entry.get("caption", ""))


def _draw(folder: Path, entry: dict[str, Any], width: Width) -> Figure:
    path = folder / f"{entry['name']}.csv"
    if not (plot := entry.get("plot")):
        raise LongtalkError(f"run.json does not say how {path} was drawn.")
    try:
        if plot["function"] not in plots.__all__:
            raise unknown("plot", plot["function"], plots.__all__)
        numbers = tables.typed_from_csv(path.read_bytes().decode(), plot["text_columns"])
        arguments = plot["arguments"] | ({"width": width} if width else {})
        with names.recorded(plot.get("names", {})):
            return getattr(plots, plot["function"])(numbers, **arguments)
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise LongtalkError(f"{path} cannot be drawn as run.json says: {error!r}") from error


def render(figure: Figure, footer: str) -> tuple[dict[str, bytes], float]:
    """Stamp and close a figure. Returns its files by suffix, and its width in inches."""
    pdf, png = io.BytesIO(), io.BytesIO()
    with fonts.naming_what_is_missing(figure):
        box = stamp(figure, footer)
        figure.savefig(pdf, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
        figure.savefig(png, format="png", bbox_inches=box, dpi=200)
    plt.close(figure)
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}, box.width


def stamp(figure: Figure, text: str) -> Bbox:
    """Write a footer under all that is drawn, and return the box to save, in inches.

    The page grows by the footer's height, so the figure's own layout is left alone.
    """
    for earlier in [drawn for drawn in figure.texts if drawn.get_gid() == "stamp"]:
        earlier.remove()
    figure.draw_without_rendering()
    page, margin = Bbox.union([figure.bbox_inches, figure.get_tightbbox()]), 0.04
    footer = figure.text(
        (page.x0 + margin) / figure.get_figwidth(),
        (page.y0 - margin) / figure.get_figheight(),
        text,
        ha="left",
        va="top",
        fontsize=6,
        color="0.35",
        parse_math=False,
        usetex=False,
        in_layout=False,
        gid="stamp",
    )
    # Matplotlib's own wrapping measures a line as mathtext whatever parse_math says.
    # Small text is measured up to a twentieth narrower than it is saved at a higher resolution.
    width, room = len(text), 0.94 * (page.width - 2 * margin)
    while footer.get_window_extent().width / figure.dpi > room and width > 1:
        width = int(width * 0.95)
        footer.set_text(textwrap.fill(text, width, break_on_hyphens=False))
    bottom = footer.get_window_extent().y0 / figure.dpi - margin
    return Bbox.from_extents(page.x0, bottom, page.x1, page.y1)
