"""Lists of (context, reply) that share much and nothing, as in 14_speed."""

import random
from collections.abc import Sequence
from itertools import pairwise

from longtalk.core import build_prompt
from longtalk.dialogue import Episode
from longtalk.lm import continuation

Pairs = list[tuple[str, str]]


def session(episode: Episode, number: int, n_turns: int) -> Pairs:
    """Every reply of that session, under each of so many past turns."""
    replies = [reply for reply in episode.replies() if reply.session == number]
    turns = [turn.text for turn in replies[0].candidates() if len(turn.utterances) == 2]
    return [
        (build_prompt(reply, turn).text, continuation(reply.utterance.text))
        for turn in turns[:n_turns]
        for reply in replies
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
