"""The effects of crossed ids, by belief propagation in a linear model with random intercepts.

A known row holds a *credit* for each of its ids: its residual net of the other ids' effects, times
a weight, and then that weight. An id's effect is the shrunken mean of its rows' credits. A row's
credits are settled when it arrives, so adding rows costs only what they do. They are settled again
when a row that they rest on is corrected or forgotten.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import RidgeCV

from .._tables.known_rows import KnownRows
from .._tables.links import NO_ID, LinkIndex, addresses
from .._tables.store import RowStore

_N_SWEEPS = 10
_N_ROUNDS, _SWEEPS_A_ROUND = 4, 5
_ROWS_OF_THE_SLOPES, _NUMBERS_OF_THE_SLOPES = 20_000, 2**23
_OUTLIER = 4.0  # in standard deviations
_LEAST_VARIANCE = 1e-6
_RIDGES = np.logspace(-1, 6, 15)


@dataclass(frozen=True, kw_only=True)
class CrossedEffects:
    """Its fields are plain data, and are stored under these names."""

    ranges: np.ndarray  # (2, p), to which the features are clipped
    slopes: np.ndarray  # (p + 1, K), the constant last
    variances: np.ndarray  # of the group's effect and of each crossed id's
    noise: float

    @classmethod
    def fit(cls, rows: KnownRows, values: np.ndarray) -> Self:
        """`values` are the targets as (n, K) numbers."""
        n_columns, variance = rows.links.shape[1], float(values.var(0).mean()) + _LEAST_VARIANCE
        model = cls(
            ranges=rows.feature_ranges(),
            slopes=np.zeros(0),
            variances=np.full(n_columns, variance / 4),
            noise=variance / 2,
        )
        batch = _Batch(rows, values.shape[1], None, ordered=False)
        size = min(_ROWS_OF_THE_SLOPES, _NUMBERS_OF_THE_SLOPES // rows.features.shape[1])
        some = np.random.default_rng(0).permutation(len(rows))[:size]
        for _ in range(_N_ROUNDS):
            effects = model._beliefs(batch.sums + batch.credits)[0].sum(0)
            model = replace(model, slopes=_ridge(rows.features[some], (values - effects)[some]))
            residuals = model._residuals(rows, values)
            for _ in range(_SWEEPS_A_ROUND):
                model._sweep(batch, residuals)
                model = model._with_variances(batch, residuals)
        return model

    def columns(self, names: Iterable[str]) -> dict[str, slice]:
        """Say where each crossed column's `features` are."""
        width = self.slopes.shape[1] + 1
        return {name: slice(at * width, (at + 1) * width) for at, name in enumerate(names)}

    def credited(
        self, rows: KnownRows, values: np.ndarray, store: RowStore | None, *, ordered: bool
    ) -> KnownRows:
        """Return rows that are about to join a store, or to begin one, with their credits."""
        batch = _Batch(rows, values.shape[1], store, ordered=ordered)
        residuals = self._residuals(rows, values)
        for _ in range(_N_SWEEPS):
            self._sweep(batch, residuals)
        return replace(rows, credits=batch.credits.swapaxes(0, 1).astype(np.float32))

    def features(
        self, links: np.ndarray, times: np.ndarray, store: RowStore, *, to_train: bool
    ) -> np.ndarray:
        """Return each crossed id's effect, and how much of it is known: none, half or all.

        `to_train`, a group reads only those before it in a random order. An effect that lacked just
        the group's own rows would give their labels away, by how it differs from the usual one.
        """
        where = addresses(links, times if store.ordered else None, np.zeros(len(links)))
        sums = store.sums(where, skip_group=True, only_before=to_train)
        means, variances = self._beliefs(sums)
        # Exact, the share would name the id, and would move whenever rows arrive.
        known = np.round(2 - 2 * variances / self.variances[:, None, None]) / 2
        return np.hstack([*np.dstack([means, known])[1:]], dtype=np.float32)

    def _residuals(self, rows: KnownRows, values: np.ndarray) -> np.ndarray:
        return values - rows.features.clip(*self.ranges) @ self.slopes[:-1] - self.slopes[-1]

    def _beliefs(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map (C, n, K + 1) sums of credits to the effects' means and variances."""
        variances = 1 / (sums[..., -1:] + 1 / self.variances[:, None, None])
        return sums[..., :-1] * variances, variances

    def _sweep(self, batch: "_Batch", residuals: np.ndarray) -> None:
        for column, own_variance in enumerate(self.variances):
            means, variances = (
                np.delete(each, column, 0).sum(0) for each in self._beliefs(batch.sums)
            )
            left, variance = residuals - means, self.noise + variances
            if column and batch.of_numbers:  # a wild row is not to spoil what other groups rely on
                limit = _OUTLIER * np.sqrt(variance + own_variance)
                left = left.clip(-limit, limit)
            batch.credit(column, np.c_[left, np.ones(len(left))] / variance)

    def _with_variances(self, batch: "_Batch", residuals: np.ndarray) -> Self:
        """MacKay's update, in which an effect counts as far as its rows determine it."""
        variances, n_determined, left = [], 0.0, residuals
        columns = zip(batch.codes, batch.credits, self.variances, strict=True)
        for codes, credits, variance in columns:
            sums = np.column_stack([np.bincount(codes, each) for each in credits.T])
            precisions = sums[:, -1:] + 1 / variance
            means, determined = sums[:, :-1] / precisions, float((sums[:, -1:] / precisions).sum())
            variances.append((means**2).mean(1).sum() / (determined + 1e-9))
            n_determined, left = n_determined + determined, left - means[codes]
        noise = (left**2).mean(1).sum() / max(1.0, len(left) - n_determined)
        floored = np.clip(variances, _LEAST_VARIANCE, None)
        return replace(self, variances=floored, noise=max(float(noise), _LEAST_VARIANCE))


class _Batch:
    """Rows whose credits are being settled, with the sums that each of them reads."""

    def __init__(
        self, rows: KnownRows, n_values: int, store: RowStore | None, *, ordered: bool
    ) -> None:
        self.addresses = addresses(rows.links, rows.times if ordered else None, rows.numbers)
        self.indices = [LinkIndex(each) for each in self.addresses]
        pairs = zip(self.indices, self.addresses, strict=True)
        self.ranges = [index.ranges(each, only_before=ordered) for index, each in pairs]
        self.codes = [np.unique(each, return_inverse=True)[1] for each in rows.links.T]
        self.has_id = rows.links.T[..., None] != NO_ID
        self.of_numbers = rows.labels.dtype.kind == "f"
        self.credits = np.zeros((*rows.links.T.shape, n_values + 1))
        self.earlier = self.credits.copy() if store is None else store.sums(self.addresses)
        self.sums = self.earlier.copy()

    def credit(self, column: int, credits: np.ndarray) -> None:
        self.credits[column] = credits * self.has_id[column]
        totals = self.indices[column].totals(self.credits[column])
        self.sums[column] = self.earlier[column] + self.ranges[column].sums(totals)


def _ridge(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    scales = features.std(0, dtype=np.float64) + 1e-9
    ridge = RidgeCV(_RIDGES).fit(features / scales, targets)
    return np.vstack([(ridge.coef_.reshape(targets.shape[1], -1) / scales).T, ridge.intercept_])
