"""Where things lie on disk, in a checkout and when installed; how they are read and replaced."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import yaml
from filelock import FileLock

_PACKAGE = Path(__file__).resolve().parent


def checkout() -> Path | None:
    """The repository's root, or None when longtalk was installed from a wheel."""
    root = _PACKAGE.parents[1]
    return root if _PACKAGE.parent.name == "lib" and (root / "notebooks").is_dir() else None


def bundled(name: str) -> Path:
    """A file or folder that ships with the project, by its path in the repository."""
    return (checkout() or _PACKAGE / "bundled") / name


def cache_folder() -> Path:
    """The folder that LONGTALK_CACHE names, or else the user's usual one for caches."""
    chosen = os.environ.get("LONGTALK_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("longtalk")


def corpus_folders() -> list[Path]:
    """Where named corpora are looked for, in order. Downloads go to the last."""
    root, chosen = checkout(), os.environ.get("LONGTALK_DATA")
    own = root / "data" / "raw" if root else cache_folder() / "corpora"
    return [Path(chosen).expanduser(), own] if chosen else [own]


class UniqueKeyLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a key that is given twice, whose first value PyYAML would silently drop."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        first = dict[str, yaml.Node]()
        for key, _ in node.value:
            if isinstance(key.value, str) and first.setdefault(key.value, key) is not key:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice.")
        return super().construct_mapping(node, deep)


def replace_text(path: Path, text: str) -> None:
    replace_bytes(path, text.encode())


def replace_bytes(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """An empty folder that takes `folder`'s place once filled, so that it never mixes two runs."""
    new, old = _stand_ins(folder)
    with _lock(folder):
        recover_folder(folder)
        _clear(folder)
        new.mkdir(parents=True)
        try:
            yield new
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            recover_folder(folder)
            _clear(folder)


def recover_folder(folder: Path) -> None:
    """Finish a replacement that was stopped between its two renames."""
    new, old = _stand_ins(folder)
    with _lock(folder):
        # Either one alone may be half written or half deleted; together, both are whole.
        if new.exists() and old.exists() and not folder.exists():
            new.rename(folder)


def _lock(folder: Path) -> FileLock:
    """Makes two runs take turns at a folder. It lies elsewhere, since figures are published."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir(), f".longtalk-{name}.lock"), is_singleton=True)


def _stand_ins(folder: Path) -> tuple[Path, Path]:
    return folder.with_name(f".{folder.name}.new"), folder.with_name(f".{folder.name}.old")


def _clear(folder: Path) -> None:
    for leftover in reversed(_stand_ins(folder)):
        shutil.rmtree(leftover, ignore_errors=True)
