"""Lists of (context, reply) that share much, little and nothing, and the arithmetic they need."""

import random
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

import longtalk as lt
from longtalk.core import build_prompt
from longtalk.dialogue import Episode
from longtalk.lm import continuation

Pairs = list[tuple[str, str]]


def session(episodes: Sequence[Episode], number: int, n_turns: int) -> Pairs:
    """Every reply of the first such session, under each of so many past turns."""
    found = ([r for r in episode.replies() if r.session == number] for episode in episodes)
    if not (own := next(filter(None, found), [])):
        raise lt.LongtalkError(f"No episode has a session {number} with a past and a reply.")
    turns = [turn.text for turn in own[0].candidates() if len(turn.utterances) == 2]
    return [
        (build_prompt(reply, turn).text, continuation(reply.utterance.text))
        for turn in turns[:n_turns]
        for reply in own
    ]


def replies(episodes: Sequence[Episode], n: int, seed: int = 0) -> Pairs:
    """`n` replies after two utterances of context, as the notebooks mostly have them."""
    return [
        (build_prompt(reply, max_context=2).text, continuation(reply.utterance.text))
        for reply in lt.sample_replies(episodes, n, seed=seed)
    ]


def unrelated(episodes: Sequence[Episode], n: int, seed: int = 0) -> Pairs:
    """Up to `n` utterances, each with the next. No header or name stands before them."""
    sessions = (session for episode in episodes for session in episode.sessions)
    found = {
        continuation(first.text).strip(): continuation(second.text)
        for session in sessions
        for first, second in pairwise(session.utterances)
        if first.text.strip() and second.text.strip()
    }
    return random.Random(seed).sample(list(found.items()), min(n, len(found)))


def needed_flop(lm: lt.LanguageModel, pairs: Pairs) -> float:
    """Of a dense model's matrix products, for each distinct token once: no padding or masking."""
    import torch
    from transformers import AutoModelForCausalLM
    from transformers.pytorch_utils import Conv1D

    from longtalk.lm.engine.tree import PrefixTree

    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(lm.config)
    layers = (m for m in model.modules() if isinstance(m, torch.nn.Linear | Conv1D))
    head = model.get_output_embeddings().weight.numel()
    body = sum(layer.weight.numel() for layer in layers) - head
    config, tree = lm.config.get_text_config(), PrefixTree(lm.requests(pairs))
    heads = config.num_attention_heads
    width = heads * (getattr(config, "head_dim", None) or config.hidden_size // heads)
    attention = 2 * config.num_hidden_layers * width * int((tree.depths + 1).sum())
    scored = len(np.unique(np.concatenate(tree.predictors)))
    return 2.0 * (body * len(tree.tokens) + head * scored + attention)
