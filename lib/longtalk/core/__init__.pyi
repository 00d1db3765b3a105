from .comparison import compare, direction, head_to_head, net
from .conditions import PLACEBO, Condition, History, Nothing
from .experiment import System, generate, measure
from .items import sample_questions
from .jackknife import Estimate, estimate
from .live import LiveStore, store
from .placebo import Strangers
from .prompts import build_prompt, transcript
from .recalls import Recall, recall
from .resolving import resolve
from .scoring import Scored, score_cases
from .setup import Setup
from .stores import Store

__all__ = [
    "PLACEBO",
    "Condition",
    "Estimate",
    "History",
    "LiveStore",
    "Nothing",
    "Recall",
    "Scored",
    "Setup",
    "Store",
    "Strangers",
    "System",
    "build_prompt",
    "compare",
    "direction",
    "estimate",
    "generate",
    "head_to_head",
    "measure",
    "net",
    "recall",
    "resolve",
    "sample_questions",
    "score_cases",
    "store",
    "transcript",
]
