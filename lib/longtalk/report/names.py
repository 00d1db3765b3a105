"""What figures and tables call each identifier. CSVs and rows keep the identifiers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from longtalk.core.conditions import PLACEBO
from longtalk.errors import LongtalkError

_OVERLAPS = {
    **{f"rouge{n}": f"ROUGE-{n} F" for n in "12L"},
    **{f"bleu{n}": f"BLEU-{n}" for n in "1234"},
}
_MEASURES = {
    "pi": "PI",
    "net": "PI net of the placebo",
    "net_difference": "Difference in net PI",
    "positive": "Share with PI above 0",
    "share": "Share of the oracle's gain",
    "net_share": "The same, net of placebos",
    "share_of_gain": "Share of the gain",
    "share_of_net": "Share of the net",
    "share_of_window": "Share of the window's gain",
    "share_of_tokens": "Share of the oracle's tokens",
    "share_selected": "Share of replies selected",
    "share_of_selected": "Share of the confirmed",
    "spearman": "Rank correlation with PI",
    "recalled_tokens": "Tokens recalled",
    **_OVERLAPS,
    **{f"consistency_{k}": f"Knowledge consistency ({name})" for k, name in _OVERLAPS.items()},
    "consistency_gain": "Gain in consistency (ROUGE-1 F)",
    "bertscore": "BERTScore",
    "distinct1": "Distinct-1",
    "distinct2": "Distinct-2",
    "repetition": "Repeated trigrams (share)",
    "memory_use": "New words that were recalled (share)",
    "with_memory": "Lines that had a memory (share)",
    "coherence_pi": "Coherence by PI",
    "reflectiveness_pi": "Reflectiveness by PI",
    "memories": "Memories in use",
    "words": "Words in them",
    "linked": "Share linked",
    "revising": "Share that revise an entry",
    "dropped": "Share dropped as duplicates",
    "same_turn": "Other queries that get the same turn (share)",
    "turn_words": "Words in the turn",
    "rejected": "Share that the check rejects",
    "rightly_none": "Rightly picks none",
    **{f"episode_{k}": f"Episode's {k}" for k in ("consistency", "engagingness", "reflectiveness")},
    "f1": "F1",
    "correct": "Judged correct",
    "answer_overlap": "Answer's words recalled",
    "whole_overlap": "Answer's words in the uncut recall",
    "loss_removed": "Share of the loss removed",
    "auc": "AUC",
    "auc_difference": "Lead in AUC",
    "kappa": "Fleiss' κ",
    "seconds": "Time (s)",
    "ms_per_token": "Time a token (ms)",
    "ms_per_query": "Time a question (ms)",
    "add_ms": "Add (ms)",
    "search_ms": "Search (ms)",
    "peak_gb": "Peak memory (GB)",
    "share_of_peak": "Share of the peak rate",
    "speed_up": "Speed-up",
}
_IN_NATS = ("pi", "net", "net_difference", "coherence_pi", "reflectiveness_pi")
_HIGHER_IS_BETTER = re.compile(
    r"pi|net|positive|PI > 0|(net_)?share|spearman|precision|accuracy|f1|correct|auc|bertscore"
    r"|(evidence_)?recall(_any|_all)?(@\d+)?|answer_overlap|(consistency_)?(rouge[12L]|bleu\d)"
    r"|consistency|coherence|engagingness|closeness|reflectiveness"
    r"|coherence_pi|reflectiveness_pi"
    r"|(Sim\. |Cons\. )?(R|B|BLEU)-[1-4L]|BERTScore"
)
_LOWER_IS_BETTER = re.compile(r"perplexity|PPL|seconds|peak_gb|ms_per_\w+")

_CONDITIONS = {
    "none": "No recall",
    "history": "Recent history",
    "context": "Current session",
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
    # The parts of a gain
    "any_dialogue": "Any dialogue",
    "own_style": "This pair's style",
    "choice": "Choice of turn",
    "top": "Top 1%",
    "middle": "Middle 98%",
    "bottom": "Bottom 1%",
    # Select
    "select": "Select",
    "select_v2": "Select, version 2",
    "selected": "Selected",
    "unselected": "Unselected",
    "matched": "Matched",
    "mirror": "Mirror rule",
    **{k: k.capitalize() for k in ("marked callbacks", "selected callbacks", "other replies")},
    "both models": "Both models",
    # Training from PI
    "chance": "Chance",
    "nopast": "No past",
    "keynext": "KeyNext",
    "keynext_half_a": "KeyNext, half A",
    "proposed": "Proposed",
    "proposed_keynext_model": "Proposed, with KeyNext's model",
    "proposed_keynext_retriever": "Proposed, with KeyNext's retriever",
    "proposed_ordinary_turns": "Proposed, trained on retrieved turns",
    "proposed_equal_baseline": "Proposed, against NoPast of half A",
    "reference_ablation": "Labels from real replies",
    "listwise": "Listwise",
    "listwise_signals": "Listwise, over signals",
    "equal_weights": "Equal weights",
    "without_match": "Without match to the query",
    "without_traits": "Without the turn's own traits",
    "without_place": "Without the turn's place",
    # Memory systems and their modules
    "episode": "EPISODE",
    "episode_filled": "EPISODE, budget filled",
    "episode_pi": "EPISODE + PI selector",
    "episode_dated": "EPISODE + PI selector, dates",
    "episode_checked": "EPISODE + PI selector, dates, check",
    "episode_tuned": "EPISODE + all changes",
    "selector_oracle": "Oracle selector",
    "extractor_oracle": "Oracle extractor (gold)",
    "both_oracle": "Both oracles",
    "pi_selector": "PI selector",
    "pi_selector_first": "PI selector, first pick",
    "checked": "Extractor, checked",
    "tuned_updater": "Updater, tuned on banks",
    "no_shared": "No shared memories",
    "individual": "Individual memories",
    "accumulation": "Accumulation",
    "comedy": "COMEDY",
    "rsum": "LLM-Rsum",
    "real_sessions": "Real sessions",
    **{k: _MEASURES[k] for k in ("coherence_pi", "reflectiveness_pi")},
    "zero_shot": "Zero-shot",
    "no_memory": "No memory",
    "predicted": "Predicted memories",
    "gold": "Gold memories",
    "gold_oracle": "Gold memories (oracle)",
    "copy": "Copied utterances",
    "short_copy": "Copied sentences",
    "random_own": "Random, replier's own",
    **{k: k.capitalize() for k in ("extractor", "selector", "updater", "summariser", "responder")},
    **{k: k.capitalize() for k in ("encoder", "rule", "trained", "prompted", "judge")},
    "both": "Both systems",
    # The turns that a response model is tried with
    "strangers_turn": "A stranger's turn",
    "retrieved_turn": "KeyNext's turn",
    "oracles_turn": "The oracle's turn",
    "swing": "The oracle's less a stranger's",
    # The validity study, which also compares measures as if they were conditions
    "padded_names": "BM25 + names",
    "padded_dates": "BM25 + dates",
    "padded_answers": "BM25 + common answers",
    "abstaining": "BM25, silent if unsure",
    **{k: _MEASURES[k] for k in ("pi", "f1", "loss_removed", "answer_overlap", "whole_overlap")},
    "second_model": "Second model",
    "evidence_recall": "Evidence recall",
}
_VARIANTS = {PLACEBO: ", placebo", "_stand_in": " (stand-in)", "_oracle_pool": " (oracle pool)"}

_NEIGHBOURS = {
    "before": "one before",
    "two_before": "two before",
    "after": "one after",
    "two_after": "two after",
    "session_best": "session's best",
}
_GROUPS = {
    **{
        name: name.capitalize()
        for names in (
            "adversarial multi-hop open-domain single-hop temporal all raw net",
            "train dev test sample reading after module retriever",
            "session memories unrelated plain quiz twice add link revise duplicate",
            "holds fails undecided simulated collected",
        )
        for name in names.split()
    },
    **{k: k.capitalize() for k in ("before training", "oracle pool", "past pool", "this run")},
    "response model": "Response model",
    "half_a": "Half A",
    "half_b": "Half B",
    # The signals of `hybrid`
    **{
        f"{signal}_{place}": f"{_CONDITIONS[signal]}, {words}"
        for signal in ("bm25", "dense")
        for place, words in _NEIGHBOURS.items()
    },
    "session_bm25": "BM25, whole session",
    "date": "Date is named",
    "speaker": "Speaker is named",
    "length": "Length",
    "asks": "Asks a question",
    "opens": "Opens its session",
}
_HEADINGS = {
    **{name: name for name in ("n", "p", "k")},
    "metric": "Measure",
    "mean": "Estimate",
    "net": "Net",
    "p_holm": "p (Holm)",
    "needed": "n needed",
    "placebo_tokens": "Placebo's tokens",
    "start": "From",
    "added": "Tokens added",
    "net_per_1k": "Net for 1,000 tokens",
    "window_tokens": "Window's tokens",
    "window_pi": "Window's PI",
    "pi_at_most": "PI with the most tokens",
    "net_without": "Net without evidence",
    "w_above": "Rank sum above",
    "w_below": "Rank sum below",
    "bm25": "BM25",
    "like_cue": "Similar cue",
    "locomo": "LoCoMo",
    "gapchat": "GapChat",
}

_given: dict[str, str] = {}


def rename(names: Mapping[str, str | None]) -> None:
    """Call these conditions, measures, groups or columns so, in what is drawn from now on.

    None gives one its usual name back.

    >>> lt.report.names.rename({"bm25": "Okapi BM25", "MyStore": "Ours", "pi": "Gain"})
    """
    if not isinstance(names, Mapping) or not all(
        isinstance(key, str) and isinstance(name, str | None) for key, name in names.items()
    ):
        raise LongtalkError(f"Names come as text, such as {{'bm25': 'Okapi'}}, not as {names!r}.")
    for key, name in names.items():
        if name is None:
            _given.pop(key, None)
        else:
            _given[key] = name


def parsed(pairs: Iterable[str]) -> dict[str, str]:
    """Names as a command line gives them, each `ID=NAME`."""
    found = {}
    for pair in pairs:
        key, _, found[key] = pair.partition("=")
        if not (key and found[key]):
            raise LongtalkError(f"A name is given as ID=NAME, such as bm25=Okapi, not {pair!r}.")
    return found


def given() -> dict[str, str]:
    """The names that the user has chosen, for a run's record."""
    return dict(_given)


@contextmanager
def recorded(names: Mapping[str, str]) -> Iterator[None]:
    """Use a record's names for a while, but for those that the user has since chosen."""
    added = {key: name for key, name in names.items() if key not in _given}
    rename(added)
    try:
        yield
    finally:
        rename(dict.fromkeys(added))


def is_placebo(condition: str) -> bool:
    return condition.endswith(PLACEBO)


def is_oracle(condition: str) -> bool:
    """By its name: `evidence`, one that ends in `_oracle` or `_oracle_pool`, or their placebos."""
    name = condition.removesuffix(PLACEBO).removesuffix("_pool")
    return name == "evidence" or name.endswith("_oracle")


def direction(metric: str) -> int:
    """1 if higher is better, -1 if lower is, and 0 if that is not known."""
    return bool(_HIGHER_IS_BETTER.fullmatch(metric)) - bool(_LOWER_IS_BETTER.fullmatch(metric))


def condition_label(condition: str) -> str:
    """A bundled condition in words. A user's own keeps its name."""
    if name := _given.get(condition) or _CONDITIONS.get(condition):
        return name
    # A difference of two conditions, or a model with a retriever.
    for joint, shown in ((" - ", " − "), (" + ", " + ")):
        first, found, second = condition.rpartition(joint)
        if found and condition_label(second) != second:
            return condition_label(first) + shown + condition_label(second)
    for suffix, words in _VARIANTS.items():
        if condition.endswith(suffix):
            return condition_label(condition.removesuffix(suffix)) + words
    return condition


def measure_label(metric: str) -> str:
    """A measure in words, without its unit."""
    if name := _given.get(metric) or _MEASURES.get(metric):
        return name
    if re.fullmatch(r"[a-z][a-z0-9_@' ()-]*", metric):
        return metric.capitalize().replace("_", " ")
    return metric


def label(metric: str) -> str:
    """A measure as an axis gives it."""
    return measure_label(metric) + (" (nats per token)" if metric in _IN_NATS else "")


def group_label(group: object) -> str:
    """What a panel or a block of rows is of, such as `selected` or `selected, n = 72`."""
    name, found, size = str(group).partition(", n = ")
    return (_given.get(name) or _GROUPS.get(name) or condition_label(name)) + found + size


def heading(column: str) -> str:
    """A table's column in words."""
    return _given.get(column) or _HEADINGS.get(column) or measure_label(column)
