"""skorch's callbacks work as its manual says, in continued and resumed fits too."""

import pickle
import signal
import threading

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch import callbacks as sk

from sklearn_icl import ICLMLPClassifier, make_truncated_kl_scorer, truncated_kl


def classifier(*callbacks, **parameters):
    defaults = {"architecture": "vanilla", "width": 8, "max_steps": 150, "random_state": 0}
    return ICLMLPClassifier(skorch_callbacks=list(callbacks), **defaults | parameters)


class Stop(sk.Callback):
    """Raises KeyboardInterrupt, or presses Ctrl-C, at the `count`-th call of a method."""

    def __init__(self, method="on_epoch_end", count=None, ctrl_c=False):
        self.method, self.count, self.ctrl_c = method, count, ctrl_c

    def initialize(self):
        self.calls_, self.rates_ = 0, []
        return self

    def called(self, method):
        self.calls_ += method == self.method
        if self.calls_ == self.count:
            if self.ctrl_c:
                signal.raise_signal(signal.SIGINT)
            raise KeyboardInterrupt

    def on_epoch_begin(self, net, **kwargs):
        self.called("on_epoch_begin")

    def on_epoch_end(self, net, **kwargs):
        self.called("on_epoch_end")

    def on_grad_computed(self, net, **kwargs):
        self.rates_.append(net.optimizer_.param_groups[0]["lr"])
        self.called("on_grad_computed")


SKORCHS = {
    "epoch schedule": lambda: sk.LRScheduler("StepLR", step_size=1, gamma=0.5),
    "batch schedule": lambda: sk.LRScheduler(
        torch.optim.lr_scheduler.OneCycleLR, step_every="batch", max_lr=0.01, total_steps=150
    ),
    "plateau": lambda: sk.LRScheduler("ReduceLROnPlateau", patience=1, threshold=0.9),
    "early stopping": lambda: sk.EarlyStopping(patience=4, threshold=0.9, load_best=True),
    "freezer": lambda: sk.Freezer("layers.0.*", at=2),
    "initialiser": lambda: sk.Initializer("layers.0.bias", fn=torch.nn.init.ones_, at=2),
    "scoring": lambda: ("accuracy", sk.EpochScoring("accuracy", lower_is_better=False)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", SKORCHS.values(), ids=SKORCHS)
def test_a_resumed_fit_equals_an_unbroken_one_and_callbacks_stay_as_given(make, prompts, tmp_path):
    X, y = prompts
    callback = make()
    given, expected = pickle.dumps(callback), classifier(callback).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        classifier(callback, Stop(count=4, ctrl_c=True), checkpoint=tmp_path).fit(X, y)
    for n_steps in (25 * (len(expected.history_) - 3), 0):
        model = classifier(callback, watch := Stop(), checkpoint=tmp_path).fit(X, y)
        assert len(watch.rates_) == n_steps
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
        assert model.history_[:, "valid_loss"] == expected.history_[:, "valid_loss"]
    assert pickle.dumps(callback) == given
    assert b"torch.storage" not in pickle.dumps(expected)


@pytest.mark.parametrize(("step_every", "halvings"), [("epoch", [2, 2]), ("batch", [4, 5])])
def test_a_schedule_goes_on_across_partial_fits(prompts, step_every, halvings):
    scheduler = sk.LRScheduler("StepLR", step_size=1, gamma=0.5, step_every=step_every)
    model = classifier(scheduler, Stop(), learning_rate=0.01)
    for _ in range(3):
        model = pickle.loads(pickle.dumps(model.partial_fit(*prompts)))
    assert_allclose(model.skorch_callbacks[1].rates_, 0.01 * 0.5 ** np.array(halvings))


@pytest.mark.parametrize(
    ("method", "count", "n_epochs", "n_steps"),
    [
        ("on_epoch_end", 2, 2, 50),
        ("on_epoch_begin", 3, 2, 50),
        ("on_epoch_begin", 1, 0, 0),
        ("on_grad_computed", 30, 2, 30),
    ],
)
def test_a_callback_ends_a_fit_and_only_drawn_prompts_count(
    tasks, prompts, tmp_path, method, count, n_epochs, n_steps
):
    handler = signal.getsignal(signal.SIGINT)
    model = classifier(stop := Stop(method, count), batch_size=10, checkpoint=tmp_path)
    expected = model.fit_tasks(tasks, n_context=5).predict_proba(prompts[0])
    assert (len(model.history_), model.n_prompts_seen_) == (n_epochs, 10 * n_steps)
    assert signal.getsignal(signal.SIGINT) is handler
    assert_array_equal(model.fit_tasks(tasks, n_context=5).predict_proba(prompts[0]), expected)
    assert (stop.calls_, model.n_prompts_seen_) == (0, 10 * n_steps)
    model.set_params(skorch_callbacks=None).fit_tasks(tasks, n_context=5)
    assert model.n_prompts_seen_ == 1500


def test_a_callback_ends_a_fit_in_another_thread(prompts):
    model = classifier(Stop(count=2))
    (thread := threading.Thread(target=model.fit, args=prompts)).start()
    thread.join()
    assert len(model.history_) == 2


def test_early_stopping_replaces_the_built_in_rule(prompts):
    overfits = {"architecture": "paper", "width": 64, "max_steps": 600}
    assert len(classifier(**overfits).fit(*prompts).history_) < 20
    assert len(classifier(sk.EarlyStopping(patience=50), **overfits).fit(*prompts).history_) == 20


def test_weights_that_a_callback_sets_and_freezes_stay(prompts):
    ones = sk.Initializer("layers.0.bias", fn=torch.nn.init.ones_, at=3)
    model = classifier(ones, sk.Freezer("layers.0.bias", at=3), validation_fraction=None)
    model = pickle.loads(pickle.dumps(model.fit(*prompts))).partial_fit(*prompts)
    assert_array_equal(model.module_.layers[0].bias, 1)


def test_skorchs_checkpoints_hold_the_net_and_start_another_fit(prompts, tmp_path):
    X, y = prompts
    pickler = sk.Checkpoint(monitor=None, f_pickle="net.pkl", dirname=tmp_path)
    last = sk.TrainEndCheckpoint(dirname=tmp_path)
    first = classifier(pickler, last, max_steps=300, validation_fraction=None, verbose=1).fit(X, y)
    net = pickle.loads((tmp_path / "net.pkl").read_bytes())
    assert_allclose(net.predict_proba(X), first.predict_proba(X), atol=1e-6)
    second = classifier(sk.LoadInitState(last), max_steps=4, learning_rate=1e-9).fit(X, y)
    assert len(second.history_) == 12 + 4
    assert_allclose(
        second.module_.layers[0].weight.data, net.module_.layers[0].weight.data, 0, 1e-6
    )


def test_scoring_works_without_its_cache_and_with_an_oracle(tasks, prompts):
    def risk(net, X, y):
        return truncated_kl(tasks.bayes_proba(X), net.predict_proba(X).astype(float))

    model = classifier(
        sk.EpochScoring("neg_log_loss", name="uncached", use_caching=False),
        sk.EpochScoring("accuracy", name="on_train", use_caching=False, on_train=True),
        sk.EpochScoring(make_truncated_kl_scorer(oracle=tasks.bayes_proba), name="scorer"),
        sk.EpochScoring(risk, use_caching=False),
        sk.BatchScoring("accuracy"),
    )
    history = model.fit(*prompts).history_
    assert_allclose(history[:, "uncached"], -np.array(history[:, "valid_loss"]), rtol=1e-5)
    assert_allclose(history[:, "scorer"], -np.array(history[:, "risk"]), rtol=1e-5)
    assert history[:, "train_loss"] == classifier().fit(*prompts).history_[:, "train_loss"]


class OwnStopping(sk.EarlyStopping):
    pass


@pytest.mark.parametrize(
    "callback",
    [
        sk.EarlyStopping,
        sk.EarlyStopping(load_best=True),
        OwnStopping(),
        ("plateau", sk.LRScheduler("ReduceLROnPlateau", monitor="valid_loss")),
        sk.Checkpoint(load_best=True),
    ],
    ids=["class", "stopping", "subclass", "plateau", "checkpoint"],
)
def test_a_callback_of_the_held_out_loss_does_not_hinder_a_pass(
    callback, prompts, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for model in (classifier(callback, max_steps=8).fit(*prompts), classifier(callback)):
        before = model.partial_fit(*prompts).predict_proba(prompts[0])
        assert abs(model.partial_fit(*prompts).predict_proba(prompts[0]) - before).max() > 1e-4
    classifier(callback, max_steps=8, validation_fraction=None).fit(*prompts)


def test_without_held_out_prompts_a_checkpoint_follows_the_training_loss(prompts, tmp_path):
    model = classifier(sk.Checkpoint(dirname=tmp_path)).partial_fit(*prompts)
    assert model.history_[-1, "event_cp"]
    assert (tmp_path / "params.pt").exists()
