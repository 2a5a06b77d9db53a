"""Experiments that measure exact risks, each with a Display.

Every function returns a plain table: a dict of equally long arrays, which ``pandas.DataFrame`` and
``polars.DataFrame`` accept.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
