"""Warnings that point at the user's line, however deep in the package they arise."""

import sys
import traceback
import warnings

# A pipeline or a search stands between the user and the package, and so do some decorators.
_NOT_THE_USERS = ("sklearn_icl", "sklearn", "joblib", "contextlib", "functools")


def warn(message: str) -> None:
    level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS:
            break
        level += 1
    warnings.warn(message, stacklevel=level)
