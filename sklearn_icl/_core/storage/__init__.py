"""Store estimators in files that run no code when opened, and in pickles that outlive releases."""

import sys

from ..._legacy.moved import MovedModules, _blank
from .models import load, save
from .names import _named

__all__ = ["_blank", "_named", "load", "save"]

sys.meta_path.append(MovedModules())
