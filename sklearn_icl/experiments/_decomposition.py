"""Measurable stand-ins for the three terms of Theorem 7."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._core.parameters import check_integer
from .._core.references import related
from .._training.parallel import Cache
from ..estimators._mlp import ICLMLPClassifier
from ..estimators._transformer import ICLTransformerClassifier
from ..tasks._base import TaskFamily
from ._checks import check_families, check_grid, check_training
from ._display import GUESSING_STYLE, Display, pyplot
from ._results import Results
from ._runs import Measurements, Run, Runner, experiment, with_names

_LONGER = 3


@experiment
def error_decomposition(
    estimator: ICLTransformerClassifier | ICLMLPClassifier,
    tasks: TaskFamily,
    *,
    n_tasks: Sequence[int],
    n_context: int,
    n_reference: int = 100_000,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Estimate the approximation, optimisation and generalisation errors.

    None of the three can be computed, so these are proxies, and they do not add up to the risk:

    - ``approximation_proxy`` is the least risk of any fit in the run, one of which has
      `n_reference` tasks. The best function in the class can only be better.
    - ``optimisation_proxy`` is the model's training loss, less the least that any fit in the run
      reaches on the same prompts; one trains three times as long and never stops early. The gap of
      equation 1 can only be larger. Early stopping raises it on purpose.
    - ``generalisation_proxy`` is the risk, less the model's excess loss over p0 on its training
      prompts. Theorem 7 bounds that difference over the whole class; this is one function's.

    Parameters
    ----------
    estimator : ICLTransformerClassifier or ICLMLPClassifier
        Defines the class. All fits of a run share its floor and symmetries.
    n_tasks : sequence of int
        The values of T.
    n_reference : int, default=100_000
        Training tasks for the approximation proxy.

    Returns
    -------
    table : dict of arrays
        A row a run: ``n_tasks``, ``seed``, ``risk``, ``guessing_risk`` and the three proxies.
    """
    if not isinstance(estimator, ICLTransformerClassifier | ICLMLPClassifier):
        raise ValueError(f"estimator must be one of the two ICL classifiers; got {estimator!r}.")
    check_integer("n_reference", n_reference, 1)
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    sizes = check_grid("n_tasks", n_tasks, 1)
    layout = check_families([tasks], n_context, n_test)
    check_training(with_names(estimator), layout, max(*sizes, n_reference))
    measure = partial(_measure, clone(estimator), tasks, n_context, n_reference)
    return runner.table(measure, n_tasks=sizes)


def _measure(
    estimator: Any, tasks: TaskFamily, n_context: int, n_reference: int, run: Run, n_tasks: int
) -> Measurements:
    X, y = run.training_prompts(tasks, n_tasks, n_context)
    model = run.fit(estimator, X, y, n_context)
    same_class = clone(estimator).set_params(
        epsilon=model.epsilon_,
        exchangeable=model.exchangeable_,
        symmetric_classes=model.symmetric_classes_,
    )
    plenty = run.training_prompts(tasks, n_reference, n_context)
    reference = run.fit(same_class, *plenty, n_context)
    pace = model.module_.training_defaults.steps_per_root_prompt
    n_steps = _LONGER * estimator._settings().steps_for(pace, n_tasks)
    same_class.set_params(max_steps=n_steps, validation_fraction=None, weight_decay=0.0)
    fits = [model, reference, run.fit(same_class, X, y, n_context)]

    def training_loss(proba: np.ndarray) -> float:
        return float(-np.log(proba[np.arange(n_tasks), y]).mean())

    test = run.test_prompts(tasks, n_context)
    risks = [run.risk(fit, *test) for fit in fits]
    losses = [training_loss(fit.predict_proba(X)) for fit in fits]
    yield {
        "risk": risks[0],
        "guessing_risk": run.guessing_risk(test[1]),
        "approximation_proxy": min(risks),
        "optimisation_proxy": losses[0] - min(losses),
        "generalisation_proxy": risks[0] - (losses[0] - training_loss(tasks.bayes_proba(X))),
    }


@related("error_decomposition : The source of the `table`.", "liu")
class ErrorDecompositionDisplay(Display):
    """The risk beside its three proxies, as means over seeds."""

    @classmethod
    def from_estimator(cls, estimator: Any, tasks: Any, *, ax: Any = None, **options: Any) -> Self:
        """Run :func:`error_decomposition` and plot it."""
        pyplot()
        return cls(error_decomposition(estimator, tasks, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        labels = {
            "risk": "risk (exact)",
            "approximation_proxy": "approximation (proxy, too high)",
            "optimisation_proxy": "optimisation gap (proxy, too low)",
            "generalisation_proxy": "generalisation (proxy)",
        }
        sizes = np.unique(self.table["n_tasks"])
        for index, (column, label) in enumerate(labels.items()):
            means = [self.table[column][self.table["n_tasks"] == size].mean() for size in sizes]
            ax.bar(np.arange(len(sizes)) + 0.2 * (index - 1.5), means, 0.2, label=label)
        if "guessing_risk" in self.table:
            ax.axhline(self.table["guessing_risk"].mean(), label="guessing", **GUESSING_STYLE)
        ax.set_xticks(np.arange(len(sizes)), [f"{size:,}" for size in sizes])
        ax.set(xlabel="training tasks T", ylabel="nats")
