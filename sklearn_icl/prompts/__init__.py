"""Build, read and preprocess flattened prompts."""

from ._layout import PromptLayout

__all__ = ["PromptLayout"]
