"""A regressor for one table of many small groups."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._core.estimator import to_score
from .._core.parameters import check_levels
from .._core.references import related
from .._tables.known_rows import KnownRows
from .._tables.targets import read_numbers
from .._training.trained import Trained
from ..estimators._classifier import BaseICLClassifier
from ..nn._torch_state import torch_defaults
from .docs import of_tables
from .estimator import BaseFewShot
from .explain import explanation
from .fit import fit_numbers, reads_histories
from .members import FitMember
from .model.criteria import RowPinballLoss
from .predict import HistoryEnsemble
from .quantiles import NumberEnsemble
from .target_scale import TargetScale
from .windows import Code

_ENCODING_LEVELS = (0.25, 0.5, 0.75)  # a column of many categories is encoded by these quantiles


@of_tables
@related("FewShotClassifier, ForwardSplit, make_crps_scorer", "mixed", "quantiles")
class FewShotRegressor(RegressorMixin, BaseFewShot):
    """Predict the distribution of a row's number from its features and the rows of its group.

    It is :class:`FewShotClassifier` for amounts, counts and ratings. Skewed and heavy-tailed
    targets, and those with many zeros, need no transformation.

    Parameters
    ----------
    estimator : ICLTransformerClassifier or ICLMLPClassifier, default=None
        Lends its size and training parameters, as in :class:`FewShotClassifier`. Its
        ``architecture`` must be "standard".

    Attributes
    ----------
    estimators_ : list
        The skorch nets of the members, each with its ``module_`` and ``history``.
    fit_report_ : FitReport
        The steps, seconds, held-out loss and reason for stopping of each member. Print it.
    n_features_in_ : int
        The number of columns in the table, `group` and `order` included.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names; for an array, their numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_icl import FewShotRegressor
    >>> rng = np.random.default_rng(0)
    >>> table = {"patient": np.arange(600) // 6}
    >>> pulse = rng.normal(70, 10, 100).repeat(6) + rng.normal(0, 2, 600)
    >>> model = FewShotRegressor(group="patient", n_members=1, random_state=0).fit(table, pulse)
    >>> model = model.with_context({"patient": ["new"] * 3}, [88, 90, 92])
    >>> model.predict({"patient": ["new"]}).round(-1)
    array([90.])
    >>> model.predict_quantiles({"patient": ["new"]}, [0.05, 0.95]).shape
    (1, 2)
    """

    _fitted_attributes = (*BaseFewShot._fitted_attributes, "_scale")
    _ensemble: NumberEnsemble

    @torch_defaults()
    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of each row's distribution, given the known rows of its group.

        Without `order`, a query that is itself a known row finds its own target in its context, so
        scores on known rows are too good. With `order` it does not.
        """
        rows, queries = self._queries(X)
        return self._ensemble.predict(rows, queries).mean(0)[:, 0]

    @of_tables
    @torch_defaults()
    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Return quantiles of each row's distribution, in the target's units.

        Parameters
        ----------
        quantiles : array-like of shape (n_quantiles,)
            Levels strictly between 0 and 1, such as ``[0.05, 0.95]`` for a 90% interval.

        Returns
        -------
        values : ndarray of shape (n_rows, n_quantiles)
            Columns follow `quantiles`, and a higher level never has a lower value.
        """
        levels = check_levels(quantiles)
        rows, queries = self._queries(X)
        return self._ensemble.quantiles(rows, queries, levels)

    @of_tables
    @torch_defaults()
    def explain(self, X: Any, *, n_rows: int = 3) -> dict[str, Any]:
        """Say for each query what its group's known rows added, and which of them mattered most.

        Returns
        -------
        table : dict of columns
            As from :meth:`FewShotClassifier.explain`, with the predicted mean in the place of a
            probability, and without ``label``. ``row_labels`` holds the named rows' targets.
        """
        rows, queries = self._queries(X)
        informed = self._ensemble.predict(rows, queries)
        table, named = explanation(
            self, rows, queries, informed, lambda means, _: means[..., 0], n_rows
        )
        return table | {"row_labels": [rows.labels[each].tolist() for each in named]}

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R², of :meth:`predict`."""
        return float(super().score(X, *to_score(X, y, sample_weight)))

    def _checked_estimator(self) -> BaseICLClassifier:
        estimator = super()._checked_estimator()
        if not reads_histories(estimator):
            raise ValueError(
                "Only the default networks have a head for numbers: leave the estimator's "
                "architecture and symmetric_classes at their defaults."
            )
        return estimator

    def _fit_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        targets = read_numbers(y, n_rows)
        edges = np.quantile(targets, _ENCODING_LEVELS, method="lower")
        return targets, np.unique(np.searchsorted(edges, targets), return_inverse=True)[1]

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        return read_numbers(y, n_rows)

    def _code(self) -> Code:
        return self._scale.labels

    def _fit_code(self, rows: KnownRows, weights: np.ndarray) -> Code:
        counted = slice(None) if weights.all() else weights > 0
        contents = (each[counted] for each in (rows.labels, rows.groups, rows.features))
        self._scale = TargetScale.fit(*contents, in_time=self.order is not None)
        return self._code()

    def _member_fitter(self, estimator: BaseICLClassifier) -> FitMember:
        return fit_numbers

    def _adopt_members(self, members: list[Any]) -> None:
        self.estimators_ = [each.net for each in members]
        networks = HistoryEnsemble([each.network for each in members], self._device, self._code())
        self._ensemble = NumberEnsemble(networks, self._scale)

    def _fitted_state(self) -> dict[str, Any]:
        members = [each.to_plain() for each in self._members]
        return super()._fitted_state() | {"members": members, "scale": asdict(self._scale)}

    @torch_defaults()
    def _restore(self, state: dict[str, Any]) -> None:
        self._scale = TargetScale(**state["scale"])
        members = [Trained.from_plain(each, RowPinballLoss) for each in state["members"]]
        super()._restore(state | {"members": members})
