"""The paper's formulas, against values worked out by hand."""

from math import e, inf, log

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, architecture_report, theory
from sklearn_icl.tasks import HolderTasks

# With d = 4, alpha = 1, beta = 2, the exponent is 1/2 and epsilon = (T K^4)^(-1/4).
SETTING = {"K": 2, "d": 4, "alpha": 1, "beta": 2}


def test_rates_and_lower_bound():
    assert theory.rate_exponent(d=3, alpha=0.5, beta=2) == 0.5
    assert theory.minimax_rate(1000, d=1, beta=1) == approx(0.01)
    assert theory.minimax_lower_bound(1000, d=1, beta=1, constant=3) == approx(0.03)


def test_optimal_epsilon():
    assert theory.optimal_epsilon(10_000, **SETTING, C=5) == approx(0.01)
    assert theory.optimal_epsilon(8, K=2, d=1, alpha=0, beta=1) == approx(1 / 8)


def test_risk_bounds():
    assert theory.risk_bound(100, **SETTING, B=3) == approx(9 * 32 / 10 * log(200) ** 7)
    assert theory.risk_bound(100, **SETTING, model="mlp", constant=5) == approx(128 * log(200) ** 6)


@pytest.mark.parametrize("model", ["transformer", "mlp"])
def test_tasks_needed_inverts_the_bound(model):
    setting = SETTING | {"model": model, "constant": 1e-7}
    T = theory.tasks_needed(0.1, **setting)
    assert (
        theory.risk_bound(T * 1.000001, **setting) <= 0.1 < theory.risk_bound(T * 0.999, **setting)
    )
    assert theory.tasks_needed(1e9, **setting) == 1
    assert theory.tasks_needed(0.1, **setting | {"d": 500}) == inf


def test_transformer_approximation():
    encoder = {"M": 3, "H": 256, "W1": 256, "S1": 710, "B1": 1, "gamma": inf}
    assert theory.transformer_encoder_size(0.125, d=2, beta=1, Q=2) == encoder
    head = {"L": 3, "W": 24, "S": 50, "sup_error": 1, "floor": 1 / 48}
    assert theory.transformer_approximation(0.125, K=3, d=2, beta=1, Q=2) == encoder | head
    assert theory.transformer_encoder_size(0.125, d=2, beta=1.5, Q=2)["gamma"] == 2


def test_mlp_approximation():
    # The lemma's constant is 3 * 3 * 6 + 3 = 57, so epsilon must be under 1 / 122.
    result = theory.mlp_approximation(1 / 128, K=2, d=1, beta=1)
    assert result == {
        "L": 5,
        "W": 256,
        "S": 1243,
        "sup_error": 61 / 128,
        "floor": 1 / 512,
        "C0": 244,
    }
    with pytest.raises(ValueError, match=r"epsilon under 0\.0082"):
        theory.mlp_approximation(1 / 120, K=2, d=1, beta=1)


def test_approximation_errors():
    assert theory.transformer_approximation_error(1 / e, K=2, alpha=1) == approx(32 * 3 / e**2)
    assert theory.transformer_approximation_error(1 / e, K=4, alpha=0.5) == approx(512 * 5 / e**1.5)
    assert theory.mlp_approximation_error(0.5, K=3, alpha=0, C0=2) == approx(13.5 * (2 + log(8)))
    assert theory.approximation_rate(100, **SETTING) == approx(3.2 * log(200))
    assert theory.approximation_rate(100, **SETTING, model="mlp") == approx(1.6 * log(200))


def test_entropies():
    encoder, head = {"M": 3, "H": 5, "W1": 4, "B1": 2, "S1": 10}, {"L": 3, "W": 9, "S": 7}
    assert theory.transformer_entropy(0.1, 50, 2, **encoder) == approx(180 * log(5) * log(1000))
    assert theory.relu_network_entropy(0.1, **head) == approx(42 * log(100))
    assert theory.relu_network_entropy(1000, **head) == 0
    composed = theory.composed_entropy(0.8, 50, 2, **encoder, **head, L1=10)
    assert composed == approx(180 * log(5) * log(10_000) + 42 * log(100))
    assert theory.mlp_entropy(50, 2, L=3, S=7, B2=4) == approx(42 * log(7) * log(400))


def test_oracle_inequality():
    terms = theory.oracle_inequality(e**2, approximation=1, gap=2, entropy=e**2, B=3, constant=2)
    assert terms == approx(
        {"approximation": 1, "optimisation": 2, "generalisation": 36, "bound": 78}
    )


def test_scalings_give_models_inside_the_theorems_classes():
    X, y = HolderTasks().sample(256, 1, random_state=0)
    setting = {"T": 256, **SETTING, "C": 0.49}  # 1 / epsilon = 3.92
    model = ICLTransformerClassifier(**theory.transformer_parameters(**setting), max_steps=20)
    report = architecture_report(model.set_params(random_state=0).fit(X, y), X)
    assert (report.M, report.H, report.W1, report.L, report.W) == (2, 16, 16, 2, 4)
    assert report.S1 <= 21
    assert report.S <= 6
    assert model.epsilon_ == approx(1 / 3.92)
    model = ICLMLPClassifier(**theory.mlp_parameters(**setting), max_steps=20, random_state=0)
    report = architecture_report(model.fit(X, y), X)
    assert (report.L, report.W, report.S) == (2, 31, 42)


@pytest.mark.parametrize("C", [1, 10])
def test_a_class_too_large_for_memory_is_refused(prompts, C):
    setting = {"T": 1e9, "K": 3, "d": 30, "alpha": 1, "beta": 1, "C": C}
    for model in (
        ICLTransformerClassifier(**theory.transformer_parameters(**setting)),
        ICLMLPClassifier(**theory.mlp_parameters(**setting)),
    ):
        with pytest.raises(ValueError, match="too large to fit in memory"):
            model.fit(*prompts)


@pytest.mark.parametrize("alpha", [0.25, 1, 2])
def test_estimate_alpha(alpha):
    small = np.random.default_rng(0).beta(alpha, 4, 100_000)
    assert theory.estimate_alpha(np.c_[1 - small, small]) == approx(alpha, rel=0.1)


def test_estimate_alpha_at_the_extremes():
    assert theory.estimate_alpha(np.tile([0.3, 0.7], (1000, 1))) == inf
    assert theory.estimate_alpha(np.tile([0.0, 1.0], (1000, 1))) == 0
    with pytest.raises(ValueError, match="more rows"):
        theory.estimate_alpha([[0.5, 0.5]])


@pytest.mark.parametrize(
    "bad",
    [
        {"alpha": 1.1},
        {"alpha": -0.1},
        {"B": 1.9},
        {"beta": 0},
        {"K": 1},
        {"d": np.nan},
        {"model": "cnn"},
    ],
)
def test_arguments_outside_a_theorems_range(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be"):
        theory.risk_bound(100, **SETTING | bad)
