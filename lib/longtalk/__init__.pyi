from . import analysis, core, corpora, evaluation, lm, memory, report, retrieval
from .core import (
    Condition,
    Setup,
    compare,
    generate,
    head_to_head,
    measure,
    sample_questions,
    store,
)
from .corpora import load, sample_replies
from .dialogue import Episode, Item, Session, Turn, Utterance
from .errors import LongtalkError
from .evaluation import text_metrics
from .lm import Decoding, Endpoint, LanguageModel
from .memory.chat import Chat
from .records.folders import load_rows
from .report import Run, examples

__version__: str
__all__ = [
    "Chat",
    "Condition",
    "Decoding",
    "Endpoint",
    "Episode",
    "Item",
    "LanguageModel",
    "LongtalkError",
    "Run",
    "Session",
    "Setup",
    "Turn",
    "Utterance",
    "analysis",
    "compare",
    "core",
    "corpora",
    "evaluation",
    "examples",
    "generate",
    "head_to_head",
    "lm",
    "load",
    "load_rows",
    "measure",
    "memory",
    "report",
    "retrieval",
    "sample_questions",
    "sample_replies",
    "store",
    "text_metrics",
]
