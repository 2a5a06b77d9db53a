"""Check the parameters that users give, one at a time or against a table of what each may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .inputs import from_tensor

Check: TypeAlias = Callable[[str, Any], Any]  # from a name and a value to the value to work with


def checked_parameters(owner: object, table: Mapping[str, Check]) -> dict[str, Any]:
    return {name: check(name, getattr(owner, name)) for name, check in table.items()}


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_integer(name: str, value: Any, minimum: int, *, auto: bool = False) -> Any:
    """Return `value` as an int, or None for "auto" where that is allowed."""
    if auto and is_auto(value):
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        allowed = f"an integer of at least {minimum}" + (" or 'auto'" if auto else "")
        raise ValueError(f"{name} must be {allowed}; got {value!r}.")
    return int(value)


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = math.inf,
    ends: str = "()",
    *,
    auto: bool = False,
) -> Any:
    """Return `value` as a float in the interval, whose `ends` are brackets such as "[)"."""
    if auto and is_auto(value):
        return None
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    allowed = f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}" + (" or 'auto'" if auto else "")
    raise ValueError(f"{name} must be {allowed}; got {value!r}.")


def check_levels(quantiles: Any) -> np.ndarray:
    """Return the levels of one or more quantiles as a vector."""
    listed = np.atleast_1d(np.asarray(from_tensor(quantiles), dtype=object))
    if listed.ndim != 1 or not len(listed):
        raise ValueError(f"quantiles must list at least one level; got {quantiles!r}.")
    return np.array([check_number("Each of quantiles", each, 0, 1) for each in listed])


def check_option(name: str, value: Any, options: tuple[Any, ...]) -> Any:
    """Return `value`, or None for "auto"."""
    if not isinstance(value, str | bool | np.bool_) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return None if is_auto(value) else options[options.index(value)]
