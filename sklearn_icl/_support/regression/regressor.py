"""An ordinary regressor of rows and texts, made of some examples and Gaussian processes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..._core.estimator import restored_on_failure, to_score
from ..._core.parameters import check_levels
from ..._core.references import related
from ..._tables.targets import read_numbers
from ..estimator import SupportEstimator
from ..report import RegressionReport
from ..review import mean_and_error
from ..support import Support
from ..suspicions import check_columns, warn_of_version
from .experts import EXPERTS_VERSION, LEVELS, crps
from .predictor import RegressionPredictor

_PERCENTILES = (np.arange(100) + 0.5) / 100
_NORMAL_SCORES = np.linspace(-6, 6, 97)


class _State(NamedTuple):
    support: Support
    model: None = None

    @property
    def known_texts(self) -> dict[str, np.ndarray]:
        return self.support.known_texts


@related("InContextClassifier, FewShotRegressor", "relevance", "stacking", "quantiles")
@dataclass(eq=False, repr=False)
class InContextRegressor(RegressorMixin, SupportEstimator):
    """Predict a number, such as a rating or a price, with its quantiles, from a few examples.

    It takes texts, vectors and data frames as :class:`InContextClassifier` does, and has nothing
    to tune. Gaussian processes predict the target, its root and its logarithm. Each counts by
    how well it predicts examples that are left out.

    Parameters
    ----------
    encoder : str, path, SentenceTransformer or callable, default=None
        How texts become vectors, as in :class:`InContextClassifier`.

    Attributes
    ----------
    fit_report_ : RegressionReport
        How each column was read, and whether the examples are enough. Print it.
    n_features_in_ : int
        p, the number of columns of X.
    feature_names_in_ : ndarray of shape (p,)
        The column names of the examples, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_icl import InContextRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> regressor = InContextRegressor().fit(X[:60], y[:60])
    >>> low, high = regressor.predict_quantiles(X[60:], [0.05, 0.95]).T
    >>> bool(0.8 < ((low <= y[60:]) & (y[60:] <= high)).mean() < 0.95)
    True
    """

    _: KW_ONLY
    encoder: Any = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_unlabeled: ArrayLike | None = None,
    ) -> Self:
        """Take in the examples. Nothing is trained, and after an error nothing has changed.

        The arguments are those of :meth:`InContextClassifier.fit`, with numbers as `y`.
        """
        with restored_on_failure(self):
            self._forget()
            return self.partial_fit(X, y, sample_weight, X_unlabeled=X_unlabeled)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_unlabeled: ArrayLike | None = None,
    ) -> Self:
        """Add examples. The result is that of :meth:`fit` on all of them."""
        with restored_on_failure(self):
            support = self._state.support if self.__sklearn_is_fitted__() else Support.empty()
            self._encoder = self._current_encoder()
            support = self._with_examples(support, X, y, sample_weight, None)
            self._refit(self._with_unlabelled(support, X_unlabeled, None))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the mean of each row's distribution."""
        pieces = self._matrices(self._read_queries(X)[1])
        return np.hstack([self._quantiles(each, _PERCENTILES).mean(1) for each in pieces])

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> np.ndarray:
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
        levels, pieces = check_levels(quantiles), self._matrices(self._read_queries(X)[1])
        return np.vstack([self._quantiles(each, levels) for each in pieces])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of :meth:`predict`."""
        return float(super().score(X, *to_score(X, y, sample_weight)))

    def review(self) -> dict[str, Any]:
        """Predict each example by the others, without its copies, to find targets that are wrong.

        Returns
        -------
        table : dict of columns
            It has an entry for each example, and ``pandas.DataFrame`` takes it as it is.

            - ``row`` and ``label``: its number, from 0 in the order given, and its target.
            - ``predicted``: the mean of its distribution.
            - ``probability``: that of a target at least so far out. Look at the lowest first.
            - ``X``: its text, if X has any; with several such columns, as a dict.
        """
        check_is_fitted(self)
        y, predictor = self._state.support.labels, self._predictor
        quantiles = predictor.left_out(ndtr(_NORMAL_SCORES))[predictor.numbers]
        tails = np.minimum((quantiles <= y[:, None]).sum(1), (quantiles >= y[:, None]).sum(1))
        return self._table_of_examples(
            label=y.copy(),
            predicted=predictor.left_out(_PERCENTILES).mean(1)[predictor.numbers],
            probability=np.minimum(1, 2 * ndtr(_NORMAL_SCORES[np.minimum(tails, 48)])),
        )

    @property
    def fit_report_(self) -> RegressionReport:
        """How each column was read and how much it counts, and whether the examples are enough."""
        check_is_fitted(self)
        y, weights, result = self._predictor.y, self._predictor.weights, self._columns_report()
        if experts := self._predictor.experts:
            weights = weights * (experts.y == y)  # one outlier would drown all other errors
        if len(y) > 2:
            quantiles = self._predictor.left_out(np.r_[LEVELS, 0.5])
            guess = np.quantile(y, np.r_[LEVELS, 0.5])[None]
            for name, score in (("crps", _crps), ("absolute_error", _absolute_error)):
                result[name], result[f"{name}_error"] = mean_and_error(score(quantiles, y), weights)
                result[f"guessing_{name}"] = mean_and_error(score(guess, y), weights)[0]
            result["n_tested"] = float(weights.sum())
        return RegressionReport(**result)

    def _quantiles(self, queries: Any, levels: np.ndarray) -> np.ndarray:
        support = self._state.support
        quantiles = self._predictor.quantiles(support.encode(queries), levels)
        for positions, completed in support.completions(queries):
            pooled = self._predictor.quantiles(completed, _PERCENTILES).reshape(len(positions), -1)
            mixed = np.quantile(pooled, levels, axis=1, method="hazen").T
            # A mixture's quantile lies among its parts', also beyond the outermost percentiles.
            own = self._predictor.quantiles(completed, levels).reshape(len(mixed), -1, len(levels))
            quantiles[positions] = mixed.clip(own.min(1), own.max(1))
        return quantiles

    def _checked_labels(self, y: Any) -> np.ndarray:
        return read_numbers(y)

    def _refit(self, support: Support) -> None:
        if not len(support.labels):
            raise ValueError("X has 0 sample(s), but at least one example is needed.")
        check_columns(support, self._column_names())
        self._adopt(_State(support))

    def _adopt(self, state: Any) -> None:
        support = state.support
        rows, unlabelled = support.encoded_examples(), support.encode(support.unlabelled)
        arguments = (support.labels, support.weights, unlabelled, support.layout)
        self._state, self._predictor = state, RegressionPredictor(rows, *arguments)
        self.n_features_in_ = len(support.readings)

    def _fitted_state(self) -> dict[str, Any]:
        own = {"support": self._state.support.to_plain(), "base_scores_version": EXPERTS_VERSION}
        return super()._fitted_state() | own

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        warn_of_version("InContextRegressor", state["base_scores_version"], EXPERTS_VERSION)
        self._adopt(_State(Support.from_plain(state["support"])))


def _crps(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    return crps(quantiles[:, :-1], y)


def _absolute_error(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.abs(quantiles[:, -1] - y)
