"""Calling a user's code that may be async, alike in a script and in a notebook's kernel."""

import asyncio
import atexit
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

from longtalk.errors import warn

_PATIENCE = 60.0  # seconds
_endless: set[str] = set()
"""The coroutines that outlasted `_PATIENCE` and have not ended since, like a client's heartbeat."""


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """What the function returns, awaited if need be. It may also use `asyncio.run` itself."""
    with _own_loop() as runner:
        result = function(*arguments)
        return runner.run(asyncio.wait_for(result, None)) if inspect.isawaitable(result) else result


def call_and_wait(function: Callable[..., Any], *arguments: object) -> Any:
    """As `call`, once the tasks that the function started have ended too. Their errors are its."""
    loop = _runner(threading.get_ident()).get_loop()
    before, result = asyncio.all_tasks(loop), call(function, *arguments)
    deadline = loop.time() + _PATIENCE
    while started := [t for t in asyncio.all_tasks(loop) - before if _runs(t) not in _endless]:
        done, pending = call(partial(asyncio.wait, started, timeout=deadline - loop.time()))
        for task in done:
            if not task.cancelled():
                task.result()
        for task in pending:
            _endless.add(_runs(task))
            task.add_done_callback(_note_its_end)
            warn(
                f"{_runs(task)} is still running after {_PATIENCE:.0f} s, and is taken for a "
                "background task. If it stores the session, await it in `add`."
            )
    return result


def _note_its_end(task: asyncio.Task[Any]) -> None:
    """One that ends by itself was only slow, so its like are waited for again."""
    if not task.cancelled():
        _endless.discard(_runs(task))


def _runs(task: asyncio.Task[Any]) -> str:
    return getattr(task.get_coro(), "__qualname__", "A task")


def construct(make: Callable[[], object]) -> Any:
    """What a class or a function makes. Some clients, as aiohttp's, need a running loop for it."""

    async def within_the_loop() -> object:
        return make()

    try:
        return call(make)
    except RuntimeError as error:
        if "no running event loop" not in str(error):
            raise
    return call(within_the_loop)


@cache
def _runner(thread: int) -> asyncio.Runner:
    """One loop serves all of a thread's calls, since an async client is bound to its first loop."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    atexit.register(runner.get_loop().close)
    return runner


@contextmanager
def _own_loop() -> Iterator[asyncio.Runner]:
    """Set aside any running loop, such as a kernel's, through asyncio's hooks for event loops.

    A worker thread would be out of reach of Ctrl-C, and of the caller's SQLite connections.
    """
    runner = _runner(threading.get_ident())
    with ExitStack() as restore:
        if outer := asyncio._get_running_loop():
            if task := asyncio.current_task():
                asyncio._leave_task(outer, task)
                restore.callback(asyncio._enter_task, outer, task)
            asyncio._set_running_loop(None)
            restore.callback(asyncio._set_running_loop, outer)
            restore.callback(asyncio.set_event_loop, outer)
        asyncio.set_event_loop(runner.get_loop())
        yield runner
