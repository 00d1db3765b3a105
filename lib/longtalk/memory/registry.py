"""Memory systems by name."""

from collections.abc import Callable, Iterable
from typing import Protocol

from longtalk.errors import LongtalkError, unknown
from longtalk.evaluation import PLACEBO
from longtalk.memory.extract import Extractor
from longtalk.memory.framework import Framework, individual, unshared
from longtalk.memory.selectors import Selector
from longtalk.memory.summaries import Comedy, Rsum, Summariser
from longtalk.memory.system import MemorySystem
from longtalk.memory.update import Updater
from longtalk.retrieval.base import name_of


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


SYSTEMS: dict[str, Callable[[Parts], MemorySystem]] = {
    "episode": lambda p: Framework(p.extractor, p.selector, p.updater),
    "no_shared": lambda p: Framework(p.extractor, p.selector, p.updater, unshared, "no_shared"),
    "individual": lambda p: Framework(p.extractor, p.selector, p.updater, individual, "individual"),
    "accumulation": lambda p: Framework(p.extractor, p.selector, None, name="accumulation"),
    "comedy": lambda p: Comedy(p.summariser),
    "rsum": lambda p: Rsum(p.summariser),
}


def resolve(
    systems: Iterable[str | MemorySystem], parts: Parts | None = None
) -> dict[str, MemorySystem]:
    """Names and users' own objects, by the name that their condition gets."""
    if isinstance(systems, str | MemorySystem):
        raise LongtalkError(f"Memory systems come in a list, not as {systems!r}.")
    found: dict[str, MemorySystem] = {}
    for system in systems:
        if isinstance(system, str):
            if system not in SYSTEMS:
                raise unknown("memory system", system, SYSTEMS)
            if parts is None:
                raise LongtalkError(f"{system!r} needs modules: use `Modules.systems` to make it.")
            system = SYSTEMS[system](parts)
        if isinstance(system, type) or not isinstance(system, MemorySystem):
            raise LongtalkError(
                f"{system!r} is no memory system: give a name, or an instance of a class with "
                "remember(memory, session) and recall(memory, context, speaker)."
            )
        name = name_of(system)
        if name in found or name.endswith(PLACEBO):
            raise LongtalkError(f"The name {name!r} is taken. Give the system another `name`.")
        found[name] = system
    return found
