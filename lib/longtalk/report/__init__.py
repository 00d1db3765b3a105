"""Figures, tables, findings and the HTML report."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "reading": "Grid SideBySide examples shaded",
        "figures": "redraw",
        "findings": "best_shares extent generated_with interval listing matching_tokens "
        "pair_verdicts parts_of paying_steps rank_agreement verdicts",
        "run": "Run",
        "saved": "load_rows run_settings swept_runs",
    },
)
