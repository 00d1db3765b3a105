"""`LanguageModel`: any Hugging Face causal model, behind the result cache."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from longtalk.errors import LongtalkError, require_count, warn
from longtalk.lm import cluster, engine
from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.lm.checkpoint import Checkpoint, adapter_base, read_record
from longtalk.lm.decoding import GENERATOR_VERSION, Decoding, Generator, Relay, as_replies, checked
from longtalk.lm.engine.tree import Request
from longtalk.lm.prompts import Prompt
from longtalk.lm.scoring import Scorer, window_of
from longtalk.lm.tokens import Tokens
from longtalk.usage import announce

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel

# Part of every score's key. Raise it with any correction that changes scores.
SCORER_VERSION = 1
# A worker is given about this many passes at a time, which is all that its death can lose.
PASSES_IN_A_SHARD = 32
Results = Iterator[dict[int, bytes]]


class LanguageModel(Scorer):
    r"""A causal model, by hub name or folder. Its weights load when a result is not in the cache.

    The folder may also hold a peft adapter, which names its base model. A model and its adapters
    share one copy of the weights. Where two models would crowd a device, the earlier is unloaded.

    device: by default LONGTALK_DEVICE, CUDA, MPS or CPU, in that order. "auto" spreads the layers
        over all GPUs.
    dtype: float32 by default. Scoring in less measures its error, and warns of it. "nf4" holds the
        weights in 4 bits, which is far more lossy.
    cache: False for none, or a file to use in place of the user's cache.
    chat: put prompts through the model's chat template. By default only for an adapter that was
        trained so.
    window: the most tokens in a request; by default the model's own limit.
    batch_tokens: the most tokens in a forward pass. By default 1,024 on a CPU, and on CUDA 4,096,
        or 16,384 for a narrow model. It shrinks by itself if memory runs out.
    share_prefixes: False forces one plain pass per request, and transformers' own generation.
    scheduler: the Dask scheduler whose workers score and generate. By default that in
        LONGTALK_SCHEDULER, and "" is none. `device` is then the workers'.

    >>> lm = lt.LanguageModel("HuggingFaceTB/SmolLM2-135M")
    >>> lm.loglikelihood([("Ann: Tea or coffee?\nBob:", " Tea, please.")])
    >>> lm.generate(["Ann: Tea or coffee?\nBob:"], lt.Decoding(max_tokens=8))
    """

    def __init__(
        self,
        name: str | PathLike[str],
        *,
        revision: str | None = None,
        device: str | None = None,
        dtype: str | None = None,
        cache: CacheChoice = True,
        chat: bool | None = None,
        window: int | None = None,
        batch_tokens: int | None = None,
        share_prefixes: bool = True,
        scheduler: str | None = None,
    ) -> None:
        if not isinstance(chat, bool | None):
            raise LongtalkError(f"chat must be True or False, not {chat!r}.")
        self.scheduler = os.environ.get(cluster.VARIABLE, "") if scheduler is None else scheduler
        choose, details = engine.devices.choose, {}
        if self.scheduler:
            # A worker sees one GPU, whose number here means nothing to it.
            device = device or os.environ.get("LONGTALK_DEVICE", "").partition(":")[0]
            device, self.dtype = cluster.ask(self.scheduler, choose, device, dtype)
            details["workers"] = cluster.ask(self.scheduler, engine.devices.hardware, device)
            self.device = choose(None, None)[0]  # Training stays here.
        else:
            device, self.dtype = choose(device, dtype)
            self.device = device
        base = adapter_base(Path(name).expanduser())
        self.checkpoint = found = Checkpoint(
            *base or (name, revision), device=device, dtype=self.dtype, **details
        )
        self.adapter = Checkpoint(name) if base else None
        self.name = f"{found.name} + {self.adapter.name}" if self.adapter else found.name
        self.cache = ResultCache(cache)
        if chat is None:
            chat = bool(self.adapter and self.adapter.record.get("chat"))
        vocabulary = self.adapter if self.adapter and self.adapter.has_tokenizer else found
        self.window = window_of(found, self.cache, window)
        self.tokens = Tokens(vocabulary, chat, self.cache)
        if batch_tokens is None and device in ("cpu", "mps"):
            batch_tokens = 1024 if device == "cpu" else 2048
        elif batch_tokens is None:  # A narrow model would leave the GPU waiting for launches.
            width = getattr(self.config.get_text_config(), "hidden_size", 2048)
            batch_tokens = 4096 if width > 1024 else 16384
        require_count("batch_tokens", batch_tokens)
        self.batch_tokens = batch_tokens
        self._scoring_device, self._may_share = device, share_prefixes
        self._rounding_reported = False
        kind = "cuda" if device == "auto" else device.partition(":")[0]
        self._identity = digest(found.revision, self.dtype, kind)
        if self.adapter:
            self._identity = digest(self._identity, self.adapter.revision)
            if vocabulary is self.adapter:  # Results that ignored its tokenizer have the key above.
                self._identity = digest(self._identity, "own tokenizer")
            if self.adapter.record.get("revision", found.revision) != found.revision:
                raise LongtalkError(f"{found.name} has changed since {name} was trained on it.")
            if self.adapter.record.get("chat", chat) != chat:
                warn(f"{self.name} was trained with chat={not chat}, but is used with chat={chat}.")
        if not share_prefixes:  # asked for to check the shared results, so not answered by them
            self._identity = digest(self._identity, "plain")

    def __repr__(self) -> str:
        return f"LanguageModel({self.name!r}, device={self.device!r}, dtype={self.dtype!r})"

    def _logprobs(self, requests: list[Request]) -> list[bytes]:
        keys = [digest(SCORER_VERSION, self._identity, ids.tobytes(), n) for ids, n in requests]
        stored = self.cache.fetch(keys, requests, partial(self._compute, "_score"))
        if self.dtype != "float32" and not self._rounding_reported:  # as no error was measured here
            warn(f"{self.name}'s scores are in {self.dtype}, which is lossy; float32 is exact.")
        return stored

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
        return self._replies(*checked(prompts, decoding), batch_size)

    def stream(
        self,
        prompt: str | Prompt,
        decoding: Decoding | None = None,
        *,
        on_text: Callable[[str], object],
    ) -> str:
        """What `generate` gives for one prompt. `on_text` gets it in pieces, as it is written.

        A reply comes in one piece from the cache, from a cluster, or if its prompt has a pattern.
        """
        prompts, decoding = checked([prompt], decoding)
        relay = Relay(decoding, on_text)
        [reply] = self._replies(prompts, decoding, 1, None if self.scheduler else relay.update)
        return relay.finish(reply)

    def _replies(
        self,
        prompts: list[str | Prompt],
        decoding: Decoding,
        batch_size: int | None,
        watch: Callable[[str], None] | None = None,
    ) -> list[str]:
        if batch_size is None:
            batch_size = 32 if self._scoring_device == "cpu" else 64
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
        asked = [
            (self.tokens.fitted(p, ids, room), p.pattern if isinstance(p, Prompt) else "")
            for ids, p in zip(whole, prompts, strict=True)
        ]
        settings = decoding.settings
        announce("models", {"name": self.name, "chat": self.tokens.chat, "decoding": settings})
        common = GENERATOR_VERSION, settings, self._identity
        # No pattern adds nothing to a key, so replies that were stored without one are found.
        keys = [digest(*common, ids.tobytes(), *[own] if own else []) for ids, own in asked]
        compute = partial(
            self._compute, "_generate", decoding=decoding, batch_size=batch_size, watch=watch
        )
        return as_replies(self.cache.fetch(keys, asked, compute), self.name)

    def with_adapter(self, folder: str | PathLike[str]) -> "LanguageModel":
        """The model in an adapter's folder, run with this one's settings."""
        chat = read_record(Path(folder).expanduser()).get("chat", self.tokens.chat)
        options: dict[str, Any] = self._options() | {"chat": chat}
        cache = self.cache.path or False
        return LanguageModel(folder, **options, cache=cache, scheduler=self.scheduler)

    @cached_property
    def config(self) -> "PreTrainedConfig":
        """transformers' description of the model."""
        return self.checkpoint.config()

    @cached_property
    def model(self) -> "PreTrainedModel":
        """The transformers model itself."""
        private = bool(self.adapter and engine.weights.changes_its_base(self.adapter))
        model = engine.weights.borrow(self, private)
        if self.adapter:
            model = engine.weights.adapted(model, self.adapter, len(self.tokens.tokenizer))
        engine.devices.set_precision(model, self.dtype)
        return engine.kernels.speed_up(model)

    def unload(self) -> None:
        """Let go of the weights until they are needed again. The last to do so frees them."""
        vars(self).pop("model", None)
        if "longtalk.lm.engine.weights" in sys.modules:  # or none were ever loaded
            engine.weights.give_back(self)

    @cached_property
    def shares_prefixes(self) -> bool:
        """Whether scoring and generation use the prefix tree. They do only where that is exact."""
        return self._may_share and engine.scorer.can_share(self.model)

    def _options(self) -> dict[str, Any]:
        """What opens another model with this one's settings."""
        return {
            "device": self._scoring_device,
            "dtype": self.dtype,
            "chat": self.tokens.chat,
            "window": self.window,
            "batch_tokens": self.batch_tokens,
            "share_prefixes": self._may_share,
        }

    def _compute(self, method: str, items: list[Any], **settings: object) -> Results:
        """That method's results, from this model or from its twins on the workers."""
        if not self.scheduler:
            return getattr(self, method)(items, **settings)
        found = self.adapter or self.checkpoint
        options = tuple((self._options() | {"name": found.source} | found.pin).items())
        twin = _twin, options, (SCORER_VERSION, GENERATOR_VERSION, self._identity)
        most = PASSES_IN_A_SHARD * self.batch_tokens
        return cluster.spread(self.scheduler, twin, method, settings, items, most)

    def _require_own_weights(self) -> None:
        """Results are cached under the names of the files, so they must come from those."""
        self.checkpoint.require_unchanged()
        copy = engine.weights.borrowed.get(self)
        if self.adapter and copy and copy.has_changed():  # A user has edited the base model.
            self.unload()

    def _score(self, requests: list[Request]) -> Results:
        self._require_own_weights()
        # The weights that 4 bits stand for are gone, so that error cannot be measured here.
        if self.dtype not in ("float32", "nf4") and not self._rounding_reported:
            engine.scorer.report_rounding(self.model, self.name, self.dtype, requests)
            self._rounding_reported = True
        score = engine.scorer.score_shared if self.shares_prefixes else engine.scorer.score_batched
        for batch in score(self.model, requests, self.batch_tokens if self._may_share else 1):
            if not all(np.isfinite(row).all() for row in batch.values()):
                raise LongtalkError(
                    f"{self.name} gave scores that are not finite in {self.dtype}. "
                    "Try dtype='float32'."
                )
            yield {index: row.astype("<f4").tobytes() for index, row in batch.items()}

    def _generate(
        self,
        asked: list[tuple[np.ndarray, str]],
        decoding: Decoding,
        batch_size: int,
        watch: Callable[[str], None] | None,
    ) -> Results:
        self._require_own_weights()
        sizes = batch_size, self.batch_tokens
        return engine.generation.generate_batches(
            self.model, self.tokens, asked, decoding, *sizes, self.shares_prefixes, watch
        )


def _twin(options: Iterable[tuple[str, Any]], expected: tuple[int, int, bytes]) -> LanguageModel:
    """The client's model on a worker. Its results will be cached under the client's keys."""
    lm = LanguageModel(**dict(options), cache=False, scheduler="")
    if expected != (SCORER_VERSION, GENERATOR_VERSION, lm._identity):
        raise LongtalkError(f"A worker has another version of longtalk or of {lm.name}.")
    return lm


def chat_model(name: str, served: bool = False, dtype: str | None = None) -> Generator:
    """At OPENAI_BASE_URL if it is `served`; else local, through its chat template."""
    if not served:
        return LanguageModel(name, chat=True, dtype=dtype)
    from longtalk.lm.endpoint import Endpoint  # openai takes a second to import.

    return Endpoint(name, allow_filtered=True)  # One filtered answer cannot block a whole corpus.


def scoring_model(
    name: str,
    served_as: str | None = None,
    *,
    send_ids: bool = True,
    dtype: str | None = None,
    chat: bool = False,
) -> Scorer:
    """Local, unless OPENAI_BASE_URL has it `served_as` some name: then only its tokenizer is."""
    if not served_as:
        return LanguageModel(name, dtype=dtype, chat=chat)
    from longtalk.lm.endpoint import Endpoint

    if dtype:
        warn(f"dtype={dtype!r} does not apply to {served_as}: its server chooses the dtype.")
    return Endpoint(served_as, tokenizer=name, chat=chat, send_ids=send_ids)
