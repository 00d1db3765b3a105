"""Which replies an analysis is run on."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import chain, zip_longest
from typing import Literal, TypeVar

from longtalk.corpora.checks import as_episodes
from longtalk.dialogue import Episode, Reply
from longtalk.errors import LongtalkError, require_count, warn

Drawn = TypeVar("Drawn")
_FEW_EPISODES = 5  # With fewer, intervals are clustered by session.
_ENOUGH_SESSIONS = 15


class Picks(set[tuple[str, str]]):
    """The keys of replies that a model selected, for `sample_replies(among=...)`."""

    def __init__(self, keys: Iterable[tuple[str, str]] = (), selector: str = "") -> None:
        super().__init__(keys)
        self.selector = selector


@dataclass(frozen=True, slots=True)
class PickedReply(Reply):
    """One of some `Picks`. The model that selected it would flatter it, so may not score it."""

    selector: str = ""
    """That model's revision."""


def sample_replies(
    episodes: Sequence[Episode],
    n: int | None = None,
    *,
    seed: int = 0,
    per_session: int = 1,
    sessions: Collection[int] | Literal["early"] | None = None,
    min_past: int = 0,
    max_position: int | None = None,
    among: Collection[tuple[str, str]] | None = None,
) -> list[Reply]:
    """A seeded draw of `n` replies (None: all), spread evenly over the episodes, in corpus order.

    With fewer than five episodes it is also spread evenly over their sessions.

    per_session: draw this many from a session at a time. Such replies can share a model pass.
        Sessions with fewer to give are drawn last, so keep it below a usual session's length.
    sessions: only the sessions with these numbers. "early" is sessions 2 to 4, which have little
        past to index, and as many more as it takes to have enough sessions for an interval.
    min_past: prefer sessions with at least this many past utterances; an episode that has none
        gives its last session.
    max_position: only replies that at most this many utterances precede.
    among: only the replies with these (episode id, utterance id) keys. If the limits leave fewer
        than `n` of them, the earliest of the others make up the number, with a warning; or with
        `min_past`, the latest.

    >>> replies = lt.sample_replies(episodes, 20, sessions=[2, 3])
    >>> lt.measure(episodes, lm, ["bm25"], items=replies, max_context=2)
    """
    require_count("per_session", per_session)
    if n is not None:
        require_count("n, the number of replies,", n)
    episodes = as_episodes(episodes)
    if sessions == "early":
        numbers = sorted(s.number for e in episodes for s in e.sessions[1:] if s.utterances[1:])
        sessions = range(max([4, *numbers[:_ENOUGH_SESSIONS]]) + 1)
    if isinstance(sessions, int | str):
        raise LongtalkError(f"sessions takes a list, such as [2, 3], or 'early', not {sessions!r}.")
    subset = [[r for r in e.replies() if among is None or r.key in among] for e in episodes]
    by_episode = []
    for own in subset:
        own = [r for r in own if sessions is None or r.session in sessions]
        if own := [r for r in own if max_position is None or r.position <= max_position]:
            by_episode.append(_with_long_past(own, min_past) if min_past else own)
    if among is not None and n is not None and sum(map(len, by_episode)) < n:
        by_episode = _topped_up(by_episode, subset, n, latest=min_past > 0)
    eligible = [reply for reply in chain(*by_episode) if reply.utterance.text.strip()]
    if empty := sum(map(len, by_episode)) - len(eligible):
        warn(f"{empty} replies have no text to score, and are left out.")
    if not eligible:
        raise LongtalkError(
            "No reply qualifies. A reply needs an earlier session and an utterance before it in "
            "its own, and must pass the limits on sessions, position and subset."
        )
    if isinstance(among, Picks):
        values = ([getattr(reply, field.name) for field in fields(Reply)] for reply in eligible)
        eligible = [PickedReply(*own, selector=among.selector) for own in values]  # type: ignore[misc]
    if n is None or n >= len(eligible):
        if n is not None and n > len(eligible):
            warn(f"{n} replies were asked for, but only {len(eligible)} qualify.")
        return eligible

    rng = random.Random(seed)
    few = len(episodes) < _FEW_EPISODES
    queues = [_in_drawing_order(replies, per_session, rng, few) for replies in by_episode]
    rng.shuffle(queues)
    drawn = [r.key for batch in take_turns(queues) for r in batch if r.utterance.text.strip()]
    chosen = set(drawn[:n])
    return [reply for reply in eligible if reply.key in chosen]


def _topped_up(
    within: list[list[Reply]], subset: list[list[Reply]], n: int, latest: bool
) -> list[list[Reply]]:
    """Each episode's replies `within` the limits, and others of the `subset` to make `n` in all."""
    kept = {reply.key for reply in chain(*within)}
    others = [reply for reply in chain(*subset) if reply.key not in kept]
    others.sort(key=lambda reply: (-reply.session if latest else reply.session, reply.position))
    if added := others[: n - len(kept)]:
        warn(
            f"Only {len(kept)} replies of the subset pass the limits on sessions and position, so "
            f"its {len(added)} {'latest' if latest else 'earliest'} others are added."
        )
    kept |= {reply.key for reply in added}
    return [[reply for reply in replies if reply.key in kept] for replies in subset]


def _with_long_past(replies: list[Reply], min_past: int) -> list[Reply]:
    pasts = {reply.session: reply.past for reply in replies}
    lengths = {number: sum(len(s.utterances) for s in past) for number, past in pasts.items()}
    reachable = min(min_past, lengths[replies[-1].session])
    return [reply for reply in replies if lengths[reply.session] >= reachable]


def _in_drawing_order(
    replies: list[Reply], size: int, rng: random.Random, sessions_take_turns: bool
) -> list[list[Reply]]:
    by_session = defaultdict(list)
    for reply in rng.sample(replies, len(replies)):
        by_session[reply.session].append(reply)
    queues = [
        [session[start : start + size] for start in range(0, len(session), size)]
        for session in by_session.values()
    ]
    if sessions_take_turns:
        batches = take_turns(queues)
    else:
        rng.shuffle(batches := list(chain(*queues)))
    return sorted(batches, key=len, reverse=True)  # full batches first: they share the most


def take_turns(queues: Iterable[Sequence[Drawn]]) -> list[Drawn]:
    """The first of each queue, then the second of each, and so on."""
    return [item for row in zip_longest(*queues) for item in row if item is not None]
