"""Stopping, callbacks, interrupts and divergence."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from skorch import callbacks as skorch_callbacks

from sklearn_icl import ICLMLPClassifier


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
        signal.default_int_handler(signal.SIGINT, None)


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
    watch = Watch()
    model = ICLMLPClassifier(
        architecture="paper", max_steps=600, skorch_callbacks=[watch], random_state=0
    )
    losses = model.fit(*prompts).history_[:, "valid_loss"]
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
    assert "10/10" in capsys.readouterr().err
