"""Risk against steps, transfer to other families and lengths, and what experiments refuse."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from oracle import Oracle
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, experiments
from sklearn_icl.tasks import (
    BurstyClusterTasks,
    GaussianMixtureTasks,
    HolderTasks,
    MarkovChainTasks,
    TaskFamily,
)

plt.switch_backend("agg")
QUIET = {"verbose": False, "n_test": 200, "n_seeds": 1}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


class Coin:
    """Every label is 1 with the same chance."""

    def __init__(self, chance):
        self.chance = chance

    def sample(self, n_tasks, n_context, random_state):
        X, _ = HolderTasks().sample(n_tasks, n_context, random_state)
        return X, np.random.default_rng(random_state).binomial(1, self.chance, n_tasks)

    def bayes_proba(self, X):
        return np.tile([1 - self.chance, self.chance], (len(X), 1))


class Bias(torch.nn.Module):
    def __init__(self, n_classes, **others):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(n_classes))

    def forward(self, tokens):
        return self.bias.expand(len(tokens), -1)


def test_each_step_is_measured_on_the_live_weights():
    seen = []

    class Spy(Callback):
        def on_grad_computed(self, net, *args, **kwargs):  # the weights that are about to move
            seen.append(net.module_.network.bias.detach().softmax(0).tolist())

    model = ICLMLPClassifier(
        architecture=Bias, learning_rate=0.05, epsilon=1e-9, skorch_callbacks=[Spy()]
    )
    model.set_params(symmetric_classes=False, exchangeable=True)
    table = experiments.risk_vs_steps(model, Coin(0.9), steps=range(41), n_context=1, **QUIET)
    assert table["step"].tolist() == list(range(41))
    assert_allclose(table["risk"][:40], stats.entropy([[0.1, 0.9]], seen, axis=1), atol=1e-6)
    assert_allclose(table["accuracy"][1:], 0.9)


def test_measuring_more_finely_changes_nothing(tasks, tmp_path):
    model = ICLTransformerClassifier(architecture="vanilla", width=8, checkpoint=tmp_path)
    options = {"n_context": 3, "n_tasks": 100, **QUIET}
    fine = experiments.risk_vs_steps(model, tasks, steps=range(13), **options)
    coarse = experiments.risk_vs_steps(model, tasks, steps=[12, 5], **options)
    assert coarse["risk"].tolist() == fine["risk"][[5, 12]].tolist()


def test_the_curve_goes_on_through_overfitting(tasks):
    model = ICLMLPClassifier(architecture="paper", learning_rate=0.02, weight_decay=0)
    display = experiments.TrainingCurveDisplay.from_estimator(
        model, tasks, steps=[0, 300], n_context=5, n_tasks=60, **QUIET
    )
    assert display.table["step"].tolist() == [0, 300]
    assert display.table["risk"][1] > 2 * display.table["risk"][0]
    assert_allclose(display.ax_.lines[0].get_ydata(), display.table["risk"])
    assert display.ax_.lines[-1].get_label() == "guessing"


def test_a_fit_that_tries_several_networks_gives_one_curve():
    model = ICLMLPClassifier(architecture="vanilla", width=8)
    table = experiments.risk_vs_steps(
        model, MarkovChainTasks(), steps=[0, 4], n_context=8, n_tasks=2000, **QUIET
    )
    assert table["step"].tolist() == [0, 4]


def test_transfer_scores_each_fit_against_each_tests_own_oracle():
    coins = {"fair": Coin(0.5), "loaded": Coin(0.9)}
    display = experiments.TransferDisplay.from_estimator(
        LogisticRegression(C=1e-6), coins, n_tasks=20_000, n_context=1, **QUIET
    )
    risks = pd.DataFrame(display.table).pivot(index="train", columns="test", values="risk")
    fair, loaded = [0.5, 0.5], [0.1, 0.9]
    expected = [[0, stats.entropy(loaded, fair)], [stats.entropy(fair, loaded), 0]]
    assert_allclose(risks, expected, atol=0.02)
    assert [each.get_text() for each in display.ax_.get_xticklabels()] == ["fair", "loaded"]


def test_other_lengths_are_read_as_they_are_or_padded(tasks, monkeypatch):
    widths, predict = [], ICLTransformerClassifier.predict_proba
    monkeypatch.setattr(
        ICLTransformerClassifier,
        "predict_proba",
        lambda self, X: widths.append(X.shape[1]) or predict(self, X),
    )
    model = ICLTransformerClassifier(architecture="vanilla", width=8, max_steps=2)
    options = {"n_tasks": 60, "n_context": 3, **QUIET}
    experiments.transfer_risk(model, tasks, test_context=[1, 7], **options)
    assert widths == [10, 40]
    models = {"oracle": Oracle(tasks), "linear": LogisticRegression()}
    display = experiments.TransferDisplay.from_estimator(
        models, tasks, test_context=[1, 3], metric="accuracy", **options
    )
    assert_allclose(display.table["risk"][:2], 0, atol=1e-12)
    assert_allclose(display.ax_.lines[0].get_xydata(), np.c_[[1, 3], display.table["accuracy"][:2]])


def test_few_clusters_without_bursts_are_memorised():
    train = BurstyClusterTasks(8, 4, n_clusters=4, burstiness=2, bursty_share=0)
    tests = [replace(train, mode=mode) for mode in ("in_weights", "new_clusters")]
    model = ICLMLPClassifier(architecture="vanilla", max_steps=100, symmetric_classes=False)
    table = experiments.transfer_risk(
        model, train, test_tasks=tests, n_tasks=None, n_context=4, **QUIET
    )
    assert table["accuracy"][0] > 0.9 > 0.6 > table["accuracy"][1]


class NoOracle(TaskFamily):
    n_features, n_classes = 2, 3
    draw_tasks = GaussianMixtureTasks(2, 3).draw_tasks
    draw_examples = GaussianMixtureTasks(2, 3).draw_examples


GAUSSIAN, BURSTS = GaussianMixtureTasks(2, 3), BurstyClusterTasks(2, 3, n_clusters=3, burstiness=2)
MLP = {"architecture": "vanilla"}
REFUSED = [
    ("risk_vs_tasks", {"tasks": "gaussian"}, "sample and bayes_proba"),
    ("risk_vs_tasks", {"tasks": [GAUSSIAN, HolderTasks()]}, "same p and K"),
    ("risk_vs_tasks", {"tasks": [GAUSSIAN, NoOracle()]}, "no closed-form oracle"),
    ("risk_vs_tasks", {"n_tasks": [60, 10**12]}, "GB of memory"),
    ("risk_vs_tasks", {"n_test": 10**12}, "GB of memory"),
    ("risk_vs_tasks", {"last": ICLMLPClassifier(width=10**6, **MLP)}, "'last'.*too large"),
    ("risk_vs_tasks", {"last": ICLMLPClassifier(batch_size=10**9)}, "smaller batch_size"),
    ("risk_vs_tasks", {"last": lambda T: ICLMLPClassifier(depth=4 * T, **MLP)}, "too deep"),
    ("risk_vs_tasks", {"last": ICLMLPClassifier(n_context=9)}, "n_context=9"),
    ("risk_vs_tasks", {"last": ICLMLPClassifier(classes=[2, 1, 0])}, "labels are 0 to 2"),
    ("risk_vs_tasks", {"last": make_pipeline(ICLMLPClassifier(epsilon=2))}, "epsilon"),
    ("risk_vs_context", {"tasks": BURSTS, "n_context": [2, 7]}, "at most n_classes"),
    ("risk_vs_context", {"n_tasks": None}, "'first' is a Oracle"),
    ("risk_vs_pool_size", {"tasks": BURSTS}, "log_joint"),
    ("risk_vs_pool_size", {"pool_sizes": [2, 10**12]}, "Lower pool_sizes"),
    ("risk_vs_steps", {}, "looks inside a fit"),
    ("risk_vs_steps", {"steps": [0]}, "at least 1"),
    ("transfer_risk", {"test_tasks": HolderTasks()}, "p and K of tasks"),
    ("transfer_risk", {"test_tasks": BURSTS, "n_context": 7}, "at most n_classes"),
    ("transfer_risk", {"test_context": [2, 9]}, "cannot be tested at 9"),
    ("transfer_risk", {"tasks": {}}, "tasks is empty"),
]
ARGUMENTS = {
    "risk_vs_tasks": {"n_tasks": [60, 90], "n_context": 2},
    "risk_vs_context": {"n_tasks": 60, "n_context": [1, 2]},
    "risk_vs_pool_size": {"n_tasks": 60, "n_context": 2, "pool_sizes": [2]},
    "risk_vs_steps": {"steps": [1], "n_context": 2},
    "transfer_risk": {"n_tasks": 60, "n_context": 2},
}


@pytest.mark.parametrize(("name", "changes", "message"), REFUSED)
def test_what_does_not_fit_is_refused_before_any_fit(name, changes, message):
    arguments = {"tasks": GAUSSIAN, **QUIET, **ARGUMENTS[name], **changes}
    models = {"first": Oracle(GAUSSIAN), "last": arguments.pop("last", Oracle(GAUSSIAN))}
    Oracle.n_fits = 0
    with pytest.raises((ValueError, NotImplementedError), match=message):
        getattr(experiments, name)(models, **arguments)
    assert Oracle.n_fits == 0


def test_an_mlp_with_one_input_size_is_not_tested_on_longer_prompts():
    with pytest.raises(ValueError, match="cannot be tested at 3"):
        experiments.transfer_risk(
            ICLMLPClassifier(**MLP), GAUSSIAN, n_tasks=60, n_context=2, test_context=[3]
        )


@pytest.mark.parametrize(
    ("options", "message"), [({"n_tasks": [60]}, "two or more"), ({"beta": -1}, "beta")]
)
def test_a_slope_that_cannot_be_drawn_is_refused_before_any_fit(options, message):
    Oracle.n_fits = 0
    with pytest.raises(ValueError, match=message):
        experiments.TaskScalingDisplay.from_estimator(
            Oracle(GAUSSIAN), GAUSSIAN, **ARGUMENTS["risk_vs_tasks"] | options
        )
    assert Oracle.n_fits == 0


class Shifted:
    """The family's prompts, with every feature moved far from zero."""

    def __init__(self, family):
        self.family = family
        self.offset = np.tile([1e8] * family.n_features + [0] * family.n_classes, 6)

    def sample(self, n_tasks, n_context, random_state):
        X, y = self.family.sample(n_tasks, n_context, random_state)
        return X + self.offset, y

    def bayes_proba(self, X):
        return self.family.bayes_proba(X - self.offset)


def test_the_curve_is_the_same_for_features_with_a_large_offset(tasks):
    model = ICLTransformerClassifier(architecture="vanilla", width=8)
    options = {"steps": [0, 20], "n_context": 5, "n_tasks": 200, **QUIET}
    plain = experiments.risk_vs_steps(model, tasks, **options)
    shifted = experiments.risk_vs_steps(model, Shifted(tasks), **options)
    assert_allclose(shifted["risk"], plain["risk"], rtol=1e-3)
