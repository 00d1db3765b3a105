"""What figures and tables call each identifier. CSVs and rows keep the identifiers."""

from collections.abc import Mapping

import pandas as pd

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError

_OVERLAPS = {f"rouge{n}": f"ROUGE-{n}" for n in "12L"} | {f"bleu{n}": f"BLEU-{n}" for n in "1234"}
_MEASURES = {
    "pi": "PI",
    "net": "Net",
    "positive": "Share with PI above 0",
    "recalled_tokens": "Tokens recalled",
    "answer_overlap": "Answer's words recalled",
    **_OVERLAPS,
    **{f"consistency_{key}": f"Consistency ({name})" for key, name in _OVERLAPS.items()},
    "consistency_gain": "Gain in consistency (ROUGE-1)",
    "bertscore": "BERTScore",
    "distinct1": "Distinct-1",
    "distinct2": "Distinct-2",
    "auc": "AUC",
    "metric": "Measure",
    "p_holm": "p (Holm)",
    "needed": "n needed",
    **{letter: letter for letter in "npk"},
}
_CONDITIONS = {
    "none": "No recall",
    "history": "Recent history",
    "random": "Random",
    "recent": "Most recent",
    "longest": "Longest",
    "bm25": "BM25",
    "bm25_content": "BM25, content words",
    "dense": "Dense",
    "hybrid": "Hybrid",
    "likelihood": "Likelihood",
    "bow_oracle": "Word-overlap oracle",
    "bertscore_oracle": "BERTScore oracle",
    "shortlist_oracle": "Shortlist oracle",
    "pi_oracle": "PI oracle",
    "evidence": "Evidence (oracle)",
    "mem0": "Mem0",
    "mem0_infer": "Mem0, extracting",
    "langgraph": "LangGraph",
    "nopast": "No past",
    "keynext": "KeyNext",
    "proposed": "Proposed",
    "episode": "EPISODE",
    "no_shared": "No shared memories",
    "individual": "Individual memories",
    "accumulation": "Accumulation",
    "comedy": "COMEDY",
    "rsum": "LLM-Rsum",
}
given: dict[str, str] = {}
"""The names that `rename` has been given."""


def rename(names: Mapping[str, str | None]) -> None:
    """Call these conditions, measures or columns so, in what is drawn from now on.

    None gives one its usual name back.

    >>> lt.report.names.rename({"bm25": "Okapi BM25", "MyStore": "Ours", "pi": "Gain"})
    """
    if not isinstance(names, Mapping) or not all(
        isinstance(key, str) and isinstance(name, str | None) for key, name in names.items()
    ):
        raise LongtalkError(f"Names come as text, such as {{'bm25': 'Okapi'}}, not as {names!r}.")
    for key, name in names.items():
        if name is None:
            given.pop(key, None)
        else:
            given[key] = name


def label(name: str) -> str:
    """A condition or a measure in words. One that longtalk does not know keeps its name."""
    if words := given.get(name) or _CONDITIONS.get(name) or _MEASURES.get(name):
        return words
    return f"{label(name.removesuffix(PLACEBO))}, placebo" if name.endswith(PLACEBO) else name


def heading(name: str) -> str:
    """A column, a measure or a group as a heading, so that `turn_words` is "Turn words"."""
    words = given.get(name) or _MEASURES.get(name) or (name if name == "episode" else label(name))
    is_identifier = words == name and len(name) > 1 and name.islower() and name.isascii()
    return name.capitalize().replace("_", " ") if is_identifier else words


def are_oracles(table: pd.DataFrame) -> pd.Series:
    """Which rows are an oracle's. Where the table does not say, only the bundled ones are."""
    bundled = [name for name, words in _CONDITIONS.items() if "oracle" in words]
    known = table["condition"].astype(str).str.removesuffix(PLACEBO).isin(bundled)
    return table["oracle"].fillna(known).astype(bool) if "oracle" in table else known
