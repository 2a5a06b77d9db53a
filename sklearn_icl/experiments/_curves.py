"""Risk against the number of tasks, the context length and the size of the task pool."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from .._training.parallel import Cache
from ..tasks._base import TaskFamily
from ..tasks._pool import FinitePoolTasks
from ._checks import check_families, check_grid, check_memory, check_training, named_families
from ._results import Results
from ._runs import Measurements, Run, Runner, by_name, experiment, padded, with_names


@experiment
def risk_vs_tasks(
    estimators: Any,
    tasks: Any,
    *,
    n_tasks: Sequence[int],
    n_context: int,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Measure how the exact risk falls with the number of training tasks T.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        Any with ``predict_proba``; a dict's keys name them. In place of a classifier, a function
        of T that returns one lets its size grow with T.
    tasks : task family, or list or dict of them
        Anything with ``sample`` and ``bayes_proba``. Each has its own fits; see
        :func:`worst_case`.
    n_tasks : sequence of int
        The values of T.

    Returns
    -------
    table : dict of arrays
        A row a run: ``estimator``, ``family``, ``n_tasks``, ``seed``, ``risk`` and
        ``guessing_risk``, the risk of knowing only how common each class is. The prompt's
        dimension is in ``d``, and its continuous part, p(N + 1), in ``d_continuous``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_icl.experiments import risk_vs_tasks
    >>> from sklearn_icl.tasks import GaussianMixtureTasks
    >>> table = risk_vs_tasks(
    ...     DummyClassifier(), GaussianMixtureTasks(), n_tasks=[300, 900], n_context=12, n_seeds=1
    ... )
    >>> table["risk"].round(1)
    array([0.5, 0.5])
    """
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    families = named_families("tasks", tasks)
    layout = check_families(families.values(), n_context, n_test)
    sized = {size: _sized_for(estimators, size) for size in check_grid("n_tasks", n_tasks, 1)}
    for size, named in sized.items():
        check_training(named, layout, size)

    def job(name: str, family: Any, size: int) -> tuple[Any, ...]:
        return sized[size][name], family, size

    axes = {"estimator": list(with_names(estimators)), "family": families, "n_tasks": list(sized)}
    return runner.table(partial(_at_size, n_context), job, **axes)


def _at_size(n_context: int, run: Run, estimator: Any, tasks: Any, n_tasks: int) -> Measurements:
    model = run.train(estimator, tasks, n_tasks, n_context)
    X, truth = run.test_prompts(tasks, n_context)
    yield {
        "risk": run.risk(model, X, truth),
        "guessing_risk": run.guessing_risk(truth),
        "d": X.shape[1],
        "d_continuous": X.shape[1] - truth.shape[1] * (n_context + 1),
    }


def _sized_for(estimators: Any, n_tasks: int) -> dict[str, Any]:
    named = with_names(estimators)
    for name, each in named.items():
        if callable(each) and not hasattr(each, "fit"):
            named[name] = each(n_tasks)
    return by_name(named)


@experiment
def risk_vs_context(
    estimators: Any,
    tasks: TaskFamily,
    *,
    n_tasks: int | None,
    n_context: Sequence[int],
    refit: bool = True,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Measure the exact risk at several context lengths N.

    Parameters
    ----------
    n_context : sequence of int
        The values of N.
    refit : bool, default=True
        Train at each length. With False, train at the longest and pad the shorter test prompts.

    Returns
    -------
    table : dict of arrays
        A row a length and run: ``estimator``, ``n_context``, ``seed``, ``risk``,
        ``guessing_risk`` and ``bayes_log_loss``, the loss that remains at zero risk.
    """
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    named = by_name(estimators)
    lengths = check_grid("n_context", n_context, 0)
    for length in lengths:
        layout = check_families([tasks], length, n_test)
        if refit or length == lengths[-1]:
            check_training(named, layout, n_tasks)
    tested = {n: [n] for n in lengths} if refit else {lengths[-1]: lengths}
    return runner.table(partial(_at_lengths, tasks, n_tasks), estimator=named, n_context=tested)


def _at_lengths(
    tasks: Any, n_tasks: int | None, run: Run, model: Any, lengths: list[int]
) -> Measurements:
    model = run.train(model, tasks, n_tasks, lengths[-1])
    for length in lengths:
        X, truth = run.test_prompts(tasks, length)
        yield {
            "n_context": length,
            "risk": run.risk(model, padded(X, length, truth.shape[1], lengths[-1]), truth),
            "guessing_risk": run.guessing_risk(truth),
            "bayes_log_loss": entr(truth).sum(1).mean(),
        }


@experiment
def risk_vs_pool_size(
    estimators: Any,
    tasks: TaskFamily,
    *,
    pool_sizes: Sequence[int],
    n_tasks: int | None,
    n_context: int,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Train on prompts from a finite pool of tasks, and measure the risk against both oracles.

    Parameters
    ----------
    tasks : TaskFamily
        The full prior, from which each seed draws its pools. It needs ``log_joint`` and an oracle.
    pool_sizes : sequence of int
        The numbers of distinct tasks.

    Returns
    -------
    table : dict of arrays
        A row a run: ``estimator``, ``pool_size``, ``seed``; ``risk_pool``, on the pool's prompts
        against the pool's oracle; ``risk_prior``, on new tasks against the full prior's oracle;
        and ``pool_oracle_risk`` and ``guessing_risk``, what the pool's oracle itself and the
        classes' frequencies score on those new tasks.
    """
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    named = by_name(estimators)
    sizes = check_grid("pool_sizes", pool_sizes, 1)
    layout = check_families([tasks], n_context, n_test)
    # The pool's oracle has to explain prompts from outside the pool.
    FinitePoolTasks(tasks, 1).bayes_proba(runner.run(0).test_prompts(tasks, n_context)[0])
    task_size = tasks.draw_tasks(1, np.random.default_rng(0)).size
    check_memory(f"A pool of {sizes[-1]:,} tasks", sizes[-1] * task_size, "Lower pool_sizes.")
    check_training(named, layout, n_tasks)
    measure = partial(_on_a_pool, tasks, n_tasks, n_context)
    return runner.table(measure, estimator=named, pool_size=sizes)


def _on_a_pool(
    tasks: TaskFamily, n_tasks: int | None, n_context: int, run: Run, estimator: Any, size: int
) -> Measurements:
    pool = FinitePoolTasks(tasks, size, random_state=run.seed(4, run.number))
    X_new, truth = run.test_prompts(tasks, n_context)
    model = run.train(estimator, pool, n_tasks, n_context)
    yield {
        "risk_pool": run.risk(model, *run.test_prompts(pool, n_context)),
        "risk_prior": run.risk(model, X_new, truth),
        "pool_oracle_risk": run.scores(pool.bayes_proba(X_new), truth)["risk"],
        "guessing_risk": run.guessing_risk(truth),
    }
