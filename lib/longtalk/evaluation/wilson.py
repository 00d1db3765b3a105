"""Shares of small or independent counts, which are not clustered by episode."""

import pandas as pd


def proportions(*groups: tuple[str, str, pd.Series]) -> pd.DataFrame:
    """For each (condition, metric, hits) that has any, the share with Wilson's 95% interval."""
    from statsmodels.stats.proportion import proportion_confint

    rows = [
        (
            name,
            metric,
            hits.mean(),
            *proportion_confint(hits.sum(), len(hits), method="wilson"),
            len(hits),
        )
        for name, metric, hits in groups
        if len(hits)
    ]
    return pd.DataFrame(rows, columns=["condition", "metric", "mean", "low", "high", "n"])
