"""Choosing the replies' tokens, holding them to their patterns, and finding where each ends."""

from collections.abc import Sequence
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
    from llguidance import LLTokenizer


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
        pattern: str = "",
    ) -> None:
        self.prompt, self.decoding = prompt, decoding
        self.written: list[int] = []
        self.ended = False
        self.random = np.random.default_rng(list(decoding.seed_for(prompt.tobytes())))
        self._tokens, self._ends, self._pattern = tokens, ends, pattern
        self._cut_back = False

    @cached_property
    def guide(self) -> "Guide | None":
        """It takes megabytes, so only a reply that is being written has one."""
        vocabulary = self._pattern and _vocabulary(self._tokens.tokenizer, *sorted(self._ends))
        return Guide(self._pattern, vocabulary) if vocabulary else None

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([self.prompt, np.array(self.written, self.prompt.dtype)])

    @property
    def reply(self) -> bytes:
        """As it is cached. `max_tokens` may end a reply inside a character."""
        return self.decoding.cut(self._text().rstrip("\ufffd")).encode() + CUT_BACK * self._cut_back

    def add(self, token: int) -> None:
        if token in self._ends:
            self.ended, self.guide = True, None
            return
        self.written.append(token)
        stopped = self.decoding.stops(self._text())
        if self.guide:
            self.guide.take(token)
            stopped = stopped or self.guide.finished
        self.ended = stopped or len(self.written) == self.decoding.max_tokens
        if self.ended and not stopped and self.guide:
            self._cut_back = True
            if self.guide.whole_lines:
                del self.written[self.guide.whole_lines :]
        if self.ended:
            self.guide = None

    def _text(self) -> str:
        text = self._tokens.tokenizer.decode(
            self.written, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        # In a plain transcript, what follows a leading line break is the next speaker's line.
        return text.lstrip() if self._tokens.chat else text


class Guide:
    """Follows one reply through its pattern. An end token is allowed only after a whole match."""

    def __init__(self, pattern: str, vocabulary: "LLTokenizer") -> None:
        from llguidance import LLMatcher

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


@lru_cache(4)
def _vocabulary(tokenizer: PreTrainedTokenizerBase, *ends: int) -> "LLTokenizer | None":
    """It takes about a second to build. llguidance has no wheel for older Linux, so comes late."""
    from llguidance.hf import from_tokenizer

    try:
        return from_tokenizer(tokenizer, eos_token=list(ends))
    except ValueError as error:
        warn(f"Replies are not held to their patterns, as this tokenizer is unsupported: {error}")
        return None


def grow(drafts: Sequence[Draft], logits: torch.Tensor) -> list[int]:
    """Give each draft a token by its row of logits, with one wait for the device."""
    scores = _scores(drafts, logits.float())
    finite = logits.amax(-1).isfinite() & ~scores.amax(-1).isnan()
    tokens = scores.argmax(-1).masked_fill(~finite, -1).tolist()
    if -1 in tokens:
        raise LongtalkError("The model gave logits that are not finite. Try dtype='float32'.")
    for draft, token in zip(drafts, tokens, strict=True):
        draft.add(token)
    return tokens


def _scores(drafts: Sequence[Draft], logits: torch.Tensor) -> torch.Tensor:
    """Each row's highest is the token to write."""
    decoding = drafts[0].decoding
    if decoding.repetition_penalty != 1:
        rows = [draft.ids for draft in drafts]
        width = max(map(len, rows))
        # A row is padded with its own tokens, so that no other is penalised.
        seen = send(np.stack([np.resize(ids, width) for ids in rows]), logits.device)
        logits = RepetitionPenaltyLogitsProcessor(decoding.repetition_penalty)(seen, logits)
    if any(draft.guide for draft in drafts):
        free = np.zeros(logits.shape[-1], bool)
        masks = np.stack([d.guide.forbidden(len(free)) if d.guide else free for d in drafts])
        logits = logits.masked_fill(torch.from_numpy(masks).to(logits.device), -torch.inf)
    if decoding.temperature == 0:
        return logits
    logits = logits / decoding.temperature
    if decoding.top_p < 1:
        logits = TopPLogitsWarper(decoding.top_p)(None, logits)
    # This is how `torch.multinomial` draws, but that takes one seed for the whole batch.
    noise, generator = logits.new_empty(logits.shape), torch.Generator(logits.device)
    for draft, row in zip(drafts, noise, strict=True):
        row.exponential_(generator=generator.manual_seed(int(draft.random.integers(2**63))))
    return logits.softmax(-1) / noise
