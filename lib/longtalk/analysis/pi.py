"""Recalled text in, a tidy table of perplexity improvement out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from longtalk.analysis.recall import Recall, best_turns, with_placebos
from longtalk.corpora import Strangers, sample_replies
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError
from longtalk.lm import LanguageModel, score_cases
from longtalk.retrieval import Ranker, Settings, resolve


def perplexity_improvement(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    retrievers: Iterable[str | Ranker] = ("random", "recent", "bm25", "dense"),
    *,
    replies: int | Sequence[Reply] | None = None,
    k: int = 1,
    max_context: int | None = None,
    layout: str = "before_context",
    language: str | None = None,
    seed: int = 0,
    strangers: Strangers | None = None,
) -> pd.DataFrame:
    """The PI of each retriever's best `k` turns, and of its placebo twin's, for each reply.

    `replies` is how many to draw, or the replies themselves; by default, all of them.
    `max_context` caps how many utterances of the current session the model sees.
    `language`, by default the episodes' own, sets the prompts' wording, word splitting and encoder.
    """
    settings = settings_for(episodes, lm, language, seed, max_context, layout)
    replies = [replace(r, language=settings.language) for r in drawn(episodes, replies, seed)]
    method = best_turns(resolve(retrievers, settings), k)
    recalls = with_placebos(method, replies, strangers or Strangers(episodes, seed))
    return score_recalls(lm, recalls, max_context=max_context, layout=layout)


def drawn(
    episodes: Sequence[Episode], replies: int | Sequence[Reply] | None, seed: int
) -> Sequence[Reply]:
    """The replies that were given, or else a draw of that many."""
    if isinstance(replies, Iterable):
        return replies
    return sample_replies(episodes, replies, seed=seed)


def settings_for(
    episodes: Sequence[Episode],
    lm: LanguageModel,
    language: str | None,
    seed: int,
    max_context: int | None,
    layout: str,
) -> Settings:
    """So that a ranker made by name sees a reply as the scorer will, and shares its cache."""
    return Settings(
        lm=lm,
        seed=seed,
        language=language or (episodes[0].language if episodes else "en"),
        max_context=max_context,
        layout=layout,
        cache=lm.cache.path or False,
    )


def score_recalls(
    lm: LanguageModel,
    recalls: Sequence[Recall],
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    baseline: LanguageModel | None = None,
) -> pd.DataFrame:
    """A row for each recall. `docs/methods.md` lists the columns.

    `baseline`, if given, is the model of PI's first term, which has nothing recalled.
    """
    by_reply = defaultdict(list)
    for recall in recalls:
        by_reply[recall.reply.key].append(recall)
    groups = list(by_reply.values())
    cases = [(group[0].reply, [recall.text for recall in group]) for group in groups]
    results = score_cases(lm, cases, max_context=max_context, layout=layout, baseline=baseline)
    rows = [
        recall.row()
        | {
            "pi": gains.mean(),
            "loss": -logprobs.mean(),
            "base_loss": -scored.alone.mean(),
            "tokens": len(gains),
            "recalled_tokens": lm.tokens.count(recall.text),
            "dropped_context": scored.dropped,
            "gains": gains,
        }
        for group, scored in zip(groups, results, strict=True)
        if scored
        for recall, logprobs, gains in zip(group, scored.recalled, scored.gains, strict=True)
    ]
    if not rows:
        raise LongtalkError(f"There is no reply that fits {lm.name}'s window of {lm.window}.")
    return pd.DataFrame(rows)
