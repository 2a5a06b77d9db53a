"""One run of an experiment: seeded data, a seeded fit and its exact risk."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from .._utils import check_integer, is_auto
from ..estimators import BaseICLClassifier
from ..metrics import check_truncation, truncated_kl
from ..nn import seeded

SHARED_PARAMETERS = """n_seeds : int, default=3
        Independent repeats, each with new training prompts and a new ``random_state``.
    n_test : int, default=4000
        Test prompts, the same for all runs.
    truncation : float, default=30.0
        B in the truncated KL risk.
    n_jobs : int, default=None
        Fits to run in parallel, on the active joblib backend.
    memory : path or joblib.Memory, default=None
        Where to keep each finished fit's result, so that a repeated or killed call resumes. Clear
        it after editing the code of your own estimator or family.
    verbose : bool, default=True
        Show a progress bar.
    random_state : int, default=0
        Decides all prompts and fits."""


Function = TypeVar("Function", bound=Callable[..., Any])


def documented(function: Function) -> Function:
    function.__doc__ = (function.__doc__ or "").replace("{shared}", SHARED_PARAMETERS)
    return function


@dataclass(frozen=True)
class Procedure:
    """How runs are seeded and scored. Each run depends on its own settings alone."""

    n_test: int
    truncation: float
    random_state: int

    def __post_init__(self) -> None:
        check_integer("n_test", self.n_test, 1)
        check_truncation(self.truncation)
        check_integer("random_state", self.random_state, 0)

    def seed(self, *keys: int) -> int:
        return int(np.random.SeedSequence([self.random_state, *keys]).generate_state(1)[0] >> 1)

    def training_prompts(
        self, tasks: Any, n_tasks: int, n_context: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return tasks.sample(n_tasks, n_context, self.seed(1, seed, n_tasks))

    def test_prompts(self, tasks: Any, n_context: int) -> tuple[np.ndarray, np.ndarray]:
        """Return prompts and their Bayes probabilities."""
        X, _ = tasks.sample(self.n_test, n_context, self.seed(2))
        return X, tasks.bayes_proba(X)

    def fit(self, estimator: Any, X: np.ndarray, y: np.ndarray, n_context: int, seed: int) -> Any:
        """The length is stated, because prompts without a hidden task do not reveal theirs."""
        model = clone(estimator)
        for name, value in model.get_params().items():
            if name.split("__")[-1] == "random_state":
                model.set_params(**{name: self.seed(3, seed)})
            elif name == "n_context" and is_auto(value):
                model.set_params(n_context=n_context)
        if any(
            isinstance(part, BaseICLClassifier) for part in (model, *model.get_params().values())
        ):
            return model.fit(X, y)
        with seeded(self.seed(3, seed)):  # other torch models have no random_state to set
            return model.fit(X, y)

    def risk(self, model: Any, X: np.ndarray, truth: np.ndarray) -> float:
        return truncated_kl(
            truth, all_columns(model, X, truth.shape[1]), truncation=self.truncation
        )


def all_columns(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """Predicted probabilities of labels 0 to K - 1, with zeros for any that the model never saw."""
    classes = np.asarray(model.classes_)
    if not np.isin(classes, np.arange(n_classes)).all():
        raise ValueError(f"Experiments need labels 0 to {n_classes - 1}; the model has {classes}.")
    proba = np.zeros((len(X), n_classes))
    proba[:, classes.astype(int)] = model.predict_proba(X)
    return proba


def with_names(estimators: Any) -> dict[str, Any]:
    """Name one estimator, or each in a list; a dict has its own names."""
    if isinstance(estimators, Mapping):
        return {str(name): estimator for name, estimator in estimators.items()}
    listed = estimators if isinstance(estimators, list | tuple) else [estimators]
    named = {type(estimator).__name__: estimator for estimator in listed}
    if len(named) < len(listed):
        raise ValueError("Two estimators have the same class. Pass a dict that names them.")
    return named


def by_name(estimators: Any, *, regressors: bool = False) -> dict[str, Any]:
    """Return named clones of classifiers, or of regressors."""
    named = with_names(estimators)
    if not named or any(hasattr(each, "predict_proba") == regressors for each in named.values()):
        wanted = "regressors" if regressors else "classifiers with predict_proba"
        raise ValueError(f"estimators must be {wanted}; got {estimators!r}.")
    return {name: clone(estimator) for name, estimator in named.items()}


def check_grid(name: str, values: Any, minimum: int) -> list[int]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed:
        raise ValueError(f"{name} is empty; give at least one value.")
    return sorted({check_integer(name, value, minimum) for value in listed})


def seeds(n_seeds: int) -> range:
    return range(check_integer("n_seeds", n_seeds, 1))
