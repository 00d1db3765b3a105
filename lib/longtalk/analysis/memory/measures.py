"""Extraction, selection and update, each measured by itself."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from longtalk.analysis.estimates import proportions, session_columns
from longtalk.analysis.memory.pools import Case
from longtalk.core.jackknife import estimate
from longtalk.core.recalls import item_columns
from longtalk.core.stores import MemorySystem
from longtalk.dialogue import Episode, Memory, Session
from longtalk.evaluation.text import text_metrics
from longtalk.files import bundled
from longtalk.memory.bank import OPERATIONS, Bank
from longtalk.memory.extract import Extractor
from longtalk.memory.selectors import Selector
from longtalk.memory.system import memories_of
from longtalk.memory.update import Step, Updater, update


def score_extraction(
    extractors: Mapping[str, Extractor], episodes: Sequence[Episode], **metrics: Any
) -> pd.DataFrame:
    """A row for each session with gold and each extractor: `text_metrics` of all its memories.

    `quoted` is the share of them that are an utterance's line, word for word.
    """
    annotated = [(e, session) for e in episodes for session in e.sessions if session.memories]
    sessions = [session for _, session in annotated]
    rows = pd.DataFrame(session_columns(e.id, s.number) for e, s in annotated)
    wanted = [_in_a_row(session.memories) for session in sessions]
    tables = []
    for name, extractor in extractors.items():
        found = extractor.extract(sessions)
        scores = text_metrics(map(_in_a_row, found), wanted, **metrics)
        counts = {"memories": list(map(len, found)), "quoted": list(map(_quoted, found, sessions))}
        tables.append(rows.join(scores).assign(condition=name, **counts))
    return pd.concat(tables, ignore_index=True)


def _quoted(memories: Sequence[Memory], session: Session) -> float:
    said = {u.line for u in session.utterances}
    return sum(memory.text in said for memory in memories) / max(len(memories), 1)


def _in_a_row(memories: Sequence[Memory]) -> str:
    """List by list, so that the order in which they were written counts for little."""
    return " ".join(m.text for m in sorted(memories, key=lambda m: (m.kind, m.owner or "")))


def score_selection(selectors: Mapping[str, Selector], cases: Sequence[Case]) -> pd.DataFrame:
    """Precision, recall and F1, pooled over memories; and how often nothing is rightly chosen.

    A memory that is picked for a reply that uses none counts against precision.
    """
    shares = {
        "precision": (["hits"], ["picked"]),
        "recall": (["hits"], ["wanted"]),
        "f1": (["hits", "hits"], ["picked", "wanted"]),
        "rightly_none": (["rightly_none"], ["needs_none"]),
    }
    rows = []
    for name, selector in selectors.items():
        counts = pd.DataFrame(
            item_columns(case.reply)
            | {"hits": len(case.right.intersection(picked)), "picked": len(picked)}
            | {"wanted": len(case.right), "needs_none": not case.right}
            | {"rightly_none": not case.right and not picked}
            for case, picked in zip(cases, selector.select([c.choice for c in cases]), strict=True)
        )
        for metric, (above, below) in shares.items():
            if metric == "rightly_none" and not counts["needs_none"].any():
                continue
            found = estimate(counts, partial(_share, above, below))
            rows.append({"condition": name, "metric": metric, **found._asdict()})
    means = pd.DataFrame(rows)
    # With no hit at all the jackknife sees no spread, which must not pass for certainty.
    means.loc[means["low"] == means["high"], ["low", "high"]] = float("nan")
    return means.assign(low=means["low"].clip(0, 1), high=means["high"].clip(0, 1))


def _share(above: list[str], below: list[str], counts: pd.DataFrame) -> float:
    return counts[above].sum().sum() / max(counts[below].sum().sum(), 1)


def decide_pairs(updater: Updater, split: str = "test") -> pd.DataFrame:
    """The bundled, model-labelled pairs of an old memory and a new, with what was `decided`."""
    pairs = pd.read_csv(bundled(f"data/memory_updates/{split}.csv"), keep_default_na=False)
    old, new = (
        [
            [Memory(text, "persona", owner) if owner else Memory(text, "shared_memory")]
            for text, owner in zip(pairs[column], pairs["owner"], strict=True)
        ]
        for column in ("old", "new")
    )
    banks = update([Step(Bank(), 1, memories) for memories in old], None)
    banks = update([Step(bank, 2, own) for bank, own in zip(banks, new, strict=True)], updater)
    return pairs.assign(decided=[bank.log[-1].operation for bank in banks])


def update_accuracy(pairs: pd.DataFrame) -> pd.DataFrame:
    """The share of `decide_pairs`' rows that are right, over all and for each operation."""
    right = pairs["decided"] == pairs["operation"]
    each = ((name, "accuracy", right[pairs["operation"] == name]) for name in OPERATIONS)
    return proportions(("all", "accuracy", right), *each)


def confusions(pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each label, and a column for each decision."""
    counts = pd.crosstab(pairs["operation"], pairs["decided"]).rename_axis(columns=None)
    columns = list(dict.fromkeys([*OPERATIONS, *counts]))
    return counts.reindex(index=OPERATIONS, columns=columns, fill_value=0).reset_index(
        names="label"
    )


def banks_over_time(
    systems: Mapping[str, MemorySystem], episodes: Sequence[Episode]
) -> pd.DataFrame:
    """Each system's `bank` after each session, with the `memories` in use and their `words`."""
    ends = [(e, n) for e in episodes for n in range(1, len(e.sessions) + 1)]
    pasts = [episode.sessions[:n] for episode, n in ends]
    return pd.DataFrame(
        session_columns(episode.id, n)
        | {"condition": name, "bank": bank}
        | {"memories": len(bank.active), "words": sum(len(m.text.split()) for m in bank.active)}
        for name, system in systems.items()
        for (episode, n), bank in zip(ends, memories_of(system, pasts), strict=True)
    )


def longest_history(bank: Bank) -> dict[str, list[str]]:
    """The entry with the most behind it, step by step, for `report.Grid`."""
    line = max(map(bank.history, bank.entries), key=len, default=[])
    return {
        f"Entry {entry.id}": [
            f"Session {entry.session}",
            "added" if entry is line[0] else "follows" if entry.replaces is None else "replaces",
            entry.text,
        ]
        for entry in line
    } or {"The bank": ["is empty."]}
