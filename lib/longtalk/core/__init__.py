"""The one experiment that every analysis runs. Read `experiment.py` first.

items x conditions (each with its placebo) -> recalled text -> prompt -> score -> rows -> compare
"""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "comparison": "compare direction head_to_head net net_as_mean",
        "conditions": "PLACEBO Condition History Nothing",
        "experiment": "System generate measure",
        "jackknife": "Estimate estimate",
        "placebo": "Strangers",
        "prompts": "build_prompt transcript",
        "questions": "sample_questions",
        "recalls": "Recall recall",
        "resolving": "resolve",
        "scoring": "Scored score_cases",
        "setup": "Setup",
        "stores": "Store",
        "tasks": "Task",
    },
)
