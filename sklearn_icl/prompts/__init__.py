"""Build, read and preprocess flattened prompts."""

from ._build import make_prompts, split_prompts
from ._examples import Examples as Examples, Slots as Slots
from ._infer import infer_layout as infer_layout
from ._labels import (
    check_classes as check_classes,
    check_labels as check_labels,
    check_present as check_present,
    encode_labels as encode_labels,
    name_slots as name_slots,
)
from ._layout import (
    MAX_FEATURES as MAX_FEATURES,
    PromptLayout,
    as_tokens as as_tokens,
    check_finite as check_finite,
    check_layout as check_layout,
    check_layout_size as check_layout_size,
    check_stated_size as check_stated_size,
    features_and_slots as features_and_slots,
    find_fault as find_fault,
    flatten as flatten,
    layout_at_width as layout_at_width,
    missing_as_nan as missing_as_nan,
    n_columns_of as n_columns_of,
    unflatten as unflatten,
    width_error as width_error,
)
from ._preprocess import PromptPreprocessor

__all__ = ["PromptLayout", "PromptPreprocessor", "make_prompts", "split_prompts"]
