"""Warnings about feature columns that can be read, but probably not as they were meant."""

import warnings
from typing import Any

import numpy as np

from .columns import Column
from .values import category_key

_MIN_ROWS_TO_SUSPECT = 30
_UNSEEN_SHARE = 0.2


def warn_of_merges(column: Column, keys: list[str]) -> None:
    spellings: dict[str, set[str]] = {}
    for value in column.levels[0] if len(keys) < len(column.levels[0]) else []:
        if isinstance(value, str):
            spellings.setdefault(category_key(value), set()).add(" ".join(value.split()))
    merged = [sorted(each) for key, each in spellings.items() if key and len(each) > 1]
    if merged:
        warnings.warn(
            f"In column {column.name!r}, {merged[0]} are read as one category. Rename them if they "
            "are different.",
            stacklevel=2,
        )


def warn_of_leaks(name: str, codes: np.ndarray, labels: np.ndarray, could_be_id: bool) -> None:
    n_levels = codes.max() + 1
    if len(codes) < _MIN_ROWS_TO_SUSPECT:
        return
    label_of = np.empty(n_levels, dtype=labels.dtype)
    label_of[codes] = labels
    if could_be_id and n_levels == len(codes):
        problem = "looks like a row id: no value repeats"
    elif n_levels <= len(codes) / 5 and labels.any() and (label_of[codes] == labels).all():
        problem = "gives the label away: each of its values always has the same label"
    else:
        return
    warnings.warn(f"Column {name!r} {problem}. Drop it unless it is a real feature.", stacklevel=2)


def warn_of_stray_text(column: Column) -> None:
    texts = sorted({each for each in column.meanings if isinstance(each, str)})
    n_numbers = len({each for each in column.meanings if isinstance(each, float)})
    if not column.declared_categorical and 0 < 2 * len(texts) < n_numbers:
        warnings.warn(
            f"Column {column.name!r} has {texts[0]!r} among numbers, so it is read as categories. "
            "Correct the text, or confirm with a categorical dtype.",
            stacklevel=2,
        )


def warn_of_unseen(encoder: dict[str, Any], keys: list[str], codes: np.ndarray) -> None:
    """A few new categories are normal. Many suggest that the column is coded differently."""
    known = {"", *encoder["keys"]}
    unseen = np.array([key not in known for key in keys])
    if "class_rates" in encoder:  # among many categories, new ones are common
        suspect = unseen.sum() >= 5 and unseen.sum() == len(set(keys) - {""})
    else:
        suspect = unseen[codes].mean() > _UNSEEN_SHARE
    if suspect:
        warnings.warn(
            f"Column {encoder['name']!r} has values that fit never saw, such as "
            f"{keys[unseen.argmax()]!r}; fit had {encoder['keys'][:5]}. Is it coded differently?",
            stacklevel=2,
        )


def warn_of_other_units(encoder: dict[str, Any], encoded: np.ndarray) -> None:
    """Context rows that skipped a pipeline's earlier steps lie far from all that fit saw."""
    if encoder["kind"] != "number" or "range" not in encoder:
        return
    low, high = encoder["range"]
    distance = np.abs(encoded[:, 0] - (low + high) / 2)
    if high > low and (distance > 1.5 * (high - low)).mean() > 0.5:
        low, high = (encoder["centre"] + encoder["scale"] * each for each in (low, high))
        warnings.warn(
            f"In most of these rows, column {encoder['name']!r} is far outside the range that fit "
            f"saw, {low:.3g} to {high:.3g}. Are the units the same? In a Pipeline, pass context "
            "rows through the earlier steps first: pipeline[:-1].transform(X).",
            stacklevel=2,
        )
