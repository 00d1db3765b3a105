"""Runs notebooks in batch: choose them, check their parameters, execute them, report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
