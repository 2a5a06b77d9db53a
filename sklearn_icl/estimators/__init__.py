"""The two classifiers of prompts. `_classifier.py` has their `fit`, and its four steps."""

from ._report import ArchitectureReport

__all__ = ["ArchitectureReport"]
