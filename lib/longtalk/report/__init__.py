"""What a notebook shows and saves: `Run`, one style, a few plots, tables, and the HTML report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
