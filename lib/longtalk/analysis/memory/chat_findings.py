"""The self-chats' results in sentences."""

from collections.abc import Mapping

import pandas as pd

from longtalk.analysis.memory.likelihood import REAL_SESSIONS
from longtalk.analysis.memory.trials import Trial
from longtalk.core.comparison import head_to_head
from longtalk.report.findings import interval
from longtalk.report.names import condition_label


def about_trials(trials: Mapping[str, Trial]) -> str:
    return " ".join(
        f"{condition_label(name)} {'passes' if trial.passed else 'fails, and is not used'}: its "
        f"AUC is {interval(trial.auc._asdict(), '.2f')} on {trial.auc.n} pairs."
        if len(trial.scores.dropna())
        else f"{condition_label(name)} has a score for no pair, and is not used."
        for name, trial in trials.items()
    )


def about_likelihoods(rows: pd.DataFrame, means: pd.DataFrame) -> str:
    """For each measure, the highest system beside the real sessions, and how many pairs differ."""
    parts = []
    generated = rows[rows["condition"] != REAL_SESSIONS]
    for name, own in means.set_index("condition").groupby("metric", sort=False):
        best = own["mean"].drop(REAL_SESSIONS).idxmax()
        parts.append(
            f"{condition_label(name)} is highest under {condition_label(best)}, at "
            f"{interval(own.loc[best])}; the real sessions have {interval(own.loc[REAL_SESSIONS])}."
        )
        if generated["condition"].nunique() > 1:
            differ = head_to_head(generated, name)["significant"]
            parts.append(
                f"Of {len(differ)} pair(s) of systems, {differ.sum()} are shown to differ."
            )
    return " ".join(parts) or "No likelihood measure can be used here, so none ranks the systems."
