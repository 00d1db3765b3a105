"""Log-probabilities from a completions API that echoes its prompt, trusted only once checked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from openai import APIStatusError, OpenAI

from longtalk.errors import LongtalkError
from longtalk.lm.connection import Answers
from longtalk.lm.engine.tree import Request
from longtalk.lm.tokens import Tokens

# Part of every served score's key. Raise it with any correction that changes them.
ECHO_VERSION = 1
_TRIAL, _ENDINGS = "Ann: Which city is that?\nBob: The capital of France is", (" Paris", " zebra")
_NOISE = 0.5  # This many nats is more than half precision does to one token between two batches.
_FLOOR = -9999  # Servers put this in the place of a value that they lack.


def nested(requests: list[Request]) -> list[dict[int, Request]]:
    """The requests by index, in groups. A group's first begins with each of the others.

    One echo of it then scores them all, as with the replies of a session under one history.
    """
    groups: list[dict[int, Request]] = []
    longest = b""
    # In this order, a request that begins others comes straight after them.
    for index in sorted(range(len(requests)), key=lambda i: requests[i].ids.tobytes())[::-1]:
        if not longest.startswith(own := requests[index].ids.tobytes()):
            groups.append({})
            longest = own
        groups[-1][index] = requests[index]
    return groups


@dataclass(frozen=True)
class Echo:
    """The requests that score with the server's `model`. Without `send_ids`, they hold text."""

    model: str
    tokens: Tokens
    send_ids: bool

    def score(self, client: OpenAI, group: dict[int, Request]) -> Answers:
        """The scores of a group of `nested` requests."""
        _, values, _ = self._echo(client, next(iter(group.values())).ids.tolist(), 1)
        return {i: _usable(values[len(ids) - n : len(ids)]) for i, (ids, n) in group.items()}

    def probe(self, client: OpenAI) -> list[float]:
        """The scores of a fixed text, which tell these weights from others."""
        [ids] = Tokens(self.tokens.tokenizer).prompts([_TRIAL + _ENDINGS[1]])
        return np.frombuffer(_usable(self._echo(client, ids.tolist(), 1)[1][2:]), "<f4").tolist()

    def trial(self, client: OpenAI) -> None:
        """Refuse a server whose echo looks right, but whose numbers are of other tokens."""
        plain = Tokens(self.tokens.tokenizer)
        [stem], endings = plain.prompts([_TRIAL]), plain.replies(_ENDINGS)
        # The two prompts differ in their last token alone.
        shared = next(n for n, (a, b) in enumerate(zip(*endings, strict=False)) if a != b)
        prompts = [[*stem.tolist(), *ending[: shared + 1].tolist()] for ending in endings]
        try:
            echoes = [self._echo(client, ids, 5) for ids in prompts]
        except APIStatusError as error:
            if self.send_ids and error.status_code in (400, 422, 500):
                vars(error)["advice"] = ["If it takes only text to score, give send_ids=False"]
            raise
        (choice, first, likeliest), (_, second, others) = echoes
        # Ids that come back as ids say nothing about what they mean to the server.
        by_id = str(choice.logprobs.tokens[-1]).startswith("token_id:")
        if by_id and _TRIAL not in (choice.text or ""):
            raise LongtalkError("the text that it echoes is not what was sent. Check `tokenizer`")
        before = [np.frombuffer(_usable(values[2:-1]), "<f4") for values in (first, second)]
        _usable([first[-1], second[-1]])
        # What was likeliest at the last place cannot depend on which token then stood there.
        best = max(likeliest, key=likeliest.__getitem__, default="")
        moved = len(likeliest) > 1 and abs(likeliest[best] - others.get(best, -math.inf)) > _NOISE
        if moved or np.abs(before[0] - before[1]).max() > _NOISE or first[-1] == second[-1]:
            raise LongtalkError(
                "its log-probabilities do not belong to the tokens that they come with. "
                "llama-cpp-python's are one place off for a model that has no BOS token"
            )

    def _echo(
        self, client: OpenAI, ids: list[int], top: int
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """The choice, a value for each of these ids, and the likeliest tokens at the last one."""
        bos = len(self.tokens.start)
        response = client.completions.create(
            model=self.model,
            prompt=ids if self.send_ids else self.tokens.decode(ids[bos:]),  # The server adds BOS.
            echo=True,
            logprobs=top,
            max_tokens=1,  # To some servers 0 means no limit.
            temperature=1,  # Any other might scale the log-probabilities.
        )
        try:
            choice: Any = response.choices[0]  # The client checks nothing of its shape.
            spelt, values = list(choice.logprobs.tokens), list(choice.logprobs.token_logprobs)
        except (AttributeError, IndexError, TypeError):
            spelt, values = [], []
        if len(spelt) < max(2, len(ids) - bos) or len(spelt) != len(values):
            raise LongtalkError(
                f"it echoed {len(values)} log-probabilities for a prompt of {len(ids)} tokens. "
                "Scoring needs a completions API with `echo` and `logprobs`, as vLLM has, that "
                "does not cut its prompts"
            )
        read = getattr(response.usage, "prompt_tokens", None)
        own = getattr(choice, "prompt_token_ids", None) or ids
        if read not in (None, len(ids)) or own != ids:
            raise LongtalkError(
                f"it read {read or len(own)} tokens of its own, not the {len(ids)} that were sent. "
                "Check `tokenizer`, and that the server adds a BOS token only where that does"
            )
        # A server that has read the BOS may still leave it out of its echo.
        left_out = not self._spells(ids[0], spelt[0]) and len(spelt) <= len(ids)
        skipped = bos if read and left_out else 0
        if not 0 <= len(spelt) - len(ids[skipped:]) <= 1:
            raise LongtalkError(f"it echoed {len(spelt)} tokens for the {len(ids)} that were sent")
        for token, spelling in zip(ids[skipped:], spelt, strict=False):
            if not self._spells(token, spelling):
                raise LongtalkError(
                    f"it echoed the token {spelling!r} where {self.tokens.decode([token])!r} was "
                    "sent. Check that `tokenizer` is the served model's"
                )
        last = len(ids) - skipped - 1
        tops = getattr(choice.logprobs, "top_logprobs", None) or []
        likeliest = tops[last] if last < len(tops) else None
        return choice, [None] * skipped + values[: last + 1], likeliest or {}

    def _spells(self, token: int, spelling: object) -> bool:
        """Servers write a token as its id, its entry in the vocabulary, or its text."""
        tokenizer, alone = self.tokens.tokenizer, self.tokens.decode([token])
        if str(spelling).startswith("token_id:"):
            return spelling == f"token_id:{token}"
        if spelling in (alone, entry := tokenizer.convert_ids_to_tokens(token)):
            return True
        return (
            spelling == entry.replace("▁", " ")  # Alone, it would lose its space.
            or "\ufffd" in alone  # Each server has its own way to write a part of a character.
            or (spelling == "" and token in tokenizer.added_tokens_decoder)
        )


def _usable(values: list[Any]) -> bytes:
    for value in values:
        if not isinstance(value, int | float) or not _FLOOR < value < 1e-3:
            raise LongtalkError(f"it gave {value!r:.40} as a token's log-probability")
    return np.array(values, "<f4").tobytes()
