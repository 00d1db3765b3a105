"""A judge's scores for self-chats."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from longtalk.analysis.estimates import session_columns
from longtalk.analysis.memory import pools
from longtalk.analysis.memory.chats import REAL, Chats, generated_sessions
from longtalk.analysis.memory.trials import Passage, Trial, try_on_scrambled
from longtalk.core.comparison import compare
from longtalk.dialogue import Episode
from longtalk.evaluation.judge import OF_A_SESSION, OF_AN_EPISODE, Dialogue, Judge

FIRST_JUDGED, JUDGED_TOGETHER = 4, 5  # sessions
JUDGE_TABLES = {s: f"judge_{s.replace(' ', '_')}" for s in ("4", "5", "6", "4 to 6", "1 to 5")}
"""The name in summary.csv of each part of `judged_means`."""


def try_judge(judge: Judge, episodes: Sequence[Episode], n: int, seed: int = 0) -> Trial:
    """Its coherence scores for the openings of `n` sessions, and for the same scrambled."""

    def coherence(passages: list[Passage]) -> np.ndarray:
        return judge.score([(Dialogue([passage.said]), "coherence") for passage in passages])

    return try_on_scrambled(coherence, episodes, n, seed)


def judge_chats(judge: Judge, chats: Chats, episodes: Sequence[Episode]) -> pd.DataFrame:
    """A row for each judged session, and for each chat's first five; a column for each criterion.

    The gold shared memories are those of the real sessions, which every system was shown.
    """
    shared = {
        e.id: [m.text for m in pools.gold([e], pools.SHARED)]
        for e in pools.first_sessions(episodes, REAL)
    }
    asked = [
        (place, Dialogue([session.utterances], shared[place["episode"]]), OF_A_SESSION)
        for place, _, session in generated_sessions(chats)
        if session.number >= FIRST_JUDGED
    ]
    for (id, name), chat in chats.items():
        together = Dialogue([session.utterances for session in chat.sessions[:JUDGED_TOGETHER]])
        asked.append((session_columns(id, 0) | {"condition": name}, together, OF_AN_EPISODE))
    scores = iter(judge.score([(dialogue, name) for _, dialogue, names in asked for name in names]))
    return pd.DataFrame(place | {name: next(scores) for name in names} for place, _, names in asked)


def judged_means(scores: pd.DataFrame) -> pd.DataFrame:
    """By `sessions`: each judged one, all of those, and the first five together.

    A dialogue counts only where every system's has a score, so some rows may be absent.
    """
    single, whole = scores[scores["session"] > 0], scores[scores["session"] == 0]
    parts = [(str(number), rows, OF_A_SESSION) for number, rows in single.groupby("session")]
    parts += [("4 to 6", single, OF_A_SESSION), ("1 to 5", whole, OF_AN_EPISODE)]
    means = [
        compare(rows, name).loc[:, :"n"].assign(sessions=sessions)
        for sessions, rows, criteria in parts
        for name in criteria
        if rows[name].notna().groupby([rows["episode"], rows["session"]]).all().any()
    ]
    columns = ["sessions", "condition", "metric", "mean", "low", "high", "n"]
    table = pd.concat(means, ignore_index=True)[columns] if means else pd.DataFrame(columns=columns)
    return table.assign(low=table["low"].clip(0, 3), high=table["high"].clip(0, 3))
