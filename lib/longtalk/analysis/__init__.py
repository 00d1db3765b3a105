"""Episodes in, tidy tables out."""

from longtalk.analysis.context_length import (
    curves,
    generate_contexts,
    per_budget,
    placebo_share,
    score_contexts,
    side_by_side,
    tokens_to_match,
)
from longtalk.analysis.corpus import corpus_statistics, session_means, session_table
from longtalk.analysis.distributions import by_age, by_position, histogram
from longtalk.analysis.evidence import (
    beside_published,
    evidence_recall,
    fit_hybrid,
    searches,
    time_per_query,
)
from longtalk.analysis.generated import generate_replies
from longtalk.analysis.matrix import oracle_shares, read_off, session_cells, turn_matrix
from longtalk.analysis.pi import perplexity_improvement, score_recalls
from longtalk.analysis.recall import (
    Recall,
    best_turns,
    latest_history,
    turns_within,
    with_placebos,
)
from longtalk.analysis.select import strangers_for, subset_keys
from longtalk.analysis.systems import System, generate_systems, score_systems

__all__ = [
    "Recall",
    "System",
    "beside_published",
    "best_turns",
    "by_age",
    "by_position",
    "corpus_statistics",
    "curves",
    "evidence_recall",
    "fit_hybrid",
    "generate_contexts",
    "generate_replies",
    "generate_systems",
    "histogram",
    "latest_history",
    "oracle_shares",
    "per_budget",
    "perplexity_improvement",
    "placebo_share",
    "read_off",
    "score_contexts",
    "score_recalls",
    "score_systems",
    "searches",
    "session_cells",
    "session_means",
    "session_table",
    "side_by_side",
    "strangers_for",
    "subset_keys",
    "time_per_query",
    "tokens_to_match",
    "turn_matrix",
    "turns_within",
    "with_placebos",
]
