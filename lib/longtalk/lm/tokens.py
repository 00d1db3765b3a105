"""Text to token ids, so that a reply's ids are the same under every prompt."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import TemplateError
from tokenizers import Tokenizer

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError
from longtalk.lm.cache import ResultCache
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.decoding import missing_close
from longtalk.lm.prompts import Prompt
from longtalk.lm.vocabulary import as_json, open_tokenizer

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_BATCH = 256  # texts tokenised at a time; Python lists of ids are large
# A template that asks for the time gets noon on 26 July 2024, or scores and cache keys would change
# every day. transformers passes no functions to a template, so a macro takes the place of its own.
_NOW = {"Y": "2024", "y": "24", "m": "07", "b": "Jul", "B": "July", "d": "26", "-d": "26"}
_NOW |= {"a": "Fri", "A": "Friday", "F": "2024-07-26", "H": "12", "I": "12", "M": "00", "S": "00"}
_FILTERS = "".join(f" | replace('%{code}', '{value}')" for code, value in _NOW.items())
_CLOCK = "{% macro strftime_now(form) %}{{ form" + _FILTERS + " }}{% endmacro %}\n"
_HEADER, _BODY, _ANSWER = "\ue000", "\ue001", "\ue002"  # private-use characters, as stand-ins
Messages = list[dict[str, str]]


class Tokens:
    """A transformers tokenizer. With `chat`, prompts go through its chat template.

    A `Prompt`'s header is then the system message, its body the user's, and its cue begins the
    assistant's. Given a model's files, it opens their tokenizer only where the `cache`'s copy will
    not do, so that a run from the cache need not import transformers.
    """

    def __init__(
        self,
        source: "PreTrainedTokenizerBase | Checkpoint",
        chat: bool = False,
        cache: ResultCache | None = None,
    ) -> None:
        self._source, self.chat, self._copy = source, chat, None
        if chat and not self.tokenizer.chat_template:
            raise LongtalkError("This model has no chat template; use chat=False.")
        self._counts: dict[str, int] = {}
        if isinstance(source, Checkpoint) and cache and cache.path:
            saved = source.fact("tokenizer", cache, lambda: as_json(self.tokenizer))
            if saved and "tokenizer" not in vars(self):
                self._copy = Tokenizer.from_str(saved)
                self._copy.no_padding()
                self._copy.no_truncation()
                self._copy.encode_special_tokens = True
        bare = self.encode(["a"])[0].tolist()
        marked = self._copy.encode("a").ids if self._copy else self.tokenizer.encode("a")
        leading = marked[: marked.index(bare[0])] if bare and bare[0] in marked else []
        self.start: list[int] = leading[:1]
        """The BOS token, if this tokenizer puts one before a text."""

    @cached_property
    def tokenizer(self) -> "PreTrainedTokenizerBase":
        self._copy = None  # It would not follow a change, such as an added token.
        return (
            open_tokenizer(self._source) if isinstance(self._source, Checkpoint) else self._source
        )

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Ids with nothing added. A special token's name in a user's text stays text."""
        encoded, options = [], {"split_special_tokens": True, "return_attention_mask": False}
        for first in range(0, len(texts), _BATCH):
            batch = list(texts[first : first + _BATCH])
            if self._copy:
                found = self._copy.encode_batch_fast(batch, add_special_tokens=False)
                encoded += [_ids(one.ids) for one in found]
            else:
                found = self.tokenizer(batch, add_special_tokens=False, verbose=False, **options)
                encoded += map(_ids, found["input_ids"])
        return encoded

    def count(self, text: str) -> int:
        if text not in self._counts:
            self._counts[text] = len(self.encode([text])[0])
        return self._counts[text]

    def prompts(self, prompts: Sequence[str | Prompt]) -> list[np.ndarray]:
        """Each prompt's ids, never empty, with one BOS where the tokenizer wants one."""
        if self.chat:
            return [self._as_chat(prompt) for prompt in prompts]
        texts = [p.text if isinstance(p, Prompt) else p for p in prompts]
        encoded = self.encode(texts)
        return [_ids(self.start, ids) if len(ids) else self._empty_context for ids in encoded]

    def replies(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Ids for texts that continue another.

        SentencePiece adds a space before any text that it takes for a beginning, so each is
        encoded after an anchor, which is then cut off.
        """
        found: dict[str, np.ndarray] = {}
        for anchor in ("\n", "0", ""):
            pending = [text for text in dict.fromkeys(texts) if text not in found]
            head, *encoded = self.encode([anchor, *(anchor + text for text in pending)])
            for text, ids in zip(pending, encoded, strict=True):
                if np.array_equal(ids[: len(head)], head):
                    found[text] = ids[len(head) :]
        return [found[text] for text in texts]

    def fitted(self, prompt: str | Prompt, ids: np.ndarray, length: int) -> np.ndarray:
        """The prompt's `ids`, at most `length` of them. The oldest context goes first."""
        if len(ids) > length and isinstance(prompt, Prompt):

            def without(n: int) -> np.ndarray:
                return self.prompts([prompt.without_oldest(n)])[0]

            lines = range(prompt.body.count("\n"))
            ids = without(bisect_left(lines, True, key=lambda n: len(without(n)) <= length))
        return self.shorten(ids, length)

    def shorten(self, ids: np.ndarray, length: int) -> np.ndarray:
        """A prompt's last `length` ids, still opening with its BOS."""
        if len(ids) <= length:
            return ids
        start = self.start if length > len(self.start) else []
        return _ids(start, ids[len(ids) - length + len(start) :])

    def pieces(self, text: str) -> list[str]:
        """A reply cut at its tokens. A character that takes several tokens goes to the last."""
        ids = self.replies([text])[0].tolist()
        anchor = self.encode(["\n"])[0].tolist()
        offset, pieces, done = len(self.decode(anchor)), [], 0
        for end in range(1, len(ids) + 1):
            so_far = self.decode(anchor + ids[:end])[offset:]
            so_far = so_far if end == len(ids) else so_far.rstrip("\ufffd")
            pieces.append(so_far[done:])
            done = max(done, len(so_far))
        return pieces

    def decode(self, ids: Sequence[int]) -> str:
        if self._copy:
            return self._copy.decode(list(ids), skip_special_tokens=False)
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    @cached_property
    def _empty_context(self) -> np.ndarray:
        """What an empty context becomes, since the first token too needs one before it."""
        marks = [*self.start, self.tokenizer.bos_token_id, self.tokenizer.eos_token_id]
        for mark in marks:
            if mark is not None:
                return _ids([mark])
        raise LongtalkError("A context is empty, and this model has no token to begin a text with.")

    def _as_chat(self, prompt: str | Prompt) -> np.ndarray:
        # The template's own markers are special tokens and the user's text must not be, so the
        # two are encoded apart.
        if isinstance(prompt, str):
            before, after = self._around_message
            return _ids(before, *self.replies([prompt]), after)
        before, between, after = self._around_header_and_body
        system = f"{prompt.header} {prompt.wording.task}"
        header, body, cue = self.replies([system, prompt.body, prompt.cue])
        return _ids(before, header, between, body, after, cue)

    @cached_property
    def _around_message(self) -> list[np.ndarray]:
        return self._frame([{"role": "user", "content": _BODY}], 2)

    @cached_property
    def _around_header_and_body(self) -> list[np.ndarray]:
        # A system message is always given, or the template might supply one of its own.
        messages = [{"role": "system", "content": _HEADER}, {"role": "user", "content": _BODY}]
        try:
            return self._frame(messages, 3)
        except LongtalkError:  # It has no system role.
            return self._frame([{"role": "user", "content": f"{_HEADER}\n\n{_BODY}"}], 3)

    def _frame(self, messages: Messages, count: int) -> list[np.ndarray]:
        """The `count` runs of ids that the template puts around the stand-ins, up to the answer."""
        try:
            text = self._render(messages, True)
        except (TemplateError, TypeError, ValueError) as error:
            raise _unusable(f"fails ({one_line(str(error))[:200]})") from error
        texts = text.replace(_HEADER, _BODY).split(_BODY)
        if len(texts) != count or text.find(_HEADER) > text.find(_BODY):
            raise _unusable("drops, repeats or reorders the messages")
        texts[-1] = self._up_to_answer(messages, texts[-1])
        parts = [self.tokenizer.encode(text, add_special_tokens=False) for text in texts]
        if parts[0][:1] != self.start:
            parts[0] = self.start + parts[0]
        return [_ids(part) for part in parts]

    def _up_to_answer(self, messages: Messages, opening: str) -> str:
        """A template's `opening` of the assistant's message may stop short of the answer.

        Where it does, the same template shows the rest when it is given a finished answer.
        """
        try:
            text = self._render([*messages, {"role": "assistant", "content": _ANSWER}], False)
        except (TemplateError, TypeError, ValueError):
            text = ""
        answered, found, _ = text.rpartition(_BODY)[2].partition(_ANSWER)
        if (
            found
            and answered.startswith(opening.rstrip())
            and answered.rstrip() != opening.rstrip()
        ):
            opening = answered
        if end := missing_close(opening):
            if not end.startswith(("</", "[/")):
                raise _unusable("ends inside a block of reasoning")
            opening += f"\n{end}\n\n"  # Such a model writes this when it has nothing to think.
        if "<|channel|>" in str(self.tokenizer.chat_template) and not opening.endswith(
            "<|message|>"
        ):
            raise _unusable("ends in a message's header, and does not show where an answer begins")
        return opening

    def _render(self, messages: Messages, open_answer: bool) -> str:
        return self.tokenizer.apply_chat_template(
            messages,
            chat_template=_CLOCK + self.tokenizer.get_chat_template(),
            tokenize=False,
            add_generation_prompt=open_answer,
            enable_thinking=False,
        )


def _unusable(cause: str) -> LongtalkError:
    return LongtalkError(f"This model's chat template {cause}. Use chat=False.")


def _ids(*parts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([np.asarray(part, dtype=np.int32) for part in parts])
