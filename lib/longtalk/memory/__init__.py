"""Memory systems: Kim et al.'s EPISODE with its modules, its baselines, and their one interface."""

from longtalk.memory.annotate import Annotator
from longtalk.memory.bank import Bank, Decision, Entry
from longtalk.memory.chat import Chat, Responder
from longtalk.memory.entailment import EntailmentUpdater
from longtalk.memory.extract import CopyExtractor, PromptedExtractor
from longtalk.memory.framework import Framework
from longtalk.memory.registry import SYSTEMS, resolve
from longtalk.memory.selectors import Choice, EncoderSelector, PromptedSelector, RandomSelector
from longtalk.memory.summaries import Comedy, Rsum, Summariser
from longtalk.memory.system import MemorySystem, memories_of
from longtalk.memory.update import PromptedUpdater

__all__ = [
    "SYSTEMS",
    "Annotator",
    "Bank",
    "Chat",
    "Choice",
    "Comedy",
    "CopyExtractor",
    "Decision",
    "EncoderSelector",
    "EntailmentUpdater",
    "Entry",
    "Framework",
    "MemorySystem",
    "PromptedExtractor",
    "PromptedSelector",
    "PromptedUpdater",
    "RandomSelector",
    "Responder",
    "Rsum",
    "Summariser",
    "memories_of",
    "resolve",
]
