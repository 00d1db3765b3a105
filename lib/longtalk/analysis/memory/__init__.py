"""Kim et al.'s experiments."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "building": "annotation_counts labelled_lines save_corpus",
        "chat_findings": "about_likelihoods about_trials",
        "chats": "about_sameness as_rows long_enough memory_use self_chat transcripts variety",
        "extraction_controls": "ShortCopy rejections",
        "judging": "JUDGE_TABLES judge_chats judged_means try_judge",
        "likelihood": "Likelihoods likelihood_means",
        "measures": "banks_over_time confusions decide_pairs longest_history "
        "score_extraction score_selection update_accuracy",
        "modules": "Modules",
        "pools": "first_sessions gold",
        "questions": "answerable ask_stages ask_systems planned_pairs two_folds",
        "replies": "five_rows reply_keys reply_means reply_table write_replies",
        "selections": "f1_leads pick pick_by_pi pick_rows",
        "trials": "trial_scores verdicts",
        "updates": "CHANGES arrivals decide_arrivals",
    },
)
