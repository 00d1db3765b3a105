"""Asking an OpenAI-compatible server many things at once, with its credentials kept secret."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import TypeVar
from urllib.parse import urlsplit

import openai

from longtalk.bars import tqdm
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, require_count

# Local servers take dummy keys such as "ollama", which an honest reply may contain.
SHORTEST_REAL_KEY = 12
OPENAI = "https://api.openai.com/v1"
Answers = dict[int, bytes]
Job = TypeVar("Job")


class Connection:
    """The part of an `Endpoint` that knows nothing of what is asked.

    The client tries again after a time-out, a lost connection, or HTTP 408, 409, 429 or 5xx. The
    key is kept out of errors and records.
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
            raise LongtalkError(
                "api_key_env must be the upper-case name of an environment variable, not the key."
            )
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise LongtalkError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        require_count("concurrency", concurrency)
        require_count("retries", retries, minimum=0)
        self.name = model
        self.concurrency, self.timeout, self.retries = concurrency, timeout, retries
        usual = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        self.base_url = _address(base_url or usual)
        trusted = not base_url or self.base_url in (OPENAI, usual)
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if trusted else "")

    def _ask_all(
        self,
        ask: Callable[[openai.OpenAI, Job], Answers],
        jobs: Sequence[Job],
        doing: str,
        wanted: str,
    ) -> Iterator[Answers]:
        """Each job's answers as they arrive. After a failure, those in flight are kept.

        `ask` gets the client and a job. `doing` labels the progress, and `wanted` the failure.
        """
        halted = Event()
        failures: list[str] = []

        def attempt(job: Job) -> Answers:
            if halted.is_set():
                return {}
            try:
                answers = ask(client, job)
                key = self._key().encode()
                if len(key) >= SHORTEST_REAL_KEY and any(key in own for own in answers.values()):
                    raise LongtalkError("its reply repeats the credentials")
                return answers
            except Exception as error:  # only its wording is kept: the error holds the request
                failures.append(self.explain(error))
                halted.set()
                return {}

        with (
            self.client() as client,
            ThreadPoolExecutor(self.concurrency) as pool,
            tqdm(total=len(jobs), desc=doing, unit="request", delay=2, leave=False) as bar,
        ):
            try:
                for future in as_completed([pool.submit(attempt, job) for job in jobs]):
                    yield future.result()
                    bar.update()
            finally:
                halted.set()  # or an interrupt would wait for every job
        if failures:
            raise LongtalkError(f"{self.name} at {self.base_url} gave no {wanted}: {failures[0]}.")

    def client(self) -> openai.OpenAI:
        """A new `openai.OpenAI` client for this server and its credentials. Close it after use."""
        key = self._key()
        if not (key.isascii() and key.isprintable()):
            raise LongtalkError(f"{self.api_key_env} holds characters that no key can have.")
        # With an Authorization of ours, the client takes none from OPENAI_CUSTOM_HEADERS.
        return openai.OpenAI(
            base_url=self.base_url,
            api_key=key or "none",  # left unset, the client would look for another key
            default_headers={"Authorization": f"Bearer {key or 'none'}"},
            timeout=self.timeout,
            max_retries=self.retries,
        )

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    def explain(self, error: Exception) -> str:
        """A failure's cause on one line, with no credentials in it."""
        if isinstance(error, LongtalkError):
            cause = str(error)
        elif isinstance(error, openai.APITimeoutError):
            return f"it timed out after {self.timeout} s, with {self.retries} retries"
        elif isinstance(error, openai.APIConnectionError):
            return "it cannot be reached. Check the address, and that the server is running"
        elif isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # Such a message may quote a part of the key, which could not be recognised.
            place = self.api_key_env or "the variable that api_key_env must name"
            return f"it refused access (HTTP {error.status_code}). Check the key in {place}"
        elif isinstance(error, openai.APIStatusError):
            body = error.body if isinstance(error.body, dict) else {"message": error.body}
            cause = f"HTTP {error.status_code}, {body.get('message') or body.get('detail') or body}"
        else:
            cause = f"{type(error).__name__}, {error}"
        cause = cause.replace(self._key(), "***") if self._key() else cause
        return ". ".join([one_line(cause)[:300].rstrip("."), *getattr(error, "advice", ())])


def _address(url: str | None) -> str:
    """The address is logged and recorded, so it may hold no secret."""
    if not url:
        raise LongtalkError("An endpoint needs an address: give base_url or set OPENAI_BASE_URL.")
    try:
        parts = urlsplit(str(url).strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or parts.fragment or "@" in str(url):
        raise LongtalkError(
            "base_url must look like http://localhost:8000/v1, with no login or query. A key "
            "belongs in the environment."
        )
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
