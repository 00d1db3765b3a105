"""Asking an OpenAI-compatible server many things at once, with its credentials kept secret."""

import math
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import TypeVar
from urllib.parse import unquote, urlsplit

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
    address may hold `user:password@`, which like the key is kept out of errors and records.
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
        self.base_url, self._login = _address(base_url or usual)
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
                secrets = [s.encode() for s in self._secrets() if len(s) >= SHORTEST_REAL_KEY]
                if any(secret in answer for secret in secrets for answer in answers.values()):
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
        login = f"Basic {self._basic()}" if self._login else f"Bearer {key or 'none'}"
        return openai.OpenAI(
            base_url=self.base_url,
            api_key=key or "none",  # left unset, the client would look for another key
            default_headers={"Authorization": login},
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
            refused = f"it refused access (HTTP {error.status_code})"
            if not (self._login or self.api_key_env):
                return f"{refused}. Name the variable that holds its key as api_key_env"
            login = "the login in its address" if self._login else f"the key in {self.api_key_env}"
            return f"{refused}. Check {login}"
        elif isinstance(error, openai.APIStatusError):
            body = error.body if isinstance(error.body, dict) else {"message": error.body}
            cause = f"HTTP {error.status_code}, {body.get('message') or body.get('detail') or body}"
        else:
            cause = f"{type(error).__name__}, {error}"
        for secret in self._secrets():
            cause = cause.replace(secret, "***")
        return ". ".join([one_line(cause)[:300].rstrip("."), *getattr(error, "advice", ())])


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
