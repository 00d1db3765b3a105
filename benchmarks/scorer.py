"""The scorer beside plain passes: every reply of one LoCoMo session, under three past turns.

Tokenising is timed, loading the weights is not, and the result cache is off. A plain pass is an
ordinary transformers call for each request. `--own-plain` takes the scorer's own plain path in its
place, which has the same kernels and also leaves out the prompt's logits.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

import longtalk as lt
from longtalk.lm import build_prompt, continuation

Pairs = list[tuple[str, str]]


@torch.inference_mode()
def plain_passes(model: Any, lm: lt.LanguageModel, pairs: Pairs) -> list[float]:
    totals = []
    for context, text in pairs:
        (prompt,), (reply,) = lm.tokens.prompts([context]), lm.tokens.replies([text])
        ids = torch.tensor([*prompt, *reply], dtype=torch.long, device=lm.device)
        logits = model(ids[None, :-1], use_cache=False).logits[0, -len(reply) :]
        picked = logits.float().log_softmax(-1).gather(1, ids[-len(reply) :, None])
        totals.append(picked.sum().item())
    return totals


def timed(
    way: str, score: Callable[[Pairs], list[float]], pairs: Pairs, repeats: int
) -> tuple[float, np.ndarray]:
    score(pairs[:1])  # loads the weights
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        scores = score(pairs)
        times.append(time.perf_counter() - start)
    print(f"{way}: {', '.join(f'{seconds:.1f} s' for seconds in times)}")
    return statistics.median(times), np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--own-plain", action="store_true")
    options = parser.parse_args()

    episode = next(episode for episode in lt.load("locomo") if episode.id == "conv-26")
    replies = [reply for reply in episode.replies() if reply.session == 4]
    turns = [turn for turn in replies[0].candidates() if len(turn.utterances) == 2][:3]
    pairs = [
        (build_prompt(reply, turn.text).text, continuation(reply.utterance.text))
        for turn in turns
        for reply in replies
    ]

    lm = lt.LanguageModel(options.model, cache=False)
    plain: Callable[[Pairs], list[float]]
    if options.own_plain:
        plain = lt.LanguageModel(options.model, cache=False, share_prefixes=False).loglikelihood
    else:
        model = AutoModelForCausalLM.from_pretrained(options.model, dtype=lm.dtype).to(lm.device)
        plain = partial(plain_passes, model, lm)
    print(f"{lm!r}, {torch.get_num_threads()} threads, {len(pairs)} requests")
    fast, ours = timed("shared", lm.loglikelihood, pairs, options.repeats)
    slow, theirs = timed("plain", plain, pairs, options.repeats)
    print(f"{slow / fast:.1f} times as fast")
    print(f"Largest difference in a reply: {abs(ours - theirs).max():.0e} nats")


if __name__ == "__main__":
    main()
