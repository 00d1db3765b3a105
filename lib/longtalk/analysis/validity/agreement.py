"""Whether answer PI agrees with a judge's verdicts, and with other measures of the same systems."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from longtalk.analysis.estimates import nets_by_item
from longtalk.core.conditions import PLACEBO
from longtalk.core.jackknife import estimate
from longtalk.core.questions import sample_questions
from longtalk.dialogue import Episode, Item
from longtalk.evaluation.answers import answer_overlap
from longtalk.files import corpus_folders
from longtalk.memory.recall_file import RecallFile

_QUESTION = ["episode", "question"]


def questions_in(
    part: Sequence[Episode], episodes: Sequence[Episode], n: int, seed: int
) -> list[Item]:
    """Of a draw of `n` from all the episodes, as the leaderboard makes it, those in `part`."""
    ids = {episode.id for episode in part}
    return [item for item in sample_questions(episodes, n, seed=seed) if item.episode in ids]


def recalls_for(episodes: Sequence[Episode], path: str | Path | None = None) -> RecallFile | None:
    """The file at `path`, or else one in `published_recalls/` with verdicts on these episodes."""
    if path is not None:
        return RecallFile(path)
    paths = (
        p for folder in corpus_folders() for p in sorted(folder.glob("published_recalls/*.jsonl"))
    )
    return next(
        (file for file in map(RecallFile, paths) if judged_questions(episodes, file, None)), None
    )


def judged_questions(
    episodes: Sequence[Episode], file: RecallFile, n: int | None, seed: int = 0
) -> list[Item]:
    """A draw of the questions on which the file has a verdict.

    Temporal ones are left out, since a system's reader may have seen dates that its file lacks.
    """

    def judged(item: Item) -> bool:
        record, temporal = file.record(item), item.question and item.question.category == "temporal"
        return record is not None and record.correct is not None and not temporal

    return sample_questions(episodes, n, seed=seed, where=judged)


def with_verdicts(rows: pd.DataFrame, items: Sequence[Item], file: RecallFile) -> pd.DataFrame:
    """The rows with the judge's `correct`, and the answer's overlap with the uncut recall."""
    found = pd.DataFrame(
        {"episode": item.episode, "question": int(item.utterance.id), "correct": record.correct}
        | {"whole_overlap": answer_overlap(" ".join(record.texts), item.utterance.text)}
        for item in items
        if (record := file.record(item))
    )
    return rows.merge(found, on=_QUESTION)


def aucs(
    rows: pd.DataFrame, measures: Sequence[str], versus: str = "answer_overlap"
) -> pd.DataFrame:
    """How often each measure puts a right answer's recall above a wrong one's; 0.5 is chance.

    A second set of rows, `auc_difference`, has each one's lead over the measure `versus`.
    """

    def lead(name: str, part: pd.DataFrame) -> float:
        return _auc(name, part) - _auc(versus, part)

    kinds = [
        ("auc", _auc, measures),
        ("auc_difference", lead, [m for m in measures if m != versus]),
    ]
    return pd.DataFrame(
        {"condition": name, "metric": metric, **estimate(rows, partial(statistic, name))._asdict()}
        for metric, statistic, names in kinds
        for name in names
    )


def _auc(measure: str, rows: pd.DataFrame) -> float:
    right = rows["correct"].astype(bool)
    pairs = right.sum() * (~right).sum()
    wins = rows[measure].rank()[right].sum() - right.sum() * (right.sum() + 1) / 2
    return wins / pairs if pairs else float("nan")


def per_question(rows: pd.DataFrame, metric: str) -> pd.Series:
    """Each system's value for each question: net of its placebo for `pi`, and else as it is."""
    values = rows.pivot(index=_QUESTION, columns="condition", values=metric)
    own = [name for name in values if not name.endswith(PLACEBO)]
    found = nets_by_item(rows) if metric == "pi" else values[own]
    return found.rename_axis(columns="condition").stack().dropna()


def correlations(net: pd.Series, others: Mapping[str, pd.Series]) -> pd.DataFrame:
    """How far `net` agrees with each other measure, on the questions and systems that both have.

    `across_systems` is the correlation of the systems' means. `within_questions` is that of their
    values on one question, about its mean: whether the two prefer the same system there.
    """

    def across(rows: pd.DataFrame) -> float:
        means = rows.groupby("condition")[["net", "other"]].mean()
        return means["net"].corr(means["other"])

    def within(rows: pd.DataFrame) -> float:
        centred = rows[["net", "other"]] - rows.groupby(_QUESTION)[["net", "other"]].transform(
            "mean"
        )
        return centred["net"].corr(centred["other"])

    found = []
    for name, other in others.items():
        both = pd.DataFrame({"net": net, "other": other}).dropna().reset_index()
        for metric, statistic in (("across_systems", across), ("within_questions", within)):
            found.append(
                {"condition": name, "metric": metric, **estimate(both, statistic)._asdict()}
            )
    table = pd.DataFrame(found)
    return table.assign(low=table["low"].clip(-1, 1), high=table["high"].clip(-1, 1))
