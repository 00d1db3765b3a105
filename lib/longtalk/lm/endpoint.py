"""`Endpoint`: a model behind any OpenAI-compatible server.

A name and an address say nothing of the weights behind them, so each call begins with a short
probe, and results are cached under its answer. The server may still apply a checkpoint's own
sampling settings or ignore the seed, and that does not show.
"""

import json
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import openai
import regex

from longtalk.bars import tqdm
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, require_count, require_number, warn
from longtalk.lm.cache import CacheChoice, ResultCache, digest, diverted
from longtalk.lm.checkpoint import Checkpoint
from longtalk.lm.decoding import (
    GENERATOR_VERSION,
    REFUSED,
    Decoding,
    Relay,
    after_reasoning,
    as_replies,
    checked,
    has_reasoning,
    opens_reasoning,
)
from longtalk.lm.echo import ECHO_VERSION, Echo, nested
from longtalk.lm.engine.tree import Request
from longtalk.lm.prompts import Prompt
from longtalk.lm.scoring import Scorer, window_of
from longtalk.lm.tokens import Tokens
from longtalk.lm.vocabulary import open_tokenizer
from longtalk.usage import announce

OPENAI = "https://api.openai.com/v1"
PROBE = "Go on with this story: The night that the lighthouse keeper's parrot"
PROBE_NATS = 0.01  # A token's score may move this far between two probes of the same weights.
SHORT_PROMPT = 256  # No server cuts a prompt of so few bytes.
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_SHORTEST_REAL_KEY = 12  # Local servers take dummy keys such as "ollama", which a reply may hold.
_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_GROWING = ("content", "text", "reasoning", "reasoning_content", "refusal")
Job = TypeVar("Job")
Answer = TypeVar("Answer")
Fields = dict[str, Any]


class Endpoint(Scorer):
    """A model that vLLM, llama.cpp, Ollama or a hosted service serves.

    It generates, and it scores if the server echoes a prompt's log-probabilities. Its key is
    kept out of errors and records, even where it was given in another argument's place.

    base_url: the server's address, usually ending in /v1; by default OPENAI_BASE_URL.
    api_key_env: the environment variable that holds the key, if the server wants one. By default
        OPENAI_API_KEY goes to OpenAI and to OPENAI_BASE_URL, and no key to any other address.
    chat: False uses plain completions and no chat template, as for a base model.
    concurrency: the most requests in flight.
    timeout, retries: how many seconds to wait for an answer, and how often to ask again after a
        time-out, a lost connection, or HTTP 408, 409, 429 or 5xx.
    cache: False for none, or a file to use in place of the user's cache.
    allow_filtered: count a refused or filtered reply as missing, not as an error. It comes as "".
    fields: more fields for each request to generate. One that is None is left out.
    system: False puts the header into the user's message, for a model with no system role.
    tokenizer: for scores and budgets, the served model's hub name or folder; by default `model`.
    window: the server's context length, if that is less than the model's own.
    send_ids: False sends text to be scored, for a server that takes no token ids.

    >>> lt.Endpoint("my-chat-model", "http://localhost:8000/v1").generate(["Name a tea."])
    """

    dtype = "unknown"  # The API does not tell it.

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        api_key_env: str | None = None,
        chat: bool = True,
        concurrency: int = 8,
        timeout: float = 60,
        retries: int = 4,
        cache: CacheChoice = True,
        allow_filtered: bool = False,
        fields: Mapping[str, Any] | None = None,
        system: bool = True,
        tokenizer: str | os.PathLike[str] | None = None,
        window: int | None = None,
        send_ids: bool = True,
    ) -> None:
        if not isinstance(model, str) or not model or "://" in model:
            raise LongtalkError("model must be the name under which the server lists the model.")
        if api_key_env is not None and not regex.fullmatch(r"[A-Z_][A-Z0-9_]*", str(api_key_env)):
            raise LongtalkError("api_key_env must be a variable's upper-case name, not the key.")
        usual = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self.name, self.base_url = model, str(base_url or usual).strip().rstrip("/")
        if not regex.fullmatch(r"(?i)https?://[^/@?#][^@?#]*", self.base_url):
            raise LongtalkError(
                "base_url, or else OPENAI_BASE_URL, must look like http://localhost:8000/v1, with "
                "no login or query. A key belongs in the environment."
            )
        trusted = self.base_url in (OPENAI, usual)
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if trusted else "")
        require_number("timeout", timeout, "of seconds above 0", lambda seconds: seconds > 0)
        require_count("concurrency", concurrency)
        require_count("retries", retries, minimum=0)
        for name, flag in {"chat": chat, "system": system, "send_ids": send_ids}.items():
            if not isinstance(flag, bool):
                raise LongtalkError(f"{name} must be True or False, not {flag!r}.")
        if window is not None:
            require_count("window", window, minimum=3)
        try:
            self.fields = json.loads(json.dumps({**(fields or {})}))
        except (TypeError, ValueError):
            raise LongtalkError("fields must be a dict of JSON values.") from None
        if own := self.fields.keys() & {"model", "messages", "prompt", "stream"}:
            raise LongtalkError(f"fields cannot change {min(own)!r}, which makes the request.")
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        self.chat, self.system, self.send_ids = chat, system, send_ids
        self.cache, self.allow_filtered = ResultCache(cache), allow_filtered
        self._tokenizer, self._window = tokenizer or model, window
        self._read_whole = 0, 0  # The most bytes and tokens of a prompt that was shown to be uncut.

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r}, {self.base_url!r}, chat={self.chat})"

    def generate(
        self, prompts: Iterable[str | Prompt], decoding: Decoding | None = None
    ) -> list[str]:
        """For each prompt, the text that follows it up to the end of the utterance."""
        return self._replies(*checked(prompts, decoding), self._write)

    def stream(
        self,
        prompt: str | Prompt,
        decoding: Decoding | None = None,
        *,
        on_text: Callable[[str], object],
    ) -> str:
        """What `generate` gives for one prompt. `on_text` gets it in pieces, as it is written.

        It gets no reasoning, and a reply from the cache in one piece.
        """
        prompts, decoding = checked([prompt], decoding)
        # As a stop string, the key is held back from its first letter on.
        relay = Relay(replace(decoding, stop=(*decoding.stop, *self._real_keys())), on_text)

        def write(decoding: Decoding, _: object) -> Iterator[dict[int, bytes]]:
            drafts = self._drafts(prompts[0], decoding)
            while isinstance(draft := self._attempt(next, drafts, "reply"), str):
                relay.update(draft)
            yield {0: draft}

        return relay.finish(self._replies(prompts, decoding, write)[0])

    def _replies(
        self, prompts: list[str | Prompt], decoding: Decoding, write: Callable[..., Iterable[Any]]
    ) -> list[str]:
        """The replies from the cache. Those that it lacks come from `write`."""
        if decoding.repetition_penalty != 1 or decoding.no_repeat_ngram or decoding.beams > 1:
            raise LongtalkError(
                "The OpenAI API has no repetition penalty, ban on repeats or beam search. Use a "
                "LanguageModel."
            )
        record = {"name": self.name, "endpoint": self.base_url, "chat": self.chat}
        if self.fields or not self.system:
            record |= {"fields": self.fields, "system": self.system}
        announce("models", record | {"decoding": decoding.settings})
        weights = self._recognise("reply", self._probe, operator.eq) if prompts else None
        server = digest(GENERATOR_VERSION, decoding.settings, self.base_url, weights)
        keys = [digest(server, self._request(p, decoding), _tag(p)) for p in prompts]
        retry = None if self.allow_filtered else REFUSED
        stored = self.cache.fetch(keys, prompts, partial(write, decoding), retry)
        return as_replies(stored, self.name)

    @cached_property
    def tokens(self) -> Tokens:  # type: ignore[override]
        """The served model's tokenizer, which is opened here only to score or to count."""
        tokenizer = open_tokenizer(self.checkpoint)
        if self.chat and not tokenizer.chat_template:
            warn(f"{self.checkpoint.name} has no chat template, so it scores as with chat=False.")
        return Tokens(tokenizer, self.chat and bool(tokenizer.chat_template))

    @cached_property
    def window(self) -> int:  # type: ignore[override]
        """The most tokens in a request. The API makes the server write one more."""
        return window_of(self.checkpoint, self.cache, self._window) - 1

    @cached_property
    def checkpoint(self) -> Checkpoint:  # type: ignore[override]
        """The files that `tokenizer` names. Nothing shows that the server holds these weights."""
        try:
            return Checkpoint(self._tokenizer, used_for="tokenizer")
        except LongtalkError as error:
            raise LongtalkError(
                f"To score or count tokens, {self.name} needs its tokenizer: give the served "
                f"model's hub name or folder as `tokenizer`. {error}"
            ) from error

    def _logprobs(self, requests: list[Request]) -> list[bytes]:
        record = {"name": self.name, "endpoint": self.base_url, "chat": self.tokens.chat}
        announce("models", record | {"scores": True})
        echo = Echo(self, self.tokens)
        weights = self._recognise("scores", echo.probe, _close) if requests else None
        # The same ids are other words to another tokenizer, whose scores were never checked.
        server = digest(ECHO_VERSION, self.base_url, self.name, self.checkpoint.revision, weights)
        keys = [digest(server, ids.tobytes(), n) for ids, n in requests]
        return self.cache.fetch(
            keys, requests, lambda new: self._ask_all(echo.score, nested(new), "scores")
        )

    def _recognise(
        self, kind: str, probe: Callable[[], object], same: Callable[[Any, Any], bool]
    ) -> object:
        """What stands for the server's weights in a key: their first answer to the probe."""
        if diverted.get() is not None:  # A chat's reply is never cached, and must not wait.
            return None
        key = digest("probes", kind, self.base_url, self.name)
        known = json.loads(self.cache.read([key]).get(key, b"[]"))
        # A busy server's rounding can change an answer, so it gets a second chance.
        for _ in range(2 if known else 1):
            answer = self._attempt(operator.call, probe, kind)
            for earlier in known:
                if same(earlier, answer):
                    return earlier
        if known:
            warn(f"{self.name} answers a probe as never before, so its cache is not used.")
        self.cache.write({key: json.dumps([*known, answer]).encode()})
        return answer

    def _probe(self) -> list[str | None]:
        """The likeliest way to go on with a fixed text, which tells these weights from others."""
        answer = self._send(PROBE, Decoding(max_tokens=32)) if self.cache.path else None
        if not answer:
            return []
        # OpenAI names the snapshot that answered, and often words one answer in several ways.
        words = [] if self.base_url == OPENAI else [answer["reasoning"], answer["text"]]
        return [answer.get("model"), *words]

    def _write(self, decoding: Decoding, prompts: list[str | Prompt]) -> Iterator[dict[int, bytes]]:
        def ask(i: int) -> dict[int, bytes]:
            return {i: self._reply(prompts[i], decoding, self._send(prompts[i], decoding))}

        return self._ask_all(ask, range(len(prompts)), "reply")

    def _drafts(self, prompt: str | Prompt, decoding: Decoding) -> Iterator[str | bytes]:
        """The text so far, each time that it grows, and at last the whole reply as bytes."""
        unmarked, answer = self.chat and self._reasons_unmarked, None
        for answer in self._receive(prompt, decoding, _STREAMED):
            text = answer["text"] if answer else ""
            if unmarked or has_reasoning(text):
                text = after_reasoning(text) or ""
            yield self._without_tag(prompt, text, unfinished=True)
        yield self._reply(prompt, decoding, answer)

    def _reply(self, prompt: str | Prompt, decoding: Decoding, answer: Fields | None) -> bytes:
        if not answer:
            if self.allow_filtered:
                return REFUSED
            raise LongtalkError("it withheld the text. allow_filtered=True counts that as missing")
        self._require_uncut(prompt, answer.get("prompt_tokens"))
        text, reason = answer["text"], answer.get("finish_reason")
        if has_reasoning(text) or (reason == "length" and self.chat and self._reasons_unmarked):
            text = after_reasoning(text)
        if text is None or (answer["reasoning"] and not text.strip()):
            raise LongtalkError(
                "it wrote its reasoning, and no answer after it. Turn that off, on the server or "
                "through `fields`, or allow it more tokens"
            )
        # Stop strings are applied here alone: a server would also stop within the reasoning.
        reply = decoding.cut(text := self._without_tag(prompt, text))
        if not reply and reason != "stop" and (self.chat or not decoding.stops(text)):
            raise LongtalkError("it wrote no text in the tokens allowed. Raise max_tokens")
        return reply.encode()

    def _without_tag(self, prompt: str | Prompt, text: str, unfinished: bool = False) -> str:
        """A chat model may begin with the speaker's tag, and `unfinished` text with part of it."""
        if self.chat and (tag := _tag(prompt)):
            found = regex.match(rf"\s*(\**){regex.escape(tag)}(:\1|\1:)", text, partial=unfinished)
            text = text[found.end() :] if found else text
        return text.lstrip() if self.chat else text

    def _require_uncut(self, prompt: str | Prompt, read: int | None) -> None:
        """A server that cuts a prompt, as Ollama does, reads no more tokens of a longer one."""
        text = prompt.text if isinstance(prompt, Prompt) else prompt
        size, (most_bytes, most_tokens) = len(text.encode()), self._read_whole
        if not read or size <= SHORT_PROMPT or (size <= most_bytes and read <= most_tokens):
            return
        more = "so " * 8
        longer = (
            more + text if isinstance(prompt, str) else replace(prompt, body=more + prompt.body)
        )
        with suppress(openai.BadRequestError):  # One that refuses a long prompt cuts none.
            again = self._send(longer, Decoding(max_tokens=1))
            if again and again.get("prompt_tokens", 0) <= read:
                raise LongtalkError(
                    f"it cut a prompt of {size:,} bytes to {read:,} tokens. Raise the server's "
                    "context length, or lower budget or max_context"
                )
        self._read_whole = max(size, most_bytes), max(read, most_tokens)

    @cached_property
    def _reasons_unmarked(self) -> bool:
        """Whether the model begins inside a block of reasoning that its template has opened.

        Only the block's end would show it, so it is asked one easy question, with room to finish.
        """
        with suppress(openai.BadRequestError):  # A small window may not hold that much.
            question = "What is 2 + 3? Give the number alone."
            if answer := self._send(question, Decoding(max_tokens=1024)):
                return has_reasoning(answer["text"]) and not opens_reasoning(answer["text"])
        return False

    def _send(self, prompt: str | Prompt, decoding: Decoding) -> Fields | None:
        [answer] = self._receive(prompt, decoding, {})
        return answer

    def _receive(
        self, prompt: str | Prompt, decoding: Decoding, more: Fields
    ) -> Iterator[Fields | None]:
        """Each of the `answers`, with its `text` and any separate `reasoning`; None if refused."""
        path = "/chat/completions" if self.chat else "/completions"
        try:
            for answer in self.answers(path, self._request(prompt, decoding, **more)):
                text = answer.get("content" if self.chat else "text")
                reasoning = answer.get("reasoning") or answer.get("reasoning_content") or ""
                if (reason := answer.get("finish_reason")) in ("abort", "error", "tool_calls"):
                    raise LongtalkError(f"it withheld the text (finish_reason {reason!r})")
                declined = reason in ("content_filter", "refusal") or answer.get("refusal")
                if declined or (text is None and reason != "length" and not reasoning):
                    yield None
                else:
                    yield answer | {"text": text or "", "reasoning": reasoning}
        except openai.BadRequestError as error:
            if error.code not in _FILTER_CODES:
                raise
            yield None

    def _request(self, prompt: str | Prompt, decoding: Decoding, **more: object) -> Fields:
        text = prompt.text if isinstance(prompt, Prompt) else prompt
        request = {
            "model": self.name,
            **({"messages": _messages(prompt, self.system)} if self.chat else {"prompt": text}),
            "max_tokens": decoding.max_tokens,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            # Some servers hold a seed in a signed 32-bit integer.
            "seed": int.from_bytes(decoding.seed_for(text.encode())) % 2**31,
            **more,
        }
        return {name: value for name, value in (request | self.fields).items() if value is not None}

    def answers(self, path: str, request: Fields) -> Iterator[Fields]:
        """The fields of the server's answer, with those of its usage, choice and message.

        They come once, or if the request is to stream, each time that the answer grows.
        """
        post = partial(_kept_client(self, self._key()).post, path, body=request, cast_to=object)
        if "stream" not in request:
            if not (answer := _flattened(post())):
                raise LongtalkError("its answer is no completion. Check the address")
            yield answer
            return
        answer = {}
        with post(stream=True, stream_cls=openai.Stream[object]) as chunks:
            for chunk in chunks:
                new = _flattened(chunk) or chunk.get("usage") or {}  # The usage may come alone.
                for name, value in new.items():
                    if value is not None:
                        answer[name] = answer.get(name, "") + value if name in _GROWING else value
                yield answer
        if not answer.get("finish_reason"):
            raise LongtalkError("its stream ended before the reply did")

    def client(self) -> openai.OpenAI:
        """A new `openai.OpenAI` client for this server and its key. Close it after use."""
        key = self._key() or "none"  # Given none, the client would look for another.
        if not (key.isascii() and key.isprintable()):
            raise LongtalkError(f"{self.api_key_env} holds characters that no key can have.")
        # With an Authorization of ours, the client takes none from OPENAI_CUSTOM_HEADERS.
        return openai.OpenAI(
            base_url=self.base_url,
            api_key=key,
            default_headers={"Authorization": f"Bearer {key}"},
            timeout=self.timeout,
            max_retries=self.retries,
        )

    def _ask_all(
        self, ask: Callable[[Job], Answer], jobs: Sequence[Job], wanted: str
    ) -> Iterator[Answer]:
        """Each job's answer as it arrives. After a failure, those in flight still come."""
        failures: list[LongtalkError] = []

        def attempt(job: Job) -> list[Answer]:
            try:
                return [] if failures else [self._attempt(ask, job, wanted)]
            except LongtalkError as error:
                failures.append(error)
                return []

        pool = ThreadPoolExecutor(self.concurrency)
        try:
            finished = as_completed([pool.submit(attempt, job) for job in jobs])
            for future in tqdm(finished, "Asking", total=len(jobs), delay=2, leave=False):
                yield from future.result()
        finally:
            pool.shutdown(cancel_futures=True)  # or an interrupt would wait for every job
        if failures:
            raise failures[0]

    def _attempt(self, ask: Callable[[Job], Answer], job: Job, wanted: str) -> Answer:
        """The job's answer, or an error that names what was `wanted`. Neither holds the key."""
        try:
            answer = ask(job)
            if not any(key in str(answer) for key in self._real_keys()):
                return answer
            cause = "its reply repeats the credentials"
        except Exception as error:  # Only its wording is kept: the error holds the request.
            cause = self.explain(error)
        raise LongtalkError(f"{self.name} at {self.base_url} gave no {wanted}: {cause}.")

    def explain(self, error: Exception) -> str:
        """A failure's cause on one line, with no key in it."""
        match error:
            case openai.APITimeoutError():
                return f"it timed out after {self.timeout} s, with {self.retries} retries"
            case openai.APIConnectionError():
                return "it cannot be reached. Check the address, and that the server is running"
            case openai.APIStatusError(status_code=401 | 403):
                # Such a message may quote a part of the key, which could not be recognised.
                place = self.api_key_env or "the variable that api_key_env must name"
                return f"it refused access (HTTP {error.status_code}). Check the key in {place}"
            case openai.APIStatusError(body={"message": said} | said):
                cause = f"HTTP {error.status_code}, {said}"
            case _:
                cause = str(error)
        cause = cause.replace(self._key(), "***") if self._key() else cause
        return one_line(cause)[:400].rstrip(".")

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    def _real_keys(self) -> list[str]:
        return [self._key()] if len(self._key()) >= _SHORTEST_REAL_KEY else []


@lru_cache(maxsize=4)
def _kept_client(endpoint: Endpoint, key: str) -> openai.OpenAI:
    """One client serves all of an endpoint's requests, until its key changes."""
    return endpoint.client()


def _flattened(answer: Any) -> Fields:
    match answer:
        case {"choices": [dict() as choice, *_]}:
            message = choice.get("message") or choice.get("delta") or {}
            return {**answer, **(answer.get("usage") or {}), **choice, **message}
    return {}


def _close(scores: list[float], others: list[float]) -> bool:
    return len(scores) == len(others) and np.allclose(scores, others, rtol=0, atol=PROBE_NATS)


def _tag(prompt: str | Prompt) -> str:
    """Whose line is to be written, if the prompt says."""
    return prompt.cue.strip().removesuffix(":") if isinstance(prompt, Prompt) else ""


def _messages(prompt: str | Prompt, system: bool) -> list[dict[str, str]]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    # The API cannot begin the assistant's message with the speaker's tag, as a local model's does.
    task = "\n" + prompt.wording.named_task.format(_tag(prompt)) if prompt.cue else ""
    if not system:
        return [{"role": "user", "content": f"{prompt.header}\n\n{prompt.body}{task}"}]
    return [
        {"role": "system", "content": prompt.header},
        {"role": "user", "content": prompt.body + task},
    ]
