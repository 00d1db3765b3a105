"""From whatever a user gives as a condition to a `Condition`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Protocol, runtime_checkable

from longtalk.core.awaiting import call, construct
from longtalk.core.conditions import PLACEBO, Condition, name_of
from longtalk.core.plugins import import_named, note_used, require_unedited
from longtalk.core.ranking import Oracle, Ranked, Retriever
from longtalk.core.setup import Setup
from longtalk.core.stores import MemorySystem, PerConversationStore, SharedSystem, Store
from longtalk.errors import LongtalkError, unknown

# A bundled name is shorthand for an import path. It is made with what it takes of `_SETTINGS`.
_SETTINGS = ("lm", "language", "seed", "max_context", "layout", "cache")
CONDITIONS = {
    "none": "longtalk.core.conditions:Nothing",
    "history": "longtalk.core.conditions:History",
    "random": "longtalk.retrieval.baselines:Random",
    "recent": "longtalk.retrieval.baselines:Recent",
    "longest": "longtalk.retrieval.baselines:Longest",
    "bm25": "longtalk.retrieval.baselines:BM25",
    "bm25_content": "longtalk.retrieval.baselines:bm25_content",
    "dense": "longtalk.retrieval.dense:dense",
    "hybrid": "longtalk.retrieval.hybrid:Hybrid",
    "likelihood": "longtalk.retrieval.oracles:Likelihood",
    "bow_oracle": "longtalk.retrieval.oracles:BowOracle",
    "bertscore_oracle": "longtalk.retrieval.oracles:bertscore_oracle",
    "pi_oracle": "longtalk.retrieval.oracles:PIOracle",
    "shortlist_oracle": "longtalk.retrieval.oracles:ShortlistOracle",
    "evidence": "longtalk.retrieval.oracles:Evidence",
    "mem0": "longtalk.memory.mem0:mem0",
    "mem0_infer": "longtalk.memory.mem0:mem0_infer",
    "langgraph": "longtalk.memory.langgraph:LangGraph",
}
SYSTEM_FILE = "system.json"
Conditions = Iterable[object] | Mapping[str, object]
"""Names, paths, classes, instances or functions that make one; in a mapping, by their names."""


@runtime_checkable
class _Convertible(Protocol):
    def as_condition(self, setup: Setup) -> Condition: ...


_INSTANCES = (Condition, Retriever, Oracle, MemorySystem, _Convertible)


def resolve(conditions: Conditions, setup: Setup | None = None) -> dict[str, Condition]:
    """The conditions by name. A mapping gives each the name of its key."""
    if isinstance(conditions, str) or not isinstance(conditions, Iterable):
        raise LongtalkError(f"Conditions come in a list, such as ['bm25'], not as {conditions!r}.")
    setup, found = (setup or Setup()).completed(), dict[str, Condition]()
    named = (
        conditions.items() if isinstance(conditions, Mapping) else ((None, c) for c in conditions)
    )
    for name, given in named:
        condition = copy(as_condition(given, setup))
        condition.name = str(name or name_of(condition))
        if condition.name in found or condition.name.endswith(PLACEBO):
            raise LongtalkError(
                f"The name {condition.name!r} is taken. Give that condition another `name`, or "
                "give the conditions as a dict by name."
            )
        found[condition.name] = condition
    if not found:
        raise LongtalkError("The list of conditions is empty.")
    return found


def as_condition(given: Any, setup: Setup) -> Condition:
    """A name, a path, an instance, a class or a function that makes one, as a `Condition`."""
    if isinstance(given, str | Path):
        given = locate(str(given))
    check(given)
    # A user's code may be wrapped, as in a `partial` or in a condition that was resolved earlier.
    require_unedited(given, getattr(given, "func", None), *getattr(given, "__dict__", {}).values())
    if isinstance(given, type) or not isinstance(given, _INSTANCES):
        make = partial(given, setup=setup) if _takes_setup(given) else given
        if isinstance(given, type) and issubclass(given, Store | MemorySystem):
            return PerConversationStore(name_of(given), given, make)
        # A function shows what it is only by what it makes.
        try:
            made = construct(make)
        except LongtalkError:
            raise
        except Exception as error:  # It is the user's code, and may raise anything.
            # It fails in its turn, as a class does, so that the others are measured.
            return PerConversationStore(_own_name(given), Store, partial(_raise, error))
        require_unedited(made)
        if isinstance(made, Store | MemorySystem):
            call(getattr(made, "close", lambda: None))
            own_name = getattr(given, "__name__", "")
            function_names_it = own_name.isidentifier() and not hasattr(made, "name")
            name = own_name if function_names_it else name_of(made)
            return PerConversationStore(name, made, make)
        given = made if isinstance(made, _INSTANCES) else _refuse(made)
    if isinstance(given, Condition):
        return given
    if isinstance(given, _Convertible):
        return given.as_condition(setup)
    if isinstance(given, Retriever | Oracle):
        return Ranked(given)
    return SharedSystem(name_of(given), given)


def locate(name: str) -> Any:
    """What a name or a path stands for, without making it."""
    path = Path(name).expanduser()
    if name in CONDITIONS:
        make = import_named(CONDITIONS[name])
        return make if _takes_setup(make) else partial(_with_settings, make)
    if (path / SYSTEM_FILE).is_file():
        return partial(import_named("longtalk.memory.saved:load_system"), path)
    if (path / "modules.json").is_file():
        return partial(import_named("longtalk.retrieval.dense:trained"), path)
    if path.suffix == ".jsonl":
        recalls = import_named("longtalk.memory.recall_file:RecallFile")(path)
        note_used(name, path.read_bytes())
        return recalls
    if ":" in name:
        return import_named(name)
    trained = path.name in ("keynext", "proposed", "reference_ablation", "episode")
    if trained or path.is_dir() or (len(path.parts) > 1 and not path.suffix):
        cause = f"it has no {SYSTEM_FILE} or modules.json" if path.exists() else "it does not exist"
        raise LongtalkError(
            f"{name!r} is no trained system's or retriever's folder: {cause}. Notebooks 07 to 10 "
            "write those, under runs/<profile>/systems/ and retrievers/."
        )
    error = unknown("condition", name, CONDITIONS)
    raise LongtalkError(f"{error} Name your own as mine.py:Name or package.module:Name.")


def check(given: Any) -> None:
    """Refuse what can be seen to be no condition, before anything is made."""
    if isinstance(given, type):
        fits = issubclass(given, (Store, *_INSTANCES))
    elif isinstance(given, _INSTANCES):
        return
    elif isinstance(given, Store):
        raise LongtalkError(
            f"A store is made afresh for each conversation, so give the class {name_of(given)}, "
            "or a function that makes one, and not an instance."
        )
    else:
        fits = callable(given)
    if not fits:
        _refuse(given)
    try:
        inspect.signature(given).bind(**({"setup": None} if _takes_setup(given) else {}))
    except TypeError as error:
        name = _own_name(given)
        raise LongtalkError(f"{name} is made without arguments, but is {error}.") from error


def _raise(error: Exception) -> NoReturn:
    raise error


def _own_name(make: object) -> str:
    return getattr(make, "__name__", name_of(make))


def _takes_setup(make: Callable[..., object]) -> bool:
    return "setup" in inspect.signature(make).parameters


def _with_settings(make: Callable[..., object], setup: Setup) -> object:
    setup, taken = setup.completed(), inspect.signature(make).parameters.keys() & _SETTINGS
    return make(**{name: setup.model() if name == "lm" else getattr(setup, name) for name in taken})


def _refuse(given: object) -> NoReturn:
    raise LongtalkError(
        f"{given!r:.80} is no condition. Give a name, a store (add and search), a retriever "
        "(scores) or a memory system (remember and recall)."
    )
