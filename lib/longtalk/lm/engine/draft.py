"""Choosing the replies' tokens, and where each ends."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from transformers import RepetitionPenaltyLogitsProcessor, TopPLogitsWarper

from longtalk.errors import LongtalkError
from longtalk.lm.decoding import CutBack, Decoding
from longtalk.lm.engine.devices import send
from longtalk.lm.tokens import Tokens

if TYPE_CHECKING:
    from longtalk.lm.engine.guide import Guide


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
        if not self._pattern:
            return None
        from longtalk.lm.engine.guide import guide_for  # llguidance has no wheel for older Linux.

        return guide_for(self._pattern, self._tokens.tokenizer, self._ends)

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([self.prompt, np.array(self.written, self.prompt.dtype)])

    @property
    def reply(self) -> str:
        # `max_tokens` may end a reply inside a character.
        reply = self.decoding.cut(self._text().rstrip("\ufffd"))
        return CutBack(reply) if self._cut_back else reply

    def add(self, token: int) -> None:
        if token in self._ends:
            self.ended, self.guide = True, None
            return
        self.written.append(token)
        may_stop = _may_end_a_stop(self._tokens.tokenizer, token, self.decoding.stop)
        stopped = may_stop and self.decoding.stops(self._text())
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


@lru_cache(1 << 16)
def _may_end_a_stop(tokenizer: Any, token: int, stops: tuple[str, ...]) -> bool:
    """Decoding every reply at every step would keep a GPU idle, and most tokens need none."""
    # Alone, a token may lose its leading space, or be only a part of a character.
    text = " " + tokenizer.decode([token], clean_up_tokenization_spaces=False)
    return any(stop[-1:] in text or "\ufffd" in text for stop in stops)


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
