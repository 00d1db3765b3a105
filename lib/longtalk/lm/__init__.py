"""Prompts, scoring and generation. Importing this does not import torch."""

from longtalk.lm.assistant import chat_model
from longtalk.lm.cache import ResultCache
from longtalk.lm.checkpoint import Checkpoint, models_used
from longtalk.lm.decoding import Decoding, Generator
from longtalk.lm.endpoint import Endpoint
from longtalk.lm.improvement import Scored, score_cases
from longtalk.lm.model import LanguageModel
from longtalk.lm.prompts import Prompt, build_prompt, continuation, transcript

__all__ = [
    "Checkpoint",
    "Decoding",
    "Endpoint",
    "Generator",
    "LanguageModel",
    "Prompt",
    "ResultCache",
    "Scored",
    "build_prompt",
    "chat_model",
    "continuation",
    "models_used",
    "score_cases",
    "transcript",
]
