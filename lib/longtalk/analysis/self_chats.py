"""Kim et al.'s self-chat, and a measure of its coherence that needs no judge."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np

from longtalk.core.blinding import bare
from longtalk.core.prompts import as_lines, build_prompt
from longtalk.core.resolving import Conditions, resolve
from longtalk.core.scoring import reply_pair
from longtalk.core.stores import (
    Cue,
    MemorySystem,
    PerConversationStore,
    SharedSystem,
    recall,
    remember,
)
from longtalk.dialogue import Episode, Reply, Session, Utterance
from longtalk.errors import LongtalkError
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Scorer
from longtalk.memory.bank import Bank
from longtalk.memory.chat import Responder
from longtalk.memory.prompted import with_labels
from longtalk.memory.systems import Framework
from longtalk.memory.update import update

REAL, SESSIONS = 2, 6
GIVEN, GENERATED = 2, 8  # utterances of each session after the real ones
Chats = dict[tuple[str, str], Episode]
"""By the episode's id and the system's name. A generated line's `labels` are what was recalled."""


def long_enough(episodes: Sequence[Episode]) -> list[Episode]:
    """Those of two speakers that have six sessions, or else the most; each cut to that many."""
    pairs = [episode for episode in episodes if len(episode.speakers) == 2]
    for n in range(SESSIONS, REAL, -1):
        cut = (replace(episode, sessions=episode.sessions[:n]) for episode in pairs)
        if found := [e for e in cut if sum(len(s.utterances) >= GIVEN for s in e.sessions) == n]:
            return found
    return []


def carry_on(
    episodes: Sequence[Episode], systems: Conditions, responder_for: Callable[[object], Responder]
) -> Chats:
    """Two real sessions, and the others as a responder carries them on from their real opening.

    episodes: as `long_enough` gives them.
    systems: memory systems and stores, as `measure` takes them. As in the authors' code, a
        `Framework` starts from the real sessions' gold memories, and its lines keep their labels.
    """
    chats: Chats = {}
    for name, condition in resolve(systems).items():
        if not isinstance(condition, SharedSystem | PerConversationStore):
            raise LongtalkError(f"{name} is no memory system or store.")
        for batch in [episodes] if isinstance(condition, SharedSystem) else [[e] for e in episodes]:
            with condition.open(batch[0].id) as system:
                chats |= {(e.id, name): e for e in _talk(batch, system, responder_for(system))}
    return chats


def _talk(episodes: Sequence[Episode], system: MemorySystem, responder: Responder) -> list[Episode]:
    """All the episodes go side by side, so that the models get batches."""
    cued = partial(build_prompt, max_context=responder.max_context, layout="before_reply")
    memories: list[Any] = [None] * len(episodes)
    done = []
    for number, real in enumerate(zip(*(e.sessions for e in episodes), strict=True), 1):
        said = [bare(session.utterances[: None if number <= REAL else GIVEN]) for session in real]
        for _ in range(0 if number <= REAL else GENERATED):
            replies = [_next_reply(e, number, own) for e, own in zip(episodes, said, strict=True)]
            cues = zip(memories, replies, strict=True)
            recalled = recall(system, [Cue(m, r.context, r.utterance.speaker) for m, r in cues])
            labelled = map(partial(_labelled, system), replies, memories)
            prompts = list(map(cued, labelled, map(as_lines, recalled)))
            texts = responder.generator.generate(prompts, responder.decoding)
            said = [
                (*reply.context, replace(reply.utterance, text=text, labels=lines))
                for reply, text, lines in zip(replies, texts, recalled, strict=True)
            ]
        done.append([Session(number, tuple(own)) for own in said])
        if number <= REAL and isinstance(system, Framework):
            gold = (replace(session, number=number) for session in real)
            banks = (bank or Bank() for bank in memories)
            memories = update(list(zip(banks, gold, strict=True)), system.updater)
        elif number < len(episodes[0].sessions):
            memories = remember(system, list(zip(memories, done[-1], strict=True)))
    return [replace(e, sessions=tuple(own)) for e, *own in zip(episodes, *done, strict=True)]


def _labelled(system: MemorySystem, reply: Reply, bank: Bank) -> Reply:
    """A `Framework`'s lines show their labels, but no memory that it keeps from the replier."""
    if not isinstance(system, Framework):
        return reply
    speaker = reply.utterance.speaker
    hidden = [m.text for m in bank.active if not system.offers(m, speaker)]

    def shown(u: Utterance) -> Utterance:
        allowed = (line for line in u.labels if not any(text in line for text in hidden))
        return u if u.speaker == speaker else replace(u, labels=tuple(allowed))

    return replace(reply, context=with_labels(map(shown, reply.context)))


def _next_reply(episode: Episode, session: int, said: Sequence[Utterance]) -> Reply:
    [speaker] = set(episode.speakers) - {said[-1].speaker}
    blank = Utterance(f"D{session}:{len(said) + 1}", speaker, "")
    return Reply(episode.id, episode.speakers, session, blank, said, (), episode.language)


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
