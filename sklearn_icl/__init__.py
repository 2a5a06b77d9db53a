"""In-context learning as scikit-learn estimators."""

import sys

import lazy_loader

from ._core.class_names import _named as _named  # pickles call these two
from ._legacy.moved import MovedModules
from ._legacy.moved import _blank as _blank

# Each name in `__init__.pyi` is imported on first use, so torch loads only where it is needed.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("estimators", "metrics", "nn", "prompts")]

sys.meta_path.append(MovedModules())
