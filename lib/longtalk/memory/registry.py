"""Memory systems by name."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from longtalk.core import resolving
from longtalk.core.plugins import CONDITIONS
from longtalk.core.stores import MemorySystem, PerConversationStore, SharedSystem
from longtalk.errors import LongtalkError, unknown
from longtalk.memory.extract import Extractor
from longtalk.memory.framework import Framework, individual, unshared
from longtalk.memory.selectors import Selector
from longtalk.memory.summaries import Comedy, Rsum, Summariser
from longtalk.memory.update import Updater


class Parts(Protocol):
    """What a system that is made by name may draw on."""

    @property
    def extractor(self) -> Extractor: ...
    @property
    def selector(self) -> Selector: ...
    @property
    def updater(self) -> Updater: ...
    @property
    def summariser(self) -> Summariser: ...
    @property
    def filling_selector(self) -> Selector: ...
    @property
    def pi_selector(self) -> Selector: ...
    @property
    def checked_extractor(self) -> Extractor: ...
    @property
    def tuned_updater(self) -> Updater: ...


SYSTEMS: dict[str, Callable[[Parts], MemorySystem]] = {
    "episode": lambda p: Framework(p.extractor, p.selector, p.updater),
    "no_shared": lambda p: Framework(p.extractor, p.selector, p.updater, unshared, "no_shared"),
    "individual": lambda p: Framework(p.extractor, p.selector, p.updater, individual, "individual"),
    "accumulation": lambda p: Framework(p.extractor, p.selector, None, name="accumulation"),
    "comedy": lambda p: Comedy(p.summariser),
    "rsum": lambda p: Rsum(p.summariser),
    # Each of these is the one before it with one more change to the paper's recipe.
    "episode_filled": lambda p: Framework(
        p.extractor, p.filling_selector, p.updater, name="episode_filled"
    ),
    "episode_pi": lambda p: Framework(p.extractor, p.pi_selector, p.updater, name="episode_pi"),
    "episode_dated": lambda p: Framework(
        p.extractor, p.pi_selector, p.updater, name="episode_dated", dated=True
    ),
    "episode_checked": lambda p: Framework(
        p.checked_extractor, p.pi_selector, p.updater, name="episode_checked", dated=True
    ),
    "episode_tuned": lambda p: Framework(
        p.checked_extractor, p.pi_selector, p.tuned_updater, name="episode_tuned", dated=True
    ),
}


def resolve(systems: Iterable[Any], parts: Parts | None = None) -> dict[str, Any]:
    """Memory systems and stores, by the name that their condition gets.

    The names in `SYSTEMS` are made from `parts`. Anything else is as in `measure`.
    """
    if isinstance(systems, str) or not isinstance(systems, Iterable):
        raise LongtalkError(f"Memory systems come in a list, not as {systems!r}.")
    made = [_from_parts(system, parts) for system in systems]
    found: dict[str, Any] = {}
    for name, condition in resolving.resolve(made).items() if made else ():
        if not isinstance(condition, SharedSystem | PerConversationStore):
            raise LongtalkError(f"{name} is no memory system or store.")
        found[name] = condition.system if isinstance(condition, SharedSystem) else condition
    return found


def _from_parts(system: Any, parts: Parts | None) -> Any:
    if not isinstance(system, str):
        return system
    if system not in SYSTEMS:
        if system.isidentifier() and system not in CONDITIONS:
            raise unknown("memory system", system, SYSTEMS)
        return system
    if parts is None:
        raise LongtalkError(f"{system!r} needs modules: use `Modules.systems` to make it.")
    return SYSTEMS[system](parts)
