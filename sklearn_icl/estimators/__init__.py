"""The two classifiers of prompts. `_classifier.py` has their `fit`, which names its four steps."""

from ._report import ArchitectureReport

__all__ = ["ArchitectureReport"]
