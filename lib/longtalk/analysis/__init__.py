"""The studies, a module or folder each. Deleting one breaks only its notebooks."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "ceiling": "by_past growth_with_past replies_to_check shortlist_check "
        "shortlist_shares with_candidates",
        "context_length": "curves earliest generate_contexts only per_budget placebo_share "
        "score_contexts tokens_to_match",
        "corpus": "corpus_statistics session_means session_table",
        "distributions": "by_age by_position histogram",
        "estimates": "as_nets gain_and_cost nets side_by_side with_nets",
        "evidence": "beside_published evidence_recall fit_hybrid held_out_weights "
        "searches time_per_query user_recall",
        "gains": "sources_of_gain weight_of_tails",
        "matrix": "oracle_shares read_off session_cells turn_matrix",
        "select": "strangers_for subset_keys",
        "sweeps": "in_every_run nets_by_run pairs_as_conditions run_against_run",
        "worth": "gain_by_step window_shares",
    },
)
