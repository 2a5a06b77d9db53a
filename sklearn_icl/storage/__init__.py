"""Store estimators in files that run no code when opened."""

from ._models import load, save

__all__ = ["load", "save"]
