"""Memory systems: adapters for real stores, and Kim et al.'s EPISODE with its baselines."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
