"""The statistics that both papers give for their corpora."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from longtalk.dialogue import Episode, turns
from longtalk.lm.model import LanguageModel

# Nishida et al., Table 1, training split; Kim et al., Table 2.
_PUBLISHED = Path(__file__).with_name("published_corpora.csv")


def session_table(episodes: Sequence[Episode], lm: LanguageModel) -> pd.DataFrame:
    """A row for each session. Tokens are `lm`'s, over the text without tags or captions."""
    table = pd.DataFrame(
        {
            "episode": episode.id,
            "session": session.number,
            "utterances": len(session.utterances),
            "tokens": sum(map(len, lm.tokens.encode([u.text for u in session.utterances]))),
        }
        for episode in episodes
        for session in episode.sessions
    )
    return table.assign(past_tokens=table.groupby("episode")["tokens"].cumsum() - table["tokens"])


def corpus_statistics(
    episodes: Sequence[Episode], lm: LanguageModel, among: Collection[tuple[str, str]] | None = None
) -> pd.DataFrame:
    """A row of text for each statistic, beside the papers'. Only replies `among` these count."""
    sessions = [session for episode in episodes for session in episode.sessions]
    sizes = session_table(episodes, lm)
    replies = [(e, r) for e in episodes for r in e.replies() if among is None or r.key in among]
    years = [session.date.year for session in sessions if session.date]
    kinds = Counter(memory.kind for session in sessions for memory in session.memories)
    held = [{m.kind for s in e.sessions for m in s.memories} for e in episodes]
    n_sharing = sum("shared_memory" in own for own in held)
    n_turns = sum(1 for e in episodes if e.speakers for _ in turns(e.sessions, e.speakers[-1]))
    ours = {
        "Episodes": len(episodes),
        "Sessions": len(sessions),
        "Utterances": int(sizes["utterances"].sum()),
        "Period": "–".join(map(str, sorted({min(years), max(years)}))) if years else "",
        "Sessions per episode": len(sessions) / len(episodes),
        "Utterances per session": sizes["utterances"].mean(),
        "Turns per session": n_turns / len(sessions),
        "Tokens per session": sizes["tokens"].mean(),
        "Replies with a past": len(replies),
        "Replies in last sessions": sum(r.session == e.sessions[-1].number for e, r in replies),
        "Personas": kinds["persona"],
        "Personal events": kinds["personal_event"],
        "Mutual events": kinds["mutual_event"],
        "Shared memories": kinds["shared_memory"],
        "Episodes with shared memory (%)": 100 * n_sharing / len(episodes),
        "Questions": sum(len(episode.questions) for episode in episodes),
        "Questions with evidence": sum(bool(q.evidence) for e in episodes for q in e.questions),
    }
    table = pd.DataFrame({episodes[0].corpus or "corpus": {k: _text(v) for k, v in ours.items()}})
    published = pd.read_csv(_PUBLISHED, index_col="statistic", dtype=str)
    return pd.concat([table, published], axis="columns").fillna("").reset_index(names="statistic")


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
