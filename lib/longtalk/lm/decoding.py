"""How a reply is generated and where it ends: what local models and endpoints have in common."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import Field

from longtalk.errors import LongtalkError, warn
from longtalk.lm.cache import digest
from longtalk.lm.prompts import Prompt
from longtalk.settings import Count, Number, Texts, Whole, settings

# Part of every reply's key. Raise it with any correction that changes generated text.
GENERATOR_VERSION = 2
CUT_BACK = b"\xfe"  # In the cache, it ends a reply that ran out of tokens within its pattern.
REFUSED = b"\xff"  # In the cache, it stands for a refusal. No text has either byte.
# What opens a block of reasoning, and what closes it, in the families that write one.
BLOCKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
    # The same two channels, once a server has dropped their special tokens.
    "analysisWe ": "assistantfinal",
}


@settings
class Decoding:
    """Every setting that shapes a reply. By default: greedy, to the end of the line."""

    max_tokens: Count = 48
    temperature: Annotated[Number, Field(ge=0)] = 0.0
    """0 takes the likeliest token; anything more samples."""
    top_p: Annotated[Number, Field(gt=0, le=1)] = 1.0
    repetition_penalty: Annotated[Number, Field(gt=0)] = 1.0
    """It covers the prompt too, so above 1 it discourages copying from recalled text."""
    stop: Texts = ("\n",)
    seed: Whole = 0
    beams: Count = 1
    """Above 1, the likeliest reply that a beam search finds. It is written one prompt at a time."""
    no_repeat_ngram: Whole = 0
    """Above 0, no run of that many tokens occurs twice. This too covers the prompt."""

    def __post_init__(self) -> None:
        if self.beams > 1 and self.temperature:
            raise LongtalkError("A beam search does not sample: set beams=1 or temperature=0.")

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON values, for a cache key or a run's record."""
        # Without these two, replies that were stored before they existed are still found.
        unused = {("beams", 1), ("no_repeat_ngram", 0)}
        return dict(own for own in asdict(self).items() if own not in unused) | {
            "stop": [*self.stop]
        }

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


class Refused(str):
    """A reply that was withheld, or is reasoning. It reads as empty, but is missing, not wrong."""


class Relay:
    """Hands a reply to `on_text` in pieces, each once it is sure to be part of the reply."""

    def __init__(self, decoding: Decoding, on_text: Callable[[str], object]) -> None:
        self._decoding, self._on_text, self._given = decoding, on_text, ""

    def update(self, text: str) -> None:
        """Take all that has been written so far. What may begin a stop string has to wait."""
        text = text.rstrip("\ufffd")
        if not self._decoding.stops(text):
            starts = [stop[:n] for stop in self._decoding.stop for n in range(len(stop))]
            text = text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))
        text = self._decoding.cut(text)
        if not has_reasoning(text) and not any(start.startswith(text) for start in BLOCKS):
            self.finish(text)

    def finish(self, reply: str) -> str:
        """Hand over the rest of the reply, and return it."""
        if reply != self._given and reply.startswith(self._given):
            self._on_text(reply.removeprefix(self._given))
            self._given = reply
        return reply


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
    if cut := sum(reply.endswith(CUT_BACK) for reply in stored):
        warn(
            f"{cut} of {len(stored)} replies of {name} ran out of tokens. Each keeps its whole "
            "lines, or is left unfinished if it has none."
        )
    texts = [None if own == REFUSED else own.removesuffix(CUT_BACK).decode() for own in stored]
    replies = [Refused() if text is None or has_reasoning(text) else text for text in texts]
    if missing := sum(isinstance(reply, Refused) for reply in replies):
        warn(f"{missing} of {len(stored)} replies are missing: {name} refused, or wrote reasoning.")
    return replies


def missing_close(text: str) -> str:
    """The mark that would close the block in which this text ends; "" if it ends in none."""
    return next((end for start, end in BLOCKS.items() if text.rfind(start) > text.rfind(end)), "")


def opens_reasoning(text: str) -> bool:
    return text.lstrip().startswith(tuple(BLOCKS))


def has_reasoning(text: str) -> bool:
    """A block may have been opened by the chat template, so its end alone is enough."""
    return opens_reasoning(text) or any(end in text for end in BLOCKS.values())


def after_reasoning(text: str) -> str | None:
    """What follows the last block, or None if no block has ended or the last is still open."""
    ends = [text.rindex(end) + len(end) for end in BLOCKS.values() if end in text]
    return text[max(ends) :] if ends and not missing_close(text) else None
