"""A user's code, found by its name, and as its files are now.

This is plumbing, which no result depends on. Python keeps the code that it first imported, so
files that have changed since are loaded again or refused.
"""

import inspect
import os
import re
import struct
import sys
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, unknown
from longtalk.usage import announce

_first_read: WeakKeyDictionary[ModuleType, tuple[object, bytes | None]] = WeakKeyDictionary()
"""Each module's spec, which a reload replaces, and its source; None if that was already lost."""
_folders: list[str] = []
"""Those that were added to Python's path, the latest first."""


def import_named(path: str) -> Any:
    """What `mine.py:Name` or `package.module:Name` stands for, as its files are now."""
    place, _, name = path.rpartition(":")
    try:
        module = _run_file(Path(place)) if place.endswith(".py") else _import(place)
    except LongtalkError:
        raise
    except (Exception, SystemExit) as error:  # It is the user's code, and may raise anything.
        cause = one_line(f"{type(error).__name__}: {error}")
        raise LongtalkError(f"{path} cannot be loaded. {cause}") from error
    if not hasattr(module, name):
        raise unknown(f"name in {place}:", name, (n for n in vars(module) if n[0] != "_"))
    thing = getattr(module, name)
    if not place.startswith("longtalk."):
        # An installed package often gathers names that its modules define, so both files count.
        modules = [module, inspect.getmodule(thing), *modules_behind(module)]
        note_used(path, b"".join(map(source_of, dict.fromkeys(modules))))
    return thing


def note_used(name: str, content: bytes) -> None:
    """Give the digest of a user's files to the run's record."""
    announce("plugins", {"name": name, "sha256": sha256(content).hexdigest()})


def _import(module: str) -> ModuleType:
    # JupyterLab looks in the working directory, so a batch run does too.
    _look_in(Path.cwd())
    if not module.startswith("longtalk.") and (spec := find_spec(module)) and spec.has_location:
        _forget_edited(module, Path(str(spec.origin)).read_bytes())
    return import_module(module)


def _run_file(path: Path) -> ModuleType:
    """A file is run again each time, since it may read other files as it is imported."""
    path = path.expanduser().resolve()
    if not path.is_file():
        raise LongtalkError(f"There is no file {path.name} in {path.parent}.")
    source = path.read_bytes()
    # Each version is a module of its own, so what an earlier one made is known to be stale.
    name = f"{path.stem.replace('.', '_')}_{sha256(bytes(path) + source).hexdigest()[:12]}"
    _forget_edited(name, source)
    _look_in(path.parent)
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    return module


def _look_in(folder: Path) -> None:
    """After installed packages, so that it hides none, but before earlier plug-ins' folders."""
    if (place := os.fspath(folder)) in _folders or place not in sys.path:
        _folders[:] = dict.fromkeys([place, *_folders])
        sys.path[:] = [entry for entry in sys.path if entry not in _folders] + _folders


def modules_behind(*things: object) -> list[ModuleType]:
    """The user's loaded modules that define these things, and all that their sources mention."""
    return _reached({name.partition(".")[0] for thing in things for name in _homes(thing)})


def _forget_edited(name: str, source: bytes) -> None:
    """Before a module is loaded: if any code behind it was edited, have all of it run again."""
    behind = _reached({name.partition(".")[0], *_words(source)})
    for module in behind if any(map(_is_edited, behind)) else ():
        sys.modules.pop(module.__name__, None)
        # Bytecode is dated to the second, and so may pass for that of a quick edit.
        if compiled := getattr(module, "__cached__", None):
            Path(compiled).unlink(missing_ok=True)


def require_unedited(*things: object) -> None:
    """Refuse classes, functions and instances whose code is no longer what their files hold."""
    stale = [module for module in modules_behind(*things) if _is_edited(module)]
    for kind in (thing if isinstance(thing, type) else type(thing) for thing in things):
        home = sys.modules.get(kind.__module__)
        latest = getattr(home, kind.__qualname__, kind)
        imported = home and home.__spec__ and _is_users(home)  # not a file that `_run_file` ran
        if home and imported and latest is not kind and repr(latest) == repr(kind):
            stale.append(home)  # It was imported again, and this class is from before.
    if stale:
        raise LongtalkError(
            f"{stale[0].__file__} has changed since it was imported. Restart Python, or name the "
            "condition as 'mine.py:Name' in each call, which loads it again after an edit."
        )


def source_of(module: object) -> bytes:
    """What a module's file holds now; empty if it has none."""
    path = Path(getattr(module, "__file__", None) or "")
    return path.read_bytes() if path.is_file() else b""


def _reached(packages: set[str]) -> list[ModuleType]:
    names = sorted(name for name in list(sys.modules) if name.partition(".")[0] in packages)
    found = [sys.modules[name] for name in names if _is_users(sys.modules[name])]
    more = packages.union(*(_words(_imported_source(m) or source_of(m)) for m in found))
    return found if more == packages else _reached(more)


def _is_users(module: object) -> bool:
    attributes = vars(module) if type(module) is ModuleType else {}
    file, package = str(attributes.get("__file__")), attributes.get("__name__", "").split(".")[0]
    installed = "-packages" in file or package in sys.stdlib_module_names
    return file.endswith(".py") and not installed and package not in ("longtalk", "__main__")


def _homes(thing: object) -> Iterator[str]:
    """The modules that define a thing. For code in a notebook, those of the names that it uses."""
    kind = thing if isinstance(thing, type) else type(thing)
    for part in (thing, *kind.__mro__):
        yield (home := _home(part))
        if home == "__main__":
            members = vars(part).values() if isinstance(part, type) else [part]
            for function in filter(inspect.isfunction, members):
                yield from (_home(function.__globals__.get(n)) for n in _names(function.__code__))


def _home(thing: object) -> str:
    return thing.__name__ if inspect.ismodule(thing) else str(getattr(thing, "__module__", ""))


def _names(code: CodeType) -> list[str]:
    inner = filter(inspect.iscode, code.co_consts)
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]


@lru_cache(maxsize=1000)
def _words(source: bytes) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source.decode(errors="replace")))


def _is_edited(module: ModuleType) -> bool:
    return _imported_source(module) != source_of(module)


def _imported_source(module: ModuleType) -> bytes | None:
    if module not in _first_read or _first_read[module][0] is not module.__spec__:
        source = None if _is_newer_than_bytecode(module) else source_of(module)
        _first_read[module] = module.__spec__, source
    return _first_read[module][1]


def _is_newer_than_bytecode(module: ModuleType) -> bool:
    """An import notes its source's time in the bytecode, which shows an edit before we looked."""
    if type(module.__loader__) is not SourceFileLoader or sys.dont_write_bytecode:
        return False
    compiled, file = Path(getattr(module, "__cached__", None) or ""), Path(str(module.__file__))
    if not (compiled.is_file() and file.is_file() and os.access(compiled.parent, os.W_OK)):
        return False
    by_hash, *stamp = struct.unpack_from("<4xIII", compiled.read_bytes())
    return not by_hash and stamp != [int(file.stat().st_mtime), file.stat().st_size]
