"""Memory systems: adapters for real stores, and Kim et al.'s EPISODE with its baselines."""

from longtalk.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "annotate": "Annotator",
        "bank": "Bank Decision Entry",
        "chat": "Chat Responder",
        "checked": "CheckedExtractor",
        "entailment": "EntailmentUpdater",
        "extract": "CopyExtractor PromptedExtractor",
        "framework": "Framework",
        "pi_selector": "PiSelector",
        "recall_file": "RecallFile",
        "registry": "SYSTEMS resolve",
        "selectors": "Choice EncoderSelector PromptedSelector RandomSelector",
        "summaries": "Comedy Rsum Summariser",
        "system": "MemorySystem memories_of",
        "update": "PromptedUpdater",
    },
)
