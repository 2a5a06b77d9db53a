"""Build, read and preprocess flattened prompts."""

from ._build import make_prompts, split_prompts
from ._examples import Examples, Pool, Slots, origin_of, some_examples
from ._infer import infer_layout
from ._labels import (
    check_classes,
    check_labels,
    check_present,
    encode_labels,
    group_numbers,
    name_slots,
)
from ._layout import (
    FLOAT32_LIMIT,
    MAX_CONTEXT,
    MAX_FEATURES,
    PromptLayout,
    as_tokens,
    check_finite,
    check_layout,
    check_layout_size,
    check_rows,
    check_stated_size,
    column_names,
    features_and_slots,
    find_fault,
    flatten,
    layout_at_width,
    missing_as_nan,
    n_columns_of,
    unflatten,
    width_error,
)
from ._preprocess import PromptPreprocessor

__all__ = ["PromptLayout", "PromptPreprocessor", "make_prompts", "split_prompts"]
