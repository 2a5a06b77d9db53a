"""What several tags would work out alike is worked out once."""

from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def once(shared: dict[Any, Any] | None, key: Any, compute: Callable[[], _Result]) -> _Result:
    """Without a dict, nothing is kept."""
    if shared is None:
        return compute()
    if key not in shared:
        shared[key] = compute()
    return shared[key]
