"""The model that a notebook asks for help, wherever it runs."""

from longtalk.lm.decoding import Generator
from longtalk.lm.endpoint import Endpoint
from longtalk.lm.model import LanguageModel


def chat_model(name: str, served: bool = False, dtype: str | None = None) -> Generator:
    """At OPENAI_BASE_URL if it is `served`; else local, through its chat template."""
    if served:  # a filtered answer is then counted as unreadable, and cannot block a whole corpus
        return Endpoint(name, allow_filtered=True)
    return LanguageModel(name, chat=True, dtype=dtype)
