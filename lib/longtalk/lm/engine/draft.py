"""Choosing the replies' tokens, holding them to their patterns, and finding where each ends."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase, RepetitionPenaltyLogitsProcessor, TopPLogitsWarper

from longtalk.errors import LongtalkError, warn
from longtalk.lm.decoding import CUT_BACK, Decoding
from longtalk.lm.engine.devices import send
from longtalk.lm.tokens import Tokens

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer


class Draft:
    """One reply in the making. Its tokens depend on nothing else in its batch.

    It ends at a token in `ends`, at a stop string, where its `pattern` allows no more, or at
    `max_tokens`. A stop string ends it even where the pattern has not been matched yet.
    """

    def __init__(
        self,
        prompt: np.ndarray,
        decoding: Decoding,
        tokens: Tokens,
        ends: set[int],
        pattern: str,
        watch: Callable[[str], None] | None = None,
    ) -> None:
        self._watch = None if pattern else watch  # A pattern may take lines back.
        self.prompt, self.decoding = prompt, decoding
        self.written: list[int] = []
        self.ended = self._cut_back = False
        self.random = np.random.default_rng(list(decoding.seed_for(prompt.tobytes())))
        self._tokens, self._ends, self._pattern = tokens, ends, pattern
        self._whole_lines: int | None = None  # in tokens, when they last matched the pattern

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([self.prompt, np.array(self.written, self.prompt.dtype)])

    @property
    def reply(self) -> bytes:
        """As it is cached. `max_tokens` may end a reply inside a character."""
        return self.decoding.cut(self._text().rstrip("\ufffd")).encode() + CUT_BACK * self._cut_back

    def constrain(self, logits: torch.Tensor) -> torch.Tensor:
        """The next token's logits, with repeats penalised and what leaves the pattern ruled out."""
        if (penalty := self.decoding.repetition_penalty) != 1:
            seen = send(self.ids[None], logits.device)
            logits = RepetitionPenaltyLogitsProcessor(penalty)(seen, logits[None])[0]
        if not self._matcher:
            return logits
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(logits)]
        if self._matcher.is_error():  # It never raises; after a fault it would only end the reply.
            cause = " ".join(self._matcher.get_error().split())
            raise LongtalkError(f"Cannot follow the pattern {self._pattern!r:.80}: {cause:.300}")
        # A model may have more logits than its tokenizer has tokens.
        allowed = np.pad(allowed, (0, len(logits) - len(allowed)))
        return logits.where(send(allowed, logits.device, bool), -torch.inf)

    def add(self, token: int) -> None:
        """Write a token, and note whether the reply has `ended` with it."""
        self.ended = token in self._ends
        if not self.ended:
            self.written.append(token)
            self.ended = self.decoding.stops(text := self._text())
            if self._watch:
                self._watch(text)
        if self._matcher and not self.ended:
            self._matcher.consume_token(token)
            self.ended = self._matcher.is_stopped() and not self._matcher.is_error()
            if text.endswith("\n") and self._matcher.is_accepting():
                self._whole_lines = len(self.written)
        if not self.ended and len(self.written) == self.decoding.max_tokens:
            self.ended, self._cut_back = True, bool(self._matcher)
            self.written = self.written[: self._whole_lines]
        if self.ended:
            self._matcher = None

    @cached_property
    def _matcher(self) -> "LLMatcher | None":
        """It takes megabytes, so only a reply that is being written has one."""
        vocabulary = self._pattern and _vocabulary(self._tokens.tokenizer, *sorted(self._ends))
        if not vocabulary:
            return None
        from llguidance import LLMatcher

        return LLMatcher(vocabulary, LLMatcher.grammar_from_regex(self._pattern), log_level=0)

    def _text(self) -> str:
        text = self._tokens.tokenizer.decode(
            self.written, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        # In a plain transcript, what follows a leading line break is the next speaker's line.
        return text.lstrip() if self._tokens.chat else text


@lru_cache(4)
def _vocabulary(tokenizer: PreTrainedTokenizerBase, *ends: int) -> "LLTokenizer | None":
    """It takes about a second to build. llguidance has no wheel for older Linux, so comes late."""
    from llguidance.hf import from_tokenizer

    try:
        return from_tokenizer(tokenizer, eos_token=list(ends))
    except ValueError as error:
        warn(f"Replies are not held to their patterns, as this tokenizer is unsupported: {error}")
        return None


def grow(drafts: Sequence[Draft], logits: torch.Tensor) -> None:
    """Give each draft a token by its row of logits, with one wait for the device."""
    if not drafts:
        return
    decoding, rows = drafts[0].decoding, zip(drafts, logits.float(), strict=True)
    scores = torch.stack([draft.constrain(row) for draft, row in rows])
    if decoding.temperature:
        scores = scores / decoding.temperature
        if decoding.top_p < 1:
            scores = TopPLogitsWarper(decoding.top_p)(None, scores)
        # This is how `torch.multinomial` draws, but that takes one seed for the whole batch.
        noise, generator = torch.empty_like(scores), torch.Generator(scores.device)
        for draft, row in zip(drafts, noise, strict=True):
            row.exponential_(generator=generator.manual_seed(int(draft.random.integers(2**63))))
        scores = scores.softmax(-1) / noise
    finite = logits.amax(-1).isfinite() & ~scores.amax(-1).isnan()
    tokens = scores.argmax(-1).masked_fill(~finite, -1).tolist()
    if -1 in tokens:
        raise LongtalkError("The model gave logits that are not finite. Try dtype='float32'.")
    for draft, token in zip(drafts, tokens, strict=True):
        draft.add(token)
