"""Select: the replies that demonstrably draw on an earlier session."""

from longtalk.analysis.select.checks import (
    callback_check,
    model_check,
    reading_check,
    versions_check,
)
from longtalk.analysis.select.labels import select_replies
from longtalk.analysis.select.profile import (
    by_label,
    group_difference,
    matched_controls,
    second_opinion,
    threshold_curve,
    whereabouts,
    whole_sessions,
    with_evidence,
)
from longtalk.analysis.select.second import select_again
from longtalk.analysis.select.stored import (
    keys_of,
    read_selection,
    require_subset,
    save_selection,
    second_selection,
    selection,
    strangers_for,
    subset_keys,
    version_of,
)

__all__ = [
    "by_label",
    "callback_check",
    "group_difference",
    "keys_of",
    "matched_controls",
    "model_check",
    "read_selection",
    "reading_check",
    "require_subset",
    "save_selection",
    "second_opinion",
    "second_selection",
    "select_again",
    "select_replies",
    "selection",
    "strangers_for",
    "subset_keys",
    "threshold_curve",
    "version_of",
    "versions_check",
    "whereabouts",
    "whole_sessions",
    "with_evidence",
]
