"""Which part of a conversation's past helps a language model with the next reply?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that `import longtalk` pays for neither pandas nor torch.
_HOMES = {
    "Decoding": "lm",
    "Endpoint": "lm",
    "Episode": "dialogue",
    "LanguageModel": "lm",
    "LongtalkError": "errors",
    "Run": "report",
    "Session": "dialogue",
    "Turn": "dialogue",
    "Utterance": "dialogue",
    "compare": "evaluation",
    "load": "corpora",
    "memory_improvement": "analysis.memory",
    "perplexity_improvement": "analysis",
    "text_metrics": "evaluation",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'longtalk' has no attribute {name!r}")
    return getattr(import_module(f"longtalk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
