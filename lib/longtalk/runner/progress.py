"""What the terminal shows while notebooks run."""

import io
import re
import shutil
import sys
import time
from typing import ClassVar

from longtalk.errors import WARNING

LOG_EVERY = 30.0
"""Seconds between progress lines when the output is a log and not a terminal."""
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def say(message: str) -> None:
    """Print a line that stays."""
    print("\r\x1b[K" * sys.stdout.isatty() + message + "\n", end="", flush=True)


class Progress(io.TextIOBase):
    """A notebook's part of the status line. papermill writes the kernel's stderr to it."""

    running: ClassVar[dict[str, str]] = {}

    def __init__(self, notebook: str, warned: set[str]) -> None:
        self._notebook, self._warned = notebook, warned
        self._place, self._logged = "", time.monotonic()

    def at(self, place: str, bar: str = "") -> None:
        """Show which cell is running."""
        self._place = place
        self.running[self._notebook] = status = f"  {self._notebook} {place}  {bar}".rstrip()
        if sys.stdout.isatty():
            parts = list(self.running.values())
            width = (shutil.get_terminal_size().columns - 1) // len(parts)
            print("\r\x1b[K" + "".join(part[:width] for part in parts), end="", flush=True)
        elif time.monotonic() - self._logged >= LOG_EVERY:
            self._logged = time.monotonic()
            say(status)

    def write(self, text: str) -> int:
        """Pass on the kernel's latest progress bar and each new warning, and drop the rest."""
        for line in text.split("\n"):
            # tqdm redraws its bar after a carriage return, and a warning may follow straight on.
            bars, marked, warning = _ESCAPES.sub("", line).partition(WARNING)
            if "\r" in bars and (bar := bars.rpartition("\r")[2].strip()):
                self.at(self._place, bar)
            if marked and warning not in self._warned:
                self._warned.add(warning)
                say(f"  {self._notebook}: {WARNING}{warning}")
        return len(text)
