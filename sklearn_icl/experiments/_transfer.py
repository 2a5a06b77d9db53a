"""Train on one family or context length, and test on others."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._core.references import related
from .._training.parallel import Cache
from ._checks import check_families, check_grid, check_training, named_families, reads_length
from ._display import as_text
from ._results import Results
from ._runs import Measurements, Run, Runner, all_columns, by_name, experiment, padded
from ._score_lines import ScoreDisplay, draw_scores


@experiment
def transfer_risk(
    estimators: Any,
    tasks: Any,
    *,
    n_tasks: int | None,
    n_context: int,
    test_tasks: Any = None,
    test_context: Sequence[int] | None = None,
    n_seeds: int = 3,
    n_test: int = 4000,
    truncation: float = 30.0,
    n_jobs: int | None = None,
    memory: Cache = None,
    verbose: bool = True,
    random_state: int = 0,
) -> Results:
    """Train on each family, and measure the exact risk on other families and context lengths.

    Each risk is against the test family's own Bayes probabilities.

    Parameters
    ----------
    tasks : task family, or list or dict of them
        The families to train on, each in fits of its own. All must have the same p and K.
    test_tasks : task family, or list or dict of them, default=None
        The families to test every fit on; by default those of `tasks`.
    test_context : sequence of int, default=None
        The lengths to test at; by default `n_context`. A classifier that reads one length only
        gets shorter prompts padded, and longer ones are refused.

    Returns
    -------
    table : dict of arrays
        A row a fit, test and length: ``estimator``, ``train``, ``seed``, ``test``, ``n_context``,
        ``risk``, the expected ``accuracy``, and ``guessing_risk`` and ``guessing_accuracy``, which
        are those of knowing only how common each class is.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_icl.experiments import transfer_risk
    >>> from sklearn_icl.tasks import HolderTasks
    >>> families = {"smooth": HolderTasks(beta=2), "rough": HolderTasks(beta=0.5)}
    >>> table = transfer_risk(LogisticRegression(), families, n_tasks=200, n_context=1, n_seeds=1)
    >>> table["train"].tolist(), table["test"].tolist()
    (['smooth', 'smooth', 'rough', 'rough'], ['smooth', 'rough', 'smooth', 'rough'])
    """
    runner = Runner(n_seeds, n_test, truncation, n_jobs, memory, verbose, random_state)
    named = by_name(estimators)
    trains = named_families("tasks", tasks)
    tests = trains if test_tasks is None else named_families("test_tasks", test_tasks)
    layout = check_families(trains.values(), n_context, n_test)
    lengths = check_grid("test_context", n_context if test_context is None else test_context, 0)
    check_training(named, layout, n_tasks)
    given_as: dict[str, dict[int, int]] = {name: {} for name in named}
    for length in lengths:
        tested = check_families(tests.values(), length, n_test)
        if (tested.n_features, tested.n_classes) != (layout.n_features, layout.n_classes):
            raise ValueError(
                f"test_tasks must have the p and K of tasks, but have {tested} against {layout}."
            )
        for name, estimator in named.items():
            as_it_is = reads_length(estimator, layout, length)
            given_as[name][length] = length if as_it_is else n_context
            if given_as[name][length] < length:
                raise ValueError(
                    f"The estimator {name!r} reads only prompts of the length that it is trained "
                    f"on, n_context={n_context}, so it cannot be tested at {length}. Train it at "
                    "the longest length."
                )

    def job(name: str, family: Any) -> tuple[Any, ...]:
        return named[name], family, given_as[name]

    measure = partial(_transfer, n_tasks, n_context, tests)
    return runner.table(measure, job, estimator=list(named), train=trains)


def _transfer(
    n_tasks: int | None,
    n_context: int,
    tests: dict[str, Any],
    run: Run,
    estimator: Any,
    tasks: Any,
    given_as: dict[int, int],
) -> Measurements:
    """`given_as` maps each test length to the length that its prompts are padded to."""
    model = run.train(estimator, tasks, n_tasks, n_context)
    for name, length in product(tests, given_as):
        X, truth = run.test_prompts(tests[name], length)
        X = padded(X, length, truth.shape[1], given_as[length])
        scores = run.scores(all_columns(model, X, truth.shape[1]), truth)
        yield {"test": name, "n_context": length} | scores


@related("transfer_risk : The source of the `table`.", "liu")
class TransferDisplay(ScoreDisplay):
    """Risk or accuracy against the test length, or with one length against the training family.

    Lines are means over seeds, in bands that span them.
    """

    _experiment = staticmethod(transfer_risk)

    def _draw(self, ax: Any, metric: str = "risk") -> None:
        trained = np.char.add("trained on ", self.table["train"].astype(str))
        table, kinds = self.table | {"trained": trained}, ["estimator", "trained", "test"]
        if len(set(table["n_context"])) > 1:
            x = table["n_context"]
            ax.set_xlabel("context length N of the test")
        else:
            trains = list(dict.fromkeys(table["train"].tolist()))
            x = np.array([trains.index(each) for each in table["train"]])
            kinds.remove("trained")
            ax.set_xticks(range(len(trains)), [as_text(each) for each in trains])
            ax.set_xlabel("training family")
        draw_scores(ax, table, x, metric, kinds, marker="o")
