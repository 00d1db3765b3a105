"""Whether a retriever that learnt from PI helps the real replies more than those that did not."""

import pandas as pd

from longtalk.core.comparison import compare, net_as_mean, with_holm
from longtalk.report.findings import interval
from longtalk.report.names import condition_label

_PARTS = (
    ("Its PI is above KeyNext's", "pi", "keynext"),
    ("Its PI is above the untrained encoder's", "pi", "dense"),
    ("Its PI is positive more often than KeyNext's", "positive", "keynext"),
)


def over_seeds(pi: pd.DataFrame) -> pd.DataFrame:
    """For each reply and condition, the means over `seed`, with the share that are `positive`."""
    rows = pi.assign(positive=pi["pi"] > 0)
    groups = rows.groupby(["episode", "session", "reply", "condition"], sort=False, as_index=False)
    return groups[list(rows.filter(["pi", "positive", "recalled_tokens"]))].mean()


def check_target(pi: pd.DataFrame, trained: str) -> pd.DataFrame:
    """Each part of the target as a paired difference, and `holds`, `fails` or `undecided`.

    `pi` has each `seed`'s rows for `trained`, `keynext` and `dense`. Seeds share their replies, so
    they are averaged before the test, and add nothing to `n`. A part holds if it is significant
    after Holm's correction over the three, and even the `worst_seed` is ahead.
    """
    means, seeds, rows = over_seeds(pi), [over_seeds(own) for _, own in pi.groupby("seed")], []
    for text, metric, rival in _PARTS:
        pair = [trained, rival]
        found = compare(means[means["condition"].isin(pair)], metric, against=rival)
        row = net_as_mean(found).set_index("condition").loc[trained]
        wide = (s.pivot(index=["episode", "reply"], columns="condition")[metric] for s in seeds)
        rows.append(
            {"claim": text, "condition": " - ".join(pair)}
            | {name: row[name] for name in ("metric", "mean", "low", "high", "n", "p")}
            | {"worst_seed": min((own[trained] - own[rival]).mean() for own in wide)}
        )
    table = with_holm(pd.DataFrame(rows)).assign(verdict="undecided")
    table.loc[table["significant"] & (table["worst_seed"] > 0), "verdict"] = "holds"
    table.loc[table["significant"] & (table["mean"] < 0), "verdict"] = "fails"
    return table.drop(columns="p")


def target_finding(target: pd.DataFrame, trained: str, seeds: int) -> str:
    """`check_target` in words."""
    held = (target["verdict"] == "holds").sum()
    parts = (f"{r['claim']}: {r['verdict']}, by {interval(r)}." for _, r in target.iterrows())
    return (
        f"Over {seeds} seed(s), the retriever “{condition_label(trained)}” meets {held} of the "
        f"target's {len(target)} parts. {' '.join(parts)}"
    )
