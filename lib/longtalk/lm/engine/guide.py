"""Holding a reply to a regular expression, with llguidance."""

from functools import lru_cache
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

from longtalk.errors import LongtalkError, warn


class Guide:
    """Follows one reply through its pattern. An end token is allowed only after a whole match."""

    def __init__(self, pattern: str, vocabulary: LLTokenizer) -> None:
        self._pattern, self._vocabulary = pattern, vocabulary
        self._matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_regex(pattern), log_level=0)
        self._taken = 0
        self.whole_lines = 0
        """How many tokens had been taken when the text last matched and ended in a line break."""
        self._check()

    @property
    def finished(self) -> bool:
        """Whether the pattern allows no more text."""
        return self._matcher.is_stopped()

    def forbidden(self, width: int) -> np.ndarray:
        """For each of a model's logits, whether its token would leave the pattern."""
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[:width]
        self._check()
        # A model may have more logits than its tokenizer has tokens.
        return np.pad(allowed, (0, width - len(allowed))) == 0

    def take(self, token: int) -> None:
        """Move on by the token that was written."""
        self._matcher.consume_token(token)
        self._check()
        self._taken += 1
        if self._vocabulary.decode_bytes([token]).endswith(b"\n") and self._matcher.is_accepting():
            self.whole_lines = self._taken

    def _check(self) -> None:
        """The matcher never raises; after a fault it would only end the reply."""
        if self._matcher.is_error():
            cause = " ".join(self._matcher.get_error().split())
            raise LongtalkError(f"Cannot follow the pattern {self._pattern!r:.80}: {cause:.300}")


def guide_for(pattern: str, tokenizer: Any, ends: set[int]) -> Guide | None:
    """None for an empty pattern, and, with a warning, for a tokenizer that llguidance cannot read.

    `ends` are the ids that end a reply. It holds None if the model or its tokenizer names none.
    """
    if not pattern:
        return None
    vocabulary = _vocabulary(tokenizer, tuple(sorted(ends - {None})))
    return None if vocabulary is None else Guide(pattern, vocabulary)


@lru_cache(4)
def _vocabulary(tokenizer: Any, ends: tuple[int, ...]) -> LLTokenizer | None:
    """It takes about a second to build."""
    try:
        return from_tokenizer(tokenizer, eos_token=list(ends))
    except ValueError as error:
        warn(f"Replies are not held to their patterns, as this tokenizer is unsupported: {error}")
        return None
