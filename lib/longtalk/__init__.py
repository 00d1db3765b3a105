"""Which part of a conversation's past helps a language model with the next reply?"""

from longtalk.lazy import exports

__version__ = "0.2.0"

__getattr__, __all__ = exports(
    __name__,
    {
        "core": "Condition Setup compare generate head_to_head measure sample_questions",
        "corpora": "load sample_replies",
        "dialogue": "Episode Item Session Turn Utterance",
        "errors": "LongtalkError",
        "evaluation": "text_metrics",
        "lm": "Decoding Endpoint LanguageModel",
        "report": "Run examples load_rows",
        "wrappers": "memory_improvement perplexity_improvement",
    },
)


def __dir__() -> list[str]:
    return __all__
