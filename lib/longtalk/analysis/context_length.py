"""PI, perplexity and reply quality against the amount of history."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from longtalk.analysis.generated import generate_replies
from longtalk.analysis.matrix import ratio
from longtalk.analysis.pi import score_recalls
from longtalk.analysis.recall import Recall
from longtalk.dialogue import Reply
from longtalk.errors import require_count
from longtalk.evaluation import PLACEBO, compare, estimate
from longtalk.lm import Decoding, Generator, LanguageModel

_REPLY = ["episode", "session", "reply"]


def score_contexts(
    lm: LanguageModel, replies: Sequence[Reply], sizes: Iterable[int]
) -> pd.DataFrame:
    """The condition `context`: the session's latest utterances and no past. PI is against none."""
    tables = [score_recalls(lm, _context(replies, n), max_context=n) for n in _from_zero(sizes)]
    bare = tables[0].set_index(_REPLY)["loss"].rename("base_loss")
    table = pd.concat(tables, ignore_index=True).drop(columns=["base_loss", "gains"])
    table = table.join(bare, on=_REPLY)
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
    tables = [
        generate_replies(
            generator, _context(replies, n), decoding, max_context=n, language=language
        )
        for n in _from_zero(sizes)
    ]
    return pd.concat(tables, ignore_index=True)


def _from_zero(sizes: Iterable[int]) -> list[int]:
    sizes = list(sizes)
    for size in sizes:
        require_count("A context size", size, minimum=0)
    return sorted({0, *sizes})


def _context(replies: Sequence[Reply], size: int) -> list[Recall]:
    recalls = [Recall(reply, "context", budget=size) for reply in replies]
    return [replace(r, limit="session") if r.reply.position < size else r for r in recalls]


def curves(table: pd.DataFrame, metrics: Sequence[str] = ("pi", "perplexity")) -> pd.DataFrame:
    """`compare` at each budget, with perplexity pooled over the replies' tokens.

    `limited` is the share of replies whose past, session or window ended before the budget did.
    """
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


def perplexity(table: pd.DataFrame) -> dict[str, float]:
    """Over all the replies' tokens together. The interval is formed on the loss, so is skewed."""
    loss = estimate(table, lambda rows: np.average(rows["loss"], weights=rows["tokens"]))
    return {
        "mean": np.exp(loss.mean),
        "low": np.exp(loss.low),
        "high": np.exp(loss.high),
        "n": loss.n,
    }


def placebo_share(table: pd.DataFrame, condition: str = "history") -> dict[str, float]:
    """How much of a condition's gain, at its largest budget, its placebo also gives."""
    rows = table[table["budget"] == table.loc[table["condition"] == condition, "budget"].max()]
    pi = rows.pivot(index=_REPLY, columns="condition", values="pi")
    return ratio(pi[condition + PLACEBO], pi[condition])


def tokens_to_match(points: pd.DataFrame, whole: str = "history") -> pd.DataFrame:
    """How many retrieved tokens give the mean gain that `whole` has at its largest budget.

    A row for each retriever, `raw` and `net` of the placebos. `tokens` is interpolated between
    the measured points, from no gain at no tokens, and is empty if the gain is never reached.
    """
    own = points[(points["metric"] == "pi") & points["net"].notna()].sort_values("budget")
    target = own[own["condition"] == whole].iloc[-1]
    rows = []
    for condition, curve in own[own["condition"] != whole].groupby("condition", sort=False):
        for gain, column in (("raw", "mean"), ("net", "net")):
            tokens, gains = np.r_[0, curve["tokens"]], np.r_[0, curve[column]]
            first = int(np.argmax(gains >= target[column]))  # 0 if never, or if there is no gain
            span = slice(first - 1, first + 1)
            rows.append(
                {
                    "condition": condition,
                    "gain": gain,
                    "window_tokens": target["tokens"],
                    "window_pi": target[column],
                    "tokens": np.interp(target[column], gains[span], tokens[span])
                    if first
                    else np.nan,
                    "most_tokens": tokens[-1],
                    "pi_at_most": gains[-1],
                }
            )
    return pd.DataFrame(rows)


def side_by_side(panels: Iterable[str], points: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several sets of `curves` as one table, told apart by `panel`."""
    named = [rows.assign(panel=name) for name, rows in zip(panels, points, strict=True)]
    return pd.concat(named, ignore_index=True)


def per_budget(points: pd.DataFrame) -> pd.DataFrame:
    """`curves` for summary.csv, which has no column for the budget: `pi` becomes `pi@512`."""
    return points.assign(metric=points["metric"] + "@" + points["budget"].astype(str))
