"""Fonts for what Matplotlib's own lacks, such as Japanese and most emoji."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from longtalk.errors import warn

# Matplotlib cannot draw the fonts whose emoji are coloured pictures.
_FALLBACKS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "IPAexGothic", "IPAGothic", "Hiragino Sans"),
    *("Yu Gothic", "Meiryo", "Arial Unicode MS", "Noto Emoji", "Symbola", "Segoe UI Emoji"),
)
_JOINERS = "\u200d\ufe0e\ufe0f"
"""Parts of an emoji that have no picture of their own."""


def families() -> list[str]:
    """Each character is drawn in the first of these that has it."""
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed)]


@contextmanager
def naming_what_is_missing(figure: Figure) -> Iterator[None]:
    """Give one warning that says what to install, for Matplotlib's one for each character."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        yield
    missing = "".join(dict.fromkeys(c for text in figure.findobj(Text) for c in _missing(text)))
    if missing:
        warn(
            f"No font here has {missing[:20]!r}, so the figure shows boxes. Install Noto Sans CJK "
            "JP for Japanese or Symbola for emoji, delete fontlist-*.json in "
            f"{matplotlib.get_cachedir()}, and run `longtalk redraw`."
        )


def _missing(text: Text) -> list[str]:
    unusual = [c for c in text.get_text() if not (c.isascii() or c in _JOINERS)]
    if not unusual:
        return []
    fonts = [get_font(findfont(FontProperties(family=[name]))) for name in text.get_fontfamily()]
    return [c for c in unusual if not any(font.get_char_index(ord(c)) for font in fonts)]
