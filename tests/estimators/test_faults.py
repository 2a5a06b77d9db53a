"""Kills, failed refits, threads, limits and extreme input."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from skorch.callbacks import Callback, GradientNormClipping
from tables import customers, few_shot

from sklearn_icl import ICLTransformerClassifier, PaperConstraints, make_prompts, split_prompts


class Fuse(Callback):
    """Counts training steps over all fits, and presses Ctrl-C at a chosen one."""

    def __init__(self, blows_at=None):
        self.blows_at, self.n_steps = blows_at, 0

    def __sklearn_clone__(self):
        return self

    def on_batch_end(self, net, training=False, **kwargs):
        self.n_steps += training
        if self.n_steps == self.blows_at:
            signal.raise_signal(signal.SIGINT)


SPARSE = {"architecture": "paper", "constraints": PaperConstraints(max_nonzero=40)}


@pytest.mark.parametrize("parameters", [{}, SPARSE], ids=["standard", "sparse"])
def test_an_interrupted_fit_resumes_to_the_same_result(quick, prompts, tmp_path, parameters):
    X, y = prompts
    expected = quick.set_params(max_steps=40, **parameters).fit(X, y)
    model = clone(quick).set_params(checkpoint=tmp_path, skorch_callbacks=[Fuse(15)])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    for steps_left in (30, 0):
        model.set_params(skorch_callbacks=[fuse := Fuse()]).fit(X, y)
        assert fuse.n_steps == steps_left
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
        assert model.history_[:, "valid_loss"] == expected.history_[:, "valid_loss"]


KILLED_FIT = """
import os, sys, torch
from skorch.callbacks import Callback
from sklearn_icl import ICLTransformerClassifier
from sklearn_icl.tasks import GaussianMixtureTasks

class Fuse(Callback):
    def on_epoch_begin(self, net, **kwargs):
        if len(net.history) == 3:
            os._exit(9)

torch.set_num_threads(1)
model = ICLTransformerClassifier(width=8, max_steps=20, checkpoint=sys.argv[1], random_state=0)
model.set_params(skorch_callbacks=[Fuse()])
model.fit_tasks(GaussianMixtureTasks(n_features=2, n_classes=3), n_context=5)
"""


@pytest.mark.slow
def test_a_killed_process_resumes(tasks, prompts, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_FIT, tmp_path]).returncode == 9
    model = ICLTransformerClassifier(width=8, max_steps=20, random_state=0)
    expected = model.fit_tasks(tasks, n_context=5).predict_proba(prompts[0])
    model.set_params(checkpoint=tmp_path, skorch_callbacks=[fuse := Fuse()])
    assert_array_equal(model.fit_tasks(tasks, n_context=5).predict_proba(prompts[0]), expected)
    assert fuse.n_steps == 10


def test_a_few_shot_fit_resumes_even_without_a_random_state(tmp_path):
    table, y = customers()
    model = few_shot(8, n_members=2, random_state=None).set_params(estimator__checkpoint=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(estimator__skorch_callbacks=[Fuse(13)]).fit(table, y)
    model.set_params(estimator__skorch_callbacks=[fuse := Fuse()]).fit(table, y)
    assert fuse.n_steps == 4


def test_a_checkpoint_serves_only_its_own_fit(quick, prompts, tmp_path):
    X, y = prompts
    quick.set_params(checkpoint=tmp_path).fit(X, y)
    (file,) = tmp_path.iterdir()
    for labels, parameters in [
        (np.r_[(y[0] + 1) % 3, y[1:]], {}),
        (y, {"weight_decay": 0.5}),
        (y, {"skorch_callbacks": [GradientNormClipping(1e-9)]}),
        (y, {"skorch_callbacks": [GradientNormClipping(0.1)]}),
    ]:
        model = clone(quick).set_params(**parameters)
        fresh = clone(model).set_params(checkpoint=None).fit(X, labels)
        assert_array_equal(model.fit(X, labels).predict_proba(X), fresh.predict_proba(X))
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match="Delete it"):
        quick.fit(X, y)
    with pytest.raises(ValueError, match="must name a folder"):
        quick.set_params(checkpoint=file).fit(X, y)


def test_an_interrupted_refit_leaves_the_earlier_model(quick, prompts, tasks):
    X, y = prompts
    expected = quick.fit(X, y).predict_proba(X)
    for refit in (lambda: quick.fit(*tasks.sample(99, 3, 0)), lambda: quick.partial_fit(X, y)):
        quick.set_params(skorch_callbacks=[Fuse(2)])
        with pytest.raises(KeyboardInterrupt):
            refit()
        assert_array_equal(quick.predict_proba(X), expected)


def test_an_interrupted_few_shot_fit_changes_nothing():
    table, y = customers()
    fresh, fitted = (
        few_shot(
            8,
        ),
        few_shot(
            8,
        ).fit(table, y),
    )
    expected = fitted.predict_proba(table)
    for model in (fresh, fitted):
        with pytest.raises(KeyboardInterrupt):
            model.set_params(estimator__skorch_callbacks=[Fuse(2)]).fit(table.iloc[:, :2], y)
    assert_array_equal(fitted.predict_proba(table), expected)
    with pytest.raises(NotFittedError):
        fresh.predict(table)


def test_many_threads_can_predict_at_once(quick, prompts):
    table, y = customers()
    for model, X in (
        (quick.fit(*prompts), prompts[0]),
        (
            few_shot(
                8,
            ).fit(table, y),
            table,
        ),
    ):
        parts = [X[start : start + 50] for start in range(24)]
        with ThreadPoolExecutor(8) as pool:
            for part, proba in zip(parts, pool.map(model.predict_proba, parts), strict=True):
                assert_allclose(proba, model.predict_proba(part), atol=1e-6)


CAPPED_FITS = """
import resource
import numpy as np
from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, make_prompts

def prompts(p=1, K=2, N=3):
    rng = np.random.default_rng(0)
    parts = rng.random((4, N, p)), rng.integers(K, size=(4, N)), rng.random((4, p))
    return make_prompts(*parts, classes=range(K)), [0, 1, 0, 1]

ICLMLPClassifier(max_steps=1, n_context=3).fit(*prompts())
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, used + 2**28))
for Classifier in (ICLTransformerClassifier, ICLMLPClassifier):
    for parameters, shape in [
        ({"width": 10**5}, {}), ({"width": 10**30}, {}), ({"depth": 10**9}, {}),
        ({"batch_size": 10**9}, {}), ({"architecture": "paper", "width": 10**8}, {}),
        ({}, {"p": 5000}), ({}, {"K": 2000}), ({}, {"N": 5000}),
    ]:
        layout = {"n_context": shape.get("N", 3), "classes": range(shape.get("K", 2))}
        try:
            Classifier(**parameters, **layout).fit(*prompts(**shape))
        except ValueError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.slow
def test_sizes_beyond_the_limits_are_refused_before_allocating():
    run = subprocess.run([sys.executable, "-c", CAPPED_FITS], capture_output=True, text=True)
    assert ["limit" in line for line in run.stdout.splitlines()] == [True] * 16, run.stderr


EXTREMES = {
    "huge": lambda x: x * 1e30,
    "tiny": lambda x: x * 1e-40,
    "one outlier": lambda x: np.where(x == x.max(), -1e30, x),
    "constant column": lambda x: x * [1, 0] + 5,
    "unscaled": lambda x: x * [1e6, 1e-3] + [2e6, 0],
}


@pytest.mark.parametrize("change", EXTREMES.values(), ids=EXTREMES)
@pytest.mark.parametrize("architecture", ["standard", "paper"])
def test_extreme_features_give_probabilities_or_a_cause(quick, prompts, change, architecture):
    X, y = prompts
    context, labels, query = split_prompts(X)
    extreme = make_prompts(change(context), labels, change(query), classes=[0, 1, 2])
    for training in (X, extreme):
        try:
            model = quick.set_params(architecture=architecture).fit(training, y)
            outcome = np.allclose(model.predict_proba(extreme).sum(1), 1)
        except ValueError as error:
            outcome = architecture == "paper" and "features near [0, 1]" in str(error)
        assert outcome


def test_one_row_one_class_and_no_context_give_probabilities(quick, prompts):
    X, y = prompts
    empty = np.where(np.arange(30) >= 25, X, 0)
    quick.set_params(n_context=5, classes=[0, 1, 2])
    for X_fit, y_fit in ((X[:1], y[:1]), (X, y * 0), (empty, y)):
        proba = quick.fit(X_fit, y_fit).predict_proba(np.r_[X, empty])
        assert proba.shape == (400, 3)
        assert_allclose(proba.sum(1), 1)
    table, _ = customers()
    assert_array_equal(
        few_shot(
            8,
        )
        .fit(table, ["only"] * 240)
        .predict_proba(table),
        1,
    )
