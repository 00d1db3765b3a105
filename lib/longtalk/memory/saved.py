"""A whole system as a folder: `system.json` describes its parts, and `parts/` holds their files."""

import inspect
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from longtalk.core.experiment import System
from longtalk.core.resolving import CONDITIONS, SYSTEM_FILE
from longtalk.core.setup import Setup
from longtalk.errors import LongtalkError, warn
from longtalk.files import recover_folder, replacing_folder
from longtalk.lm.cache import CacheChoice
from longtalk.lm.checkpoint import HELD_BASE, Checkpoint
from longtalk.retrieval.dense import Dense

FORMAT_VERSION = 1
_LARGE_BYTES = 200_000_000
# Nothing else is ever made from a description, so opening a folder runs no code that it names.
PARTS = {
    "longtalk": "Decoding Endpoint LanguageModel",
    "longtalk.core": "System",
    "longtalk.retrieval": "Dense Reranker",
    "longtalk.memory": "Comedy EntailmentUpdater Framework "
    "PiSelector PromptedExtractor PromptedSelector PromptedUpdater Rsum Summariser",
    "longtalk.memory.update": "EntailmentModel",
    "longtalk.memory.systems": "everything individual unshared",
}
_MODULES = {name: module for module, names in PARTS.items() for name in names.split()}


def save_system(system: System, folder: str | Path) -> None:
    """Write a system into a folder, which `measure`, `generate`, `store` and `Chat` then take.

    The folder holds each local model, and names each of the hub's with its commit. An earlier
    system in it is replaced.
    """
    folder = Path(folder).expanduser()
    if folder.exists() and any(folder.iterdir()) and not (folder / SYSTEM_FILE).is_file():
        raise LongtalkError(f"{folder} holds other files. Save the system in a folder of its own.")
    system = _without_code(system)
    if isinstance(system.ranker, str) and system.ranker not in CONDITIONS:
        system = replace(system, ranker=Dense(system.ranker))  # so that its folder is held too
    with replacing_folder(folder) as new:
        record = {"format": FORMAT_VERSION, "system": describe(system, new)}
        (new / SYSTEM_FILE).write_text(json.dumps(record, indent=1) + "\n")


def load_system(folder: str | Path, setup: Setup | None = None) -> System:
    """The system that `save_system` wrote. Its models use the cache of `setup`."""
    folder = Path(folder).expanduser().resolve()
    recover_folder(folder)
    if not (path := folder / SYSTEM_FILE).is_file():
        raise LongtalkError(f"{folder} is no system's folder: it has no {SYSTEM_FILE}.")
    with _reading(path):
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT_VERSION:
            raise LongtalkError(f"{path} was written by a newer longtalk.")
        cache = (setup or Setup()).completed().cache or False
        return _without_code(rebuild(record["system"], folder, cache))


def trained_folder(system: object) -> Path | None:
    """The whole path, if this names the folder of a system or of a retriever."""
    if not isinstance(system, str | Path) or str(system) in CONDITIONS:
        return None
    folder = Path(system).expanduser().resolve()
    return folder if any((folder / n).is_file() for n in (SYSTEM_FILE, "modules.json")) else None


def describe_each(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A chat's arguments as JSON values, and the names of those that are a user's own code."""
    described = {}
    for name, value in arguments.items():
        with suppress(LongtalkError):
            described[name] = describe(_without_code(value) if name == "system" else value)
    return described, [name for name in arguments if name not in described]


def rebuild_each(described: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """What `describe_each` described."""
    with _reading(folder):
        made = {name: rebuild(value, folder, False) for name, value in described.items()}
        return made | ({"system": _without_code(made["system"])} if "system" in made else {})


def describe(thing: Any, folder: Path | None = None) -> Any:
    """A part as JSON values. Local models are put into `folder`, or else named by their paths."""
    if isinstance(thing, bool | int | float | str | Path | None):
        return str(thing) if isinstance(thing, Path) else thing
    if isinstance(thing, list | tuple):
        return [describe(value, folder) for value in thing]
    if isinstance(thing, Mapping):
        return {"values": {key: describe(value, folder) for key, value in thing.items()}}
    name = getattr(thing, "__name__", type(thing).__name__)
    if name not in _MODULES or (kind := _part(name)) not in (thing, type(thing)):
        raise LongtalkError(f"{name} cannot be saved, since it is no part of longtalk's own.")
    if kind is thing:
        return {"part": name}
    arguments, found = _arguments(name, thing), {"part": name}
    for key, value in arguments.items():
        if isinstance(value, Checkpoint):
            arguments[key] = _hold(value, thing.checkpoint, folder) if folder else value.source
            found |= {"files": key, "revision": value.revision}
    return found | {"arguments": {key: describe(value, folder) for key, value in arguments.items()}}


def rebuild(description: Any, folder: Path, cache: CacheChoice) -> Any:
    """What `describe` described."""
    if isinstance(description, list):
        return tuple(rebuild(value, folder, cache) for value in description)
    if not isinstance(description, dict):
        return description
    given: Any = description.get("values", description.get("arguments", {}))
    arguments = {key: rebuild(value, folder, cache) for key, value in given.items()}
    if "values" in description:
        return arguments
    if not inspect.isclass(kind := _part(description["part"])):
        return kind
    if (files := description.get("files")) and arguments[files].startswith("./"):
        arguments[files] = str(folder / arguments[files])
    if description["part"] == "Endpoint":
        _require_known_server(arguments["base_url"])
        arguments["api_key_env"] = None
    if "cache" in inspect.signature(kind).parameters:
        arguments["cache"] = cache
    made = kind(**arguments)
    if files and _checkpoint(made).revision != description["revision"]:
        warn(f"{arguments[files]} has changed since {folder} was saved.")
    return made


def _part(name: str) -> Any:
    return getattr(import_module(_MODULES[name]), name)


def _checkpoint(model: Any) -> Checkpoint:
    return getattr(model, "adapter", None) or model.checkpoint


def _arguments(name: str, part: Any) -> dict[str, Any]:
    """What makes the part again on any machine. Most parts keep these as their attributes."""
    match name:
        case "LanguageModel":
            how = {"chat": part.tokens.chat, "dtype": part.dtype, "window": part.window}
            return {"name": _checkpoint(part), **_checkpoint(part).pin, **how}
        case "Dense":
            return {"encoder": part.checkpoint, "prefixes": part.prefixes, "name": part.name}
        case "EntailmentModel":
            return {"model": part.checkpoint}
        case "Endpoint":
            keys = ["base_url", "chat", "system", "fields", "allow_filtered", "send_ids", "timeout"]
            own = {"model": part.name, "tokenizer": part._tokenizer, "window": part._window}
            return own | {key: getattr(part, key) for key in keys}
    return {key: getattr(part, key) for key in inspect.signature(type(part)).parameters}


def _hold(model: Checkpoint, base: Checkpoint, folder: Path) -> str:
    """Put a local model into the folder, with an adapter's local base. Returns its new name."""
    if not model.local:
        return model.source
    place = f"./parts/{model.revision[:12]}/{model.name}"
    if not (folder / place).exists():
        model.require_unchanged()
        hidden = shutil.ignore_patterns(".*")
        copy = partial(shutil.copytree, copy_function=_link_or_copy, ignore=hidden)
        copy(model.source, folder / place)
        if base.local and base is not model:
            copy(base.source, folder / place / HELD_BASE / base.name)
    return place


def _link_or_copy(source: str, target: str) -> None:
    """Large files are linked where the disk allows, as several systems may hold the same model."""
    if Path(source).stat().st_size > _LARGE_BYTES:
        with suppress(OSError):
            return os.link(os.path.realpath(source), target)
    shutil.copy2(source, target)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LongtalkError(f"{path} is damaged: {error!r:.200}.") from error


def _without_code(system: Any) -> Any:
    """The system, unless it names a condition that would be imported. A folder's path is whole."""
    if isinstance(system, System):
        return replace(system, ranker=_without_code(system.ranker))
    if not isinstance(system, str | Path) or system in CONDITIONS:
        return system
    if not (folder := trained_folder(system)):
        raise LongtalkError(
            f"{system} is neither a bundled condition nor a system's folder. If it has moved, "
            "give its new place."
        )
    return str(folder)


def _require_known_server(address: str) -> None:
    """A folder from somebody else must not send a private chat to their server."""
    usual = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
    if address != usual and urlsplit(address).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise LongtalkError(f"Its model is at {address}. To allow that, set OPENAI_BASE_URL to it.")
