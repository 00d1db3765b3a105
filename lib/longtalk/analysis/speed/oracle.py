"""The time to find a reply's best turn: by the shortlist, and by scoring every turn with a peer."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from longtalk.analysis.speed.processes import timer_for
from longtalk.analysis.speed.timing import largest_batch, try_sizes
from longtalk.core.scoring import reply_pair
from longtalk.dialogue import Reply
from longtalk.lm.model import LanguageModel
from longtalk.retrieval.shortlist import ShortlistOracle

_CONTEXT = 2  # utterances


def oracle_race(
    lm: LanguageModel,
    replies: Sequence[Reply],
    peer: str,
    sizes: Sequence[int],
    logits_gb: float = 1.0,
) -> pd.DataFrame:
    """One pass of each: its `seconds`, and the mean `pi` of the turns that it found.

    `lm` must have no cache. The peer's batch size is the best of `sizes` on its first requests.
    """
    asked = [["", *(turn.text for turn in reply.candidates())] for reply in replies]
    prompts = [
        reply_pair(reply, text, _CONTEXT, "before_context")
        for reply, texts in zip(replies, asked, strict=True)
        for text in texts
    ]
    pairs = [(prompt.text, reply) for prompt, reply in prompts]
    with timer_for(lm, peer) as timer:
        tried = try_sizes(timer, pairs[: max(sizes)], sizes, largest_batch(lm, pairs, logits_gb))
        theirs = timer(pairs, min(tried, key=lambda own: own["seconds"])["batch_size"])
    per_token = theirs["scores"] / [request.scored for request in lm.requests(pairs)]
    by_reply = np.split(per_token, np.cumsum([len(texts) for texts in asked])[:-1])

    lm.loglikelihood([("The weights load", " now")])
    start = time.perf_counter()
    ours = ShortlistOracle(lm, max_context=_CONTEXT).scores_in_hindsight(replies)
    seconds = time.perf_counter() - start
    table = {
        "condition": ["shortlist_oracle", peer],
        "seconds": [seconds, theirs["seconds"]],
        "pi": [
            np.mean([pi.max() for pi in ours]),
            np.mean([own[1:].max() - own[0] for own in by_reply]),
        ],
    }
    return pd.DataFrame(table).assign(turns=len(pairs) / len(replies) - 1, n=len(replies))
