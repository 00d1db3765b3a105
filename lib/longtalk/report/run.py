"""A notebook's results: shown as they come, and saved together when it finishes."""

import json
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from longtalk import corpora
from longtalk.core.rows import without_text
from longtalk.dialogue import Episode, one_line
from longtalk.errors import LongtalkError, LongtalkWarning, unknown, warn
from longtalk.files import recover_folder, replace_bytes, replacing_folder
from longtalk.lm.cache import digest
from longtalk.lm.checkpoint import training_episodes
from longtalk.report import figures, provenance, tables
from longtalk.report.latex import to_latex
from longtalk.report.notebook import quieten_libraries, show, stop
from longtalk.report.page import FORMAT, Folders, Outcome, plain_name
from longtalk.report.privacy import Aliases
from longtalk.report.results import SUMMARY, Result, Results
from longtalk.report.style import use_style
from longtalk.words import LANGUAGES

WARNING = "Warning: "
Model = TypeVar("Model")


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
        self._corpora: dict[str, dict[str, str]] = {}
        self._models: list[str] = []
        self._measured: set[str] = set()
        self._results = Results()
        self.aliases = Aliases()
        self._outcome = Outcome(notebook, started=datetime.now(UTC).isoformat())
        self._outcome.save(self.folders)
        use_style()
        quieten_libraries()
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
        self.aliases.learn(episodes, data)
        digests = self._corpora[episodes[0].corpus] = {"checksum": corpora.checksum(episodes)}
        if any(episode.questions for episode in episodes):
            digests["questions"] = digest([list(map(repr, e.questions)) for e in episodes]).hex()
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
        names = self._models if models is None else [models] if isinstance(models, str) else models
        parts = [] if n is None else [f"n = {n:,} {unit}"]
        parts += [corpora.label(corpus) for corpus in self._corpora]
        footer = " · ".join(dict.fromkeys(provenance.public([*parts, *names], self.parameters)))
        saved, inches = figures.render(figure, self.aliases.text(footer))
        saved["csv"] = tables.to_csv(self.aliases.frame(numbers)).encode()
        width = round(inches * 120)
        entry = {"kind": "figure", "name": name, "caption": caption, "stamp": footer}
        drawn = {"plot": plot} if (plot := figures.plot_record(figure, numbers)) else {}
        self._results.add(Result({**entry, "width": width, **drawn}, saved))
        display(Image(saved["png"], width=width))
        show(caption)

    def table(self, name: str, frame: pd.DataFrame, *, caption: str = "") -> None:
        frame, caption = self.aliases.frame(frame), self.aliases.text(caption)
        saved = {
            "csv": tables.to_csv(frame).encode(),
            "tex": to_latex(frame, caption).encode(),
        }
        self._results.add(Result({"kind": "table", "name": name, "caption": caption}, saved))
        show(caption, tables.to_html(frame))

    def rows(self, table: str, rows: pd.DataFrame) -> None:
        """Save the rows behind a table, as `rows/<table>.parquet`.

        The file under figures/ has ids and scores. The one under runs/ has the texts too.
        """
        public = tables.to_parquet(self.aliases.frame(without_text(rows)))
        private = tables.to_parquet(rows)
        entry = {"kind": "rows", "name": table, "n": len(rows)}
        self._results.add(Result(entry, {"parquet": public}, private=private))

    def summarise(self, table: str, frame: pd.DataFrame) -> None:
        """Add a frame's rows to summary.csv."""
        if missing := [column for column in SUMMARY[1:] if column not in frame]:
            raise LongtalkError(f"The summary of {table!r} lacks the columns {', '.join(missing)}.")
        rows = [(table, *row) for row in frame[SUMMARY[1:]].itertuples(index=False)]
        self._results.add(Result(rows=rows))

    def finding(self, text: str) -> None:
        self._results.add(Result({"kind": "finding", "text": text}))
        show(text)

    def example(self, shown: Any, *, caption: str = "") -> None:
        """Show an object by its `_repr_html_`. It quotes the corpus, so stays out of figures/."""
        html = shown._repr_html_()
        self._results.add(Result({"kind": "example", "caption": caption}, example=html))
        show(caption, html)

    def skip(self, reason: str) -> NoReturn:
        """End the notebook here, without failing, because the corpus lacks what it needs."""
        self._save("skipped", reason)
        show(f"Skipped: {reason}")
        stop()

    def finish(self) -> None:
        for name, learnt in training_episodes().items():
            if shared := len(learnt & self._measured):
                warn(
                    f"{name} was trained on {shared} of the episodes that this run draws from, so "
                    "results on them flatter it."
                )
        self._save("finished")
        print(f"Saved in {self.folder}")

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
            "corpora": [{"name": name, **digests} for name, digests in self._corpora.items()],
            **provenance.environment(),
            "warnings": self._outcome.warnings,
            "results": [result.entry for result in self._results.kept if result.entry],
        }
        record = self.aliases.record(provenance.public(record, self.parameters))
        contents = self._results.files()
        contents["run.json"] = (json.dumps(record, indent=1, default=str) + "\n").encode()
        with replacing_folder(self.folder) as new:
            for name, content in contents.items():
                replace_bytes(new / name, content)
        with replacing_folder(self.folders.runs / "rows" / self.notebook) as new:
            for result in self._results.kept:
                if result.private is not None:
                    replace_bytes(new / f"{result.entry['name']}.parquet", result.private)
        self._outcome.status, self._outcome.reason = status, reason
        self._outcome.examples = [r.example for r in self._results.kept if r.example is not None]
        self._outcome.save(self.folders)
