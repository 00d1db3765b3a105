"""Kim et al.'s self-chat, and a measure of its coherence that needs no judge."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from longtalk.core.resolving import resolve
from longtalk.core.scoring import reply_pair
from longtalk.core.stores import MemorySystem, PerConversationStore, SharedSystem
from longtalk.dialogue import Episode, Reply, Utterance
from longtalk.errors import LongtalkError
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.memory.chat import Chat, Responder, end_sessions, speak

REAL, SESSIONS = 2, 6
GIVEN, GENERATED = 2, 8  # utterances of each session after the real ones
Chats = dict[tuple[str, str], Chat]
"""By the episode's id and the system's name."""


def long_enough(episode: Episode) -> bool:
    """Whether it has two speakers, and six sessions that can all be opened."""
    opened = [len(session.utterances) >= GIVEN for session in episode.sessions[:SESSIONS]]
    return len(episode.speakers) == 2 and sum(opened) == SESSIONS


def carry_on(episodes: Sequence[Episode], systems: Iterable[Any], responder: Responder) -> Chats:
    """Two real sessions, and four that the responder carries on from their real opening.

    systems: memory systems and stores, as `measure` takes them.
    """
    chats: Chats = {}
    for name, condition in resolve(systems).items():
        if isinstance(condition, SharedSystem):
            chats |= _talk(episodes, name, condition.system, responder)
        elif isinstance(condition, PerConversationStore):
            for episode in episodes:
                with condition.open(episode.id) as store:
                    chats |= _talk([episode], name, store, responder)
        else:
            raise LongtalkError(f"{name} is no memory system or store.")
    return chats


def _talk(
    episodes: Sequence[Episode], name: str, system: MemorySystem, responder: Responder
) -> Chats:
    chats = [Chat(system, episode.speakers) for episode in episodes]
    for index in range(SESSIONS):
        for episode, chat in zip(episodes, chats, strict=True):
            for u in episode.sessions[index].utterances[: None if index < REAL else GIVEN]:
                chat.say(u.speaker, u.text, u.caption)
        for _ in range(0 if index < REAL else GENERATED):
            turns = [(c, who) for c in chats for who in c.speakers if who != c.context[-1].speaker]
            speak(turns, responder)
        end_sessions(chats)
    return {(episode.id, name): chat for episode, chat in zip(episodes, chats, strict=True)}


def scrambled(said: Sequence[Utterance], rng: random.Random) -> list[Utterance]:
    """With no line after its true predecessor. The speakers keep their turns."""
    while True:
        order = rng.sample(range(len(said)), len(said))
        if not (np.diff(order) == 1).any():
            return [replace(said[i], speaker=u.speaker) for i, u in zip(order, said, strict=True)]


def coherence(lm: Scorer, episode: Episode, said: Sequence[Utterance]) -> float:
    """The PI of a line's predecessor less that of a distant line, over the lines after `GIVEN`.

    Nothing is likelier than a copy, so a token counts as 0 if either of those has it after the
    same token. Otherwise a system that echoes the last line would win. NaN if it is too short.
    """
    pairs, fresh = [], []
    for place, line in enumerate(said):
        if place < GIVEN or not line.text.strip() or len(said) <= GIVEN + 1:
            continue
        speaker, others = said[place - 1].speaker, [*range(place - 1), *range(place + 1, len(said))]
        farthest = max(others, key=lambda i: (said[i].speaker == speaker, abs(i - place)))
        shown = said[place - 1], replace(said[farthest], speaker=speaker)
        for before in shown:
            reply = Reply(episode.id, episode.speakers, 0, line, (before,), (), episode.language)
            pairs.append(reply_pair(reply, "", 1, "before_context"))
        texts = [continuation(u.text) for u in (*shown, line)]
        *earlier, own = (list(pairwise([-1, *ids])) for ids in lm.tokens.replies(texts))
        fresh.append([bigram not in chain(*earlier) for bigram in own])
    found = lm.token_logprobs(pairs)
    gains = zip(found[::2], found[1::2], fresh, strict=True)
    means = [((true.astype(float) - distant) * counts).mean() for true, distant, counts in gains]
    return float(np.mean(means)) if means else np.nan
