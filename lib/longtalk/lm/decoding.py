"""How a reply is generated and where it ends: what local models and endpoints have in common."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Protocol, runtime_checkable

from longtalk.errors import LongtalkError, require_count, require_number, warn
from longtalk.lm.cache import digest
from longtalk.lm.prompts import Prompt

# Part of every reply's key. Raise it with any correction that changes generated text.
GENERATOR_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """Every setting that shapes a reply. By default: greedy, to the end of the line."""

    max_tokens: int = 48
    temperature: float = 0.0
    """0 takes the likeliest token; anything more samples."""
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    """It covers the prompt too, so above 1 it discourages copying from recalled text."""
    stop: tuple[str, ...] = ("\n",)
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("max_tokens", self.max_tokens)
        require_count("seed", self.seed, minimum=0)
        for name, bounds, within in (
            ("temperature", "from 0 up", lambda x: x >= 0),
            ("top_p", "above 0 and at most 1", lambda x: 0 < x <= 1),
            ("repetition_penalty", "above 0", lambda x: x > 0),
        ):
            value = getattr(self, name)
            require_number(name, value, bounds, within)
            # Equal settings must make equal keys, however they were written.
            object.__setattr__(self, name, float(value))
        listed = isinstance(self.stop, tuple | list)
        if not listed or not all(isinstance(text, str) and text for text in self.stop):
            raise LongtalkError(f"stop must be a list of non-empty texts, not {self.stop!r}.")
        for name, kind in (("stop", tuple), ("max_tokens", int), ("seed", int)):
            object.__setattr__(self, name, kind(getattr(self, name)))

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON values, for a cache key or a run's record."""
        return {**asdict(self), "stop": list(self.stop)}

    def seed_for(self, prompt: bytes) -> bytes:
        """Each request has a seed of its own, so that it does not depend on the others."""
        return digest(self.seed, prompt)

    def stops(self, text: str) -> bool:
        """Whether this much generated text holds the whole reply."""
        return any(stop in text.lstrip(" ") for stop in self.stop)

    def cut(self, text: str) -> str:
        """The reply: what stands before the earliest stop string, stripped."""
        text = text.lstrip(" ")
        return text[: min((text.index(s) for s in self.stop if s in text), default=None)].strip()


@runtime_checkable
class Generator(Protocol):
    """Whatever writes one reply for each prompt, such as a `LanguageModel` or an `Endpoint`."""

    @property
    def name(self) -> str: ...

    def generate(
        self, prompts: Iterable[str | Prompt], decoding: Decoding | None = None
    ) -> list[str]: ...


def checked(
    prompts: Iterable[str | Prompt], decoding: Decoding | None
) -> tuple[list[str | Prompt], Decoding]:
    """The arguments of `generate`, ready for use."""
    if isinstance(prompts, str | Prompt):
        raise LongtalkError("Expected a list of prompts, but got a single one. Put it in a list.")
    if decoding is not None and not isinstance(decoding, Decoding):
        raise LongtalkError(f"decoding must be a Decoding, not {decoding!r:.80}.")
    ready: list[str | Prompt] = []
    for prompt in prompts:
        if not isinstance(prompt, str | Prompt):
            raise LongtalkError(f"Expected a list of prompts, but it holds {prompt!r:.80}.")
        # Trailing spaces belong to the reply's first token, as in scoring.
        ready.append(prompt.rstrip(" ") if isinstance(prompt, str) else prompt)
    return ready, decoding or Decoding()


def as_replies(stored: list[bytes], name: str) -> list[str]:
    """Cached results as text. An empty one is the model's own doing, and is counted."""
    if empty := stored.count(b""):
        warn(f"{empty} of {len(stored)} replies are empty: {name} ended them before any text.")
    return [reply.decode() for reply in stored]
