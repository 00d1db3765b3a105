"""What a result came from: for run.json, and so without any path or address."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from longtalk import files

_URL = re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"]*[^\s'\".,;:)]")
_FOLDERS = re.compile(r"(?<![^\s'\"(=\[])(?:~|[A-Za-z]:)?[/\\](?:[^\s/\\'\"]+[/\\])+")


def environment() -> dict[str, Any]:
    """The packages and the hardware."""
    torch = sys.modules.get("torch")
    gpus = range(torch.cuda.device_count() if torch and torch.cuda.is_initialized() else 0)
    return {
        "packages": {"python": platform.python_version(), **_packages()},
        "hardware": {
            "system": platform.system(),
            "processor": _processor(),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads() if torch else None,
            "gpus": [torch.cuda.get_device_name(gpu) for gpu in gpus] if torch else [],
        },
    }


@cache
def _packages() -> dict[str, str]:
    required = ["longtalk", *(metadata.requires("longtalk") or [])]
    names = (re.split(r"[^\w.-]", line)[0] for line in required if "extra" not in line)
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def commit() -> str | None:
    """The checkout's commit, with `-dirty` after it if anything but figures/ has changed."""
    root = files.checkout()
    if root is None or not (root / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout

    try:
        dirty = git("status", "--porcelain", "--", ".", ":(exclude)figures")
        return git("rev-parse", "HEAD").strip() + ("-dirty" if dirty else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def public(value: Any, given: Mapping[str, Any]) -> Any:
    """`value` with no addresses, and with each path cut to its base name.

    Paths are recognised by their shape, or by being among the parameters `given`, which also
    catches those that are relative or hold spaces.
    """
    known = [files.checkout(), files.cache_folder(), *files.corpus_folders(), Path.home()]
    paths = {str(path) for path in known if path}
    for text in filter(_is_path, _texts_in(dict(given))):
        paths |= {text, str(Path(text).expanduser().resolve())}
    longest_first = sorted((path for path in paths if Path(path).name), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])")

    def clean(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: clean(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [clean(inner) for inner in item]
        if not isinstance(item, str):
            return item
        # A stand-in root lets one rule drop the folders above and below a known path.
        text = pattern.sub(lambda m: f"/root/{Path(m[0]).name}", _URL.sub("(address)", item))
        return _FOLDERS.sub("", text)

    return clean(value)


def _texts_in(value: Any) -> Iterator[str]:
    """Each string in a value, however deep in its lists and dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _is_path(text: str) -> bool:
    # A model's id has a slash too, but is not on disk.
    return os.sep in text and (text.startswith((os.sep, "~/")) or os.path.exists(text))  # noqa: PTH110
