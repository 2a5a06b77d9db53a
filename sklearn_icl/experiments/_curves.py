"""Risk against the number of tasks, the context length and the size of the task pool."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import entr

from .._parallel import Cache, Table, as_table, run_jobs
from .._utils import check_integer, check_number
from ..metrics import truncated_kl
from ..prompts import make_prompts, split_prompts
from ..tasks import FinitePoolTasks, TaskFamily
from ..theory import rate_exponent
from ._runs import Procedure, by_name, check_grid, documented, seeds


@documented
def risk_vs_tasks(
    estimators: Any,
    tasks: TaskFamily,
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
) -> Table:
    """Measure how the exact risk falls with the number of training tasks T.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        Any with ``predict_proba``; a dict's keys name them.
    tasks : task family
        Anything with ``sample`` and ``bayes_proba``.
    n_tasks : sequence of int
        The values of T.
    n_context : int
        The context length, N.
    {shared}

    Returns
    -------
    table : dict of arrays
        A row a run: ``estimator``, ``n_tasks``, ``seed`` and ``risk``. The prompt's dimension is
        in ``d``, and its continuous part, p(N + 1), in ``d_continuous``.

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
    procedure, named = Procedure(n_test, truncation, random_state), by_name(estimators)
    runs = list(product(named, check_grid("n_tasks", n_tasks, 1), seeds(n_seeds)))
    jobs = [(procedure, named[name], tasks, size, n_context, seed) for name, size, seed in runs]
    results = run_jobs(_task_run, jobs, n_jobs=n_jobs, memory=memory, verbose=verbose)
    return _table(runs, "n_tasks", results)


def fit_slopes(
    table: Table, *, beta: float | None = None, alpha: float = 1.0, confidence: float = 0.95
) -> Table:
    """Fit a line to log risk against log T for each estimator, beside the paper's slope.

    The paper's rate is a worst-case upper bound, up to logarithms. A fitted slope need not agree.

    Parameters
    ----------
    table : dict of arrays
        From :func:`risk_vs_tasks`.
    beta : float, default=None
        The smoothness of p0. Without it the paper's slopes are NaN.
    alpha : float, default=1.0
        The small-value exponent of p0, in [0, 1].
    confidence : float, default=0.95
        The level of the least-squares t interval, for which each run is one observation.

    Returns
    -------
    slopes : dict of arrays
        A row an estimator: ``estimator``, ``slope``, ``low``, ``high``, ``intercept``, and the
        negated rate exponents ``paper_slope`` (at d) and ``paper_slope_continuous`` (at p(N + 1)).
    """
    check_number("confidence", confidence, 0, 1)
    table, rows = {column: np.asarray(table[column]) for column in table}, []
    for name in dict.fromkeys(table["estimator"].tolist()):
        own = table["estimator"] == name
        sizes, risks = table["n_tasks"][own], table["risk"][own]
        if len(set(sizes)) < 2 or not (risks > 0).all():
            raise ValueError(f"A slope for {name!r} needs positive risks at two or more n_tasks.")
        line = stats.linregress(np.log(sizes), np.log(risks))
        margin = line.stderr * stats.t.ppf((1 + confidence) / 2, len(sizes) - 2)
        row = {"estimator": name, "slope": line.slope, "intercept": line.intercept}
        row |= {"low": line.slope - margin, "high": line.slope + margin}
        for suffix in ("", "_continuous"):
            d = table[f"d{suffix}"][own][0]
            row[f"paper_slope{suffix}"] = np.nan if beta is None else -rate_exponent(d, alpha, beta)
        rows.append(row)
    return as_table(rows)


@documented
def risk_vs_context(
    estimators: Any,
    tasks: TaskFamily,
    *,
    n_tasks: int,
    n_context: Sequence[int],
    refit: bool = True,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Table:
    """Measure the exact risk at several context lengths N.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        Any with ``predict_proba``; a dict's keys name them.
    tasks : task family
        Anything with ``sample`` and ``bayes_proba``.
    n_tasks : int
        The number of tasks, T.
    n_context : sequence of int
        The values of N.
    refit : bool, default=True
        Train at each length. With False, train at the longest and pad the shorter test prompts.
    {shared}

    Returns
    -------
    table : dict of arrays
        A row a length and run: ``estimator``, ``n_context``, ``seed``, ``risk`` and
        ``bayes_log_loss``, the loss that remains at zero risk.
    """
    procedure, named = Procedure(n_test, truncation, random_state), by_name(estimators)
    lengths = check_grid("n_context", n_context, 0)
    fits = list(product(named, [[n] for n in lengths] if refit else [lengths], seeds(n_seeds)))
    jobs = [(procedure, named[name], tasks, n_tasks, tested, seed) for name, tested, seed in fits]
    results = run_jobs(_context_run, jobs, n_jobs=n_jobs, memory=memory, verbose=verbose)
    runs = [(name, n, seed) for name, tested, seed in fits for n in tested]
    return _table(runs, "n_context", [row for rows in results for row in rows])


@documented
def risk_vs_pool_size(
    estimators: Any,
    tasks: TaskFamily,
    *,
    pool_sizes: Sequence[int],
    n_tasks: int,
    n_context: int,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Table:
    """Train on prompts from a finite pool of tasks, and measure the risk against both oracles.

    Parameters
    ----------
    estimators : classifier, or list or dict of classifiers
        Any with ``predict_proba``; a dict's keys name them.
    tasks : TaskFamily
        The full prior, from which each seed draws its pools. It needs ``log_joint`` and an oracle.
    pool_sizes : sequence of int
        The numbers of distinct tasks.
    n_tasks : int
        The number of training prompts.
    n_context : int
        The context length, N.
    {shared}

    Returns
    -------
    table : dict of arrays
        A row a run: ``estimator``, ``pool_size``, ``seed``; ``risk_pool``, on the pool's prompts
        against the pool's oracle; ``risk_prior``, on new tasks against the full prior's oracle;
        and ``pool_oracle_risk``, what the pool's oracle itself scores on those new tasks.
    """
    procedure, named = Procedure(n_test, truncation, random_state), by_name(estimators)
    check_integer("n_tasks", n_tasks, 1)
    runs = list(product(named, check_grid("pool_sizes", pool_sizes, 1), seeds(n_seeds)))
    jobs = [
        (procedure, named[name], tasks, size, n_tasks, n_context, seed) for name, size, seed in runs
    ]
    results = run_jobs(_pool_run, jobs, n_jobs=n_jobs, memory=memory, verbose=verbose)
    return _table(runs, "pool_size", results)


def _table(runs: list[tuple[str, int, int]], setting: str, results: list[dict[str, Any]]) -> Table:
    keys = [dict(zip(("estimator", setting, "seed"), run, strict=True)) for run in runs]
    return as_table([key | result for key, result in zip(keys, results, strict=True)])


def _task_run(
    procedure: Procedure, estimator: Any, tasks: Any, n_tasks: int, n_context: int, seed: int
) -> dict[str, float]:
    X, y = procedure.training_prompts(tasks, n_tasks, n_context, seed)
    X_test, truth = procedure.test_prompts(tasks, n_context)
    return {
        "risk": procedure.risk(procedure.fit(estimator, X, y, n_context, seed), X_test, truth),
        "d": X.shape[1],
        "d_continuous": X.shape[1] - truth.shape[1] * (n_context + 1),
    }


def _context_run(
    procedure: Procedure, estimator: Any, tasks: Any, n_tasks: int, lengths: list[int], seed: int
) -> list[dict[str, float]]:
    X, y = procedure.training_prompts(tasks, n_tasks, lengths[-1], seed)
    model, rows = procedure.fit(estimator, X, y, lengths[-1], seed), []
    for length in lengths:
        X_test, truth = procedure.test_prompts(tasks, length)
        parts = split_prompts(X_test, n_context=length, n_classes=truth.shape[1])
        padded = make_prompts(*parts, classes=np.arange(truth.shape[1]), n_context=lengths[-1])
        risk = procedure.risk(model, padded, truth)
        rows.append({"risk": risk, "bayes_log_loss": entr(truth).sum(1).mean()})
    return rows


def _pool_run(
    procedure: Procedure,
    estimator: Any,
    tasks: TaskFamily,
    pool_size: int,
    n_tasks: int,
    n_context: int,
    seed: int,
) -> dict[str, float]:
    pool = FinitePoolTasks(tasks, pool_size, random_state=procedure.seed(4, seed))
    X_new, truth = procedure.test_prompts(tasks, n_context)
    X, y = procedure.training_prompts(pool, n_tasks, n_context, seed)
    model = procedure.fit(estimator, X, y, n_context, seed)
    memorised = pool.bayes_proba(X_new)
    return {
        "risk_pool": procedure.risk(model, *procedure.test_prompts(pool, n_context)),
        "risk_prior": procedure.risk(model, X_new, truth),
        "pool_oracle_risk": truncated_kl(truth, memorised, truncation=procedure.truncation),
    }
