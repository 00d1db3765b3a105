"""The trials themselves. Each returns what it found, and its docstring says what must hold."""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from longtalk.errors import LongtalkError
from longtalk.lm.check.greedy import greedy_test
from longtalk.lm.check.workload import REPLIES, session
from longtalk.lm.decoding import Decoding
from longtalk.lm.engine.devices import peak_memory, without_tf32
from longtalk.lm.engine.room import MOST_FOR_WEIGHTS, capacity
from longtalk.lm.engine.rounding import in_float32
from longtalk.lm.engine.scorer import score_batched, score_plain, score_shared
from longtalk.lm.engine.tree import Request
from longtalk.lm.engine.weights import weight_bytes
from longtalk.lm.model import LanguageModel
from longtalk.lm.tokens import Tokens

EXACT = 2e-3  # This many nats is more than float32 rounding does to a token.
_GB = 2**30


class Finding(NamedTuple):
    passed: bool | None
    """None if the trial does not apply."""
    says: str
    figures: dict[str, Any] | None = None


class Trials:
    """`lm` has no cache and no scheduler. With `must_share`, plain batches are a failure."""

    def __init__(self, lm: LanguageModel, must_share: bool = False) -> None:
        self.lm, self.must_share, self.pairs = lm, must_share, session(pasts=2)

    def tokenizer(self) -> Finding:
        """A prompt and its reply, encoded apart, give their text back in the model's own ids."""
        tokens, (prompt, reply) = self.lm.tokens, self.pairs[-1]
        ids = self.lm.requests([(prompt, reply)])[0].ids.tolist()
        text = tokens.decode(ids[len(tokens.start) :]).removeprefix(" ")
        if text != prompt.text + reply:
            return Finding(False, f"A prompt and its reply come back as {text!r:.200}.")
        size = self.lm.config.get_text_config().vocab_size
        if max(ids) >= size:
            return Finding(False, f"It gives the id {max(ids)}, but the model has {size} tokens.")
        return Finding(
            True,
            f"{type(tokens.tokenizer).__name__} keeps text and line breaks, and adds "
            f"{'a' if tokens.start else 'no'} BOS token.",
            {"characters_per_token": len(text) / len(ids)},
        )

    def template(self) -> Finding:
        """A prompt passes through the chat template whole, and ends where an answer stands."""
        if not self.lm.tokens.tokenizer.chat_template:
            return Finding(None, "The model has no chat template.")
        tokens, prompt = Tokens(self.lm.tokens.tokenizer, chat=True), self.pairs[-1][0]
        text = tokens.decode(tokens.prompts([prompt])[0].tolist())
        before, found, after = text.partition(prompt.body)
        if not found or prompt.header not in before:
            return Finding(False, f"A prompt becomes {text!r:.300}.")
        return Finding(True, f"A reply follows {after!r}.")

    def weights(self) -> Finding:
        """They load, are complete, and do not read ahead."""
        count = self.lm.model.num_parameters()
        size = weight_bytes(self.lm.config, self.lm.dtype) / _GB
        figures = {"parameters": count, "gb": size}
        return Finding(True, f"{count:,} parameters take {size:.3g} GB.", figures)

    def scores(self) -> Finding:
        """The scorer gives what one plain pass for each request does, but for rounding.

        In float32 each token must be within `EXACT`. In any other dtype the mean may be further off
        by three times that dtype's own error.
        """
        shared, exact = self.lm.shares_prefixes, self.lm.dtype == "float32"
        ways = [self._scored]
        if shared:  # Short passes must carry keys and values from each to the next.
            ways.append(_in_order(score_shared(self.lm.model, self.lm.requests(self.pairs), 48)))
        plain = np.concatenate(self._plain)
        gaps = max((np.abs(np.concatenate(way) - plain) for way in ways), key=np.mean)
        # In less than float32 a few tokens differ by far more than most, so the mean is judged.
        gap, limit = (gaps.max(), EXACT) if exact else (gaps.mean(), EXACT + 3 * self._noise)
        says = (
            f"{'Shared' if shared else 'Prefixes are not shared. Batched'} and plain scores differ "
            f"by {gap:.2g} nats a token {'at most' if exact else 'on average'} (limit {limit:.2g})."
        )
        figures = {"shared": shared, "largest_gap": gaps.max(), "mean_gap": gaps.mean()}
        return Finding(bool(gap <= limit) and (shared or not self.must_share), says, figures)

    def generation(self) -> Finding:
        """Replies that are written together, and one at a time, are plain greedy decoding's."""
        prompts = [self.pairs[index][0] for index in (0, 2, REPLIES, REPLIES + 1)]
        decoding, slack = Decoding(max_tokens=6, stop=()), EXACT + 8 * self._noise
        batched = self.lm.generate(prompts, decoding)
        single = self.lm.generate(prompts, decoding, batch_size=1)
        for ids, *replies in zip(self.lm.tokens.prompts(prompts), batched, single, strict=True):
            is_greedy = greedy_test(self.lm, ids, decoding, slack)
            for way, reply in zip(("In a batch", "Alone"), replies, strict=True):
                if not is_greedy(reply):
                    return Finding(False, f"{way} it wrote {reply!r}; plain passes do not.")
        # Now the first reply ends early, and tokens are sampled, from the likeliest alone.
        stop = tuple(filter(str.isalnum, batched[0][1:]))[:1]
        narrow = Decoding(max_tokens=6, stop=stop, temperature=1, top_p=1e-6)
        sampled = self.lm.generate(prompts, narrow)
        for ids, reply in zip(self.lm.tokens.prompts(prompts), sampled, strict=True):
            if not greedy_test(self.lm, ids, narrow, slack)(reply):
                return Finding(False, f"Sampling, it wrote {reply!r}; plain passes do not.")
        equal = sum(one == other for one, other in zip(batched, single, strict=True))
        return Finding(
            True,
            f"{equal} of {len(prompts)} replies are equal in a batch and alone. All are what plain "
            "passes give, but for near ties.",
            {"replies": len(prompts), "equal": equal},
        )

    def speed(self) -> Finding:
        """Only measured: the requests' tokens a second, whether or not they are shared."""
        lm, cpu = self.lm, self.lm.device == "cpu"
        pairs = self.pairs if cpu else session(pasts=8 if lm.device == "mps" else 64, lines=10)
        lm.token_logprobs(pairs[:1])  # Loading and first trials are no part of the time.
        tokens = sum(len(request.ids) for request in lm.requests(pairs))

        def rate(work: Callable[[], object]) -> float:
            if not cpu:  # A GPU prepares its kernels in the first pass of each shape.
                work()
            start = time.perf_counter()
            work()  # Both ways end by copying their scores from the device, and so wait for it.
            return tokens / (time.perf_counter() - start)

        ours = rate(lambda: lm.token_logprobs(pairs))
        plain = rate(lambda: list(score_batched(lm.model, lm.requests(pairs), lm.batch_tokens)))
        return Finding(
            True,
            f"{ours:,.0f} tokens a second on a session of {tokens:,}: {ours / plain:.1f} times the "
            f"{plain:,.0f} of plain batched passes.",
            {"tokens": tokens, "tokens_per_second": ours, "plain_tokens_per_second": plain},
        )

    def lora(self) -> Finding:
        """One step lowers the loss of what it learns, and leaves the base model as it was."""
        from longtalk.lm.training.lora import train_adapter
        from longtalk.lm.training.stages import Training

        if self.lm.adapter:
            return Finding(None, "The model has an adapter already.")
        pairs = self.pairs[:2]
        step = Training(epochs=1, batch_size=2, learning_rate=1e-3, max_length=512, warmup=0)
        before = _loss(self.lm.token_logprobs(pairs))
        with TemporaryDirectory(prefix="longtalk-") as folder:
            adapted = train_adapter(self.lm, pairs, Path(folder, "adapter"), step)
            after = _loss(adapted.token_logprobs(pairs))
            adapted.unload()
        if abs(_loss(self.lm.token_logprobs(pairs)) - before) > EXACT + self._noise:
            return Finding(False, "Training an adapter changed its base model.")
        says = f"One step takes the loss from {before:.4f} to {after:.4f}."
        learnt = after != before and after < before + self._noise
        return Finding(learnt, says, {"loss_before": before, "loss_after": after})

    def memory(self) -> Finding:
        """Only measured: the most that the trials so far have held."""
        peak, whole = peak_memory(self.lm.device), capacity(self.lm.device) / _GB
        if peak is None:
            return Finding(None, "Peak memory cannot be read on this device.")
        figures = {"peak_gb": peak / _GB, "device_gb": whole}
        return Finding(True, f"The peak was {peak / _GB:.3g} of {whole:.3g} GB.", figures)

    def dtype(self) -> Finding:
        """Only measured: how far PI is from that in float32."""
        lm = self.lm
        if lm.dtype == "float32":
            return Finding(None, "float32 is the yardstick. Give --dtype to measure another.")
        ours, room = _pi(self._scored), MOST_FOR_WEIGHTS * capacity(lm.device)
        # Where float32 weights do not fit, those of 16 bits are widened a layer at a time.
        choices = "float32", "float16" if lm.dtype == "float16" else "bfloat16"
        held = next((d for d in choices if weight_bytes(lm.config, d) <= room), lm.dtype)
        if held == "nf4":
            return Finding(None, "Not measured: the weights do not fit here in 16 bits.")
        other = lm
        if held != lm.dtype:
            lm.unload()
            found = lm.adapter or lm.checkpoint
            settings: dict[str, Any] = {"device": lm.device, "dtype": held, **found.pin}
            other = LanguageModel(found.source, cache=False, scheduler="", **settings)
        exact = _pi(_in_full(other, lm.requests(self.pairs)))
        error, size = ours - exact, np.abs(exact).mean()
        return Finding(
            bool(np.isfinite(error).all()),
            f"{lm.dtype} moves a PI by {np.abs(error).mean():.2g} nats on average, and by "
            f"{np.abs(error).max():.2g} at most. These {len(exact)} PIs average {size:.2g} in size."
            + f" The yardstick's weights were held in {held}."
            * (held != "float32"),
            {
                "mean_error": np.abs(error).mean(),
                "largest_error": np.abs(error).max(),
                "bias": error.mean(),
                "mean_size": size,
                "yardstick_weights": held,
            },
        )

    @cached_property
    def _scored(self) -> list[np.ndarray]:
        return self.lm.token_logprobs(self.pairs)

    @cached_property
    def _plain(self) -> list[np.ndarray]:
        return _in_order(score_plain(self.lm.model, self.lm.requests(self.pairs)))

    @cached_property
    def _noise(self) -> float:
        """What the dtype's arithmetic does to a token's score in a plain pass, on average."""
        if self.lm.dtype == "float32":
            return 0.0
        exact = _in_full(self.lm, self.lm.requests(self.pairs))
        noise = float(np.abs(np.concatenate(exact) - np.concatenate(self._plain)).mean())
        if not noise < 0.5:  # It widens the limits, and would let any fault pass.
            raise LongtalkError(f"{self.lm.dtype} moves a token's score by {noise:.2g} nats.")
        return noise


def _in_full(lm: LanguageModel, requests: list[Request]) -> list[np.ndarray]:
    """Plain passes in float32 arithmetic."""
    with in_float32(lm.model), without_tf32(lm.model):
        return _in_order(score_plain(lm.model, requests))


def _in_order(batches: Iterable[dict[int, np.ndarray]]) -> list[np.ndarray]:
    rows = {index: row for batch in batches for index, row in batch.items()}
    return [rows[index] for index in sorted(rows)]


def _loss(rows: list[np.ndarray]) -> float:
    return -float(np.mean([row.mean() for row in rows]))


def _pi(rows: list[np.ndarray]) -> np.ndarray:
    means = np.array([row.mean(dtype=np.float64) for row in rows]).reshape(-1, REPLIES)
    return (means[1:] - means[0]).ravel()
