"""Language models and endpoints, behind the result cache. Importing this does not import torch."""

from importlib import import_module

import lazy_loader

_own, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    # It is offered beside the models that it serves, but is built on the experiment's tasks.
    if name == "build_prompt":
        return import_module("longtalk.core.prompts").build_prompt
    return _own(name)
