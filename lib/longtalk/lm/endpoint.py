"""`Endpoint`: a model behind any OpenAI-compatible server."""

import math
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from threading import Event
from typing import Any
from urllib.parse import unquote, urlsplit

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, require_count
from longtalk.lm.cache import CacheChoice, ResultCache, digest
from longtalk.lm.checkpoint import record_use
from longtalk.lm.decoding import GENERATOR_VERSION, Decoding, as_replies, checked
from longtalk.lm.prompts import Prompt

MOST_STOPS = 4  # the API's limit; the others are applied here only
# Local servers take dummy keys such as "ollama", which an honest reply may contain.
SHORTEST_REAL_KEY = 12


class Endpoint:
    """A model that vLLM, llama.cpp, Ollama or a hosted service serves.

    base_url: the server's address, usually ending in /v1; by default OPENAI_BASE_URL.
    api_key_env: the environment variable that holds the key, if the server wants one.
    chat: False uses plain completions, for a base model.
    concurrency: the most requests in flight.
    timeout, retries: how many seconds to wait for an answer, and how often to ask again.
    cache: False for none, or a file to use in place of the user's cache.
    allow_filtered: take a reply that a content filter withheld for an empty one, not for an error.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        api_key_env: str = "OPENAI_API_KEY",
        chat: bool = True,
        concurrency: int = 8,
        timeout: float = 60,
        retries: int = 4,
        cache: CacheChoice = True,
        allow_filtered: bool = False,
    ) -> None:
        if not isinstance(model, str) or not model or "://" in model:
            raise LongtalkError("model must be the name under which the server lists the model.")
        if not isinstance(api_key_env, str) or not re.fullmatch(r"[A-Z_][A-Z0-9_]*", api_key_env):
            raise LongtalkError(
                "api_key_env must be the upper-case name of an environment variable, not the key."
            )
        if not isinstance(chat, bool):
            raise LongtalkError(f"chat must be True or False, not {chat!r}.")
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise LongtalkError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        require_count("concurrency", concurrency)
        require_count("retries", retries, minimum=0)
        self.name, self.api_key_env, self.chat = model, api_key_env, chat
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        self.base_url, self._login = _address(base_url or os.environ.get("OPENAI_BASE_URL"))
        self.cache, self.allow_filtered = ResultCache(cache), allow_filtered

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r}, {self.base_url!r}, chat={self.chat})"

    def generate(
        self, prompts: Iterable[str | Prompt], decoding: Decoding | None = None
    ) -> list[str]:
        """For each prompt, the text that follows it up to the end of the utterance."""
        prompts, decoding = checked(prompts, decoding)
        if decoding.repetition_penalty != 1:
            raise LongtalkError(
                "The OpenAI API has no repetition penalty, and a server may ignore one without "
                "saying so. Leave repetition_penalty at 1, or use a LanguageModel."
            )
        settings = decoding.settings
        record_use(name=self.name, endpoint=self.base_url, chat=self.chat, decoding=settings)
        keys = [
            digest(GENERATOR_VERSION, settings, self.base_url, self._request(p, decoding), _tag(p))
            for p in prompts
        ]
        return as_replies(self.cache.fetch(keys, prompts, partial(self._run, decoding)), self.name)

    def _request(self, prompt: str | Prompt, decoding: Decoding) -> dict[str, Any]:
        text = prompt.text if isinstance(prompt, Prompt) else prompt
        return {
            "model": self.name,
            **({"messages": _messages(prompt)} if self.chat else {"prompt": text}),
            "max_tokens": decoding.max_tokens,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            # Some servers hold a seed in a signed 32-bit integer.
            "seed": int.from_bytes(decoding.seed_for(text.encode())) % 2**31,
        }

    def _run(self, decoding: Decoding, prompts: list[str | Prompt]) -> Iterator[dict[int, bytes]]:
        """Replies as they arrive. After a failure, those in flight are kept and no more start."""
        from tqdm.auto import tqdm

        halted = Event()
        failures: list[str] = []

        def attempt(index: int) -> dict[int, bytes]:
            if halted.is_set():
                return {}
            try:
                reply = self._reply(client, prompts[index], decoding)
                if any(len(s) >= SHORTEST_REAL_KEY and s in reply for s in self._secrets()):
                    raise LongtalkError("its reply repeats the credentials")
                return {index: reply.encode()}
            except Exception as error:  # only its wording is kept: the error holds the request
                failures.append(self._explain(error))
                halted.set()
                return {}

        with (
            self._client() as client,
            ThreadPoolExecutor(self.concurrency) as pool,
            tqdm(total=len(prompts), desc="Generating", unit="reply", delay=2, leave=False) as bar,
        ):
            try:
                for future in as_completed([pool.submit(attempt, i) for i in range(len(prompts))]):
                    yield future.result()
                    bar.update()
            finally:
                halted.set()  # or an interrupt would wait for every prompt
        if failures:
            raise LongtalkError(f"{self.name} at {self.base_url} gave no reply: {failures[0]}.")

    def _reply(self, client: Any, prompt: str | Prompt, decoding: Decoding) -> str:
        create = client.chat.completions.create if self.chat else client.completions.create
        request = self._request(prompt, decoding)
        tries = [{"stop": list(decoding.stop[:MOST_STOPS])} if decoding.stop else {}]
        if self.chat and decoding.stop:
            tries.append({})  # a server also stops at a line break before a message's first word
        for stop in tries:
            text, reason = self._read(create(**request, **stop))
            if self.chat and (tag := _tag(prompt)):
                text = re.sub(rf"^\s*(\**){re.escape(tag)}(:\1|\1:)", "", text)
            if reply := decoding.cut(text.lstrip() if self.chat else text):
                return reply
        if reason != "stop" and (self.chat or not decoding.stops(text)):
            raise LongtalkError(
                f"it wrote no text in {decoding.max_tokens} tokens. If the model reasons first, "
                "turn that off on the server or raise max_tokens"
            )
        return ""

    def _read(self, response: Any) -> tuple[str, str | None]:
        """The text and why it ended. The client checks nothing about a response's shape."""
        try:
            choice = response.choices[0]
            text = choice.message.content if self.chat else choice.text
            reason = choice.finish_reason
        except (AttributeError, IndexError, TypeError):
            raise LongtalkError("its answer is no completion. Check the address") from None
        if reason == "content_filter" and self.allow_filtered:
            return "", "stop"
        if reason in ("content_filter", "abort", "error") or (text is None and reason != "length"):
            raise LongtalkError(f"it withheld the text (finish_reason {reason!r})")
        if text and text.lstrip().startswith("<think>"):
            raise LongtalkError("it answered with its reasoning. Turn that off on the server")
        return text or "", reason

    def _client(self) -> Any:
        from openai import OpenAI

        key = self._key()
        if not (key.isascii() and key.isprintable()):
            raise LongtalkError(f"{self.api_key_env} holds characters that no key can have.")
        return OpenAI(
            base_url=self.base_url,
            api_key=key or "none",  # left unset, the client would look for another key
            default_headers={"Authorization": f"Basic {self._basic()}"} if self._login else None,
            timeout=self.timeout,
            max_retries=self.retries,
        )

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    def _basic(self) -> str:
        return b64encode(":".join(self._login).encode()).decode()

    def _secrets(self) -> list[str]:
        known = filter(None, [self._key(), self._basic(), *self._login])
        return sorted(known, key=len, reverse=True)

    def _explain(self, error: Exception) -> str:
        """A failure's cause on one line, with no credentials in it."""
        import openai

        if isinstance(error, LongtalkError):
            cause = str(error)
        elif isinstance(error, openai.APITimeoutError):
            return f"it timed out after {self.timeout} s, with {self.retries} retries"
        elif isinstance(error, openai.APIConnectionError):
            return "it cannot be reached. Check the address, and that the server is running"
        elif isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # Such a message may quote a part of the key, which could not be recognised.
            login = "the login in its address" if self._login else f"the key in {self.api_key_env}"
            return f"it refused access (HTTP {error.status_code}). Check {login}"
        elif isinstance(error, openai.APIStatusError):
            body = error.body if isinstance(error.body, dict) else {"message": error.body}
            cause = f"HTTP {error.status_code}, {body.get('message') or body.get('detail') or body}"
        else:
            cause = f"{type(error).__name__}, {error}"
        for secret in self._secrets():
            cause = cause.replace(secret, "***")
        return one_line(cause)[:300].rstrip(".")


def _address(url: str | None) -> tuple[str, tuple[str, ...]]:
    """The address without its user and password, which would be logged with it; and those two."""
    if not url:
        raise LongtalkError("An endpoint needs an address: give base_url or set OPENAI_BASE_URL.")
    try:
        parts = urlsplit(str(url).strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    # An "@" in the path means that a slash in a password has cut the address in the wrong place.
    if not usable or parts.query or parts.fragment or "@" in parts.path:
        raise LongtalkError(
            "base_url must look like http://localhost:8000/v1, with no query. A key belongs in "
            "the environment."
        )
    login, _, host = parts.netloc.rpartition("@")
    user, _, password = login.partition(":")
    address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
    return address, (unquote(user), unquote(password)) if login else ()


def _tag(prompt: str | Prompt) -> str:
    """Whose line is to be written, if the prompt says."""
    return prompt.cue.strip().removesuffix(":") if isinstance(prompt, Prompt) else ""


def _messages(prompt: str | Prompt) -> list[dict[str, str]]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    # The API cannot begin the assistant's message with the speaker's tag, as a local model's does.
    task = "\n" + prompt.wording.named_task.format(_tag(prompt)) if prompt.cue else ""
    return [
        {"role": "system", "content": prompt.header},
        {"role": "user", "content": prompt.body + task},
    ]
