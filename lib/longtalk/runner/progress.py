"""What the terminal shows while notebooks run."""

import re
import shutil
import sys
import time

from longtalk.report.display import WARNING

LOG_EVERY = 30.0
"""Seconds between progress lines when the output is a log and not a terminal."""
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Progress:
    """One status line under the messages. papermill writes the kernel's stderr to it."""

    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        self._place = ""
        self._logged = time.monotonic()
        self._warned: set[str] = set()

    def say(self, message: str) -> None:
        """Print a line that stays."""
        print("\r\x1b[K" * self._terminal + message, flush=True)
        self._logged = time.monotonic()

    def at(self, place: str) -> None:
        """Show which cell is running."""
        self._place = place
        self._status(place)

    def write(self, text: str) -> None:
        """Pass on the kernel's latest progress bar and each new warning, and drop the rest."""
        for line in text.split("\n"):
            # tqdm redraws its bar after a carriage return, and a warning may follow straight on.
            bars, marked, warning = _ESCAPES.sub("", line).partition(WARNING)
            if "\r" in bars and (bar := bars.rpartition("\r")[2].strip()):
                self._status(f"{self._place}  {bar}")
            if marked and warning not in self._warned:
                self._warned.add(warning)
                self.say(f"  {WARNING}{warning}")

    def flush(self) -> None:
        sys.stdout.flush()

    def _status(self, text: str) -> None:
        if self._terminal:
            width = shutil.get_terminal_size().columns - 3
            print(f"\r\x1b[K  {text[:width]}", end="", flush=True)
        elif time.monotonic() - self._logged >= LOG_EVERY:
            self.say(f"  {text}")
