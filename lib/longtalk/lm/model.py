"""`LanguageModel`: any Hugging Face causal model, behind the result cache."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.lm.checkpoint import Checkpoint, adapter_base, record_use
from longtalk.lm.decoding import GENERATOR_VERSION, Decoding, as_replies, checked
from longtalk.lm.prompts import Prompt
from longtalk.lm.tokens import Tokens
from longtalk.lm.tree import Request

Pair = tuple[str | Prompt, str]
# Part of every score's key. Raise it with any correction that changes scores.
SCORER_VERSION = 1


class LanguageModel:
    """A causal model, by hub name or folder. Its weights load when a result is not in the cache.

    The folder may also hold a peft adapter, which names its base model.

    device, dtype: by default CUDA, MPS or CPU, in that order; bfloat16 on CUDA, else float32.
        Scoring in less than float32 measures its error, and warns of it.
    cache: False for none, or a file to use in place of the user's cache.
    chat: put prompts through the model's chat template.
    window: the most tokens in a request; by default the model's own limit.
    batch_tokens: the most tokens in a forward pass. It shrinks by itself if memory runs out.
    share_prefixes: False forces one plain pass per request, and padded batches in generation.
    """

    def __init__(
        self,
        name: str | PathLike[str],
        *,
        revision: str | None = None,
        device: str | None = None,
        dtype: str | None = None,
        cache: CacheChoice = True,
        chat: bool = False,
        window: int | None = None,
        batch_tokens: int | None = None,
        share_prefixes: bool = True,
    ) -> None:
        from transformers import AutoConfig, AutoTokenizer

        from longtalk.lm.devices import choose

        if not isinstance(chat, bool):
            raise LongtalkError(f"chat must be True or False, not {chat!r}.")
        self.device, self.dtype = choose(device, dtype)
        base = adapter_base(Path(name).expanduser())
        self.checkpoint = found = Checkpoint(
            *base or (name, revision), device=self.device, dtype=self.dtype
        )
        self.adapter = Checkpoint(name) if base else None
        self.name = f"{found.name} + {self.adapter.name}" if self.adapter else found.name
        with found.explained():
            self.config = AutoConfig.from_pretrained(found.source, **found.pin)
            self.tokens = Tokens(AutoTokenizer.from_pretrained(found.source, **found.pin), chat)
        self.window = _window(self.config, window)
        if batch_tokens is None:
            batch_tokens = 512 if self.device == "cpu" else 8192
        require_count("batch_tokens", batch_tokens)
        self.batch_tokens = batch_tokens
        self.cache = ResultCache(cache)
        self._may_share = share_prefixes
        self._rounding_reported = False
        self._identity = digest(found.revision, self.dtype, self.device.partition(":")[0])
        if self.adapter:
            self._identity = digest(self._identity, self.adapter.revision)
            if self.adapter.record.get("revision", found.revision) != found.revision:
                raise LongtalkError(f"{found.name} has changed since {name} was trained on it.")
            if self.adapter.record.get("chat", chat) != chat:
                warn(f"{self.name} was trained with chat={not chat}, but is used with chat={chat}.")

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r}, device={self.device!r}, dtype={self.dtype!r})"

    def loglikelihood(self, pairs: Iterable[Pair]) -> list[float]:
        """For each (context, reply), the reply's summed log-probability, in nats."""
        return [float(row.sum(dtype=np.float64)) for row in self.token_logprobs(pairs)]

    def token_logprobs(self, pairs: Iterable[Pair], whole: bool = False) -> list[np.ndarray]:
        """For each (context, reply), the log-probability of each of the reply's tokens.

        Give all pairs in one call, in any order: whatever prefixes they share are computed once.
        `whole` scores the context too, from its second token.
        """
        requests = self._requests(list(pairs))
        if whole:
            requests = [Request(ids, len(ids) - 1) for ids, _ in requests]
        asked = [request for request in requests if request.scored]
        # Plain passes are asked for to check the shared ones, so must not be answered by them.
        identity = self._identity if self._may_share else digest(self._identity, "plain")
        keys = [digest(SCORER_VERSION, identity, ids.tobytes(), n) for ids, n in asked]
        stored = iter(self.cache.fetch(keys, asked, self._score))
        return [np.frombuffer(next(stored) if r.scored else b"", "<f4").copy() for r in requests]

    def generate(
        self,
        prompts: Iterable[str | Prompt],
        decoding: Decoding | None = None,
        *,
        batch_size: int | None = None,
    ) -> list[str]:
        """For each prompt, the text that follows it up to the end of the utterance.

        Give all prompts in one call, in any order. `batch_size` is the most that run together: by
        default 32 on a CPU, else 64. It shrinks by itself if memory runs out.
        """
        prompts, decoding = checked(prompts, decoding)
        if batch_size is None:
            batch_size = 32 if self.device == "cpu" else 64
        require_count("batch_size", batch_size)
        room = self.window - decoding.max_tokens
        if room <= len(self.tokens.start):
            raise LongtalkError(
                f"max_tokens={decoding.max_tokens} leaves no room for a prompt in the window of "
                f"{self.window}."
            )
        whole = self.tokens.prompts(prompts)
        if cut := sum(len(ids) > room for ids in whole):
            warn(f"{cut} prompts lost their oldest tokens to fit the window of {self.window}.")
        asked = [self.tokens.shorten(ids, room) for ids in whole]
        settings = decoding.settings
        record_use(name=self.name, chat=self.tokens.chat, decoding=settings)
        keys = [digest(GENERATOR_VERSION, settings, self._identity, ids.tobytes()) for ids in asked]
        compute = partial(self._generate, decoding, batch_size)
        return as_replies(self.cache.fetch(keys, asked, compute), self.name)

    def with_adapter(self, folder: str | PathLike[str]) -> "LanguageModel":
        """The model in an adapter's folder, run with this one's settings."""
        return LanguageModel(
            folder,
            device=self.device,
            dtype=self.dtype,
            cache=self.cache.path or False,
            chat=self.tokens.chat,
            window=self.window,
            batch_tokens=self.batch_tokens,
            share_prefixes=self._may_share,
        )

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

    @cached_property
    def model(self) -> Any:
        """The transformers model itself."""
        from longtalk.lm.kernels import speed_up

        model = self.load_base()
        if self.adapter:
            from peft import PeftModel

            self.adapter.require_unchanged()
            with self.adapter.explained():
                model = PeftModel.from_pretrained(model, self.adapter.source)
            # Merged into weights of 16 bits, most of what it learnt would be rounded away.
            model = model.merge_and_unload() if self.dtype == "float32" else model.get_base_model()
        return speed_up(model.eval())

    def unload(self) -> None:
        """Free the weights' memory, until they are needed again."""
        vars(self).pop("model", None)

    def load_base(self) -> Any:
        """A fresh copy of the weights, without any adapter."""
        from transformers import AutoModelForCausalLM

        found = self.checkpoint
        # The fused kernel leaves out Gemma-2's cap on attention scores.
        capped = getattr(self.config.get_text_config(), "attn_logit_softcapping", None)
        with found.explained():
            model, loading = AutoModelForCausalLM.from_pretrained(
                found.source,
                dtype=self.dtype,
                attn_implementation="eager" if capped else None,
                output_loading_info=True,
                **found.pin,
            )
        model = model.to(self.device).eval()
        _require_causal(model, self.name, sorted(loading["missing_keys"]))
        return model

    @cached_property
    def shares_prefixes(self) -> bool:
        """Whether scoring and generation use the prefix tree. They do only where that is exact."""
        from longtalk.lm.scorer import can_share

        return self._may_share and can_share(self.model)

    def _requests(self, pairs: list[Pair]) -> list[Request]:
        requests, cut = [], 0
        for index, (prompt, reply) in enumerate(self.encode(pairs)):
            room = self.window - len(reply)
            if room < 1:
                raise LongtalkError(
                    f"The reply of pair {index} has {len(reply)} tokens, and cannot fit the "
                    f"window of {self.window}."
                )
            cut += len(prompt) > room
            ids = np.concatenate([self.tokens.shorten(prompt, room), reply])
            requests.append(Request(ids, len(reply)))
        if cut:
            warn(f"{cut} contexts lost their oldest tokens to fit the window of {self.window}.")
        return requests

    def _score(self, requests: list[Request]) -> Iterator[dict[int, bytes]]:
        from longtalk.lm.rounding import report_rounding
        from longtalk.lm.scorer import score_plain, score_shared

        if self.dtype != "float32" and not self._rounding_reported:
            report_rounding(self.model, self.name, self.dtype, requests)
            self._rounding_reported = True
        if self.shares_prefixes:
            batches = score_shared(self.model, requests, self.batch_tokens)
        else:
            batches = score_plain(self.model, requests)
        for batch in batches:
            if not all(np.isfinite(row).all() for row in batch.values()):
                raise LongtalkError(
                    f"{self.name} gave scores that are not finite in {self.dtype}. "
                    "Try dtype='float32'."
                )
            yield {index: row.astype("<f4").tobytes() for index, row in batch.items()}

    def _generate(
        self, decoding: Decoding, batch_size: int, prompts: list[np.ndarray]
    ) -> Iterator[dict[int, bytes]]:
        from longtalk.lm.generation import generate_batches

        for batch in generate_batches(
            self.model,
            self.tokens,
            prompts,
            decoding,
            batch_size,
            self.batch_tokens,
            self.shares_prefixes,
        ):
            yield {index: reply.encode() for index, reply in batch.items()}


def _move_spaces(pair: Pair) -> Pair:
    """A context's trailing spaces belong to the reply's first token."""
    match pair:
        case (Prompt() as prompt, str() as reply):
            return prompt, reply
        case (str() as context, str() as reply):
            kept = context.rstrip(" ")
            return kept, context[len(kept) :] + reply
    raise LongtalkError(f"Expected a list of (context, reply) texts, but it holds {pair!r:.80}.")


def _window(config: Any, chosen: int | None) -> int:
    config = config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if chosen is None:
        return limit or 2048  # recurrent models state none
    require_count("window", chosen, minimum=2)
    if limit and chosen > limit:
        raise LongtalkError(f"window={chosen} is more than this model's limit of {limit} tokens.")
    return chosen


def _require_causal(model: Any, name: str, missing: list[str]) -> None:
    """transformers also opens encoders as causal models, and fills missing weights at random."""
    import torch

    if missing:
        raise LongtalkError(f"{name} is no complete causal language model: it lacks {missing[0]}.")
    with torch.inference_mode():
        ids = torch.tensor([[5, 6, 7], [5, 8, 9]], device=model.device)
        first, second = model(ids, use_cache=False).logits[:, 0].float()
    if (first - second).abs().max() > (1e-3 if model.dtype == torch.float32 else 0.5):
        raise LongtalkError(f"{name} reads ahead, so it is no causal language model.")
