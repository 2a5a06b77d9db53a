"""Warnings that point at the user's line, however deep in the package they arise."""

import sys
import traceback
import warnings
from typing import Any

from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

# A pipeline or a search stands between the user and the package, and so do some decorators.
_NOT_THE_USERS = ("sklearn_icl", "sklearn", "joblib", "contextlib", "functools")


def warn(message: str) -> None:
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS:
            break
        level += 1
    warnings.warn(message, stacklevel=level)


def warn_of_other_index(X: Any, other: Any, name: str) -> None:
    """Rows are paired by position, which is wrong if pandas' labels say that one was reordered."""
    if not all(is_pandas_dataframe(each) or is_pandas_series(each) for each in (X, other)):
        return
    if len(X) == len(other) and not X.index.equals(other.index) and X.index.isin(other.index).all():
        warn(
            f"The index of {name} has the table's labels in another order. Rows are paired by "
            "position: reindex it if they should be paired by label, or else pass an array."
        )
