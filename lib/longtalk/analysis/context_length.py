"""PI, perplexity and reply quality against the amount of history."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import by_item, perplexity, ratio
from longtalk.analysis.worth import matching_interval
from longtalk.core.comparison import compare
from longtalk.core.conditions import PLACEBO
from longtalk.core.experiment import run
from longtalk.core.rows import score, without_text, write
from longtalk.core.setup import Setup
from longtalk.corpora.sampling import take_turns
from longtalk.dialogue import Reply
from longtalk.errors import require_count
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.model import LanguageModel

_REPLY = ["episode", "session", "reply"]


def earliest(replies: Sequence[Reply], n: int | None) -> list[Reply]:
    """`n` of the replies (None: all), evenly from their sessions and as early in each as can be.

    Retrieved text differs for each reply, so its session is read anew, and early ones cost least.
    """
    if n is not None:
        require_count("n_retrieved", n)
    by_session = groupby(replies, key=lambda reply: (reply.episode, reply.session))
    chosen = {reply.key for reply in take_turns([list(own) for _, own in by_session])[:n]}
    return [reply for reply in replies if reply.key in chosen]


def only(rows: pd.DataFrame, replies: Sequence[Reply]) -> pd.DataFrame:
    """The rows of these replies."""
    keys = pd.MultiIndex.from_frame(rows[["episode", "reply"]])
    return rows[keys.isin([reply.key for reply in replies])]


def score_contexts(
    lm: LanguageModel, replies: Sequence[Reply], sizes: Iterable[int]
) -> pd.DataFrame:
    """The condition `context`: the session's latest utterances and no past. PI is against none."""
    table = without_text(_at_each(sizes, score, replies, Setup(lm=lm)))
    bare = table[table["budget"] == 0].set_index(_REPLY)["loss"].rename("base_loss")
    table = table.drop(columns=["base_loss", "gains"]).join(bare, on=_REPLY)
    table.loc[table["dropped_context"] > 0, "limit"] = "window"
    return table.assign(pi=table["base_loss"] - table["loss"])


def generate_contexts(
    generator: Generator,
    replies: Sequence[Reply],
    sizes: Iterable[int],
    decoding: Decoding | None = None,
    language: str | None = None,
) -> pd.DataFrame:
    """As `score_contexts`, but for generated replies."""
    setup = Setup(writer=generator, decoding=decoding, language=language)
    return _at_each(sizes, write, replies, setup)


def _at_each(
    sizes: Iterable[int],
    make_rows: Callable[..., pd.DataFrame],
    replies: Sequence[Reply],
    setup: Setup,
) -> pd.DataFrame:
    """With nothing recalled, at each size of the context from 0 up. The size is the `budget`."""
    tables = []
    for size in replace(setup, budget=(0, *sizes)).budgets:
        rows = run(make_rows, replies, {"context": "none"}, replace(setup, max_context=size))
        tables.append(
            rows.assign(budget=size, limit=np.where(rows["position"] < size, "session", ""))
        )
    return pd.concat(tables, ignore_index=True)


def curves(table: pd.DataFrame, metrics: Sequence[str] = ("pi", "perplexity")) -> pd.DataFrame:
    """`compare` at each budget, with perplexity pooled over the replies' tokens.

    `limited` is the share of replies whose past, session or window ended before the budget did.
    """
    table = table.drop(columns="setup_max_context", errors="ignore")  # One curve varies it.
    points = compare(table, [m for m in metrics if m != "perplexity"], by="budget")
    groups = table.groupby(["budget", "condition"], sort=False)
    if "perplexity" in metrics:
        pooled = pd.DataFrame(
            {"budget": budget, "condition": condition, "metric": "perplexity", **perplexity(rows)}
            for (budget, condition), rows in groups
        )
        points = pd.concat([points, pooled], ignore_index=True)
    extent = pd.DataFrame({"limited": groups["limit"].agg(lambda limit: (limit != "").mean())})
    if "recalled_tokens" in table:
        extent["tokens"] = groups["recalled_tokens"].mean()
    return points.join(extent, on=["budget", "condition"])


def placebo_share(table: pd.DataFrame, condition: str = "history") -> dict[str, float]:
    """How much of a condition's gain, at its largest budget, its placebo also gives."""
    rows = table[table["budget"] == table.loc[table["condition"] == condition, "budget"].max()]
    pi = by_item(rows)
    return ratio(pi[condition + PLACEBO], pi[condition])


def tokens_to_match(
    points: pd.DataFrame, whole: str = "history", rows: pd.DataFrame | None = None
) -> pd.DataFrame:
    """How many retrieved tokens give the mean gain that `whole` has at its largest budget.

    Returns a row for each retriever in `curves`' points, `raw` and `net` of the placebos. `tokens`
    is interpolated between them, from no gain at no tokens, and is empty if the gain is never
    reached. It errs high where the gain flattens between two budgets. With the `rows` behind the
    points, `low` and `high` are its 95% interval, which does not rest on the interpolation.
    """
    own = points[(points["metric"] == "pi") & points["net"].notna()].sort_values("budget")
    target, found = own[own["condition"] == whole].iloc[-1], []
    for condition, curve in own[own["condition"] != whole].groupby("condition", sort=False):
        for gain, column in (("raw", "mean"), ("net", "net")):
            tokens, gains = np.r_[0, curve["tokens"]], np.r_[0, curve[column]]
            match = _crossing(tokens, gains - target[column])
            found.append(
                {
                    "condition": condition,
                    "gain": gain,
                    "window_tokens": target["tokens"],
                    "window_pi": target[column],
                    "tokens": match if 0 < match < np.inf else np.nan,
                    "most_tokens": tokens[-1],
                    "pi_at_most": gains[-1],
                }
            )
    table = pd.DataFrame(found)
    if rows is None:
        return table
    # A table prints `low` and `high` as the interval of the column before them.
    order = [*table.loc[:, :"tokens"], "low", "high", *table.loc[:, "most_tokens":]]
    return table.merge(matching_interval(rows, whole))[order]


def _crossing(tokens: np.ndarray, values: np.ndarray) -> float:
    """Where straight lines between the points first reach 0. Infinite if they never do."""
    if not (reached := values >= 0).any():
        return np.inf
    first = int(reached.argmax())
    span = slice(max(first - 1, 0), first + 1)
    return float(np.interp(0, values[span], tokens[span]))


def per_budget(points: pd.DataFrame) -> pd.DataFrame:
    """`curves` for summary.csv, which has no column for the budget: `pi` becomes `pi@512`."""
    return points.assign(metric=points["metric"] + "@" + points["budget"].astype(str))
