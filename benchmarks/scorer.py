"""The scorer beside plain passes: every reply of one LoCoMo session, under three past turns.

The times are those of whole `loglikelihood` calls, tokenising included; loading the weights is left
out and the result cache is off. Both ways use the same kernels and compute logits at the reply's
positions only, so the ratio is what sharing prefixes gives.
"""

import argparse
import statistics
import time

import numpy as np
import torch

import longtalk as lt
from longtalk.lm import build_prompt, continuation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    episode = next(episode for episode in lt.load("locomo") if episode.id == "conv-26")
    replies = [reply for reply in episode.replies() if reply.session == 4]
    turns = [turn for turn in replies[0].candidates() if len(turn.utterances) == 2][:3]
    pairs = [
        (build_prompt(reply, turn.text), continuation(reply.utterance.text))
        for turn in turns
        for reply in replies
    ]

    seconds, scores = {}, {}
    for way, share in (("shared", True), ("plain", False)):
        lm = lt.LanguageModel(options.model, cache=False, share_prefixes=share)
        lm.loglikelihood(pairs[:1])  # loads the weights
        times = []
        for _ in range(options.repeats):
            start = time.perf_counter()
            scores[way] = np.array(lm.loglikelihood(pairs))
            times.append(time.perf_counter() - start)
        seconds[way] = statistics.median(times)
        print(f"{way}: {seconds[way]:.1f} s, the median of {', '.join(f'{t:.1f}' for t in times)}")
    print(f"{lm!r}, {torch.get_num_threads()} threads, {len(pairs)} requests")
    print(f"{seconds['plain'] / seconds['shared']:.1f} times as fast")
    print(
        f"Largest difference in a reply: {abs(scores['plain'] - scores['shared']).max():.0e} nats"
    )


if __name__ == "__main__":
    main()
