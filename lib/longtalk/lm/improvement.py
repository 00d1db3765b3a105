"""Perplexity improvement: how much likelier a reply becomes when some text is recalled."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longtalk.dialogue import Reply
from longtalk.errors import require_count, warn
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import build_prompt, continuation

Case = tuple[Reply, Sequence[str]]
"""A reply, and the recalled texts to try with it."""


@dataclass(frozen=True)
class Scored:
    """The log-probabilities of one reply's tokens."""

    alone: np.ndarray
    """With nothing recalled."""
    recalled: np.ndarray
    """A row for each recalled text."""
    dropped: int
    """How many context utterances had to go, in every row alike, to fit the window."""

    @property
    def gains(self) -> np.ndarray:
        return self.recalled - self.alone

    @property
    def pi(self) -> np.ndarray:
        return self.gains.mean(axis=1)


def score_cases(
    lm: LanguageModel,
    cases: Sequence[Case],
    *,
    max_context: int | None = None,
    layout: str = "before_context",
) -> list[Scored | None]:
    """Score each reply with nothing recalled, and under each of its texts.

    A reply that does not fit beside its recalled text, even with no context, gives None.
    """
    if max_context is not None:
        require_count("max_context", max_context, minimum=0)
    wanted = [r.position if max_context is None else min(r.position, max_context) for r, _ in cases]
    kept = [_context_that_fits(lm, case, n, layout) for case, n in zip(cases, wanted, strict=True)]
    pairs = [
        (
            build_prompt(reply, text, max_context=n, layout=layout),
            continuation(reply.utterance.text),
        )
        for (reply, texts), n in zip(cases, kept, strict=True)
        if n >= 0
        for text in ("", *texts)
    ]
    logprobs = iter(lm.token_logprobs(pairs))

    results: list[Scored | None] = []
    for (_, texts), n, whole in zip(cases, kept, wanted, strict=True):
        if n < 0:
            results.append(None)
        else:
            rows = np.array([next(logprobs) for _ in ("", *texts)], dtype=np.float64)
            results.append(Scored(rows[0], rows[1:], whole - n))
    if cut := sum(1 for scored in results if scored and scored.dropped):
        warn(f"{cut} replies lost their oldest context to fit {lm.name}'s window of {lm.window}.")
    if unfit := [" ".join(reply.key) for (reply, _), n in zip(cases, kept, strict=True) if n < 0]:
        warn(
            f"{len(unfit)} replies, the first being {unfit[0]}, cannot fit {lm.name}'s window of "
            f"{lm.window} beside their recalled text, and are left out of every condition."
        )
    return results


def _context_that_fits(lm: LanguageModel, case: Case, most: int, layout: str) -> int:
    """The most context utterances that leave room for each of the texts; -1 if none do."""
    reply, texts = case

    def overflows(n: int) -> bool:
        prompts = (build_prompt(reply, t, max_context=n, layout=layout) for t in ("", *texts))
        return not all(lm.fits(prompt, continuation(reply.utterance.text)) for prompt in prompts)

    return bisect_left(range(most), True, key=overflows) - 1 if overflows(most) else most
