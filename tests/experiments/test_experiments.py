"""The experiments, mostly on classifiers whose risks are known in advance."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch import NeuralNetClassifier

from sklearn_icl import ICLMLPClassifier, experiments
from sklearn_icl.tasks import DirichletHistogramTasks, GaussianMixtureTasks, HolderTasks

plt.switch_backend("agg")
QUIET = {"verbose": False, "n_test": 300}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def legend(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_counting_classes_has_the_parametric_slope():
    constant = DirichletHistogramTasks(1, 20)  # without a context, p0 is uniform
    options = {"n_tasks": [500, 2000, 8000], "n_context": 0, "n_seeds": 10, **QUIET}
    table = experiments.risk_vs_tasks(DummyClassifier(), constant, **options)
    assert (table["risk"] * 2 * table["n_tasks"]).mean() == pytest.approx(
        19, rel=0.15
    )  # chi-square
    slopes = experiments.fit_slopes(table, beta=0.5)
    assert slopes["low"] < -1 < slopes["high"] < -0.8
    assert (slopes["paper_slope"], slopes["paper_slope_continuous"]) == (-1 / 22, -1 / 2)


def test_the_slopes_interval():
    # The line is log risk = -log T, with residuals of +-0.1 at log T = 0 and 2.
    runs = {"n_tasks": np.exp([0, 0, 2, 2]), "risk": np.exp([0.1, -0.1, -1.9, -2.1])}
    table = pd.DataFrame({"estimator": "a", "d": 3, "d_continuous": 1, **runs})
    slopes = experiments.fit_slopes(table, confidence=0.9)
    assert slopes["high"] == pytest.approx(-1 + stats.t.ppf(0.95, 2) * np.sqrt(0.02 / 4))
    assert np.isnan(slopes["paper_slope"]).all()


@pytest.mark.xdist_group("loky")
@pytest.mark.slow
def test_parallel_runs_equal_serial_ones(tasks, capsys):
    model = ICLMLPClassifier(architecture="paper", width=4, max_steps=5)
    options = {"n_tasks": [60, 90], "n_context": 2, "n_seeds": 2, "n_test": 100}
    serial = experiments.risk_vs_tasks(model, tasks, **options)
    assert "4/4" in capsys.readouterr().err
    assert_allclose(
        experiments.risk_vs_tasks(model, tasks, **options, n_jobs=2)["risk"], serial["risk"]
    )
    assert len(set(serial["risk"])) == 4


def test_an_interrupted_experiment_resumes(tasks, tmp_path):
    options = {"n_tasks": [10, 20, 30], "n_context": 2, "n_seeds": 2, "memory": tmp_path, **QUIET}
    Oracle.n_fits, Oracle.fails_at = 0, 30
    with pytest.raises(KeyboardInterrupt):
        experiments.risk_vs_tasks(Oracle(tasks), tasks, **options)
    Oracle.fails_at = None
    table = experiments.risk_vs_tasks(Oracle(tasks), tasks, **options)
    assert (Oracle.n_fits, len(table["risk"])) == (6, 6)


@pytest.mark.parametrize("refit", [True, False])
def test_risk_against_context(tasks, refit):
    models = {"oracle": Oracle(tasks), "guess": DummyClassifier(strategy="uniform")}
    display = experiments.ContextLengthDisplay.from_estimator(
        models, tasks, n_tasks=50, n_context=[0, 2, 8], refit=refit, n_seeds=1, **QUIET
    )
    oracle, guess = (
        rows for _, rows in pd.DataFrame(display.table).groupby("estimator", sort=False)
    )
    assert_allclose(oracle.risk, 0, atol=1e-12)
    assert_allclose(guess.risk + guess.bayes_log_loss, np.log(3))
    assert guess.risk.is_monotonic_increasing
    assert_array_equal(display.ax_.lines[1].get_ydata(), guess.risk)


def test_risk_against_pool_size(tasks):
    display = experiments.PoolSizeDisplay.from_estimator(
        Oracle(tasks), tasks, pool_sizes=[1, 2000], n_tasks=10, n_context=3, n_seeds=1, **QUIET
    )
    assert_allclose(display.table["risk_prior"], 0, atol=1e-12)
    for column in ("risk_pool", "pool_oracle_risk"):
        assert display.table[column][0] > 0.05 > 0.01 > display.table[column][1]
    assert legend(display)[-1] == "guessing"
    assert len(legend(display)) == 4


def test_the_scaling_plot_shows_names_as_text_and_the_papers_slope():
    display = experiments.TaskScalingDisplay.from_estimator(
        {r"_costs $\oops$": LogisticRegression()},
        HolderTasks(beta=1),
        n_tasks=[50, 500],
        n_context=1,
        **QUIET,
    )
    texts = legend(display)
    assert texts[0].startswith(r" _costs \$\oops\$: -")
    assert texts[1:3] == ["paper's slope at d = 6: -0.25", "paper's slope at p(N+1) = 2: -0.50"]
    assert texts[3:] == ["guessing"]


def test_the_decomposition_tells_overfitting_from_a_small_class():
    def proxies(n_tasks, **parameters):
        model = ICLMLPClassifier(architecture="paper", max_steps=150, validation_fraction=None)
        options = {"n_context": 1, "n_reference": 5000, "n_seeds": 1, **QUIET}
        display = experiments.ErrorDecompositionDisplay.from_estimator(
            model.set_params(**parameters), HolderTasks(beta=2), n_tasks=[n_tasks], **options
        )
        assert sum("proxy" in text for text in legend(display)) == 3
        return pd.DataFrame(display.table).iloc[0]

    overfitted, floored = proxies(60), proxies(4000, epsilon=0.99)
    assert overfitted.generalisation_proxy > overfitted.risk > 3 * overfitted.approximation_proxy
    assert overfitted.optimisation_proxy > 0
    assert floored.approximation_proxy > 0.8 * floored.risk > 2 * abs(floored.generalisation_proxy)


def test_reliability_agrees_with_scikit_learn(prompts):
    X, y = prompts[0], np.array(list("abc"))[prompts[1]]
    model = LogisticRegression().fit(X, y)
    display = experiments.ReliabilityDisplay.from_estimator(model, X, y, n_bins=5)
    rows = pd.DataFrame(display.table).query("`class` == 'b'")
    assert_allclose(
        [rows.observed, rows.predicted], calibration_curve(y == "b", model.predict_proba(X)[:, 1])
    )
    assert rows["count"].sum() == 200


def test_the_probability_map_puts_each_cell_in_its_place():
    tasks = DirichletHistogramTasks(2, 2, concentration=1)
    prompt = [0.9, 0.1, 0, 1, 0.5, 0.5, 0, 0]  # one example of class 1, at the lower right
    model = DummyClassifier().fit([[0]] * 4, [0, 1, 1, 1])
    display = experiments.ProbabilityMapDisplay.from_estimator(model, tasks, prompt, resolution=2)
    assert_allclose(display.axes_[0, 1].images[0].get_array(), 0.75)
    assert_allclose(display.axes_[1, 1].images[0].get_array(), [[0.5, 2 / 3], [0.5, 0.5]])
    with pytest.raises(ValueError, match="two different numbers"):
        experiments.probability_map(model, tasks, prompt, features=(0, 2))


def test_random_state_also_seeds_other_torch_models(tasks):
    net = NeuralNetClassifier(
        torch.nn.Linear, module__in_features=15, module__out_features=3, max_epochs=1, verbose=0
    ).set_params(criterion=torch.nn.CrossEntropyLoss)
    model = make_pipeline(FunctionTransformer(np.float32), net)
    options = {"n_tasks": [50], "n_context": 2, "n_seeds": 2, "n_test": 50}
    first, second = (
        experiments.risk_vs_tasks(model, tasks, **options)["risk"].tolist() for _ in range(2)
    )
    assert first == second


def test_guessing_is_the_risk_of_the_class_frequencies():
    tasks = GaussianMixtureTasks(2, 2, class_prior=[0.9, 0.1])
    display = experiments.ContextLengthDisplay.from_estimator(
        DummyClassifier(), tasks, n_tasks=20_000, n_context=[1, 6], n_seeds=1, verbose=False
    )
    assert_allclose(display.table["guessing_risk"], display.table["risk"], atol=5e-4)
    assert_allclose(display.ax_.lines[-1].get_ydata(), display.table["guessing_risk"])


def test_the_worst_family_is_chosen_by_its_mean_at_each_size():
    table = pd.DataFrame(
        {
            "estimator": "a",
            "n_tasks": [10, 10, 10, 10, 20, 20, 20, 20],
            "family": list("xxyyxxyy"),
            "risk": [0.9, 0.1, 0.6, 0.6, 0.3, 0.3, 0.4, 0.1],
        }
    )
    assert experiments.worst_case(table)["risk"].tolist() == [0.6, 0.6, 0.3, 0.3]


def test_estimators_can_depend_on_the_size_and_families_have_their_own_fits():
    def counting_from(T):
        return DummyClassifier(strategy="prior" if T > 100 else "uniform")

    families = {
        "even": GaussianMixtureTasks(2, 2),
        "uneven": GaussianMixtureTasks(2, 2, class_prior=[0.9, 0.1]),
    }
    options = {"n_tasks": [50, 5000], "n_context": 0, "n_seeds": 1, **QUIET}
    table = experiments.risk_vs_tasks(counting_from, families, **options)
    assert table["family"].tolist() == ["even", "even", "uneven", "uneven"]
    assert_allclose(table["risk"], [0, 0, stats.entropy([0.9, 0.1], [0.5, 0.5]), 0], atol=1e-3)
