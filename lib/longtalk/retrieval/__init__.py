"""Retrievers, which rank past turns by the context, and oracles, which also see the reply."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
