"""Self-chats measured by a model's likelihoods, for where no judge can be trusted."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.analysis.memory import pools
from longtalk.analysis.memory.chats import GIVEN, REAL, Chats, generated_sessions
from longtalk.analysis.memory.trials import Passage, Trial, draw, openings, try_on_scrambled
from longtalk.core.comparison import compare
from longtalk.core.prompts import as_lines
from longtalk.core.scoring import reply_pair
from longtalk.corpora.names import is_name, rename, spoken
from longtalk.dialogue import Episode, Reply, Utterance
from longtalk.errors import unknown
from longtalk.lm.prompts import continuation
from longtalk.lm.scoring import Pair, Scorer

COHERENCE, REFLECTIVENESS = MEASURES = "coherence_pi", "reflectiveness_pi"
REAL_SESSIONS = "real_sessions"


class Likelihoods:
    """Each measure is a mean over a session's lines after its given two, in nats per token.

    `episodes` are the whole corpus: it supplies the trials' sessions, and the strangers.
    """

    def __init__(self, lm: Scorer, episodes: Sequence[Episode]) -> None:
        self.lm, self.episodes = lm, list(episodes)

    def coherence(self, passages: Sequence[Passage]) -> np.ndarray:
        """The PI of a line's predecessor, net of that of a distant line of the same session.

        Any line shows how the pair writes, and that gain differs between pairs by more than order
        adds. Nothing is likelier than a copy, so a token counts as 0 if either line has it after
        the same token. Otherwise a system that echoes the last line would win.
        """
        lines = [_lines(p) if len(p.said) > GIVEN + 1 else [] for p in passages]
        pairs, fresh = [], []
        for passage, own in zip(passages, lines, strict=True):
            for reply in own:
                shown = reply.context[-1], _distant(passage.said, reply.position)
                true, placebo = (_pair(replace(reply, context=(u,)), "", 1) for u in shown)
                pairs.append((true, placebo))
                fresh.append(self._is_fresh(reply.utterance, shown))
        return _session_means(lines, map(np.multiply, self._gains(pairs), fresh))

    def reflectiveness(self, passages: Sequence[Passage], foil: bool = False) -> np.ndarray:
        """The PI of the real sessions' gold shared memories, net of as many of strangers'.

        A line is scored without its predecessors, which would hide a memory once it is mentioned.
        With `foil`, other strangers' memories take the place of the gold. It is NaN for an episode
        without shared memories, or without enough strangers who have some.
        """
        pasts = {
            id: self._pasts(e) for id, e in {p.episode.id: p.episode for p in passages}.items()
        }
        lines = [_lines(p) if pasts[p.episode.id] else [] for p in passages]
        pairs = []
        for reply in chain.from_iterable(lines):
            gold, placebo, others = pasts[reply.episode]
            pairs.append((_pair(reply, others if foil else gold, 0), _pair(reply, placebo, 0)))
        return _session_means(lines, iter(self._gains(pairs)))

    def try_coherence(self, n: int, seed: int = 0) -> Trial:
        """On the very pairs that `try_judge` draws."""
        return try_on_scrambled(self.coherence, self.episodes, n, seed)

    def try_reflectiveness(self, n: int, seed: int = 0) -> Trial:
        """Shuffled lines draw on the same past, so here the foil has a stranger's past as its own.

        The sessions come after the real ones, as self-chats do.
        """
        known = [e for e in self.episodes if _shared(e)]
        later = [p for e in known for p in openings([e])[REAL:]]
        drawn = draw(later, n, random.Random(seed))
        real, foil = (self.reflectiveness(drawn, foil) for foil in (False, True))
        return Trial.of(drawn, real, foil, "strangers_past")

    def trials(self, n: int, seed: int = 0) -> dict[str, Trial]:
        """Both, by the name of the measure."""
        return {
            COHERENCE: self.try_coherence(n, seed),
            REFLECTIVENESS: self.try_reflectiveness(n, seed),
        }

    def measure(self, chats: Chats, names: Sequence[str] = MEASURES) -> pd.DataFrame:
        """A row for each generated session, and for the real one whose place it took."""
        measures: dict[str, Callable[[Sequence[Passage]], np.ndarray]]
        measures = {COHERENCE: self.coherence, REFLECTIVENESS: self.reflectiveness}
        by_id = {episode.id: episode for episode in self.episodes}
        passages = {}
        for place, _, session in generated_sessions(chats):
            episode, number = by_id[place["episode"]], session.number
            passages[place["condition"], episode.id, number] = Passage(
                episode, number, session.utterances
            )
        for _, id, number in list(passages):
            passages[REAL_SESSIONS, id, number] = openings([by_id[id]])[number - 1]
        rows = pd.DataFrame(
            session_columns(id, number) | {"condition": system} for system, id, number in passages
        )
        for name in names:
            if name not in measures:
                raise unknown("measure", name, measures)
            rows[name] = measures[name](list(passages.values()))
        return rows

    def _gains(self, pairs: Sequence[tuple[Pair, Pair]]) -> list[np.ndarray]:
        """For each token, its log-probability after the first prompt less that after the second."""
        found = self.lm.token_logprobs(chain.from_iterable(pairs))
        return [a.astype(float) - b for a, b in zip(found[::2], found[1::2], strict=True)]

    def _is_fresh(self, line: Utterance, others: Sequence[Utterance]) -> np.ndarray:
        """For each token, whether no other line has it after the same token, or also first."""
        texts = [continuation(u.text) for u in (*others, line)]
        *earlier, own = (list(pairwise([-1, *ids])) for ids in self.lm.tokens.replies(texts))
        seen = set(chain.from_iterable(earlier))
        return np.array([pair not in seen for pair in own])

    def _pasts(self, episode: Episode) -> list[str]:
        """The gold, the placebo and the foil, with as many memories in each; or else nothing."""
        gold = _shared(episode)
        place = [e.id for e in self.episodes].index(episode.id)
        others = self.episodes[place + 1 :] + self.episodes[:place]
        placebo = list(islice(_borrowed(others, episode), len(gold)))
        rest = (text for text in _borrowed(others[::-1], episode) if text not in placebo)
        foil = list(islice(rest, len(gold)))
        return (
            [as_lines(own) for own in (gold, placebo, foil)] if len(gold) == len(foil) > 0 else []
        )


def likelihood_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the measures that `rows` has values for, which may be none."""
    if names := [name for name in MEASURES if name in rows and rows[name].notna().any()]:
        # A PI is no share, though all its values may lie between 0 and 1.
        return compare(rows, names, bounds=(-np.inf, np.inf))
    return pd.DataFrame(columns=["condition", "metric", "mean", "low", "high", "n"])


def _shared(episode: Episode) -> list[str]:
    """Those of the real sessions, which every system was shown."""
    return [m.text for m in pools.gold(pools.first_sessions([episode], REAL), pools.SHARED)]


def _borrowed(lenders: Iterable[Episode], ours: Episode) -> Iterator[str]:
    """Strangers' shared memories, under our speakers' names, or the names alone would gain."""
    people = set(filter(is_name, ours.speakers))
    for lender in lenders:
        if people.isdisjoint(lender.speakers):
            names: dict[str, str] = {}
            for old, new in zip(lender.speakers, ours.speakers, strict=False):
                if is_name(old):
                    names |= zip(spoken(old), spoken(new), strict=True)
            yield from (rename(text, names) for text in _shared(lender))


def _lines(passage: Passage) -> list[Reply]:
    episode, session, said = passage
    return [
        Reply(episode.id, episode.speakers, session, u, tuple(said[:place]), (), episode.language)
        for place, u in enumerate(said)
        if place >= GIVEN and u.text.strip()
    ]


def _distant(said: Sequence[Utterance], place: int) -> Utterance:
    """The line farthest from this place, as if the speaker just before it had said it.

    Where there is one, it is that speaker's own.
    """
    speaker = said[place - 1].speaker
    others = [i for i in range(len(said)) if i not in (place - 1, place)]
    best = max(others, key=lambda i: (said[i].speaker == speaker, abs(i - place)))
    return replace(said[best], speaker=speaker)


def _pair(reply: Reply, recalled: str, predecessors: int) -> Pair:
    return reply_pair(reply, recalled, predecessors, "before_context")


def _session_means(lines: Sequence[Sequence[Reply]], gains: Iterator[np.ndarray]) -> np.ndarray:
    """Each line weighs alike, as in PI. A session without one has no value."""
    return np.array(
        [np.mean([next(gains).mean() for _ in own]) if own else np.nan for own in lines]
    )
