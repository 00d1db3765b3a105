"""The one experiment that every analysis runs. Read `experiment.py` first.

items x conditions (each with its placebo) -> recalled text -> prompt -> score -> rows -> compare
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
