"""A notebook's results: shown as they come, and saved together when it finishes."""

import io
import json
import os
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, display
from matplotlib.figure import Figure

from longtalk import corpora
from longtalk.dialogue import Episode, one_line
from longtalk.errors import LongtalkError, LongtalkWarning, unknown, warn
from longtalk.files import recover_folder, replacing_folder
from longtalk.lm.checkpoint import training_episodes
from longtalk.report import provenance, tables
from longtalk.report.page import FORMAT, Folders, Outcome, plain_name
from longtalk.report.style import use_style
from longtalk.words import LANGUAGES

SUMMARY = ["table", "condition", "metric", "mean", "low", "high", "n"]
WARNING = "Warning: "
Model = TypeVar("Model")

# papermill takes an error of this name as a clean stop. The real one makes IPython print advice.
_Stop = type("SystemExit", (BaseException,), {"_render_traceback_": lambda self: []})


def _cell() -> tuple[str | None, int]:
    """The id that JupyterLab gives the running cell, and which execution this is."""
    shell = get_ipython()
    request = getattr(shell, "parent_header", {})
    return request.get("metadata", {}).get("cellId"), getattr(shell, "execution_count", 0)


@dataclass
class _Result:
    entry: dict[str, Any] = field(default_factory=dict)
    """What run.json says of it."""
    files: dict[str, bytes] = field(default_factory=dict)
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    example: str | None = None
    cell: tuple[str | None, int] = field(default_factory=_cell)


class Run:
    """Made once, straight after the parameters: `run = Run("02_pi_histograms", globals())`."""

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        self.notebook = plain_name("notebook", notebook)
        self.parameters: dict[str, Any] = provenance.parameters(namespace)
        for earlier in namespace.values():
            # In a kernel that has run the notebook before, its variables are globals by now.
            if isinstance(earlier, Run) and earlier.notebook == notebook:
                kept = earlier.parameters
                self.parameters = {k: v for k, v in self.parameters.items() if k in kept}
        self.seed: int = namespace.get("seed", 0)
        self.folders = Folders(namespace.get("out"), namespace.get("profile", "quick"))
        self.folder = self.folders.figures / notebook
        recover_folder(self.folder)
        self._clock, self._commit = time.monotonic(), provenance.commit()
        self._corpora: dict[str, str] = {}
        self._models: list[str] = []
        self._measured: set[str] = set()
        self._results: list[_Result] = []
        self._outcome = Outcome(notebook, started=datetime.now(UTC).isoformat())
        self._outcome.save(self.folders)
        use_style()
        _quieten_libraries()
        warnings.simplefilter("always", LongtalkWarning)
        warnings.showwarning = self._show_warning

    def load(
        self, data: str | Path | None, default: str = "locomo", needs_past: bool = True
    ) -> list[Episode]:
        """The named corpus, in the notebook's `language` if it sets one.

        None means the `default` corpus, or the bundled sample if that cannot be had. A corpus in
        which no reply has a past skips a notebook that `needs_past`.
        """
        try:
            episodes = corpora.load(default if data is None else data)
        except corpora.CorpusUnavailable as error:
            if data is not None:
                raise
            warn(f"Using the bundled, model-written sample instead of {default}. {error}")
            episodes = corpora.load("sample")
        self._corpora[episodes[0].corpus] = corpora.checksum(episodes)
        self._measured |= {episode.id for episode in episodes}
        if needs_past and not any(any(episode.replies()) for episode in episodes):
            self.skip("No episode of this corpus has a second session with a reply in it.")
        if language := self.parameters.get("language"):
            if language not in LANGUAGES:
                raise unknown("language", language, LANGUAGES)
            # English is only what a corpus is taken for when its reader cannot tell.
            if (own := episodes[0].language) not in ("en", language):
                warn(f"This corpus is in {own!r}, but is treated as {language!r}: set language.")
            episodes = [replace(episode, language=language) for episode in episodes]
        return episodes

    def split(self, episodes: Sequence[Episode], dev: float, test: float) -> corpora.Splits:
        """`split_episodes` with this run's seed. Too small a corpus skips the notebook."""
        try:
            splits = corpora.split_episodes(episodes, dev, test, self.seed)
        except corpora.TooFewEpisodes as error:
            self.skip(str(error))
        self._measured = {episode.id for episode in splits.dev + splits.test}
        return splits

    def use(self, model: Model) -> Model:
        """Stamp this model's `name` on the figures that follow."""
        self._models.append(getattr(model, "name", type(model).__name__))
        return model

    def figure(
        self,
        name: str,
        figure: Figure,
        numbers: pd.DataFrame,
        *,
        caption: str = "",
        n: int | None = None,
        unit: str = "replies",
        models: Sequence[str] | None = None,
    ) -> None:
        """Stamp, show and close a figure, and keep it with the numbers that it plots."""
        self._claim("figure", name)
        names = self._models if models is None else [models] if isinstance(models, str) else models
        parts = [] if n is None else [f"n = {n:,} {unit}"]
        parts += [corpora.label(corpus) for corpus in self._corpora]
        footer = " · ".join(dict.fromkeys(provenance.public([*parts, *names], self.parameters)))
        box = provenance.stamp(figure, footer)
        pdf, png = io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
        figure.savefig(png, format="png", bbox_inches=box, dpi=200)
        plt.close(figure)
        width = round(box.width * 120)
        entry = {
            "kind": "figure",
            "name": name,
            "caption": caption,
            "stamp": footer,
            "width": width,
        }
        saved = {
            "pdf": pdf.getvalue(),
            "png": png.getvalue(),
            "csv": tables.to_csv(numbers).encode(),
        }
        self._results.append(_Result(entry, saved))
        display(Image(png.getvalue(), width=width))
        _show(caption)

    def table(self, name: str, frame: pd.DataFrame, *, caption: str = "") -> None:
        self._claim("table", name)
        saved = {
            "csv": tables.to_csv(frame).encode(),
            "tex": tables.to_latex(frame, caption).encode(),
        }
        self._results.append(_Result({"kind": "table", "name": name, "caption": caption}, saved))
        _show(caption, tables.to_html(frame))

    def summarise(self, table: str, frame: pd.DataFrame) -> None:
        """Add a frame's rows to summary.csv."""
        self._forget_cell()
        if missing := [column for column in SUMMARY[1:] if column not in frame]:
            raise LongtalkError(f"The summary of {table!r} lacks the columns {', '.join(missing)}.")
        rows = [(table, *row) for row in frame[SUMMARY[1:]].itertuples(index=False)]
        seen = {row[:3] for result in self._results for row in result.rows}
        for row in rows:
            if row[:3] in seen:
                raise LongtalkError(f"The summary already has a row for {row[:3]}.")
            seen.add(row[:3])
        self._results.append(_Result(rows=rows))

    def finding(self, text: str) -> None:
        self._forget_cell()
        self._results.append(_Result({"kind": "finding", "text": text}))
        _show(text)

    def example(self, shown: Any, *, caption: str = "") -> None:
        """Show an object by its `_repr_html_`. It quotes the corpus, so stays out of figures/."""
        self._forget_cell()
        html = shown._repr_html_()
        self._results.append(_Result({"kind": "example", "caption": caption}, example=html))
        _show(caption, html)

    def skip(self, reason: str) -> NoReturn:
        """End the notebook here, without failing, because the corpus lacks what it needs."""
        self._save("skipped", reason)
        _show(f"Skipped: {reason}")
        raise _Stop() if get_ipython() else SystemExit()

    def finish(self) -> None:
        for name, learnt in training_episodes().items():
            if shared := len(learnt & self._measured):
                warn(
                    f"{name} was trained on {shared} of the episodes that this run draws from, so "
                    "results on them flatter it."
                )
        self._save("finished")
        print(f"Saved in {self.folder}")

    def _forget_cell(self) -> None:
        """A cell that is run again in JupyterLab replaces what it gave before."""
        cell, execution = _cell()
        if cell is not None:
            self._results = [
                r for r in self._results if r.cell[0] != cell or r.cell[1] == execution
            ]

    def _claim(self, kind: str, name: str) -> None:
        self._forget_cell()
        taken = {"summary", *(result.entry.get("name", "").lower() for result in self._results)}
        if plain_name(kind, name).lower() in taken:
            raise LongtalkError(f"{name}.csv is taken; give this {kind} another name.")

    def _show_warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        text = one_line(str(message))
        if isinstance(message, LongtalkWarning) and text not in self._outcome.warnings:
            self._outcome.warnings.append(text)
            self._outcome.save(self.folders)
            sys.stderr.write(f"{WARNING}{text}\n")
            sys.stderr.flush()

    def _save(self, status: Literal["finished", "skipped"], reason: str = "") -> None:
        record = {
            "format": FORMAT,
            "notebook": self.notebook,
            "status": status,
            "reason": reason,
            "started": self._outcome.started,
            "seconds": round(time.monotonic() - self._clock, 1),
            "parameters": {k: v for k, v in self.parameters.items() if k != "out"},
            "seed": self.seed,
            "commit": self._commit,
            "corpora": [{"name": k, "checksum": v} for k, v in self._corpora.items()],
            **provenance.environment(),
            "warnings": self._outcome.warnings,
            "results": [result.entry for result in self._results if result.entry],
        }
        record = provenance.public(record, self.parameters)
        summary = pd.DataFrame([row for r in self._results for row in r.rows], columns=SUMMARY)
        contents = {
            f"{result.entry['name']}.{suffix}": content
            for result in self._results
            for suffix, content in result.files.items()
        }
        contents["summary.csv"] = tables.to_csv(summary).encode()
        contents["run.json"] = (json.dumps(record, indent=1, default=str) + "\n").encode()
        with replacing_folder(self.folder) as new:
            for name, content in contents.items():
                (new / name).write_bytes(content)
        self._outcome.status, self._outcome.reason = status, reason
        self._outcome.examples = [r.example for r in self._results if r.example is not None]
        self._outcome.save(self.folders)


def _show(text: str, html: str = "") -> None:
    if text or html:
        # The classes keep JupyterLab from reading two dollar signs as mathematics.
        markup = f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(text)}</p>{html}</div>'
        display({"text/html": markup, "text/plain": text}, raw=True)


def _quieten_libraries() -> None:
    """Through the environment where a library is yet to be imported, which takes seconds."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if hub := sys.modules.get("huggingface_hub.utils"):
        hub.logging.set_verbosity_error()
        hub.disable_progress_bars()
    if transformers := sys.modules.get("transformers.utils.logging"):
        transformers.set_verbosity_error()
        transformers.disable_progress_bar()
