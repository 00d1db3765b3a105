"""Memory systems ranked by their nets, timed, and set beside the rivals of a saved run."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from longtalk.core.comparison import compare, direction
from longtalk.core.experiment import measure
from longtalk.core.items import sample_questions
from longtalk.core.jackknife import SETUP
from longtalk.core.live import store
from longtalk.core.setup import Setup
from longtalk.corpora import checksum
from longtalk.dialogue import Episode, Item
from longtalk.errors import LongtalkError, warn
from longtalk.lm.cache import diverted_to
from longtalk.records.folders import load_rows, read_record
from longtalk.records.parameters import replayed_folder
from longtalk.retrieval import baselines
from longtalk.usage import announce
from longtalk.words import content_words

_TIMED_SESSIONS, _THIS_MACHINE = 20, "This run's"
_SAME_VALUE = ("budget", "n_questions", "audited", "seed", "n_published", "published_budgets")
_SAME_EFFECT = ("data", "reader", "language", "model", "dtype", "chat")
"""Parameters that are checked by the corpus and the rows that they give."""
_NOISE = 0.01  # In nats. Processors differ by about a hundredth of this, in float32.


def nets(
    rows: pd.DataFrame, by: str | None = None, metric: str = "pi", *, against: str | None = None
) -> pd.DataFrame:
    """Each condition that has a net, the best first, with that net as `mean`, `low` and `high`.

    The arguments are `compare`'s.
    """
    tested = compare(rows, metric, by, against).dropna(subset="net")
    found = tested.assign(
        metric="net", mean=tested["net"], low=tested["net_low"], high=tested["net_high"]
    )
    overall = (found["mean"] * found["n"]).groupby(found["condition"]).transform("sum")
    order = overall.sort_values(ascending=direction(metric) < 0, kind="stable").index
    unused = ["net", "net_low", "net_high", "p", "clusters", "clustered_by"]
    return found.loc[order].drop(columns=unused).reset_index(drop=True)


def seconds(systems: Mapping[str, object], episode: Episode, setup: Setup) -> pd.DataFrame:
    """A row for each system and session: the seconds to add it, and then to search for 10 texts.

    systems: by name, as `store` takes them. Time them before they have read the episode.

    No result comes from the cache. The first session does not count, since it loads the models.
    """
    rows = []
    for name, system in systems.items():
        for memo in (content_words, baselines._terms):  # They hold what the last system has read.
            memo.cache_clear()
        try:
            with diverted_to({}), closing(store(system, setup, budget=None, k=10)) as memory:
                for n, session in enumerate(episode.sessions[:_TIMED_SESSIONS]):
                    asked = episode.questions[n:] or session.utterances[-1:]
                    start = time.perf_counter()
                    memory.add(session)
                    added = time.perf_counter()
                    memory.search(asked[0].text if asked else "")
                    if n:
                        rows.append(
                            (name, _THIS_MACHINE, added - start, time.perf_counter() - added)
                        )
        except LongtalkError:  # Its text may quote the chat. Measuring it will report the cause.
            warn(f"{name} failed while it was timed.", note=True)
    return pd.DataFrame(rows, columns=["condition", "machine", "add_seconds", "search_seconds"])


class Rivals:
    """A saved run of the leaderboard, whose rows new systems join: "reference", or its folder.

    settings: the parameters that it was measured with, and that a new system must share.
    """

    def __init__(self, saved: str | Path) -> None:
        self._folder = replayed_folder(saved, "15_leaderboard")
        self._record = read_record(self._folder / "run.json")
        self._rows = load_rows(self._folder, "questions")
        given = self._record["parameters"]
        self.settings = {key: given[key] for key in (*_SAME_VALUE, *_SAME_EFFECT) if key in given}

    def require_same_setup(
        self,
        episodes: Sequence[Episode],
        setup: Setup,
        names: Collection[str],
        parameters: Mapping[str, object],
    ) -> None:
        """Raise an error that names what would make it unfair to join systems of these `names`."""
        if SETUP + "model" not in self._rows:
            raise self._refusal(
                "were measured by longtalk 0.2, which filled a budget by another rule"
            )
        rivals = {*self._rows["condition"], *self._read("published").get("condition", ())}
        if taken := sorted(rivals.intersection(names)):
            raise LongtalkError(f"{taken[0]} is a rival already. Give yours another `name`.")
        for key in _SAME_VALUE:
            if (theirs := self.settings.get(key, parameters[key])) != parameters[key]:
                raise self._refusal(f"have {key} {theirs}, and this run has {parameters[key]}")
        if not self.is_of(episodes):
            corpus = self._record["corpora"][0]["name"]
            raise self._refusal(f"are of another corpus, or another reading of it: {corpus}")
        # No record shows a change to the prompts, the placebos or the budget's rule. A trial does.
        cheap = [name for name in ("random", "bm25") if name in set(self._rows["condition"])]
        if not cheap or not (some := self.questions("questions", episodes)[:3]):
            raise self._refusal("lack both random and bm25, or their episodes' ids are private")
        self._require_same(measure(episodes, setup, cheap[:1], items=some), self._rows, "pi")

    def is_of(self, episodes: Sequence[Episode]) -> bool:
        """Whether it was measured on these very conversations."""
        return self._record["corpora"][0]["checksum"] == checksum(episodes)

    def questions(self, table: str, episodes: Sequence[Episode]) -> list[Item]:
        """Those of one of its tables of rows; none if it lacks that table."""
        rows = self._read(table).filter(["episode", "question"]).astype(str)
        asked = set(rows.itertuples(index=False, name=None))
        return sample_questions(episodes, where=lambda item: item.key in asked)

    def joined(self, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Its rows of that table, and then these, which are marked as `new`."""
        theirs = self._read(table)
        for model in self._record["models"]:  # They made the rivals' rows, so go on the record too.
            announce("models", model)
        if "base_loss" in theirs:
            self._require_same(rows, theirs, "base_loss")
        if "machine" in theirs:
            processor = self._record.get("replay", self._record)["hardware"]["processor"]
            theirs = theirs.replace({"machine": {_THIS_MACHINE: f"Another run's ({processor})"}})
        return pd.concat([theirs.assign(new=False), rows.assign(new=True)], ignore_index=True)

    def _read(self, table: str) -> pd.DataFrame:
        has = (self._folder / f"rows/{table}.parquet").is_file()
        return load_rows(self._folder, table) if has else pd.DataFrame()

    def _require_same(self, ours: pd.DataFrame, theirs: pd.DataFrame, score: str) -> None:
        for column in ours.filter(regex=f"^{SETUP}").columns.intersection(theirs.columns):
            if (old := theirs[column].iloc[0]) != (new := ours[column].iloc[0]):
                raise self._refusal(
                    f"have {column.removeprefix(SETUP)} {old}, and this run has {new}"
                )
        keys = ["episode", "question", "condition" if score == "pi" else "budget"]
        both = ours.merge(theirs, on=keys, suffixes=("", "_saved"))
        gaps = (both[score] - both[f"{score}_saved"]).abs()
        if gaps.max() > _NOISE:
            item = "{episode}, question {question}".format(**both.loc[gaps.idxmax()])
            raise self._refusal(
                f"cannot be reproduced: the {score} of {item} differs by {gaps.max():.3f}. The "
                "model, the questions, the prompts, the placebos or the budget's rule have changed"
            )

    def _refusal(self, cause: str) -> LongtalkError:
        return LongtalkError(
            f"The rivals' rows in {self._folder.parent.name}/{self._folder.name} {cause}. Match "
            "their setup, or measure them again beside your store, as in `longtalk run leaderboard "
            "-p systems '[bm25, hybrid, mine.py:MyStore]'`."
        )
