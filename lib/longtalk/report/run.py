"""A notebook's results: shown as they come, and published together if the whole notebook ran."""

import json
import time
from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

import pandas as pd
from IPython.display import Image, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from longtalk import corpora, files, usage
from longtalk.bars import running_cell
from longtalk.core.rows import without_text
from longtalk.dialogue import Episode
from longtalk.errors import LongtalkError, unknown, warn
from longtalk.records import parameters
from longtalk.records.folders import Folders, Outcome, load_rows, plain_name, to_parquet
from longtalk.records.notebook import RunningNotebook
from longtalk.records.record import RunRecord
from longtalk.report import figures, names, tables
from longtalk.report.display import SMALL, Notices, caution, show, stop
from longtalk.report.page import write_report
from longtalk.words import require_language

if TYPE_CHECKING:  # It takes half a second to import, and some notebooks do without.
    from seaborn.axisgrid import Grid, JointGrid

Model = TypeVar("Model")
_SUMMARY = ["table", "condition", "metric", "mean", "low", "high", "n"]


class Run:
    """Saves a notebook's results. It is made once, straight after the parameters.

    It reads the parameters `profile`, `out`, `replay`, `width`, `labels`, `seed`, `reader` and
    `language`, where the notebook has them. In a replay it sets `replay` to the origin's folder,
    and the parameters of the measuring to the origin's.

    >>> run = lt.Run("my_analysis", globals())
    >>> run.rows("overall", lt.measure(run.load("locomo"), run.use(lm), ["bm25"], n=20))
    >>> means = lt.compare(run.read("overall"))
    >>> run.table("means", means, caption="Mean PI, in nats per token.")
    >>> run.figure("pi", lt.report.plots.forest(means), means)
    >>> run.finding(f"{len(means)} conditions were measured.")
    >>> run.answer(lt.report.verdicts(means))
    >>> run.finish()
    """

    def __init__(self, notebook: str, namespace: MutableMapping[str, Any]) -> None:
        self.notebook, self._cells = plain_name("notebook", notebook), RunningNotebook(notebook)
        self._notices, self._namespace, self._clock = Notices(), namespace, time.monotonic()
        self.folders = Folders(namespace.get("out"), namespace.get("profile", "quick"))
        self.folder = self.folders.figures / notebook
        self._drafts = self.folders.runs / "drafts" / notebook
        files.recover_folder(self.folder)
        self._outcome = Outcome(notebook, started=datetime.now(UTC).isoformat())
        self._record = RunRecord(self._outcome, self._cells, namespace)
        self._privacy, usage.listener = self._record.privacy, self._record.hear
        self._rows: dict[str, pd.DataFrame] = {}
        self._files: dict[str, bytes] = {}
        self._summary: dict[str, pd.DataFrame] = {}
        figures.use_style()
        figures.chosen_width = namespace.get("width") if "replay" in namespace else None
        figures.inches(figures.chosen_width or "page")
        names.rename(namespace.get("labels", {}) if "replay" in namespace else {})
        if replaced := self._record.replaced:
            show(f"This replay's rows were measured with: {'; '.join(replaced)}.", style=SMALL)

    def load(
        self, data: str | Path | None, default: str = "locomo", needs_past: bool = True
    ) -> list[Episode]:
        """The named corpus, with the notebook's `reader` options and in its `language`, if any.

        None means the `default` corpus, or the bundled sample if that cannot be had. A corpus in
        which no reply has a past skips a notebook that `needs_past`.
        """
        reader = given if isinstance(given := self._namespace.get("reader"), dict) else {}
        try:
            episodes = parameters.read_corpus(default if data is None else data, reader)
        except corpora.CorpusUnavailable as error:
            if data is not None:
                raise
            warn(f"Using the bundled, model-written sample instead of {default}. {error}")
            episodes = parameters.read_corpus("sample", reader)
        if language := self._namespace.get("language"):
            require_language(language)
            episodes = [replace(episode, language=language) for episode in episodes]
        if needs_past and not any(any(episode.replies()) for episode in episodes):
            self.skip("No episode of this corpus has a second session with a reply in it.")
        return episodes

    def split(self, episodes: Sequence[Episode], dev: float, test: float) -> corpora.Splits:
        """`split_episodes` with this run's seed. Too small a corpus skips the notebook."""
        try:
            return corpora.split_episodes(episodes, dev, test, self._namespace.get("seed", 0))
        except corpora.TooFewEpisodes as error:
            self.skip(str(error))

    def use(self, model: Model) -> Model:
        """Name this model in the captions of the figures, and give it back."""
        self._record.named_models.append(getattr(model, "name", type(model).__name__))
        return model

    def rows(self, table: str, rows: pd.DataFrame) -> None:
        """Save rows as `rows/<table>.parquet`: ids and scores under figures/, all under runs/."""
        self._rows[table] = rows.reset_index(drop=True)
        public = {"parquet": to_parquet(self._privacy.table(self._rows[table]))}
        self._keep({"kind": "rows", "name": table, "n": len(rows)}, public)

    def has(self, table: str) -> bool:
        """Whether this run, or the one that it replays, has rows of that name."""
        origin = self._record.origin
        return table in self._rows or bool(origin and (origin / f"rows/{table}.parquet").is_file())

    def read(self, table: str) -> pd.DataFrame:
        """A copy of the rows of that name, without their text; in a replay, the origin's."""
        if table not in self._rows and self._record.origin:
            self.rows(table, load_rows(self._record.origin, table))
        if table not in self._rows:
            raise unknown("table of rows", table, self._rows)
        return without_text(self._rows[table])

    def figure(
        self,
        name: str,
        figure: "Figure | Axes | Grid | JointGrid",
        numbers: pd.DataFrame | None = None,
        *,
        caption: str = "",
        n: int | None = None,
        unit: str | None = None,
        models: Sequence[str] | None = None,
    ) -> None:
        """Show and close a figure, and save it as PDF and PNG.

        numbers: the rows or the estimates that it shows. Estimates are saved beside it as CSV.
        n, unit: the sample's size. By default it is counted in `numbers`, or in a grid's data.
        models: those to name after the caption. By default the ones that went through `use`.
        """
        counted = getattr(figure, "data", None) if numbers is None else numbers
        stamp = self._record.stamp(figures.sample_size(counted, n, unit), models)
        if not isinstance(page := getattr(figure, "figure", None), Figure):
            raise LongtalkError(f"Give a Figure, an Axes or a seaborn grid, not {figure!r:.60}.")
        saved = figures.render(page, stamp, self._privacy.text)
        if numbers is not None and not {"reply", "question"} & set(numbers):
            saved["csv"] = tables.to_csv(self._estimates(name, numbers)).encode()
        width = round(page.get_figwidth() * 120)
        about = {"caption": caption, "stamp": stamp, "width": width}
        self._keep({"kind": "figure", "name": name, **about}, saved)
        display(Image(saved["png"], width=width))
        show(f"{caption} {stamp}".strip(), style=SMALL)

    def table(self, name: str, frame: pd.DataFrame, *, caption: str = "") -> None:
        """Show a table, and save it as CSV with every digit and as LaTeX.

        It is set by its columns' names, so give it what `compare` or `head_to_head` returned.
        """
        public, about = self._estimates(name, frame), self._record.public(caption)
        saved = {
            "csv": tables.to_csv(public).encode(),
            "tex": tables.to_latex(public, about).encode(),
        }
        self._keep(
            {"kind": "table", "name": name, "caption": caption, "names": {**names.given}}, saved
        )
        show(caption, tables.to_html(frame))

    def finding(self, text: str) -> None:
        """Show a sentence that was computed from the rows, and keep it for the report."""
        self._record.results.append({"kind": "finding", "text": text})
        show(text)

    def answer(self, text: str) -> None:
        """A finding that answers the notebook's question, and that the report puts first."""
        self._record.results.append({"kind": "finding", "text": text, "answer": True})
        show(text, style="font-weight:600")

    def example(self, shown: Any, *, caption: str = "") -> None:
        """Show an object by its `_repr_html_`. It quotes the corpus, so stays out of figures/."""
        self._outcome.examples.append(shown._repr_html_())
        self._record.results.append({"kind": "example", "caption": caption})
        show(caption, self._outcome.examples[-1])

    def skip(self, reason: str) -> NoReturn:
        """End the notebook here, without failing, because the corpus lacks what it needs."""
        show(f"Skipped: {reason}")
        self._publish("skipped", reason)
        stop()

    def finish(self) -> None:
        """Publish the results under figures/, if the notebook has run from top to bottom."""
        self._publish("finished")

    def _estimates(self, name: str, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame as it may be published. If it holds estimates, they go into summary.csv."""
        table = self._privacy.table(tables.flat(frame))
        if set(_SUMMARY[1:]) <= set(table) and len(table):
            by = table.columns[: table.columns.get_loc("condition")].difference(["metric"], False)
            titles = [", ".join([name, *map(str, key)]) for key in table[by].to_numpy()]
            self._summary[name] = table.assign(table=titles)[_SUMMARY]
        return table

    def _keep(self, entry: dict[str, Any], contents: dict[str, bytes]) -> None:
        name, kind = plain_name(entry["kind"], entry["name"]), entry["kind"]
        folder = "rows/" if kind == "rows" else ""
        exploring = bool(self._cells.why_not_whole())
        # Only a cell that is run again in JupyterLab may replace a result.
        taken = any(file.lower().startswith(f"{folder}{name.lower()}.") for file in self._files)
        if name.lower() == "summary" or (taken and kind != "rows" and not exploring):
            raise LongtalkError(f"The name {name} is taken; give this {kind} another name.")
        others = [r for r in self._record.results if (r["kind"], r.get("name")) != (kind, name)]
        self._record.results = [*others, entry]
        for suffix, content in contents.items():
            self._files[f"{folder}{name}.{suffix}"] = content
            if running_cell():
                files.replace_bytes(self._drafts / f"{folder}{name}.{suffix}", content)
        unpublished = exploring or self._outcome.status != "unfinished"
        if kind != "rows" and running_cell() and unpublished:
            show(f"Saved as a draft in {self._drafts}.", style=SMALL)

    def _publish(self, status: Literal["finished", "skipped"], reason: str = "") -> None:
        if problem := self._cells.why_not_whole() or self._record.changed_parameter():
            caution(
                f"Nothing was published. {problem} Save the notebook and run all its cells. "
                f"Meanwhile, what you have made is in {self._drafts}."
            )
            return
        outcome, origin = self._outcome, self._record.origin
        outcome.status, outcome.reason, outcome.warnings = status, reason, self._notices.warnings
        record = self._record.as_json(self._notices.notes, time.monotonic() - self._clock)
        summary = pd.concat([pd.DataFrame(columns=_SUMMARY), *self._summary.values()])
        public = self._files | {
            "run.json": (json.dumps(record, indent=1, default=str) + "\n").encode(),
            "summary.csv": tables.to_csv(summary).encode(),
        }
        there = {path.relative_to(self.folder).as_posix() for path in self.folder.rglob("[!.]*.*")}
        in_place = origin == self.folder
        if there - public.keys() or (there and origin and not in_place):
            copy = self.folders.keep_a_copy(self.notebook).relative_to(self.folders.root)
            print(f"The results that this run replaces are now in {copy}.")
        text_rows = {f"{name}.parquet": to_parquet(rows) for name, rows in self._rows.items()}
        self.folders.publish(self.notebook, public, None if in_place else text_rows)
        outcome.save(self.folders)
        # A batch writes the report itself, after its last notebook.
        report = f", with the report in {write_report(self.folders)}" if running_cell() else ""
        if status == "finished":
            show(f"Published in {self.folder.relative_to(self.folders.root)}{report}", style=SMALL)
