"""Real processes to kill, and to deny room on the disk."""

import gc
import io
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout

KILLED = -signal.SIGKILL
PATIENCE = 120


class Child:
    """Calls a function in a forked process, which has nothing to import."""

    def __init__(self, function, *arguments, method="fork"):
        context = multiprocessing.get_context(method)
        self._answers, end = context.Pipe(duplex=False)
        self.process = context.Process(target=_answer, args=(end, function, arguments), daemon=True)
        self.process.start()
        end.close()

    def result(self):
        """What it returned or raised; or if a signal ended it, that signal's negative."""
        try:
            assert self._answers.poll(PATIENCE)
            return self._answers.recv()
        except EOFError:
            self.process.join()
            return self.process.exitcode
        finally:
            self.process.kill()
            self.process.join()


def _answer(pipe, function, arguments):
    gc.freeze()  # a collection would copy all of the parent's memory
    try:
        pipe.send(function(*arguments))
    except Exception as error:
        traceback.print_exc()
        pipe.send(error)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_before(chosen):
    """Be killed at the first audit event, such as `os.rename`, that `chosen` accepts."""
    sys.addaudithook(lambda event, details: chosen(event, details) and die())


@contextmanager
def full_disk(room):
    """Within it, a write fails where it would take a file beyond `room` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        # pytest captures output in files, which the limit would cover too.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
