"""Scoring and generation on a CUDA GPU, beside batched transformers at the same precision.

The weights and the texts are random, so nothing is downloaded. The 8B shape needs 16 GB in the
temporary folder. Each row is printed, and written to the file that `--results` names. On a CPU the
times say nothing: try `--shapes tiny`.
"""

import argparse
import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import GenerationConfig, LlamaForCausalLM, PreTrainedModel
from workloads import Pairs, needed_flop

import longtalk as lt
from longtalk.lm.check import SHAPES, random_model
from longtalk.lm.engine import devices

Work = Callable[[], Any]
Row = dict[str, Any]
TURNS, SESSION, PAIRS, PROMPTS, TOKENS = 3, 22, 512, 64, 48
PEER_BATCH_TOKENS = (4096, 16384)


def utterances(n: int, seed: int) -> list[str]:
    """As long as LoCoMo's, 30 tokens on average. A random model's tokens are bytes."""
    random = np.random.default_rng(seed)
    lengths = random.lognormal(3.25, 0.53, n).round().astype(int)
    return [bytes(random.integers(33, 127, length).tolist()).decode() for length in lengths]


def session() -> Pairs:
    """Every reply of a session, under each of some past turns."""
    lines, past = utterances(SESSION, 0), utterances(2 * TURNS, 1)
    turns = zip(past[::2], past[1::2], strict=True)
    return [("".join([*turn, *lines[:n]]), lines[n]) for turn in turns for n in range(SESSION)]


def unrelated() -> Pairs:
    return list(zip(utterances(PAIRS, 2), utterances(PAIRS, 3), strict=True))


@torch.inference_mode()
def peer_scores(
    model: PreTrainedModel, tokenizer: Any, pairs: Pairs, batch_tokens: int, masked: bool
) -> np.ndarray:
    """Batches of like length, a softmax only at the replies, and one wait for the GPU in all."""
    contexts = tokenizer([context for context, _ in pairs]).input_ids
    replies = tokenizer([reply for _, reply in pairs], add_special_tokens=False).input_ids
    whole = [np.array(context + reply) for context, reply in zip(contexts, replies, strict=True)]
    waiting = order = sorted(range(len(pairs)), key=lambda index: -len(whole[index]))
    send, sums = partial(devices.send, device=model.device), []
    while waiting:
        width = len(whole[waiting[0]])
        batch, waiting = waiting[: batch_tokens // width], waiting[batch_tokens // width :]
        ids = np.zeros((len(batch), width), int)
        for row, index in enumerate(batch):
            ids[row, : len(whole[index])] = whole[index]
        starts, ends = (np.array([[len(own[i])] for i in batch]) for own in (contexts, whole))
        rows, places = ((starts <= np.arange(width)) & (np.arange(width) < ends)).nonzero()
        # The padding comes last, so a mask only changes which attention kernel is taken.
        mask = send(np.arange(width - 1) < ends) if masked else None
        keep = int(width - starts.min())
        logits = model(send(ids[:, :-1]), mask, use_cache=False, logits_to_keep=keep).logits
        logits = logits[send(rows), send(places - width)].float()
        losses = torch.nn.functional.cross_entropy(
            logits, send(ids[rows, places]), reduction="none"
        )
        sums.append(send(np.zeros(len(batch))).double().index_add_(0, send(rows), -losses.double()))
    return torch.cat(sums).cpu().numpy()[np.argsort(order)]


def peer_replies(
    model: PreTrainedModel, tokenizer: Any, prompts: list[str], **options: Any
) -> list[str]:
    batch = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt")
    written = model.generate(**batch.to(model.device), max_new_tokens=TOKENS, **options)
    texts = tokenizer.batch_decode(written[:, -TOKENS:].tolist(), skip_special_tokens=True)
    return [text.rstrip("\ufffd").strip() for text in texts]


def with_cudnn(work: Work, allowed: bool) -> Any:
    torch.backends.cuda.enable_cudnn_sdp(allowed)
    return work()


def timed(work: Work) -> tuple[float, Any]:
    """Its seconds and its results, with which all work ends on the host."""
    start = time.perf_counter()
    results = work()
    return time.perf_counter() - start, results


def race(ours: Work, peers: list[Work], tries: int, rounds: int) -> tuple[Row, Any, Any]:
    """Ours and the fastest of the peers in turn: the times, and each side's results."""
    trials = np.array([[timed(peer)[0] for _ in range(tries)] for peer in peers])
    best = trials.min(1).argmin()
    ours()
    mine, theirs = zip(*((timed(ours), timed(peers[best])) for _ in range(rounds)), strict=True)
    ratios = [other / own for (own, _), (other, _) in zip(mine, theirs, strict=True)]
    row = {
        "seconds": statistics.median(seconds for seconds, _ in mine),
        "peer_seconds": statistics.median(seconds for seconds, _ in theirs),
        "peer_first_seconds": trials[best, 0],
        "ratio": statistics.median(ratios),
        "least_ratio": min(ratios),
        "most_ratio": max(ratios),
    }
    return row, mine[0][1], theirs[0][1]


def matrix_rate(model: PreTrainedModel) -> float:
    """In FLOP/s, the fastest of many large square products."""
    size = 512 if model.device.type == "cpu" else 8192
    x = torch.randn(size, size, device=model.device, dtype=model.dtype)
    return 2 * size**3 / min(timed(lambda: float((x @ x)[0, 0]))[0] for _ in range(20))


def measure(lm: lt.LanguageModel, rounds: int, compiled: bool, say: Callable[..., None]) -> None:
    """Each row for one model. The peer reads the same tensors, through its own plain layers."""
    model, tokenizer = lm.model, lm.tokens.tokenizer
    weights = {"state_dict": model.state_dict(), "dtype": model.dtype, "device_map": lm.device}
    peer = LlamaForCausalLM.from_pretrained(None, config=lm.checkpoint.config(), **weights)
    # No reply may end early, so that both write as many tokens.
    model.generation_config = peer.generation_config = GenerationConfig()
    tokenizer.pad_token, tokenizer.eos_token = tokenizer.bos_token, None
    gc.freeze()  # A collection of all that the imports made would add 0.3 s to one side's round.
    # cuDNN attends only in half precision, and its first try builds a plan for each shape.
    cudnn = [False] if model.dtype == torch.float32 else [False, True]

    for name, pairs in {"session": session(), "unrelated": unrelated()}.items():
        settings = [(size, False) for size in PEER_BATCH_TOKENS] + [(PEER_BATCH_TOKENS[0], True)]
        plain = [partial(peer_scores, peer, tokenizer, pairs, *own) for own in settings]
        peers = [partial(with_cudnn, *own) for own in product(plain, cudnn)]
        row, ours, theirs = race(partial(lm.loglikelihood, pairs), peers, len(cudnn), rounds)
        share = needed_flop(lm, pairs) / row["seconds"] / matrix_rate(model)
        say(name, "batches", **row, matrix_share=share, largest_gap=np.abs(ours - theirs).max())

    prompts = utterances(PROMPTS, 4)
    for name, sampling in {"greedy": {}, "sampled": {"temperature": 0.8, "top_p": 0.9}}.items():
        # The stop string is looked for as usual, but is never written.
        decoding = lt.Decoding(max_tokens=TOKENS, stop=["\n" * 999], **sampling)
        options = sampling | {"do_sample": True, "top_k": 0} if sampling else {}
        plain = partial(peer_replies, peer, tokenizer, prompts, **options)
        kinds = {"generate": plain, "compiled": partial(plain, cache_implementation="static")}
        for kind in kinds if compiled else ["generate"]:
            peers = [partial(with_cudnn, kinds[kind], allowed) for allowed in cudnn]
            peers = peers[-1:] if kind == "compiled" else peers
            row, ours, theirs = race(partial(lm.generate, prompts, decoding), peers, 2, rounds)
            same = None if sampling else np.mean(np.array(ours) == np.array(theirs))
            say(name, kind, **row, same_text=same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["135M", "1B", "8B"])
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--compiled", action="store_true", help="also with a compiled peer")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("gpu.csv"))
    options, rows = parser.parse_args(), []
    device = devices.chosen_device()
    if device == "cpu" and options.shapes != ["tiny"]:
        parser.error("there is no GPU, and these shapes would take hours; try --shapes tiny")
    machine = {"device": devices.hardware(device), "weights": "random"}
    machine |= {package: version(package) for package in ("torch", "transformers")}

    def say(shape: str, dtype: str, work: str, peer: str, **figures: float | None) -> None:
        rows.append({"shape": shape, "dtype": dtype, "work": work, "peer": peer} | figures)
        print(shape, dtype, f"{work}: {figures['ratio']:.2f} times as fast as {peer}", flush=True)
        table = pd.DataFrame(rows).assign(**machine)
        table.to_csv(options.results, index=False, float_format="%.3g")

    for shape in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            with torch.device(device):  # A CPU takes minutes to draw 8B weights.
                torch.manual_seed(0)
                random_model(shape, Path(folder))
            for dtype in options.dtypes:
                lm = lt.LanguageModel(folder, dtype=dtype, cache=False, scheduler="")
                measure(lm, options.rounds, options.compiled, partial(say, shape, dtype))
                lm.unload()
                torch.compiler.reset()
                gc.unfreeze()
                gc.collect()


if __name__ == "__main__":
    main()
