"""The bank of learned hypotheses: its arithmetic, what it learns, and when a fit keeps it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, load, save, truncated_kl
from sklearn_icl.estimators._gain import Gain, best_shares
from sklearn_icl.experiments import risk_vs_steps
from sklearn_icl.nn._standard.bank.hypotheses import Hypotheses
from sklearn_icl.nn._standard.context import Context
from sklearn_icl.tasks import GaussianMixtureTasks, HiddenMarkovTasks, ModularTasks

MODULAR = ModularTasks(2, 3)


def risk(model, tasks, n_context):
    X, _ = tasks.sample(500, n_context, random_state=1)
    return truncated_kl(tasks.bayes_proba(X), model.predict_proba(X))


@pytest.fixture(scope="module")
def on_modular():
    X, y = MODULAR.sample(2000, 5, random_state=0)
    return ICLMLPClassifier(max_steps=220, random_state=0).fit(X, y)


def test_hypotheses_are_averaged_by_bayes_rule():
    generator = torch.Generator().manual_seed(0)
    kind = Hypotheses(4, n_guesses=5, n_outputs=3, generator=generator).requires_grad_(False)
    kind.log_prior.normal_(generator=generator)
    kind.noise.fill_(2.0)
    described, y = torch.randn(1, 4, 1, 4, generator=generator) / 2, [2, 0, 2]
    context = Context.of(torch.eye(3)[y][None], torch.tensor([3]), torch.ones(1, 1, 3))

    odds = np.exp(kind.linear(described).numpy().reshape(4, 3, 5))
    noise = 1 / (1 + np.e)
    proba = (1 - noise) * odds / odds.sum(1, keepdims=True) + noise / 3
    joint = np.exp(kind.log_prior.numpy()) * proba[[0, 1, 2], y].prod(0)
    assert_allclose(kind(described, context)[0, 0], proba[3] @ joint / joint.sum(), rtol=1e-5)


def test_modular_arithmetic_is_learned_by_the_bank(on_modular):
    assert on_modular.module_.bank is not None
    assert risk(on_modular, MODULAR, 5) < 0.05  # without the bank, it is 0.25
    assert risk(on_modular, MODULAR, 9) < 0.05


def test_a_model_with_a_bank_is_stored_and_continued(on_modular, tmp_path):
    X, y = MODULAR.sample(300, 5, random_state=2)
    save(on_modular, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_allclose(loaded.predict_proba(X), on_modular.predict_proba(X))
    before = loaded.module_.bank.encoder.first.weight.clone()
    loaded.partial_fit(X, y)
    assert not loaded.module_.bank.encoder.first.weight.equal(before)
    assert risk(loaded, MODULAR, 5) < 0.08


def test_without_validation_the_bank_is_kept_and_weighed_all_the_same(on_modular):
    model = clone(on_modular).set_params(validation_fraction=None)
    model.fit(*MODULAR.sample(2000, 5, random_state=0))
    assert model.fit_report_.parts == on_modular.fit_report_.parts
    assert risk(model, MODULAR, 5) < 0.05


def test_stacking_finds_the_shares_that_made_the_labels():
    rng = np.random.default_rng(0)
    votes, noise = rng.normal(size=(3000, 4, 3, 3)), rng.gumbel(size=(3000, 4, 3))

    def weighed(shares, n_heard=3):
        answers = np.eye(3)[(votes @ shares + noise).argmax(2)]
        heard, start = torch.tensor(votes[..., :n_heard]), np.ones(n_heard)
        return best_shares(
            lambda x: (heard @ x).log_softmax(2), torch.tensor(answers), start, (0, 2)
        )

    assert_allclose(weighed([0.5, 0.0, 1.2])[0], [0.5, 0.0, 1.2], atol=0.05)
    for shares, is_clear in [([0.8, 0.0, 0.0], False), ([0.8, 0.0, 0.2], True)]:
        assert Gain.of(weighed(shares, 1)[1], weighed(shares)[1]).is_clear() == is_clear


@pytest.mark.slow
def test_hidden_states_are_followed_by_the_recurrent_state():
    tasks = HiddenMarkovTasks()
    X, y = tasks.sample(6000, 24, random_state=0)
    model = ICLTransformerClassifier(parts=["bank"], max_steps=900, random_state=0).fit(X, y)
    with_bank = risk(model, tasks, 24)
    model = model.set_params(parts=[]).fit(X, y)
    assert with_bank < 0.8 * risk(model, tasks, 24)


@pytest.mark.slow
def test_a_training_curve_includes_the_bank():
    models = {"auto": ICLMLPClassifier(), "plain": ICLMLPClassifier(parts=[])}
    table = risk_vs_steps(models, MODULAR, steps=[150], n_context=5, n_seeds=1, n_test=500)
    assert table["risk"][0] < 0.5 * table["risk"][1]


@pytest.mark.slow
def test_a_bank_is_not_kept_for_undoing_a_high_floor():
    tasks = GaussianMixtureTasks()
    X, y = tasks.sample(1000, 12, random_state=0)
    model = ICLTransformerClassifier(width=8, depth=1, max_steps=60, epsilon=0.3, random_state=0)
    assert model.fit(X, y).module_.bank is None
