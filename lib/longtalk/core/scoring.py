"""Perplexity improvement: how much likelier a reply becomes when some text is recalled."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from longtalk.core.items import refuse_own_picks
from longtalk.core.prompts import build_prompt, shown_context
from longtalk.dialogue import Item
from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.prompts import Prompt, continuation
from longtalk.lm.scoring import Scorer

ItemWithTexts = tuple[Item, Sequence[str]]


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
    lm: Scorer,
    cases: Sequence[ItemWithTexts],
    *,
    max_context: int | None = None,
    layout: str = "before_context",
    baseline: Scorer | None = None,
) -> list[Scored | None]:
    """Score each reply with nothing recalled, and under each of its texts.

    `baseline`, if given, scores it with nothing recalled in place of `lm`.
    A reply that does not fit beside its recalled text, even with no context, gives None.
    """
    if max_context is not None:
        require_count("max_context", max_context, minimum=0)
    if baseline and baseline.tokens.tokenizer.get_vocab() != lm.tokens.tokenizer.get_vocab():
        raise LongtalkError(f"{baseline.name} and {lm.name} have different tokens, so give no PI.")
    refuse_own_picks((reply for reply, _ in cases), lm, baseline)
    kept = contexts_that_fit(lm, cases, max_context, layout)
    fitting = [(reply, texts, n) for (reply, texts), n in zip(cases, kept, strict=True) if n >= 0]
    bare = [reply_pair(reply, "", n, layout) for reply, _, n in fitting]
    aided = [reply_pair(reply, text, n, layout) for reply, texts, n in fitting for text in texts]
    if baseline:
        found = baseline.token_logprobs(bare) + lm.token_logprobs(aided)
    else:
        found = lm.token_logprobs(bare + aided)  # in one call, so that they share their prefixes
    alone, recalled = iter(found[: len(bare)]), iter(found[len(bare) :])

    def scored(reply: Item, texts: Sequence[str], n: int) -> Scored:
        rows = np.array([next(alone), *(next(recalled) for _ in texts)], dtype=np.float64)
        return Scored(rows[0], rows[1:], len(shown_context(reply, max_context)) - n)

    return [scored(*case, n) if n >= 0 else None for case, n in zip(cases, kept, strict=True)]


def reply_pair(reply: Item, recalled: str, context: int, layout: str) -> tuple[Prompt, str]:
    """A prompt with that many utterances of context, and the text that should follow it."""
    prompt = build_prompt(reply, recalled, max_context=context, layout=layout)
    return prompt, continuation(reply.utterance.text)


def contexts_that_fit(
    lm: Scorer,
    cases: Sequence[ItemWithTexts],
    max_context: int | None,
    layout: str,
    to_write: int = 0,
) -> list[int]:
    """Each case's `context_that_fits`. Warnings count those that lose context, or cannot fit."""
    wanted = [len(shown_context(reply, max_context)) for reply, _ in cases]
    kept = [
        context_that_fits(lm, case, most, layout, to_write=to_write)
        for case, most in zip(cases, wanted, strict=True)
    ]
    if cut := sum(0 <= n < most for n, most in zip(kept, wanted, strict=True)):
        warn(f"{cut} replies lost their oldest context to fit {lm.name}'s window of {lm.window}.")
    if unfit := [" ".join(reply.key) for (reply, _), n in zip(cases, kept, strict=True) if n < 0]:
        warn(
            f"{len(unfit)} replies, the first being {unfit[0]}, cannot fit {lm.name}'s window of "
            f"{lm.window} beside their recalled text, and are left out of every condition."
        )
    return kept


def context_that_fits(
    lm: Scorer,
    case: ItemWithTexts,
    most: int,
    layout: str,
    limit: int | None = None,
    *,
    to_write: int = 0,
) -> int:
    """The most context utterances that leave room for each of the texts; -1 if none do.

    Within the window and any `limit`, the reply must fit too, or else `to_write` new tokens.
    """
    reply, texts = case
    room = min(limit or lm.window, lm.window) - to_write

    def overflows(n: int) -> bool:
        pairs = (reply_pair(reply, text, n, layout) for text in ("", *texts))
        return not all(lm.fits(prompt, "" if to_write else said, room) for prompt, said in pairs)

    return bisect_left(range(most), True, key=overflows) - 1 if overflows(most) else most
