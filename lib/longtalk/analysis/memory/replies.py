"""Kim et al.'s reply table: a responder with no memory, with predicted memory, and with gold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import perplexities
from longtalk.analysis.memory import pools
from longtalk.analysis.memory.modules import Modules
from longtalk.core.comparison import compare
from longtalk.core.recalls import Recall
from longtalk.core.rows import score, write
from longtalk.core.setup import Setup
from longtalk.dialogue import Episode, Reply, one_line
from longtalk.evaluation.text import text_metrics
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.model import LanguageModel
from longtalk.memory.chat import LAYOUT, response_example
from longtalk.memory.framework import individual

PUBLISHED = "published (SHARE, Llama-3.1-8B)"
_METRICS = {
    **{"bleu3": "BLEU-3", "bleu4": "BLEU-4", "rouge1": "R-1", "rouge2": "R-2", "rougeL": "R-L"},
    **{"bertscore": "BERTScore", "distinct1": "Dist-1", "distinct2": "Dist-2", "perplexity": "PPL"},
}
_WHOLE = "perplexity_with_prompt"
# Their Table 3, whose perplexity is with the prompt.
_THEIRS = {
    "zero_shot": (0.0122, 0.0099, 0.0997, 0.0213, 0.0923, 0.8474, 0.5458, 0.8470, 23.942),
    "no_memory": (0.0168, 0.0135, 0.1146, 0.0329, 0.1085, 0.8592, 0.6372, 0.8432, 5.8660),
    "individual": (0.0145, 0.0116, 0.0988, 0.0272, 0.0927, 0.7967, 0.5620, 0.7670, 3.3393),
    "predicted": (0.0267, 0.0200, 0.1392, 0.0508, 0.1290, 0.8632, 0.5676, 0.8179, 3.2409),
    "gold_oracle": (0.0500, 0.0377, 0.2205, 0.1000, 0.2040, 0.8806, 0.6171, 0.8389, 3.1277),
}
Row = tuple[Generator, list[Sequence[str]]]
"""Who writes, and what it is cued with for each reply."""


def reply_keys(episodes: Sequence[Episode], last: bool) -> set[tuple[str, str]]:
    """Each session's last utterance, as in the paper; or else every one that has a label."""
    sessions = [(episode.id, s.utterances) for episode in episodes for s in episode.sessions]
    if last:
        return {(id, u.id) for id, said in sessions for u in said[-1:]}
    return {(id, u.id) for id, said in sessions for u in said if u.labels}


def five_rows(modules: Modules, replies: Sequence[Reply], pool: str = "oracle") -> dict[str, Row]:
    """The paper's five systems by name. Those that select do so from `pool`, as in `cases`."""
    choices = [case.choice for case in pools.cases(modules.episodes, replies, pool)]
    own = [c._replace(pool=[m for m in c.pool if individual(m, c.speaker)]) for c in choices]
    nothing: list[Sequence[str]] = [()] * len(replies)
    rows = {"zero_shot": (modules.lm, nothing), "no_memory": (modules.plain_responder, nothing)}
    for name, offered in (("individual", own), ("predicted", choices)):
        picks = zip(offered, modules.selector_for(pool).select(offered), strict=True)
        cues: list[Sequence[str]] = [
            [choice.pool[i].text for i in places] for choice, places in picks
        ]
        rows[f"{name}_oracle_pool" if pool == "oracle" else name] = modules.responder, cues
    return rows | {"gold_oracle": (modules.responder, [r.utterance.labels for r in replies])}


def write_replies(
    rows: dict[str, Row],
    replies: Sequence[Reply],
    decoding: Decoding,
    max_context: int | None = None,
    *,
    convention: str = "standard",
    **metrics: Any,
) -> pd.DataFrame:
    """For each reply and condition: what was `generated`, its metrics, and the real one's loss.

    An endpoint gives no loss.
    """
    references = [one_line(reply.utterance.text) for reply in replies]
    tables = []
    for name, (writer, cues) in rows.items():
        setup = Setup(lm=writer, decoding=decoding, max_context=max_context, layout=LAYOUT)
        recalls = [Recall(r, name, notes=tuple(own)) for r, own in zip(replies, cues, strict=True)]
        table = write(recalls, setup).loc[:, :"generated"].assign(cued=list(map(bool, cues)))
        table = table.join(
            text_metrics(table["generated"], references, convention=convention, **metrics)
        )
        if isinstance(writer, LanguageModel):
            table = table.join(score(recalls, setup)[["loss", "tokens"]])
            if convention == "share":
                pairs = [response_example(r.reply, r.notes, max_context) for r in recalls]
                wholes = writer.token_logprobs(pairs, whole=True)
                table[_WHOLE] = [np.exp(-scores.mean()) for scores in wholes]
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def reply_means(written: pd.DataFrame) -> pd.DataFrame:
    """Every cell of the table with its interval, and the share of replies that were `cued`."""
    means = compare(written, [name for name in (*_METRICS, _WHOLE, "cued") if name in written])
    pooled = perplexities(written.dropna(subset="loss"))
    return pd.concat([means.loc[:, :"n"], pooled], ignore_index=True)


def reply_table(means: pd.DataFrame) -> pd.DataFrame:
    """`reply_means` as the paper prints it, above the paper's own rows."""
    ours = means.pivot_table("mean", "condition", "metric", sort=False)
    ours = ours.reindex(columns=[*_METRICS, _WHOLE])
    theirs = pd.DataFrame.from_dict(_THEIRS, "index", columns=[*list(_METRICS)[:-1], _WHOLE])
    both = pd.concat({"this run": ours, PUBLISHED: theirs}, names=["source", "system"])
    return (
        both.rename(columns=_METRICS | {_WHOLE: "PPL with prompt"})
        .rename_axis(columns=None)
        .reset_index()
    )
