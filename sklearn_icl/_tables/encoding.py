"""Turn a table's columns into numbers. A fitted encoder is a dict of plain values and arrays."""

from hashlib import blake2b
from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from .columns import Column
from .suspicions import warn_of_leaks, warn_of_merges, warn_of_stray_text, warn_of_unseen
from .values import category_key

Encoder = dict[str, Any]

_MAX_ONE_HOT, _ONE_HOT_IF_MORE = 40, 20
_N_HASHES = 4
_N_FOLDS = 5
_PERIODS = np.array([365.2425, 7.0, 1.0])  # in days
_CLIP = 1e6


def fit_column(
    column: Column, labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> tuple[Encoder, np.ndarray]:
    """Return a column's encoder, and the encoding of its training rows."""
    encoder: Encoder = {"name": column.name, "kind": column.kind()}
    if encoder["kind"] == "category":
        keys, codes = column.keys(category_key)
        warn_of_merges(column, keys)
        warn_of_stray_text(column)
        encoder |= _fit_categories(keys, codes, labels, n_classes)
        encoded = _encode_categories(encoder, keys)[codes]
        if "class_rates" in encoder:
            encoded[:, -n_classes:] = _cross_fitted_rates(codes, labels, n_classes, groups)
        could_be_id = True
    else:
        values = column.numbers(encoder["kind"])
        encoder |= _fit_numbers(values, encoder["kind"])
        if encoder["kind"] == "date":
            encoder["clock"] = column.clock()
        encoded = _encode_numbers(encoder, values)
        distinct, codes = np.unique(values, return_inverse=True)
        dense = distinct[-1] - distinct[0] < 20 * len(values) or (np.diff(values) > 0).all()
        could_be_id = bool(encoder["kind"] == "number" and dense and (distinct % 1 == 0).all())
    warn_of_leaks(column.name, codes, labels, could_be_id)
    return encoder, encoded


def encode_column(encoder: Encoder, column: Column) -> np.ndarray:
    if encoder["kind"] != "category":
        values = column.numbers(encoder["kind"])
        if encoder["kind"] == "date":
            column.clock(encoder["clock"])
        return _encode_numbers(encoder, values)
    keys, codes = column.keys(category_key)
    warn_of_unseen(encoder, keys, codes)
    return _encode_categories(encoder, keys)[codes]


def _fit_numbers(values: np.ndarray, kind: str) -> Encoder:
    present = np.sort(values[~np.isnan(values)]).clip(-1e300, 1e300)
    present = present if len(present) else np.zeros(1)
    quartiles = np.quantile(present, [0.25, 0.75])
    encoder: Encoder = {
        "centre": float(np.median(present)),
        # A column that never varied taught nothing; an infinite scale keeps it at zero.
        "scale": float(np.ptp(quartiles) or np.ptp(present) or np.inf),
        "flags_missing": bool(np.isnan(values).any()),
        "periods": [],
    }
    with np.errstate(over="ignore"):
        encoder["range"] = ((present[[0, -1]] - encoder["centre"]) / encoder["scale"]).tolist()
    if kind == "date":  # a cycle is of use only if it varies, and has come round at least once
        cycles = (np.ptp(present[:, None] % _PERIODS, axis=0) > 0) & (np.ptp(present) >= _PERIODS)
        encoder["periods"] = _PERIODS[cycles].tolist()
    return encoder


def _encode_numbers(encoder: Encoder, values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        parts = [((values - encoder["centre"]) / encoder["scale"]).clip(-_CLIP, _CLIP)]
    for period in encoder["periods"]:
        angle = 2 * np.pi * (values % period) / period
        parts += [np.sin(angle), np.cos(angle)]
    if encoder["flags_missing"]:
        parts.append(np.isnan(values))
    return np.nan_to_num(np.column_stack(parts)).astype(np.float32)


def _fit_categories(
    keys: list[str], codes: np.ndarray, labels: np.ndarray, n_classes: int
) -> Encoder:
    if len(keys) <= _MAX_ONE_HOT:
        # Of two categories one is redundant.
        kept = [int(np.bincount(codes).argmin())] if len(keys) == 2 else range(len(keys))
        return {"keys": keys, "one_hot": [keys[code] for code in kept]}
    least = max(10, len(codes) // 200)  # a rarer category would cost more than its column tells
    one_hot = OneHotEncoder(max_categories=_ONE_HOT_IF_MORE + 1, min_frequency=least)
    one_hot.fit(codes[:, None])
    frequent = np.setdiff1d(one_hot.categories_[0], one_hot.infrequent_categories_[0])
    return {
        "keys": keys,
        "one_hot": [keys[code] for code in frequent],
        "class_rates": _class_rates(codes, labels, n_classes, len(keys)),
    }


def _encode_categories(encoder: Encoder, keys: list[str]) -> np.ndarray:
    """Return a row for each of `keys`; a category that fit never saw is in no one-hot column."""
    column_of = {key: index for index, key in enumerate(encoder["one_hot"])}
    parts = [
        np.array([column_of.get(key, -1) for key in keys])[:, None] == np.arange(len(column_of))
    ]
    if len(encoder["keys"]) == 2:  # in a single column, neither of the two is halfway
        parts = [np.where([[key in encoder["keys"]] for key in keys], parts[0], 0.5)]
    if "class_rates" in encoder:
        # Hashes let attention match a query to context rows of the same category, seen or not.
        digests = (
            blake2b(key.encode(errors="replace"), digest_size=_N_HASHES).digest() for key in keys
        )
        parts.append(np.frombuffer(b"".join(digests), np.uint8).reshape(-1, _N_HASHES) / 255)
        row_of = {key: index for index, key in enumerate(encoder["keys"])}
        parts.append(encoder["class_rates"][[row_of.get(key, -1) for key in keys]])
    return np.hstack(parts, dtype=np.float32)


def _class_rates(
    codes: np.ndarray, labels: np.ndarray, n_classes: int, n_levels: int
) -> np.ndarray:
    """Return each class's shrunken rate in each category, with a last row for unseen ones."""
    levels = np.arange(n_levels + 1)[:, None]
    encoder = TargetEncoder(target_type="continuous", smooth=20.0)
    indicators = ((labels == k).astype(np.float64) for k in range(n_classes))
    rates = [encoder.fit(codes[:, None], each).transform(levels) for each in indicators]
    return np.hstack([np.asarray(each) for each in rates], dtype=np.float32)


def _cross_fitted_rates(
    codes: np.ndarray, labels: np.ndarray, n_classes: int, groups: np.ndarray
) -> np.ndarray:
    """Encode each training row from other groups, as a new group's rows will be."""
    rates = np.empty((len(codes), n_classes), dtype=np.float32)
    for fold in range(_N_FOLDS):
        own = groups % _N_FOLDS == fold
        rates[own] = _class_rates(codes[~own], labels[~own], n_classes, codes.max() + 1)[codes[own]]
    return rates
