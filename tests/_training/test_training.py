"""Stopping, callbacks, interrupts and divergence."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from networks import Kernel
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from skorch import callbacks as skorch_callbacks
from torch.nn.utils import parameters_to_vector

from sklearn_icl import ICLMLPClassifier
from sklearn_icl._legacy.frozen import StandardTransformer
from sklearn_icl._training.callbacks import L1Penalty


class Watch(skorch_callbacks.Callback):
    """Records each query's first feature, by the side of the split that it was on."""

    def initialize(self):
        self.queries, self.weights = {True: set(), False: set()}, []
        return self

    def on_batch_begin(self, net, batch, training, **kwargs):
        self.queries[training] |= set(batch[0]["features"][:, -1, 0].tolist())

    def on_epoch_end(self, net, **kwargs):
        self.weights.append(next(net.module_.parameters()).detach().clone())


class PressCtrlC(skorch_callbacks.Callback):
    presses = 0

    def on_epoch_end(self, net, **kwargs):
        PressCtrlC.presses += 1
        signal.raise_signal(signal.SIGINT)


def test_whole_groups_are_held_out(quick, prompts):
    X, y = prompts
    X[:, 25] = np.arange(200) % 20
    watch = Watch()
    quick.set_params(skorch_callbacks=[watch], validation_fraction=0.25, exchangeable=True)
    quick.fit(X, y, groups=[f"group {each}" for each in X[:, 25]])
    assert (len(watch.queries[True]), len(watch.queries[False])) == (15, 5)
    assert not watch.queries[True] & watch.queries[False]


@pytest.mark.parametrize(("fraction", "n_trained"), [(None, 200), (0.2, 160)])
def test_validation_fraction(quick, prompts, fraction, n_trained):
    watch = Watch()
    quick.set_params(skorch_callbacks=[watch], validation_fraction=fraction).fit(*prompts)
    assert (len(watch.queries[True]), len(watch.queries[False])) == (n_trained, 200 - n_trained)


def test_overfitting_stops_the_fit_and_the_best_weights_are_kept(prompts):
    X, y = prompts
    y[:140] = X[:140, 25] > 0.5  # something to learn first, or the starting weights would be best
    watch = Watch()
    model = ICLMLPClassifier(
        architecture="paper", max_steps=600, skorch_callbacks=[watch], random_state=0
    )
    losses = model.fit(X, y).history_[:, "valid_loss"]
    assert np.argmin(losses) + 1 < len(losses) < 20
    assert next(model.module_.parameters()).equal(watch.weights[np.argmin(losses)])


def test_skorchs_own_callbacks(quick, prompts, tmp_path):
    callbacks = [
        ("accuracy", skorch_callbacks.EpochScoring("accuracy", name="acc", lower_is_better=False)),
        skorch_callbacks.EpochScoring("neg_log_loss", name="on_train", on_train=True),
        skorch_callbacks.LRScheduler("StepLR", step_size=1, gamma=0.5),
        skorch_callbacks.EarlyStopping(patience=2, threshold=0.9),
        skorch_callbacks.Checkpoint(dirname=tmp_path),
        skorch_callbacks.GradientNormClipping(0.1),
        skorch_callbacks.ProgressBar(),
    ]
    quick.set_params(skorch_callbacks=callbacks, max_steps=100, learning_rate=0.01).fit(*prompts)
    assert quick.history_[:, "event_lr"] == pytest.approx([0.01, 0.005, 0.0025])
    assert 0.3 < quick.history_[-1, "acc"] <= 1
    assert -2 < quick.history_[-1, "on_train"] < 0
    assert (tmp_path / "params.pt").exists()


@pytest.mark.parametrize("others", [[], [skorch_callbacks.EarlyStopping()]])
def test_ctrl_c_stops_a_search(quick, prompts, others):
    PressCtrlC.presses = 0
    quick.set_params(skorch_callbacks=[*others, PressCtrlC()])
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(quick, {"width": [4, 8]}).fit(*prompts)
    assert PressCtrlC.presses == 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(quick, prompts, method):
    X, y = prompts
    with pytest.raises(KeyboardInterrupt):
        getattr(quick.set_params(skorch_callbacks=[PressCtrlC()]), method)(X, y)
    with pytest.raises(NotFittedError):
        quick.predict(X)
    before = quick.set_params(skorch_callbacks=None).fit(X, y).predict_proba(X)
    n_epochs = len(quick.history_)
    with pytest.raises(KeyboardInterrupt):
        getattr(quick.set_params(skorch_callbacks=[PressCtrlC()]), method)(X[:99], y[:99])
    assert_array_equal(quick.predict_proba(X), before)
    assert len(quick.history_) == n_epochs


@pytest.mark.parametrize("architecture", ["standard", "paper"])
@pytest.mark.parametrize("learning_rate", [1e3, 1e12])
def test_a_diverged_fit_raises(quick, prompts, architecture, learning_rate):
    quick.set_params(architecture=architecture, learning_rate=learning_rate, max_steps=40)
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate"):
        quick.fit(*prompts)


def test_verbose_shows_a_progress_bar(quick, prompts, capsys):
    quick.fit(*prompts)
    assert capsys.readouterr() == ("", "")
    quick.set_params(verbose=True).fit(*prompts)
    assert "4/4" in capsys.readouterr().err


class Steps(skorch_callbacks.Callback):
    """Records the gradients and the weights of every training step."""

    def initialize(self):
        self.gradients, self.weights = [], []
        return self

    def on_grad_computed(self, net, named_parameters, **kwargs):
        self.gradients.append({name: each.grad.clone() for name, each in named_parameters})

    def on_batch_end(self, net, **kwargs):
        self.weights.append(parameters_to_vector(net.module_.parameters()).detach())


@pytest.mark.parametrize("width", [8, 16])
def test_the_l1_penalty_reaches_the_layers_that_read_features_and_no_others(width):
    """With p = 6 and width 16, the blocks' `read` layers happen to be as wide as the embedding."""
    sizes = {"n_features": 6, "n_classes": 3, "n_context": 4, "width": width, "depth": 1}
    network = StandardTransformer(**sizes, epsilon=0.01, class_identity=True)
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter.detach().fill_(-2))
    penalty = L1Penalty(0.25)
    penalty.on_train_begin(net := SimpleNamespace(module_=network))
    penalty.on_grad_computed(net, None)
    gradients = {name: each.grad for name, each in network.named_parameters() if each.grad.any()}
    assert {name.removesuffix(".weight") for name in gradients} == {
        *("embedding.additive", "embedding.gated", "initial_state", "regression.basis"),
        *("identity.pooled_logits", "identity.regression.basis"),
        *("blocks.0.neighbours.keys.learned", "blocks.0.class_means.values.learned"),
    }
    assert all((each == -0.25).all() for each in gradients.values())


@pytest.mark.parametrize(("weight_decay", "expected"), [(0.1, 0.001), (0, 0)])
def test_a_fit_applies_the_penalty_unless_weight_decay_is_zero(prompts, weight_decay, expected):
    class Idle(Kernel):
        def logits(self, prompts):
            return 0 * super().logits(prompts)

        def penalised_weights(self):
            return [self.metric.weight]

    model = ICLMLPClassifier(architecture=Idle, max_steps=1, weight_decay=weight_decay)
    model.set_params(skorch_callbacks=[steps := Steps()], random_state=0).fit(*prompts)
    assert_allclose(steps.gradients[0]["metric.weight"].abs(), expected)


@pytest.mark.parametrize("architecture", ["vanilla", "paper"])
def test_the_fitted_weights_are_a_moving_average_except_for_the_paper(prompts, architecture):
    model = ICLMLPClassifier(architecture=architecture, max_steps=40, validation_fraction=None)
    model.set_params(skorch_callbacks=[steps := Steps()], random_state=0).fit(*prompts)
    average = 0
    for step, weights in enumerate(steps.weights):
        kept = step / (step + 5) if architecture == "vanilla" else 0
        average = kept * average + (1 - kept) * weights
    assert_allclose(parameters_to_vector(model.module_.parameters()).detach(), average, atol=1e-6)


def test_the_criterion_is_the_loss_and_that_is_the_log_loss(prompts):
    class Hook(Watch):
        def on_train_begin(self, net, **kwargs):
            net.criterion_.register_forward_hook(lambda *call: losses.append(call[2].item()))

    X, y, losses = prompts[0][:100], prompts[1][:100], []
    model = ICLMLPClassifier(architecture="paper", max_steps=1, validation_fraction=None)
    model.set_params(learning_rate=1e-12, skorch_callbacks=[Hook()], random_state=0)
    weights = 1.0 + y
    expected = log_loss(y, model.fit(X, y, weights).predict_proba(X), sample_weight=weights)
    assert losses == model.history_[:, "train_loss"] == pytest.approx([expected])


def test_float64_as_torchs_default_changes_no_type(quick, prompts):
    torch.set_default_dtype(torch.float64)
    try:
        proba = quick.fit(*prompts).predict_proba(prompts[0])
    finally:
        torch.set_default_dtype(torch.float32)
    assert {each.dtype for each in quick.module_.state_dict().values()} == {torch.float32}
    assert_array_equal(quick.predict_proba(prompts[0]), proba)
