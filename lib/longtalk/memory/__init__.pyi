from . import prompted, published, selectors
from .bank import Bank, Decision, Entry
from .chat import Chat, Responder
from .extract import PromptedExtractor, PromptedSplitter
from .recall_file import RecallFile
from .saved import load_system, save_system
from .selectors import (
    Choice,
    PiSelector,
    PromptedLabeller,
    PromptedSelector,
)
from .systems import SYSTEMS, Comedy, Framework, Rsum, Summariser
from .update import EntailmentModel, EntailmentUpdater, PromptedUpdater

__all__ = [
    "SYSTEMS",
    "Bank",
    "Chat",
    "Choice",
    "Comedy",
    "Decision",
    "EntailmentModel",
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
    "prompted",
    "published",
    "save_system",
    "selectors",
]
