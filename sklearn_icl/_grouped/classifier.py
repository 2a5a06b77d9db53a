"""A classifier for one table of many small groups."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from .._core.arrays import one_hot, positions
from .._core.estimator import ProbabilisticClassifier
from .._core.parameters import check_number
from .._core.references import related
from .._core.seeds import Seed
from .._core.warnings import warn
from .._tables.columns import Column
from .._tables.ids import GroupColumns
from .._tables.names import literal, matched
from .._tables.suspicions import warn_of_doubtful_names
from ..estimators._classifier import BaseICLClassifier
from ..estimators._mlp import ICLMLPClassifier
from ..estimators._transformer import ICLTransformerClassifier
from ..nn._torch_state import torch_defaults
from ..prompts._labels import check_labels
from .docs import of_tables
from .estimator import BaseFewShot
from .explain import explanation
from .fit import fit_classes, reads_histories
from .members import FitMember
from .predict import HistoryEnsemble
from .via_prompts import PromptEnsemble, fit_prompt_member
from .windows import Code

_MANY_CLASSES = 15
_REGRESSOR_ADVICE = "If y holds amounts, counts or scores, use FewShotRegressor."


@of_tables
@related("FewShotRegressor, FewShotSplit, InContextClassifier", "mixed")
class FewShotClassifier(ProbabilisticClassifier, BaseFewShot):
    """Predict a row's class from its features and the labelled rows of its group.

    Fitting learns how groups differ. A new group then needs only a few labelled rows, given to
    :meth:`with_context`, and no training. A group with no known rows gets the pooled prediction.

    Parameters
    ----------
    estimator : ICLTransformerClassifier or ICLMLPClassifier, default=None
        The kind of network; by default ``ICLTransformerClassifier()``, whose parameters a search
        can still set as ``estimator__width``. Its ``validation_fraction`` is a share of the
        groups. Its ``n_context``, ``classes`` and ``random_state`` are not used.
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows; "balanced" gives all classes the same total.
        The probabilities are then those of a world in which the classes are that common.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels, sorted.
    estimators_ : list
        The fitted networks.
    fit_report_ : FitReport
        The steps, seconds, held-out loss and reason for stopping of each member. Print it.
    n_features_in_ : int
        The number of columns in the table, `group` and `order` included.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names; for an array, their numbers.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_icl import FewShotClassifier
    >>> rng = np.random.default_rng(0)
    >>> table = {"customer": np.arange(600) // 6, "price": rng.random(600)}
    >>> y = rng.choice(["tea", "coffee"], 100).repeat(6)
    >>> model = FewShotClassifier(group="customer", n_members=1, random_state=0).fit(table, y)
    >>> model = model.with_context({"customer": ["new"], "price": [0.4]}, ["tea"])
    >>> model.predict({"customer": ["new"], "price": [0.7]}).tolist()
    ['tea']
    """

    def __init__(
        self,
        estimator: ICLTransformerClassifier | ICLMLPClassifier | None = None,
        *,
        group: GroupColumns,
        order: str | int | None = None,
        crossed: GroupColumns | None = None,
        key: str | int | None = None,
        n_context: int | Literal["auto"] = "auto",
        n_members: int | Literal["auto"] = "auto",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.group = group
        self.order = order
        self.crossed = crossed
        self.key = key
        self.n_context = n_context
        self.n_members = n_members
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @of_tables
    @torch_defaults()
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's class probabilities, given the known rows of its group.

        Without `order`, a query that is itself a known row finds its own label in its context, as
        with nearest neighbours, so scores on known rows are too good. With `order` it does not.

        Returns
        -------
        proba : ndarray of shape (n_rows, K)
            Columns follow `classes_`.
        """
        rows, queries = self._queries(X)
        return self._ensemble.predict(rows, queries).mean(0)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log of :meth:`predict_proba`."""
        return np.log(self.predict_proba(X))

    @of_tables
    @torch_defaults()
    def explain(self, X: Any, *, label: Any = None, n_rows: int = 3) -> dict[str, Any]:
        """Say for each query what its group's known rows added, and which of them mattered most.

        Parameters
        ----------
        label : class, default=None
            The class whose probability is explained; by default each query's most probable one.

        Returns
        -------
        table : dict of columns
            It has an entry for each query, and ``pandas.DataFrame`` takes it as it is.

            - ``label``: the class that the entry is about.
            - ``n_known``: how many known rows the query read.
            - ``pooled`` and ``informed``: the probability without those rows and with them.
            - ``spread``: the standard deviation of ``informed`` over the members; NaN with one.
            - ``rows``: the `key` of the rows that moved it most. Without one, rows are numbered
              from 0 in the order in which :meth:`fit` and then each :meth:`with_context` got them.
            - ``row_effects``: ``informed`` minus the probability with only that row left out.
            - ``row_labels``: the labels of those rows.
            - ``effect_of_<name>``, for each `crossed` column: ``informed`` minus the probability
              if nothing were known of the query's id there. ``pooled`` lacks these effects too.
        """
        rows, queries = self._queries(X)
        informed = self._ensemble.predict(rows, queries)
        slots = informed.mean(0).argmax(1)
        if label is not None:
            slots[:] = self._slot_numbers("label", [label])

        def probability(proba: np.ndarray, asked: np.ndarray) -> np.ndarray:
            return proba[:, np.arange(len(asked)), slots[asked]]

        table, named = explanation(self, rows, queries, informed, probability, n_rows)
        row_labels = [self.classes_[rows.labels[each]].tolist() for each in named]
        return {"label": self.classes_[slots], **table, "row_labels": row_labels}

    def _fit_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        self.classes_, labels = np.unique(_check_y(y, n_rows), return_inverse=True)
        warn_of_doubtful_names("labels", self.classes_.tolist())
        if self.classes_.dtype.kind in "iuf" and len(self.classes_) > _MANY_CLASSES:
            warn(
                f"y has {len(self.classes_)} distinct numbers, and each becomes a class of its "
                f"own. {_REGRESSOR_ADVICE}"
            )
        return labels, labels

    def _code(self) -> Code:
        return partial(one_hot, n_classes=len(self.classes_), dtype=np.float32)

    def _member_fitter(self, estimator: BaseICLClassifier) -> FitMember:
        fit = fit_classes if reads_histories(estimator) else fit_prompt_member
        return partial(fit, classes=self.classes_)

    def _adopt_members(self, members: list[Any]) -> None:
        self.estimators_, self.classes_ = members, members[0].classes_
        networks, ordered = [member.module_ for member in members], self._known.store.ordered
        if networks[0]._learns_from_prompts:
            self._ensemble = PromptEnsemble(members, self._device, ordered=ordered)
        else:
            self._ensemble = HistoryEnsemble(networks, self._device, self._code())

    def _read_targets(self, y: Any, n_rows: int) -> np.ndarray:
        return self._slot_numbers("y", _check_y(y, n_rows))

    def _weigh(self, labels: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
        factors = np.ones(len(self.classes_))
        if isinstance(self.class_weight, Mapping):
            for label, factor in self.class_weight.items():
                slot = self._slot_numbers("class_weight", [label])
                factors[slot] = check_number(f"class_weight[{label!r}]", factor, 0, ends="[)")
        elif isinstance(self.class_weight, str) and self.class_weight == "balanced":
            totals = np.bincount(labels, sample_weight)
            factors = np.divide(1, totals, out=factors, where=totals > 0)
        elif self.class_weight is not None:
            raise ValueError(
                f"class_weight must be a dict, 'balanced' or None; got {self.class_weight!r}."
            )
        if not (weights := sample_weight * factors[labels]).any():
            raise ValueError("With this class_weight, the weight of every row is zero.")
        return weights

    def _slot_numbers(self, name: str, labels: Any) -> np.ndarray:
        """Match labels to `classes_`, across types and then across letter case if that is safe."""
        column, classes = Column.of(name, labels), self.classes_.tolist()
        (keys, codes), names = column.keys(literal), list(map(literal, self.classes_))
        slots = positions(matched(keys, names), names)[codes]
        if (slots >= 0).all():
            return slots
        problem = f"a label never seen in training. The classes are {classes}."
        if name == "y":
            problem += f" {_REGRESSOR_ADVICE}" * (self.classes_.dtype.kind in "iuf")
            raise column.error(slots < 0, problem)
        raise ValueError(f"{name} names {labels[0]!r}, {problem}")


def _check_y(y: Any, n_rows: int) -> np.ndarray:
    labels = check_labels(y)
    if len(labels) != n_rows:
        raise ValueError(f"The table has {n_rows} rows but y has {len(labels)} labels.")
    if labels.dtype.kind in "OU" and (blank := np.char.strip(labels.astype(str)) == "").any():
        raise ValueError(
            f"Row {blank.argmax()} of y is blank, a missing label. Give it one or drop it."
        )
    return labels
