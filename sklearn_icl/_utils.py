"""Argument checks and row chunking, shared by every subpackage."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from sklearn.utils import check_random_state

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Count = TypeVar("Count", int, np.ndarray)


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def generator_at(state: dict[str, Any]) -> np.random.Generator:
    """Return a new generator whose bit generator has this state."""
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return a generator for anything that scikit-learn or NumPy takes as a seed."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, Integral):
        return np.random.default_rng(check_integer("random_state", random_state, 0))
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def from_tensor(values: Any) -> Any:
    """Turn a tensor, or those inside a list or an array of objects, into NumPy's types.

    NumPy cannot read a tensor that has a gradient, lies on a GPU or is of type bfloat16.
    """
    if isinstance(values, torch.Tensor):
        is_short = values.is_floating_point() and values.element_size() < 4
        return (values.float() if is_short else values).numpy(force=True)[()]
    if type(values) in (list, tuple):
        is_nested = any(
            issubclass(each, torch.Tensor | list | tuple) for each in set(map(type, values))
        )
        return type(values)(map(from_tensor, values)) if is_nested else values
    has_objects = type(values) is np.ndarray and values.dtype == object
    if has_objects and any(issubclass(each, torch.Tensor) for each in set(map(type, values.flat))):
        return np.frompyfunc(from_tensor, 1, 1)(values)
    return values


def is_missing(value: Any) -> bool:
    equal = value == value  # pandas' NA is the one value for which this is not a boolean
    return value is None or not isinstance(equal, bool | np.bool_) or not equal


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


def check_option(name: str, value: Any, options: tuple[Any, ...]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def row_chunks(n_rows: int, row_size: int, budget: int = 2**20) -> Iterator[slice]:
    """Cut rows into slices of about `budget` numbers, so that temporaries stay small."""
    step = max(1, budget // max(1, row_size))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def group_starts(groups: np.ndarray) -> np.ndarray:
    """Return the first row of each group, given the rows' sorted group numbers."""
    return np.flatnonzero(np.diff(groups, prepend=-1))


def ceil_divide(numerator: Count, denominator: int) -> Count:
    return (numerator + denominator - 1) // denominator


def spread_rows(n_rows: int, limit: int) -> np.ndarray:
    """Return at most `limit` row numbers, evenly spread."""
    return np.linspace(0, n_rows - 1, min(n_rows, limit)).round().astype(np.intp)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight a row, not all zero."""
    weights = np.asarray(
        1.0 if sample_weight is None else from_tensor(sample_weight), dtype=np.float64
    )
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise ValueError(
            f"Row {bad[0]} of sample_weight is {weights[bad[0]]}; weights must be finite and "
            "non-negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
    return weights


@contextmanager
def restored_on_failure(estimator: object) -> Iterator[None]:
    """Put the estimator's attributes back if the block fails, Ctrl-C included."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
