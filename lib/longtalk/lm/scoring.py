"""What every model that scores has in common, wherever its weights are."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.cache import ResultCache
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.engine.tree import Request
from longtalk.lm.prompts import Prompt
from longtalk.lm.tokens import Tokens

Pair = tuple[str | Prompt, str]


class Scorer(ABC):
    """A `LanguageModel` or an `Endpoint`. Both turn the same pairs into the same token ids."""

    name: str
    checkpoint: Checkpoint
    dtype: str
    tokens: Tokens
    window: int
    cache: ResultCache

    @abstractmethod
    def _logprobs(self, requests: list[Request]) -> list[bytes]:
        """For each request, its scored tokens' log-probabilities, as little-endian float32."""

    def loglikelihood(self, pairs: Iterable[Pair]) -> list[float]:
        """For each (context, reply), the reply's summed log-probability, in nats."""
        return [float(row.sum(dtype=np.float64)) for row in self.token_logprobs(pairs)]

    def token_logprobs(self, pairs: Iterable[Pair], whole: bool = False) -> list[np.ndarray]:
        """For each (context, reply), the log-probability of each of the reply's tokens.

        Give all pairs in one call, in any order: whatever prefixes they share are computed once.
        `whole` scores the context too, from its second token.
        """
        requests = self.requests(pairs)
        if whole:
            requests = [Request(ids, len(ids) - 1) for ids, _ in requests]
        stored = iter(self._logprobs([request for request in requests if request.scored]))
        return [np.frombuffer(next(stored) if r.scored else b"", "<f4").copy() for r in requests]

    def encode(self, pairs: Iterable[Pair]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The ids of each context and of its reply, uncut."""
        moved = [_move_spaces(pair) for pair in pairs]
        prompts = self.tokens.prompts([context for context, _ in moved])
        return list(zip(prompts, self.tokens.replies([reply for _, reply in moved]), strict=True))

    def fits(self, prompt: Prompt, reply: str, limit: int | None = None) -> bool:
        """Whether a prompt and its reply fit the window whole, and within any `limit`."""
        limit = min(limit or self.window, self.window)
        # A token holds a byte at least, so most prompts need no tokenising.
        if not self.tokens.chat and len((prompt.text + reply).encode()) + 4 <= limit:
            return True
        length = len(self.tokens.prompts([prompt])[0]) + len(self.tokens.replies([reply])[0])
        return length <= limit

    def requests(self, pairs: Iterable[Pair]) -> list[Request]:
        """Each pair's ids as they are scored, cut to the window."""
        pairs, requests, cut = list(pairs), [], 0
        for index, (prompt, reply) in enumerate(self.encode(pairs)):
            room = self.window - len(reply)
            if room < 1:
                raise LongtalkError(
                    f"The reply of pair {index} has {len(reply)} tokens, and cannot fit the "
                    f"window of {self.window}."
                )
            cut += len(prompt) > room
            ids = np.concatenate([self.tokens.fitted(pairs[index][0], prompt, room), reply])
            requests.append(Request(ids, len(reply)))
        if cut:
            warn(f"{cut} contexts lost their oldest tokens to fit the window of {self.window}.")
        return requests


def _move_spaces(pair: Pair) -> Pair:
    """A context's trailing spaces belong to the reply's first token."""
    match pair:
        case (Prompt() as prompt, str() as reply):
            return prompt, reply
        case (str() as context, str() as reply):
            kept = context.rstrip(" ")
            return kept, context[len(kept) :] + reply
    raise LongtalkError(f"Expected a list of (context, reply) texts, but it holds {pair!r:.80}.")


def window_of(found: Checkpoint, cache: ResultCache, chosen: int | None) -> int:
    """The most tokens in a request: as chosen, or else the limit in a model's configuration."""

    def stated() -> str:
        own = found.config().get_text_config()
        return str(
            getattr(own, "max_position_embeddings", 0) or getattr(own, "max_seq_len", 0) or 0
        )

    limit = int(found.fact("window", cache, stated))
    if chosen is None:
        return limit or 2048  # recurrent models state none
    require_count("window", chosen, minimum=2)
    if limit and chosen > limit:
        raise LongtalkError(f"window={chosen} is more than this model's limit of {limit} tokens.")
    return chosen
