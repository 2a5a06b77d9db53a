"""Turn a table's columns into numbers. A fitted encoder is a dict of plain values and arrays."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from .._core.arrays import one_hot, positions
from .._core.warnings import warn
from .clocks import on_clock, zone_of
from .columns import FEW_VALUES, Column
from .familiar import seen_in
from .names import folded, literal, matched, positions_among
from .order import CALENDAR
from .suspicions import check_for_amounts, warn_of_leaks, warn_of_merges, warn_of_unseen
from .values import Kind, amount

Encoder = dict[str, Any]

_SPELLINGS: dict[str, Callable[[Any], str]] = {"literal": literal, "folded": folded}
_MAX_ONE_HOT, _ONE_HOT_IF_MORE = 40, 20
_N_HASHES = 4
_N_FOLDS = 5
_PERIODS = np.array(CALENDAR)
_CLIP = 1e6


class Encoded(NamedTuple):
    features: np.ndarray
    amounts: np.ndarray = np.empty(0)  # of a column that has them, with NaN for missing ones
    is_all_missing: bool = False


def fit_encoder(column: Column, labels: np.ndarray) -> Encoder:
    encoder: Encoder = {"name": column.name, "kind": column.kind()}
    if encoder["kind"] == "category":
        return encoder | _fit_categories(column, labels)
    if encoder["kind"] == "empty":
        return encoder
    return encoder | _fit_amounts(column, encoder["kind"], labels)


def encoded_width(encoder: Encoder) -> int:
    if encoder["kind"] == "category":
        n_further = _N_HASHES + encoder["class_rates"].shape[1] if "class_rates" in encoder else 0
        return len(encoder["one_hot"]) + n_further
    if encoder["kind"] == "empty":
        return 0
    return 1 + 2 * len(encoder["periods"]) + encoder["flags_missing"] + len(encoder["blanks"])


def encode(encoder: Encoder, column: Column) -> Encoded:
    if encoder["kind"] == "category":
        keys, codes = column.keys(_SPELLINGS[encoder["spelling"]])
        if (positions_among(keys, encoder["keys"]) < 0).any():
            keys = matched(keys, encoder["keys"])
        return encode_categories(encoder, keys, codes)
    if encoder["kind"] != "empty":
        return _encode_amounts(encoder, column)
    if column.kind() != "empty":
        warn(f"Column {column.name!r} was empty in fit, so it is ignored.")
    return Encoded(np.empty((len(column.present), 0), dtype=np.float32))


def rates_to_train_on(
    encoder: Encoder, column: Column, labels: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Return the class rates that end a column's encoding, each row's from other groups alone."""
    _, codes = column.keys(_SPELLINGS[encoder["spelling"]])
    n_classes = encoder["class_rates"].shape[1]
    rates = np.empty((len(codes), n_classes), dtype=np.float32)
    for fold in range(_N_FOLDS):
        own = groups % _N_FOLDS == fold
        rates[own] = _class_rates(codes[~own], labels[~own], n_classes, codes.max() + 1)[codes[own]]
    return rates


def _fit_amounts(column: Column, kind: Kind, labels: np.ndarray) -> Encoder:
    few_texts = not column.is_typed and len(column.meanings) <= FEW_VALUES
    zone = zone_of(column) if kind == "date" else None
    amounts = on_clock(column.amounts(kind, lenient=few_texts), zone)
    # Measured from one of them, large integers and times keep their last digits.
    origin = float(np.nanquantile(amounts[:, 0], 0.5, method="lower"))
    values = _from_origin(amounts, origin)
    present = np.sort(values[~np.isnan(values)]).clip(-1e300, 1e300)
    distinct, codes = np.unique(values, return_inverse=True)
    blanks = set() if column.is_typed else set(column.blanks)
    two_valued = np.isin(present, present[[0, -1]]).all()
    encoder: Encoder = {
        "origin": origin,
        "centre": float(present[[0, -1]].mean() if two_valued else np.median(present)),
        # A column that never varied taught nothing; an infinite scale keeps it at zero.
        "scale": float(np.ptp(np.quantile(present, [0.25, 0.75])) or np.ptp(present) or np.inf),
        "flags_missing": len(present) < len(values),
        "blanks": sorted(each for each in blanks if each is not None)[1:],
        "periods": [],
        "seen": seen_in(amounts.sum(1)),
        "missing_share": 1 - len(present) / len(values),
        # With other text among so few values, the column would have been categories.
        "lenient": bool(two_valued or few_texts),
    }
    if kind == "date":  # a cycle is of use only if it varies, and has come round at least once
        cycles = (np.ptp(present[:, None] % _PERIODS, axis=0) > 0) & (np.ptp(present) >= _PERIODS)
        encoder |= {"periods": _PERIODS[cycles].tolist(), "clock": column.clock(), "zone": zone}
    if kind == "number" and not column.is_typed and len(distinct) < len(column.levels[0]):
        warn_of_merges(column, amount, "number", "If they are codes, give a categorical dtype")
    dense = present[-1] - present[0] < 20 * len(values) or (values[1:] > values[:-1]).all()
    whole = origin.is_integer() and (present % 1 == 0).all() and len(present) == len(values)
    warn_of_leaks(column.name, codes, labels, bool(kind == "number" and dense and whole))
    return encoder


def _from_origin(amounts: np.ndarray, origin: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (amounts[:, 0] - origin) + amounts[:, 1]


def _encode_amounts(encoder: Encoder, column: Column) -> Encoded:
    amounts = column.amounts(encoder["kind"], lenient=encoder["lenient"])
    amounts = on_clock(amounts, encoder.get("zone"))
    values = _from_origin(amounts, encoder["origin"])
    if encoder["kind"] == "date":
        column.clock(encoder["clock"])
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [((values - encoder["centre"]) / encoder["scale"]).clip(-_CLIP, _CLIP)]
    for period in encoder["periods"]:
        angle = 2 * np.pi * (values % period) / period
        parts += [np.sin(angle), np.cos(angle)]
    if encoder["flags_missing"]:
        parts.append(np.isnan(values))
    for blank in encoder["blanks"]:  # "none" beside an empty cell may well mean something else
        parts.append(np.array([each == blank for each in column.blanks])[column.levels[1]])
    features = np.nan_to_num(np.column_stack(parts)).astype(np.float32)
    return Encoded(features, amounts.sum(1), bool(np.isnan(values).all()))


def _fit_categories(column: Column, labels: np.ndarray) -> Encoder:
    spelling = "literal" if column.is_declared_category else "folded"
    keys, codes = column.keys(_SPELLINGS[spelling])
    if not column.is_declared_category:
        warn_of_merges(column, folded, "category", "If they differ, give a categorical dtype")
        check_for_amounts(column)
    warn_of_leaks(column.name, codes, labels, could_be_id=True)
    common: Encoder = {"spelling": spelling, "keys": keys}
    common["missing_share"] = float((codes == 0).mean()) * (keys[0] == "")
    if len(keys) <= _MAX_ONE_HOT:
        # Of two categories one is redundant.
        kept = [int(np.bincount(codes).argmin())] if len(keys) == 2 else range(len(keys))
        return common | {"one_hot": [keys[code] for code in kept]}
    least = max(10, len(codes) // 200)  # a rarer category would cost more than its column tells
    counted = OneHotEncoder(max_categories=_ONE_HOT_IF_MORE + 1, min_frequency=least)
    counted.fit(codes[:, None])
    frequent = np.setdiff1d(counted.categories_[0], counted.infrequent_categories_[0])
    return common | {
        "one_hot": [keys[code] for code in frequent],
        "class_rates": _class_rates(codes, labels, labels.max() + 1, len(keys)),
    }


def encode_categories(encoder: Encoder, keys: list[str], codes: np.ndarray) -> Encoded:
    """`codes` index the `keys`. A category that fit never saw is in no one-hot column."""
    warn_of_unseen(encoder, keys, codes)
    parts = [one_hot(positions(keys, encoder["one_hot"]), len(encoder["one_hot"]), bool)]
    if len(encoder["keys"]) == 2:  # in a single column, neither of the two is halfway
        parts = [np.where([[key in encoder["keys"]] for key in keys], parts[0], 0.5)]
    if "class_rates" in encoder:
        # Hashes let attention match a query to context rows of the same category, seen or not.
        digests = (
            blake2b(key.encode(errors="replace"), digest_size=_N_HASHES).digest() for key in keys
        )
        parts.append(np.frombuffer(b"".join(digests), np.uint8).reshape(-1, _N_HASHES) / 255)
        parts.append(encoder["class_rates"][positions_among(keys, encoder["keys"])])
    return Encoded(np.hstack(parts, dtype=np.float32)[codes], is_all_missing=keys == [""])


def _class_rates(
    codes: np.ndarray, labels: np.ndarray, n_classes: int, n_levels: int
) -> np.ndarray:
    """Return each class's shrunken rate in each category, with a last row for unseen ones."""
    levels = np.arange(n_levels + 1)[:, None]
    encoder = TargetEncoder(target_type="continuous", smooth=20.0)
    indicators = ((labels == k).astype(np.float64) for k in range(n_classes))
    rates = [encoder.fit(codes[:, None], each).transform(levels) for each in indicators]
    return np.hstack([np.asarray(each) for each in rates], dtype=np.float32)
