"""A notebook's results: shown as they come, and saved together when it finishes.

    run = lt.Run("my_analysis", globals())
    rows = lt.measure(run.load(data), run.use(lt.LanguageModel(model)), ["bm25"], n=100)
    run.rows("overall", rows)
    run.table("overall", lt.compare(rows), caption="PI beside its placebo.")
    run.finish()

In JupyterLab, `watching` notes what each cell reads and writes, `history` says which cells are out
of date, and `results` holds what each has given. `saving` writes the folder, and `page` the report.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from longtalk import corpora
from longtalk.bars import running_cell
from longtalk.core.rows import without_text
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, warn
from longtalk.files import recover_folder
from longtalk.report import figures, inputs, names, provenance, saving, tables
from longtalk.report.history import History
from longtalk.report.latex import to_latex
from longtalk.report.loading import described, read_corpus
from longtalk.report.notebook import StatusLine, quieten_libraries, show, stop
from longtalk.report.notices import Notices
from longtalk.report.page import FORMAT, Folders, Outcome, plain_name, write_report
from longtalk.report.privacy import Aliases
from longtalk.report.results import SUMMARY, Result, Results
from longtalk.report.source import Source
from longtalk.report.style import use_style
from longtalk.report.watching import watcher_of
from longtalk.words import require_language

Model = TypeVar("Model")


class Run:
    """Made once, straight after the parameters: `run = Run("02_pi_histograms", globals())`.

    In a kernel it follows which cells are run, so that what it saves always fits one record.
    """

    def __init__(self, notebook: str, namespace: Mapping[str, Any]) -> None:
        self.notebook, self._source = plain_name("notebook", notebook), Source.of(notebook)
        use_style()
        quieten_libraries()
        self._watcher = watcher = watcher_of(namespace)
        self._history = watcher.history if watcher else History()
        self._outcome = Outcome(notebook, started=datetime.now(UTC).isoformat())
        self._clock, self._commit, self._on_record = time.monotonic(), provenance.commit(), False
        self._notices = Notices(self._history, self._note_attempt)
        if watcher:
            watcher.begin_run(self._source)
        else:
            given = inputs.parameter_names([], namespace)
            self._history.parameters = {name: inputs.frozen(namespace[name]) for name in given}
        self._namespace = namespace if watcher else dict(namespace)
        self.folders = Folders(self._parameter("out"), self._parameter("profile", "quick"))
        if watcher and "seed" in namespace.keys() - self._history.parameters.keys():
            watcher.take(["seed"])
        self.folder = self.folders.figures / notebook
        recover_folder(self.folder)

        self._results, self._status = Results(self._history), StatusLine()
        self._saved: object = None
        self.aliases = Aliases()
        if watcher:
            # The set-up cell may be run again by itself, which leaves the other cells' results.
            if isinstance(earlier := watcher.run, Run) and earlier.folder == self.folder:
                self._results, self._saved = earlier._results, earlier._saved
                self._status, self.aliases = earlier._status, earlier.aliases
                self._results.drop_from(self._history.running)
            watcher.run, watcher.after_cell = self, self._after_cell
        self._on_record = saving.hides_nothing(self.folders, notebook)
        self._note_attempt()

    @property
    def parameters(self) -> dict[str, Any]:
        """The notebook's parameters as they now stand, as plain data and without any secret."""
        return inputs.for_record(self._history.parameters)

    @property
    def seed(self) -> int:
        return self._parameter("seed", 0)

    def _parameter(self, name: str, default: Any = None) -> Any:
        """The value of a parameter that the running cell uses through this `Run`."""
        value = self._namespace.get(name, default)
        if isinstance(inputs.frozen(value), inputs.Opaque):
            return default
        if self._watcher and name in self._namespace and name not in self._history.parameters:
            self._watcher.take([name])
        self._history.read(name)
        return value

    def load(
        self, data: str | Path | None, default: str = "locomo", needs_past: bool = True
    ) -> list[Episode]:
        """The named corpus, with the notebook's `reader` options and in its `language`, if any.

        None means the `default` corpus, or the bundled sample if that cannot be had. A corpus in
        which no reply has a past skips a notebook that `needs_past`.
        """
        options = given if isinstance(given := self._parameter("reader"), dict) else {}
        try:
            episodes = read_corpus(default if data is None else data, options)
        except corpora.CorpusUnavailable as error:
            if data is not None:
                raise
            warn(f"Using the bundled, model-written sample instead of {default}. {error}")
            episodes = read_corpus("sample", options)
        self.aliases.learn(episodes, data)
        if language := self._parameter("language"):
            require_language(language)
            # English is only what a corpus is taken for when its reader cannot tell.
            if (own := episodes[0].language) not in ("en", language):
                warn(f"This corpus is in {own!r}, but is treated as {language!r}: set language.")
            episodes = [replace(episode, language=language) for episode in episodes]
        self._history.note("corpora", described(episodes), about=episodes)
        self._history.note("loaded", {episode.id for episode in episodes})
        if needs_past and not any(any(episode.replies()) for episode in episodes):
            self.skip("No episode of this corpus has a second session with a reply in it.")
        return episodes

    def split(self, episodes: Sequence[Episode], dev: float, test: float) -> corpora.Splits:
        """`split_episodes` with this run's seed. Too small a corpus skips the notebook."""
        try:
            splits = corpora.split_episodes(episodes, dev, test, self.seed)
        except corpora.TooFewEpisodes as error:
            self.skip(str(error))
        self._history.note("held out", {episode.id for episode in splits.dev + splits.test})
        return splits

    def use(self, model: Model) -> Model:
        """Stamp this model's `name` on the figures that are made with it."""
        self._history.note("stamps", getattr(model, "name", type(model).__name__), about=model)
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
        """Stamp, show and close a figure, and keep it as PDF and PNG with the `numbers` as CSV.

        The stamp gives `n` with its `unit`, the corpus, and the `models`: by default those that
        went through `use`. It can be redrawn if one of `plots` drew it from these very `numbers`.
        """
        models = self._history.behind("stamps") if models is None else models
        models = [models] if isinstance(models, str) else models
        parts = [] if n is None else [f"n = {n:,} {unit}"]
        parts += [corpora.label(corpus["name"]) for corpus in self._history.behind("corpora")]
        footer = " · ".join(dict.fromkeys(provenance.public([*parts, *models], self.parameters)))
        saved, inches = figures.render(figure, self.aliases.text(footer))
        saved["csv"] = tables.to_csv(self.aliases.frame(numbers)).encode()
        width = round(inches * 120)
        entry = {"kind": "figure", "name": name, "caption": caption, "stamp": footer}
        drawn = {"plot": plot} if (plot := figures.plot_record(figure, numbers)) else {}
        self._results.add(Result({**entry, "width": width, **drawn}, saved))
        display(Image(saved["png"], width=width))
        show(caption)
        self._notices.name_table(name)

    def table(self, name: str, frame: pd.DataFrame, *, caption: str = "") -> None:
        """Show a table, and keep it as CSV with every digit and as LaTeX.

        It is set by its columns' names, so give it what `compare` or `head_to_head` returned,
        whole.
        """
        frame, caption = self.aliases.frame(frame), self.aliases.text(caption)
        saved = {
            "csv": tables.to_csv(frame).encode(),
            "tex": to_latex(frame, caption).encode(),
        }
        entry = {"kind": "table", "name": name, "caption": caption}
        renamed = {"names": names.given()} if names.given() else {}
        self._results.add(Result({**entry, **renamed}, saved))
        show(caption, tables.to_html(frame))
        self._notices.name_table(name)

    def rows(self, table: str, rows: pd.DataFrame) -> None:
        """Save the rows behind a table, as `rows/<table>.parquet`.

        The file under figures/ has ids and scores. The one under runs/ has the texts too.
        """
        public = tables.to_parquet(self.aliases.frame(without_text(rows)))
        private = tables.to_parquet(rows)
        entry = {"kind": "rows", "name": table, "n": len(rows)}
        self._results.add(Result(entry, {"parquet": public}, private=private))

    def summarise(self, table: str, frame: pd.DataFrame) -> None:
        """Add a frame's `condition`, `metric`, `mean`, `low`, `high` and `n` to summary.csv."""
        if missing := [column for column in SUMMARY[1:] if column not in frame]:
            raise LongtalkError(f"The summary of {table!r} lacks the columns {', '.join(missing)}.")
        rows = [(table, *row) for row in frame[SUMMARY[1:]].itertuples(index=False)]
        self._results.add(Result(rows=rows))
        self._notices.name_summary(table)

    def finding(self, text: str) -> None:
        """Show a sentence that was computed from the results, and keep it for the report."""
        self._results.add(Result({"kind": "finding", "text": text}))
        show(text)

    def answer(self, text: str) -> None:
        """A finding that answers the notebook's question, and that the report puts first.

        Without any, the report takes the first finding that follows some rows, figure or table.
        """
        self._results.add(Result({"kind": "finding", "text": text, "answer": True}))
        show(text)

    def example(self, shown: Any, *, caption: str = "") -> None:
        """Show an object by its `_repr_html_`. It quotes the corpus, so stays out of figures/."""
        html = shown._repr_html_()
        self._results.add(Result({"kind": "example", "caption": caption}, example=html))
        show(caption, html)

    def skip(self, reason: str) -> NoReturn:
        """End the notebook here, without failing, because the corpus lacks what it needs."""
        results = self._results
        results.drop([result for result in results.kept if self._history.outdated(result.made_by)])
        results.cells.add(self._history.running.cell)
        results.ending = None
        show(f"Skipped: {reason}")
        self._save("skipped", reason)
        stop()

    def finish(self) -> None:
        """Save everything. From here on, so does each cell that changes a result."""
        if self._watcher:
            self._watcher.settle()
        self._history.straight, self._results.ending = False, self._history.running
        if not (problem := self._results.unfit()):
            self._save("finished")
        elif not running_cell():
            # In JupyterLab, an error would stop Run All short of any cells below this one.
            raise LongtalkError(f"Nothing was saved. {problem}")

    def _after_cell(self, parameters_changed: bool) -> None:
        self._notices.end_cell()
        results, running = self._results, self._history.running
        if not results.ending:
            return
        if problem := results.unfit():
            if ended := running is results.ending:
                problem += " If that cell is gone, save the notebook and run this one again."
            concerned = ended or parameters_changed or running.cell in results.cells
            if concerned and not running.failed:
                self._saved = None
                self._status.say(f"Not saved yet. {problem}", amiss=True)
        elif self._saved != (results.kept, self.parameters) and not running.failed:
            try:
                self._save("finished")
            except OSError as error:
                self._status.say(f"Nothing was saved: {error}", amiss=True)

    def _note_attempt(self) -> None:
        """So that the report has the warnings of a run that goes on to fail."""
        if self._on_record:
            self._outcome.warnings = self._notices.kept("warnings", self._history.standing())
            self._outcome.save(self.folders)

    def _save(self, status: Literal["finished", "skipped"], reason: str = "") -> None:
        self._notices.end_cell()
        behind, kept = self._results.behind(), self._results.kept
        used = {k: self._history.facts(k, behind) for k in ("corpora", "models", "plugins")}
        if self._watcher:
            seconds = self._watcher.seconds()
        else:
            seconds, used = time.monotonic() - self._clock, used | provenance.opened()
        for overlap in (overlaps := saving.overlaps(self._history, used["models"])):
            warn(overlap)
        warnings = list(dict.fromkeys([*self._notices.kept("warnings", behind), *overlaps]))
        record = {
            "format": FORMAT,
            "notebook": self.notebook,
            "question": self._source.question,
            "status": status,
            "reason": reason,
            "started": self._outcome.started,
            "seconds": round(seconds, 1),
            "parameters": {k: v for k, v in self.parameters.items() if k != "out"},
            "seed": self.parameters.get("seed", 0),
            "commit": self._commit,
            **used,
            **provenance.environment(),
            "warnings": warnings,
            "notes": self._notices.kept("notes", behind),
            "results": [result.entry for result in kept if result.entry],
        }
        record = self.aliases.record(provenance.public(record, self.parameters))
        saving.save(self.folders, record, self._results)
        self._saved, self._on_record = (kept, self.parameters), False
        self._outcome.status, self._outcome.reason = status, reason
        self._outcome.warnings = warnings
        self._outcome.examples = [r.example for r in kept if r.example is not None]
        self._outcome.save(self.folders)
        # A batch writes the report itself, after its last notebook.
        report = f", with the report in {write_report(self.folders)}" if running_cell() else ""
        if status == "finished":
            self._status.say(f"Saved in {self.folder}{report}")
        else:
            self._status.clear()
