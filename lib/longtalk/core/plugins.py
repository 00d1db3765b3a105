"""From a name to the code that it stands for. A bundled name is shorthand for an import path."""

import hashlib
import inspect
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from longtalk.core.edits import forget_edited, modules_behind, source_of
from longtalk.dialogue import one_line
from longtalk.errors import LongtalkError, unknown
from longtalk.usage import announce

CONDITIONS = {
    "none": "longtalk.core.conditions:Nothing",
    "history": "longtalk.core.conditions:History",
    "random": "longtalk.retrieval.baselines:random",
    "recent": "longtalk.retrieval.baselines:Recent",
    "longest": "longtalk.retrieval.baselines:Longest",
    "bm25": "longtalk.retrieval.lexical:bm25",
    "bm25_content": "longtalk.retrieval.lexical:bm25_content",
    "dense": "longtalk.retrieval.dense:dense",
    "hybrid": "longtalk.retrieval.hybrid:hybrid",
    "likelihood": "longtalk.retrieval.likelihood:likelihood",
    "bow_oracle": "longtalk.retrieval.oracles:bow_oracle",
    "bertscore_oracle": "longtalk.retrieval.oracles:bertscore_oracle",
    "pi_oracle": "longtalk.retrieval.oracles:pi_oracle",
    "shortlist_oracle": "longtalk.retrieval.shortlist:shortlist_oracle",
    "evidence": "longtalk.retrieval.evidence:Evidence",
    "mem0": "longtalk.memory.stores.mem0_store:Mem0",
    "mem0_infer": "longtalk.memory.stores.mem0_store:Mem0Infer",
    "langgraph": "longtalk.memory.stores.langgraph_store:LangGraph",
}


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
    announce("plugins", {"name": name, "sha256": _sha256(content)})


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _import(module: str) -> ModuleType:
    # JupyterLab looks in the working directory, so a batch run does too.
    _look_in(Path.cwd())
    if not module.startswith("longtalk.") and (spec := find_spec(module)) and spec.has_location:
        forget_edited(module, Path(str(spec.origin)).read_bytes())
    return import_module(module)


def _run_file(path: Path) -> ModuleType:
    """Each version of a file is a module of its own, so an edit takes effect without a restart."""
    path = path.expanduser().resolve()
    if not path.is_file():
        raise LongtalkError(f"There is no file {path.name} in {path.parent}.")
    source = path.read_bytes()
    name = f"{path.stem.replace('.', '_')}_{_sha256(bytes(path) + source)[:12]}"
    forget_edited(name, source)
    if name not in sys.modules:
        _look_in(path.parent)
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _look_in(folder: Path) -> None:
    """Last on the path, so that nothing there hides an installed package."""
    if os.fspath(folder) not in sys.path:
        sys.path.append(os.fspath(folder))
