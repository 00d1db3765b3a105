"""Asking an OpenAI-compatible server many things at once, with its key kept secret."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import lru_cache
from typing import Any, TypeVar

import openai

from longtalk.bars import tqdm
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, require_count, require_number

# Local servers take dummy keys such as "ollama", which an honest reply may contain.
SHORTEST_REAL_KEY = 12
OPENAI = "https://api.openai.com/v1"
Job = TypeVar("Job")
Answer = TypeVar("Answer")


class Connection:
    """The part of an `Endpoint` that knows nothing of what is asked.

    The client tries again after a time-out, a lost connection, or HTTP 408, 409, 429 or 5xx. The
    key is kept out of errors and records, even where it was given in another argument's place.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None,
        api_key_env: str | None,
        concurrency: int,
        timeout: float,
        retries: int,
    ) -> None:
        if not isinstance(model, str) or not model or "://" in model:
            raise LongtalkError("model must be the name under which the server lists the model.")
        if api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(api_key_env)):
            raise LongtalkError("api_key_env must be a variable's upper-case name, not the key.")
        usual = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self.base_url = str(base_url or usual).strip().rstrip("/")
        if not re.fullmatch(r"(?i)https?://[^/@?#][^@?#]*", self.base_url):
            raise LongtalkError(
                "base_url, or else OPENAI_BASE_URL, must look like http://localhost:8000/v1, with "
                "no login or query. A key belongs in the environment."
            )
        require_number("timeout", timeout, "of seconds above 0", lambda seconds: seconds > 0)
        require_count("concurrency", concurrency)
        require_count("retries", retries, minimum=0)
        self.name = model
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        trusted = self.base_url in (OPENAI, usual)
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if trusted else "")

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

    def complete(self, path: str, request: dict[str, Any]) -> dict[str, Any]:
        """The fields of the server's answer, with those of its usage, choice and message."""
        answer: Any = _kept_client(self, self._key()).post(path, body=request, cast_to=object)
        match answer:
            case {"choices": [dict() as choice, *_]}:
                usage, message = answer.get("usage") or {}, choice.get("message") or {}
                return {**answer, **usage, **choice, **message}
        raise LongtalkError("its answer is no completion. Check the address")

    def ask_all(
        self, ask: Callable[[Job], Answer], jobs: Sequence[Job], wanted: str
    ) -> Iterator[Answer]:
        """Each job's answer as it arrives. After a failure, those in flight still come.

        `wanted` names the answers in the error.
        """
        failures: list[str] = []

        def attempt(job: Job) -> list[Answer]:
            try:
                answers = [] if failures else [ask(job)]
                if len(key := self._key()) >= SHORTEST_REAL_KEY and key in str(answers):
                    raise LongtalkError("its reply repeats the credentials")
                return answers
            except Exception as error:  # Only its wording is kept: the error holds the request.
                failures.append(self.explain(error))
                return []

        pool = ThreadPoolExecutor(self.concurrency)
        try:
            finished = as_completed([pool.submit(attempt, job) for job in jobs])
            for future in tqdm(finished, "Asking", total=len(jobs), delay=2, leave=False):
                yield from future.result()
        finally:
            pool.shutdown(cancel_futures=True)  # or an interrupt would wait for every job
        if failures:
            raise LongtalkError(f"{self.name} at {self.base_url} gave no {wanted}: {failures[0]}.")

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


@lru_cache(maxsize=4)
def _kept_client(connection: Connection, key: str) -> openai.OpenAI:
    """One client serves all of a connection's requests, until its key changes."""
    return connection.client()
