"""A package's names, each imported when it is first used.

So scoring with BM25 loads no other retriever, and `import longtalk` neither pandas nor torch.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_ELSEWHERE = {
    "longtalk.lm.build_prompt": "longtalk.core.prompts",
    "longtalk.corpora.share": "longtalk.corpora.formats",
    "longtalk.corpora.gapchat": "longtalk.corpora.formats",
    "longtalk.corpora.real_persona_chat": "longtalk.corpora.formats",
    "longtalk.corpora.screenplay": "longtalk.corpora.formats",
}


def exports(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """The package's `__getattr__` and `__all__`. `homes` lists the names in each of its modules."""
    own = {name: f"{package}.{home}" for home, names in homes.items() for name in names.split()}

    def find(name: str) -> Any:
        if home := own.get(name) or _ELSEWHERE.get(f"{package}.{name}"):
            return getattr(__import__(home, fromlist=[name]), name)
        if name.isidentifier() and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, sorted(own)
