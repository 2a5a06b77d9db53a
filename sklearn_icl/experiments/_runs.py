"""The runs of an experiment: seeded data, seeded fits and their exact risks, as one table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from operator import getitem
from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.docstrings import documented
from .._core.parameters import check_integer, is_auto
from .._training.parallel import Cache, run_jobs
from ..estimators._classifier import BaseICLClassifier
from ..metrics._divergences import check_truncation, truncated_kl
from ..nn._custom import seeded
from ..prompts._build import make_prompts, split_prompts
from ._results import Results, as_table

experiment = documented("""
estimators : classifier, or list or dict of classifiers
    Any with ``predict_proba``; a dict's keys name them.
tasks : task family
    Anything with ``sample`` and ``bayes_proba``.
n_tasks : int or None
    The number of training prompts, T. None trains on fresh prompts at every step, which only the
    package's two classifiers can do.
n_context : int
    The context length in training, N.
n_seeds : int, default=3
    Independent repeats, each with new training prompts and a new ``random_state``.
n_test : int, default=4000
    Test prompts, the same for all runs.
truncation : float, default=30.0
    B in the truncated KL risk.
n_jobs : int, default=None
    Fits to run in parallel, on the active joblib backend.
memory : path or joblib.Memory, default=None
    Where to keep each finished fit's result, so that a repeated or killed call resumes. Clear it
    after editing the code of your own estimator or family.
verbose : bool, default=True
    Show a progress bar.
random_state : int, default=0
    Decides all prompts and fits.
""")

Measurements = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Runner:
    """The parameters that all experiments on task families have."""

    n_seeds: int
    n_test: int
    truncation: float
    n_jobs: int | None
    memory: Cache
    verbose: bool
    random_state: int

    def __post_init__(self) -> None:
        check_integer("n_seeds", self.n_seeds, 1)
        check_integer("n_test", self.n_test, 1)
        check_truncation(self.truncation)
        check_integer("random_state", self.random_state, 0)

    def run(self, seed: int) -> "Run":
        return Run(self.n_test, self.truncation, self.random_state, seed)

    def table(
        self,
        measure: Callable[..., Measurements],
        job: Callable[..., tuple[Any, ...]] = lambda *values: values,
        **axes: Iterable[Any],
    ) -> Results:
        """Call ``measure(run, *job(*values))`` for each seed and combination of the axes' values.

        Each axis becomes a column. Of a dict, the column gets the keys and `job` the values.
        """
        named = [a if isinstance(a, Mapping) else {each: each for each in a} for a in axes.values()]
        runs = list(product(*named, range(self.n_seeds)))
        jobs = [(measure, self.run(seed), *job(*map(getitem, named, keys))) for *keys, seed in runs]
        results = run_jobs(_listed, jobs, self.n_jobs, self.memory, self.verbose)
        labels = [dict(zip([*axes, "seed"], run, strict=True)) for run in runs]
        pairs = zip(labels, results, strict=True)
        return as_table([label | row for label, rows in pairs for row in rows])


def _listed(measure: Callable[..., Measurements], *arguments: Any) -> list[dict[str, Any]]:
    return list(measure(*arguments))


@dataclass(frozen=True)
class Run:
    """How one run is seeded and scored. It depends on its own settings alone."""

    n_test: int
    truncation: float
    random_state: int
    number: int

    def seed(self, *keys: int) -> int:
        return int(np.random.SeedSequence([self.random_state, *keys]).generate_state(1)[0] >> 1)

    def training_prompts(self, tasks: Any, n_tasks: int, n_context: int) -> tuple[Any, Any]:
        return tasks.sample(n_tasks, n_context, self.seed(1, self.number, n_tasks))

    def test_prompts(self, tasks: Any, n_context: int) -> tuple[np.ndarray, np.ndarray]:
        """Return prompts and their Bayes probabilities."""
        X, _ = tasks.sample(self.n_test, n_context, self.seed(2))
        return X, tasks.bayes_proba(X)

    def fit(self, estimator: Any, X: np.ndarray, y: np.ndarray, n_context: int) -> Any:
        model = self._prepared(estimator, n_context)
        if icl_parts(model):
            return model.fit(X, y)
        with seeded(self.seed(3, self.number)):  # other torch models have no random_state to set
            return model.fit(X, y)

    def train(self, estimator: Any, tasks: Any, n_tasks: int | None, n_context: int) -> Any:
        """Fit on `n_tasks` prompts, or with None on fresh ones at every step."""
        if n_tasks is None:
            return self._prepared(estimator, n_context).fit_tasks(tasks, n_context=n_context)
        return self.fit(estimator, *self.training_prompts(tasks, n_tasks, n_context), n_context)

    def risk(self, model: Any, X: np.ndarray, truth: np.ndarray) -> float:
        return self.scores(all_columns(model, X, truth.shape[1]), truth)["risk"]

    def scores(self, proba: np.ndarray, truth: np.ndarray) -> dict[str, float]:
        """Accuracies are expected ones: the query's label is averaged over, as in the risk."""
        return {
            "risk": truncated_kl(truth, proba, truncation=self.truncation),
            "guessing_risk": self.guessing_risk(truth),
            "accuracy": truth[np.arange(len(truth)), proba.argmax(1)].mean(),
            "guessing_accuracy": truth.mean(0).max(),
        }

    def guessing_risk(self, truth: np.ndarray) -> float:
        """The risk of knowing only how common each class is."""
        guess = np.broadcast_to(truth.mean(0), truth.shape)
        return truncated_kl(truth, guess, truncation=self.truncation)

    def _prepared(self, estimator: Any, n_context: int) -> Any:
        """The length is stated, because prompts without a hidden task do not reveal theirs."""
        model = clone(estimator)
        for name, value in model.get_params().items():
            if name.split("__")[-1] == "random_state":
                model.set_params(**{name: self.seed(3, self.number)})
            elif name == "n_context" and is_auto(value):
                model.set_params(n_context=n_context)
        return model


def icl_parts(estimator: Any) -> list[Any]:
    """Return the package's classifiers in a pipeline or other wrapper, or the estimator itself."""
    parts = (estimator, *estimator.get_params().values())
    return [part for part in parts if isinstance(part, BaseICLClassifier)]


def padded(X: np.ndarray, n_context: int, n_classes: int, longer: int) -> np.ndarray:
    parts = split_prompts(X, n_context=n_context, n_classes=n_classes)
    return make_prompts(*parts, classes=np.arange(n_classes), n_context=longer)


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
    named = {getattr(each, "__name__", type(each).__name__): each for each in listed}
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
