"""Read a numeric target."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from .._core.inputs import from_tensor
from .columns import Column

_LARGEST = 1e150  # so that a square is still a number
_TO_NUMBERS = {
    "duration": 'Choose one, as in y / np.timedelta64(1, "h") for hours.',
    "date": 'Predict the time from a start instead, as in (y - start) / np.timedelta64(1, "D").',
}


def read_numbers(y: Any, n_rows: int | None = None) -> np.ndarray:
    """Return a float for each row. Unlike a feature, a target is never text, and never missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = from_tensor(y)
    y = np.ma.filled(y.astype(np.float64), np.nan) if np.ma.isMaskedArray(y) else y
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    column = Column.of("y", column_or_1d(values, warn=True))
    if n_rows not in (None, len(column.present)):
        raise ValueError(f"The table has {n_rows} rows but y has {len(column.present)} targets.")
    if not column.is_typed:
        is_text = np.array([isinstance(each, str | bytes) for each in column.levels[0]])
        if is_text.any():
            problem = "which is text. Convert y to numbers, or use a classifier for classes."
            raise column.error(is_text[column.levels[1]], problem)
    if (kind := column.kind()) in _TO_NUMBERS:
        raise ValueError(
            f"y holds {kind}s, whose unit a prediction would lose. {_TO_NUMBERS[kind]}"
        )
    targets = column.amounts("number")[:, 0]
    if (missing := np.isnan(targets)).any():
        raise column.error(missing, "a missing target (NaN). Give it one or drop the row.")
    if (huge := np.abs(targets) > _LARGEST).any():
        raise column.error(huge, f"beyond the limit of {_LARGEST:g}. Rescale y.")
    return targets
