"""Check the X and y that a classifier of prompts is given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.inputs import FLOAT32_LIMIT, check_finite, check_index, missing_as_nan, n_columns_of
from .._core.parameters import is_auto
from ..prompts._examples import some_examples
from ..prompts._labels import check_classes, check_labels
from ..prompts._layout import (
    PromptLayout,
    check_layout,
    check_layout_size,
    check_stated_size,
    layout_at_width,
    width_error,
)
from ._data.slots import TABLE_ADVICE


def check_data(model: Any, X: Any, y: Any, *, reset: bool) -> tuple[np.ndarray, np.ndarray]:
    if reset:
        check_size(model, n_columns_of(X), model.n_context)
    check_index(X, y, "y")
    prompts, labels = check_prompts(model, X, reset=reset), check_labels(y)
    check_consistent_length(prompts, labels)
    return prompts, labels


def check_size(model: Any, n_columns: int | None, n_context: Any) -> None:
    n_classes = None if model.classes is None else len(check_classes(model.classes))
    check_stated_size(n_columns, None if is_auto(n_context) else n_context, n_classes)


def check_queries(model: Any, X: ArrayLike) -> tuple[np.ndarray, PromptLayout]:
    """Return prompts of any length that the network can read, and their layout."""
    check_is_fitted(model)
    layout, n_columns, name = model.layout_, n_columns_of(X), type(model).__name__
    if n_columns is None or n_columns == layout.n_columns or not layout.n_context:
        prompts = check_prompts(model, X, reset=False)
    else:
        layout = layout_at_width(layout, n_columns, name)
        check_layout_size(layout)
        if not model._fit.can_read(layout.n_context):
            raise _width_error(model, n_columns, "Its network cannot read other lengths.")
        prompts = check_array(missing_as_nan(X), dtype="numeric", ensure_all_finite=False)
        prompts = _finite(prompts)
    check_layout(prompts, layout)
    model._fit.check(some_examples(prompts, layout))
    return prompts, layout


def check_prompts(model: Any, X: ArrayLike, *, reset: bool) -> np.ndarray:
    n_columns = n_columns_of(X)
    if not reset and model.layout_.n_context and n_columns not in (None, model.n_features_in_):
        raise _width_error(model, n_columns, "Only prediction and warm starts take other lengths.")
    try:
        prompts = validate_data(
            model, missing_as_nan(X), reset=reset, dtype="numeric", ensure_all_finite=False
        )
        return _finite(prompts)
    except (TypeError, ValueError) as error:
        if reset:
            error.add_note(f"{type(model).__name__} takes prompts of numbers. {TABLE_ADVICE}")
        raise


def _width_error(model: Any, n_columns: Any, cause: str) -> ValueError:
    remedy = f"Pad shorter contexts with make_prompts(..., n_context={model.layout_.n_context})."
    return width_error(model.layout_, n_columns, type(model).__name__, f"{cause} {remedy}")


def _finite(prompts: np.ndarray) -> np.ndarray:
    if prompts.dtype == object:  # a nested list with None in it
        prompts = prompts.astype(np.float64)
    check_finite(prompts, limit=FLOAT32_LIMIT)
    return prompts
