"""Kim et al.'s experiments, and memory systems scored by PI."""

from longtalk.analysis.memory.building import annotation_counts, labelled_lines, save_corpus
from longtalk.analysis.memory.chats import (
    long_enough,
    memory_use,
    self_chat,
    transcripts,
    variety,
)
from longtalk.analysis.memory.judging import judge_chats, judged_means, try_judge
from longtalk.analysis.memory.leaderboard import gain_and_cost, memory_improvement
from longtalk.analysis.memory.measures import (
    banks_over_time,
    confusions,
    decide_pairs,
    longest_history,
    score_extraction,
    score_selection,
    update_accuracy,
)
from longtalk.analysis.memory.modules import Modules
from longtalk.analysis.memory.pools import first_sessions, gold
from longtalk.analysis.memory.replies import (
    five_rows,
    reply_keys,
    reply_means,
    reply_table,
    write_replies,
)

__all__ = [
    "Modules",
    "annotation_counts",
    "banks_over_time",
    "confusions",
    "decide_pairs",
    "first_sessions",
    "five_rows",
    "gain_and_cost",
    "gold",
    "judge_chats",
    "judged_means",
    "labelled_lines",
    "long_enough",
    "longest_history",
    "memory_improvement",
    "memory_use",
    "reply_keys",
    "reply_means",
    "reply_table",
    "save_corpus",
    "score_extraction",
    "score_selection",
    "self_chat",
    "transcripts",
    "try_judge",
    "update_accuracy",
    "variety",
    "write_replies",
]
