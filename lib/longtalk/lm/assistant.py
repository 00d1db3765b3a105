"""The model that a notebook asks for help, wherever it runs."""

from longtalk.lm.decoding import Generator
from longtalk.lm.endpoint import Endpoint
from longtalk.lm.model import LanguageModel


def chat_model(name: str, served: bool = False, dtype: str | None = None) -> Generator:
    """At OPENAI_BASE_URL if it is `served`; else local, through its chat template."""
    return Endpoint(name) if served else LanguageModel(name, chat=True, dtype=dtype)
