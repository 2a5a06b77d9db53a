"""Risk against training steps."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from skorch.callbacks import Callback

from .._core.references import related
from .._training.parallel import Cache
from ..nn._predictor import Predictor
from ._checks import check_families, check_grid, check_icl, check_training, named_families
from ._results import Results
from ._runs import Measurements, Run, Runner, by_name, experiment
from ._score_lines import ScoreDisplay, draw_scores


@experiment
def risk_vs_steps(
    estimators: Any,
    tasks: Any,
    *,
    steps: Sequence[int],
    n_context: int,
    n_tasks: int | None = None,
    test_tasks: Any = None,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Follow the exact risk through one fit, on the weights that the optimiser holds.

    A fitted model may hold a moving average of those weights, which would blur a sudden change.
    The fit runs through any plateau to the last of `steps`, which replaces the estimator's
    `max_steps`. Measuring does not change its course. The curve follows a default network with
    whichever parts are in use at each step, and any brief trials that come before it. For one
    network throughout, give the estimator its `parts` and `exchangeable`.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        :class:`~sklearn_icl.ICLTransformerClassifier` or :class:`~sklearn_icl.ICLMLPClassifier`;
        a dict's keys name them.
    tasks : task family
        The source of the training prompts.
    steps : sequence of int
        The numbers of steps after which to measure, such as ``range(0, 1001, 10)``.
    test_tasks : task family, or list or dict of them, default=None
        The families to measure on; by default `tasks`.

    Returns
    -------
    table : dict of arrays
        A row a fit, step and test: ``estimator``, ``seed``, ``step``, ``test``, ``risk``, the
        expected ``accuracy``, and ``guessing_risk`` and ``guessing_accuracy``, which are those of
        knowing only how common each class is.

    Examples
    --------
    >>> from sklearn_icl import ICLMLPClassifier
    >>> from sklearn_icl.experiments import risk_vs_steps
    >>> from sklearn_icl.tasks import HolderTasks
    >>> model = ICLMLPClassifier(architecture="vanilla")
    >>> table = risk_vs_steps(model, HolderTasks(), steps=[0, 40], n_context=1, n_seeds=1)
    >>> table["step"], bool(table["risk"][1] < table["risk"][0])
    (array([ 0, 40]), True)
    """
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    named = by_name(estimators)
    tests = named_families("test_tasks", tasks if test_tasks is None else test_tasks)
    steps = check_grid("steps", steps, 0)
    if steps == [0]:
        raise ValueError("steps must reach at least 1, such as range(0, 1001, 10).")
    check_icl(named, "risk_vs_steps looks inside a fit")
    check_training(named, check_families([tasks, *tests.values()], n_context, n_test), n_tasks)
    return runner.table(partial(_follow, tasks, tests, steps, n_tasks, n_context), estimator=named)


def _follow(
    tasks: Any,
    tests: dict[str, Any],
    steps: list[int],
    n_tasks: int | None,
    n_context: int,
    run: Run,
    estimator: Any,
) -> Measurements:
    prompts = {name: run.test_prompts(family, n_context) for name, family in tests.items()}
    callbacks = [*(estimator.skorch_callbacks or ()), _Measure(run, prompts, set(steps))]
    # A checkpoint would resume past the steps that are to be measured.
    watched = clone(estimator).set_params(
        max_steps=steps[-1], early_stopping=False, checkpoint=None, skorch_callbacks=callbacks
    )
    model = run.train(watched, tasks, n_tasks, n_context)
    yield from model.skorch_callbacks[-1].rows_


class _Measure(Callback):
    """A fit may train several networks in turn. Their steps are counted together."""

    def __init__(self, run: Run, prompts: dict[str, Any], steps: set[int]) -> None:
        self.run = run
        self.prompts = prompts
        self.steps = steps
        self.step_ = 0
        self.rows_: list[dict[str, Any]] = []

    def on_train_begin(self, net: Any, X: Any = None, **kwargs: Any) -> None:
        self.slots_ = X.sample.slots
        if not self.step_:
            self._measure(net)

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            self.step_ += 1
            self._measure(net)

    def _measure(self, net: Any) -> None:
        if self.step_ not in self.steps:
            return
        predictor = Predictor(net.module_, net.device, fast=True)
        for name, (X, truth) in self.prompts.items():
            features, slots = self.slots_.split(X)
            scores = self.run.scores(np.exp(predictor.log_proba(features, slots[:, :-1])), truth)
            self.rows_.append({"step": self.step_, "test": name} | scores)


@related("risk_vs_steps : The source of the `table`.", "liu")
class TrainingCurveDisplay(ScoreDisplay):
    """Risk or accuracy against training steps: the mean over seeds, in a band that spans them."""

    _experiment = staticmethod(risk_vs_steps)

    def _draw(self, ax: Any, metric: str = "risk") -> None:
        draw_scores(ax, self.table, self.table["step"], metric, ["estimator", "test"])
        ax.set_xlabel("training steps")
