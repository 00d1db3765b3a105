"""Log-probabilities from a completions API that echoes its prompt, trusted only once checked."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from openai import APIStatusError

from longtalk.errors import LongtalkError
from longtalk.lm.engine.tree import Request
from longtalk.lm.tokens import Tokens

if TYPE_CHECKING:
    from longtalk.lm.endpoint import Endpoint

# Part of every served score's key. Raise it with any correction that changes them.
ECHO_VERSION = 1
_PROBE = "Ann: Which city is that?\nBob: The capital of France is"
_NOISE = 0.5  # This many nats is more than half precision does to one token between two batches.
_FLOOR = -9999  # Servers put this in the place of a value that they lack.
Likeliest = dict[str, float]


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
    """The requests that score with a server's model."""

    server: "Endpoint"
    tokens: Tokens

    def score(self, group: dict[int, Request]) -> dict[int, bytes]:
        """The scores of a group of `nested` requests."""
        values, _ = self._echo(next(iter(group.values())).ids.tolist(), 1)
        return {
            index: _usable(values[len(ids) - n : len(ids)]).tobytes()
            for index, (ids, n) in group.items()
        }

    def probe(self) -> list[float]:
        """The scores of a fixed text, which tell these weights from others.

        It is sent again with another last token, to expose a server whose echo looks right, but
        whose numbers are of other tokens.
        """
        ids = Tokens(self.tokens.tokenizer).prompts([f"{_PROBE} zebra"])[0].tolist()
        changed = [*ids[:-1], int(self.tokens.replies([" Paris"])[0][0])]
        try:
            first, likeliest = self._echo(ids, 5, _PROBE)
            second, others = self._echo(changed, 5)
        except APIStatusError as error:
            if self.server.send_ids and error.status_code in (400, 422, 500):
                advice = "if it takes only text to score, give send_ids=False"
                raise LongtalkError(f"{advice}. It said {self.server.explain(error)}") from None
            raise
        shifts = np.abs(_usable(first[2:]) - _usable(second[2:]))
        # What was likeliest at the last place cannot depend on which token then stood there.
        best = max(likeliest, key=likeliest.__getitem__, default="")
        moved = len(likeliest) > 1 and abs(likeliest[best] - others.get(best, -math.inf)) > _NOISE
        if moved or shifts[:-1].max() > _NOISE or shifts[-1] == 0:
            raise LongtalkError(
                "its log-probabilities do not belong to the tokens that they come with. "
                "llama-cpp-python's are one place off for a model that has no BOS token"
            )
        return _usable(first[2:]).tolist()

    def _echo(self, ids: list[int], top: int, opening: str = "") -> tuple[list[Any], Likeliest]:
        """A value for each of these ids, and the `top` likeliest tokens at the last one's place.

        `opening` is text that the echo must hold.
        """
        bos = len(self.tokens.start)
        request = {
            "model": self.server.name,
            # To text, the server adds the BOS itself.
            "prompt": ids if self.server.send_ids else self.tokens.decode(ids[bos:]),
            "echo": True,
            "logprobs": top,
            "max_tokens": 1,  # To some servers 0 means no limit.
            "temperature": 1,  # Any other might scale the log-probabilities.
        }
        [answer] = self.server.answers("/completions", request)
        logprobs, read = answer.get("logprobs") or {}, answer.get("prompt_tokens")
        spelt, values = logprobs.get("tokens") or [], logprobs.get("token_logprobs") or []
        # A server that has read the BOS may still leave it out of its echo.
        left_out = read and 0 < len(spelt) <= len(ids) and not self._spells(ids[0], spelt[0])
        skipped = bos if left_out else 0
        n = len(ids) - skipped
        if read not in (None, len(ids)) or not n <= len(values) == len(spelt) <= n + 1:
            raise LongtalkError(
                f"of {len(ids)} tokens, it read {read or 'some'} and echoed {len(values)}. Scoring "
                "needs a completions API with `echo` and `logprobs`, as vLLM has, that does not "
                "cut its prompts. Check `tokenizer` too, and that both or neither add a BOS token"
            )
        for token, spelling in zip(ids[skipped:], spelt, strict=False):
            if not self._spells(token, spelling):
                raise LongtalkError(
                    f"it echoed the token {spelling!r} where {self.tokens.decode([token])!r} was "
                    "sent. Check that `tokenizer` is the served model's"
                )
        # Ids that come back as ids say nothing about what they mean to the server.
        if str(spelt[-1]).startswith("token_id:") and opening not in (answer.get("text") or ""):
            raise LongtalkError("the text that it echoes is not what was sent. Check `tokenizer`")
        likeliest = dict(enumerate(logprobs.get("top_logprobs") or [])).get(n - 1)
        return [None] * skipped + values[:n], likeliest or {}

    def _spells(self, token: int, spelling: object) -> bool:
        """Servers write a token as its id, its entry in the vocabulary, or its text."""
        if str(spelling).startswith("token_id:"):
            return spelling == f"token_id:{token}"
        tokenizer, alone = self.tokens.tokenizer, self.tokens.decode([token])
        entry = tokenizer.convert_ids_to_tokens(token)
        return (
            spelling in (alone, entry, entry.replace("▁", " "))  # Alone, it may lose its space.
            or "\ufffd" in alone  # Each server has its own way to write a part of a character.
            or (spelling == "" and token in tokenizer.added_tokens_decoder)
        )


def _usable(values: list[Any]) -> np.ndarray:
    for value in values:
        if not isinstance(value, int | float) or not _FLOOR < value < 1e-3:
            raise LongtalkError(f"it gave {value!r:.40} as a token's log-probability")
    return np.array(values, "<f4")
