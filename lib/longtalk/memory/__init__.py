"""Memory systems: adapters for real stores, and Kim et al.'s EPISODE with its baselines."""

from longtalk.memory.bank import Bank, Decision, Entry
from longtalk.memory.chat import Chat, Responder
from longtalk.memory.entailment import EntailmentUpdater
from longtalk.memory.extract import CheckedExtractor, PromptedExtractor, PromptedSplitter
from longtalk.memory.recall_file import RecallFile
from longtalk.memory.saved import load_system, save_system
from longtalk.memory.selectors import (
    Choice,
    EncoderSelector,
    PiSelector,
    PromptedLabeller,
    PromptedSelector,
)
from longtalk.memory.systems import SYSTEMS, Comedy, Framework, Rsum, Summariser
from longtalk.memory.update import PromptedUpdater

__all__ = [
    "SYSTEMS",
    "Bank",
    "Chat",
    "CheckedExtractor",
    "Choice",
    "Comedy",
    "Decision",
    "EncoderSelector",
    "EntailmentUpdater",
    "Entry",
    "Framework",
    "PiSelector",
    "PromptedExtractor",
    "PromptedLabeller",
    "PromptedSelector",
    "PromptedSplitter",
    "PromptedUpdater",
    "RecallFile",
    "Responder",
    "Rsum",
    "Summariser",
    "load_system",
    "save_system",
]
