"""Build, read and preprocess flattened prompts."""

from ._build import make_prompts, split_prompts
from ._layout import PromptLayout
from ._preprocess import PromptPreprocessor

__all__ = ["PromptLayout", "PromptPreprocessor", "make_prompts", "split_prompts"]
