"""The three targets for an H100, on models with random weights, and the engine's calls and waits.

It downloads no model. The 8B shape needs 16 GB in the temporary folder. On a CPU it runs the branch
that a GPU takes, so the counts hold there, but the times say nothing: try `--shapes tiny`.

The targets have not been tried on any GPU. Beside batched transformers at the same precision, a
session is to be scored 10 times as fast, and unrelated pairs and generation are to be twice as
fast. A wait is a call that brings a tensor's values to the host.
"""

import argparse
import re
import statistics
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import workloads
from torch.overrides import TorchFunctionMode
from transformers import GenerationConfig
from workloads import Pairs, needed_flop

import longtalk as lt
from longtalk.lm.check import SHAPES, random_model
from longtalk.lm.engine import attention, devices, kernels, llama
from longtalk.lm.engine.scorer import score_batched, score_shared
from longtalk.lm.engine.tree import PrefixTree
from longtalk.lm.engine.weights import arithmetic

TARGETS = {"session": 10, "unrelated": 2, "generation": 2}
PLAIN_SIZES = (2048, 8192, 32768)
Timer = Callable[[Callable[[], Any]], float]
# The calls that bring a tensor's values to the host, which must wait for the device to have them.
_WAITS = ("cpu", "item", "tolist", "nonzero", "multinomial", "__bool__", "__int__", "__float__")


class Calls(TorchFunctionMode):
    """Within it, torch's calls are counted by name."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.shapes: list[tuple[int, int, int]] = []
        """Of each attention call: its batch, queries and keys."""
        self.cudnn = False
        """Whether any of those could have gone to cuDNN."""

    @property
    def waits(self) -> int:
        return sum(self.counts[name] for name in _WAITS)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        self.counts[func.__name__] += 1
        if func.__name__ == "scaled_dot_product_attention":
            self.shapes.append((len(args[0]), args[0].shape[2], args[1].shape[2]))
            self.cudnn |= torch.backends.cuda.cudnn_sdp_enabled()
        return func(*args, **kwargs or {})


def peak_rate(device: str, dtype: str) -> float:
    """In FLOP/s, the fastest of many large square products."""
    device = "cuda" if device == "auto" else device  # a spread model uses one GPU at a time
    size, best = 2048 if device == "cpu" else 8192, np.inf
    layer = torch.nn.Linear(size, size, False, device, arithmetic(dtype))
    devices.set_precision(layer, dtype)
    with torch.inference_mode(), devices.running(layer):
        for _ in range(20):
            start = time.perf_counter()
            float(layer(layer.weight)[0, 0])  # waits for a GPU
            best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def shortened(pairs: Pairs) -> Pairs:
    """A letter for each word or mark, since a random model's tokens are bytes."""

    def letters(text: str) -> str:
        words = re.findall(r"\w+|[^\w ]", text)
        return "".join(chr(33 + zlib.crc32(word.encode()) % 94) for word in words)

    return [(letters(context), letters(reply)) for context, reply in pairs]


def median_seconds(work: Callable[[], Any], repeats: int) -> float:
    """After one run to warm up. All the work ends with its results on the host."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def losses(lm: lt.LanguageModel, pairs: Pairs, score: Any, batch_tokens: int) -> np.ndarray:
    batches = score(lm.model, lm.requests(pairs), batch_tokens)
    found = {index: -row.mean() for batch in batches for index, row in batch.items()}
    return np.array([found[index] for index in range(len(pairs))])


def count(lm: lt.LanguageModel, work: Callable[[], Any]) -> None:
    passes: list[None] = []
    with lm.model.register_forward_pre_hook(lambda *_: passes.append(None)), Calls() as calls:
        work()
    each = len(calls.shapes) / len(passes) / lm.config.num_hidden_layers
    print(
        f"    {len(passes)} passes, {calls.waits} waits, {each:.1f} attention calls for each layer "
        f"and pass, in {len(set(calls.shapes))} shapes"
    )


def verdict(found: float, target: float) -> str:
    if not torch.cuda.is_available():
        return f"{found:.2f} (the target of {target} is for a GPU)"
    return f"{found:.2f} (target {target}: {'met' if found >= target else 'MISSED'})"


def scoring(name: str, lm: lt.LanguageModel, pairs: Pairs, timed: Timer, peak: float) -> None:
    ours = partial(losses, lm, pairs, score_shared, lm.batch_tokens)
    plain = {size: partial(losses, lm, pairs, score_batched, size) for size in PLAIN_SIZES}
    seconds, (best, size) = timed(ours), min((timed(plain[size]), size) for size in plain)
    requests = lm.requests(pairs)
    tokens = {"tree": len(PrefixTree(requests).tokens)}
    tokens["plain"] = sum(len(request.ids) - 1 for request in requests)
    print(f"  {name}, times as fast as plain batches: {verdict(best / seconds, TARGETS[name])}")
    print(f"    {needed_flop(lm, pairs) / seconds / peak:.0%} of the matrix rate")
    print(f"    tree: {tokens['tree']:,} tokens in {seconds:.3f} s")
    print(f"    plain: {tokens['plain']:,} tokens in {best:.3f} s, at best in batches of {size:,}")
    print(f"    losses differ by at most {np.abs(ours() - plain[size]()).max():.4f} nats a token")
    count(lm, ours)


def generation(
    lm: lt.LanguageModel, prompts: list[str], decoding: lt.Decoding, timed: Timer
) -> None:
    # No reply may end early, so that both write as many tokens.
    tokenizer, lm.model.generation_config = lm.tokens.tokenizer, GenerationConfig()
    tokenizer.pad_token, tokenizer.eos_token = tokenizer.bos_token, None
    options: dict[str, Any] = {"max_new_tokens": decoding.max_tokens, "do_sample": False}
    if decoding.temperature:
        options |= {"temperature": decoding.temperature, "top_p": decoding.top_p}
        options |= {"do_sample": True, "top_k": 0}

    def theirs(settings: Callable[[], Any]) -> None:
        batch = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
        with settings(), torch.inference_mode():
            written = lm.model.generate(**batch.to(lm.model.device), **options)
        tokenizer.batch_decode(written[:, -decoding.max_tokens :].tolist())

    ours = partial(lm.generate, prompts, decoding, batch_size=len(prompts))
    # transformers gets the faster of torch's usual attention and the engine's, which has no cuDNN.
    best = min(timed(partial(theirs, s)) for s in (nullcontext, partial(devices.running, lm.model)))
    seconds, tokens = timed(ours), len(prompts) * decoding.max_tokens
    kind = "Sampled" if decoding.temperature else "Greedy"
    found = verdict(best / seconds, TARGETS["generation"])
    print(f"  {kind}, times as fast as `generate`: {found}")
    print(f"    {tokens / seconds:,.0f} against {tokens / best:,.0f} tokens a second")
    count(lm, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["1B", "8B"])
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--data", default="locomo", help="'sample' needs no download")
    parser.add_argument("--pairs", type=int, default=2000, help="that share nothing")
    parser.add_argument("--prompts", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=48, help="to write after each prompt")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for name in ("pairs", "prompts", "tokens", "repeats"):
        if getattr(options, name) < 1:
            parser.error(f"--{name} must be at least 1")
    device, dtype = devices.choose(None, options.dtype)
    if device == "cpu" and {"1B", "8B"} & set(options.shapes):
        parser.error("there is no GPU, and these shapes would take hours; try --shapes tiny")
    kernels.ONEDNN, attention.CPU_BLOCK = False, attention.GPU_BLOCK  # as on a GPU
    kernels.FBGEMM, llama.applies = False, lambda _: False

    episodes = lt.load(options.data)
    offered = {"session": workloads.session(episodes, 4, 3)}
    offered["unrelated"] = workloads.unrelated(episodes, options.pairs)
    pairs = {name: shortened(own) for name, own in offered.items()}
    prompts = list(dict(pairs["unrelated"]))[: options.prompts]
    timed, peak = partial(median_seconds, repeats=options.repeats), peak_rate(device, dtype)
    print(f"{devices.hardware(device)}, {dtype}: {peak / 1e12:.2f} TFLOP/s on a square product")
    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"dtype": dtype, "cache": False, "scheduler": "", "batch_tokens": 8192}
            lm = lt.LanguageModel(random_model(shape, Path(folder)), **settings)
            if not lm.shares_prefixes:
                raise SystemExit(f"The {shape} shape failed the trial of the prefix tree.")
            print(f"\n{shape}")
            for name, own in pairs.items():
                scoring(name, lm, own, timed, peak)
            for sampling in ({}, {"temperature": 0.8, "top_p": 0.9}):
                # The stop string is looked for as usual, but is never written.
                decoding = lt.Decoding(max_tokens=options.tokens, stop=["\n" * 999], **sampling)
                generation(lm, prompts, decoding, timed)
            lm.unload()


if __name__ == "__main__":
    main()
