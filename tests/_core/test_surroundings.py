"""What every estimator keeps apart from: the caller's arrays, and torch's global settings."""

import pickle
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from pools import pool
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import EarlyStopping, EpochScoring

from sklearn_icl import (
    FewShotClassifier,
    FewShotRegressor,
    ICLMLPClassifier,
    InContextClassifier,
    load,
    make_crps_scorer,
    make_truncated_kl_scorer,
    save,
)
from sklearn_icl.nn import _copies
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks

ROWS, CLASSES = pool(8, 10)


def network(**parameters):
    return ICLMLPClassifier(width=4, max_steps=4, random_state=0, **parameters)


def on_episodes(**parameters):
    return network(**parameters).fit_tasks(EpisodeTasks(ROWS, CLASSES, n_classes=3), n_context=6)


def table(Estimator, **parameters):
    X = np.c_[np.arange(80) % 10, np.arange(80) // 10, ROWS[:, :2]]
    model = Estimator(network(**parameters), group=0, order=1, n_members=1, random_state=0)
    return model, X, CLASSES % 2


JOBS = {
    "prompts": lambda: (network(classes=np.arange(3)), *GaussianMixtureTasks().sample(80, 4, 0)),
    "episodes": lambda: (network(), *EpisodeTasks(ROWS, CLASSES, n_classes=3).sample(80, 6, 0)),
    "pretrained": lambda: (InContextClassifier(priors=np.ones(8) / 8), ROWS, CLASSES),
    "trained": lambda: (InContextClassifier(on_episodes()), ROWS, CLASSES),
    "classes": lambda: table(FewShotClassifier),
    "via prompts": lambda: table(FewShotClassifier, architecture="vanilla"),
    "numbers": lambda: table(FewShotRegressor),
}
each_job = pytest.mark.parametrize("job", JOBS)


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@cache
def usual(job):
    model, X, y = JOBS[job]()
    return model.fit(X, y), X, y, output(model, X)


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def everything_at_once():
    with float64(), torch.device("meta"), torch.inference_mode(), torch.autocast("cpu"):
        yield


@each_job
def test_torchs_global_settings_change_nothing(job):
    expected = usual(job)[3]
    with everything_at_once():
        model, X, y = JOBS[job]()
        found = output(pickle.loads(pickle.dumps(model.fit(X, y))), X)
    assert_array_equal(found, expected)
    assert_array_equal(output(model, X), expected)


@each_job
def test_a_model_shares_no_array_with_its_caller(job):
    model, X, y = JOBS[job]()
    given = [X.copy(), y.copy(), np.ones(len(y))]
    classes = getattr(model.fit(*given), "classes_", np.arange(0)).copy()
    given += [each for each in model.get_params().values() if isinstance(each, np.ndarray)]
    for each in given:
        each[:] = each[::-1] * 3
    assert_array_equal(output(model, X), usual(job)[3])
    assert_array_equal(getattr(model, "classes_", classes), classes)


def test_a_task_family_shares_no_array_with_its_caller():
    rows, classes = ROWS.astype(np.float32), CLASSES.copy()
    tasks = EpisodeTasks(rows, classes, n_classes=3)
    before = tasks.sample(5, 4, 0)[0]
    rows[:], classes[:] = 0, 0
    assert_array_equal(tasks.sample(5, 4, 0)[0], before)


@each_job
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_targets_in_another_order_of_the_index_are_refused(job):
    fitted, X, y, _ = usual(job)
    frame, shuffled = pd.DataFrame(X), pd.Series(y).sample(frac=1, random_state=0)
    scorer = make_crps_scorer() if job == "numbers" else make_truncated_kl_scorer()
    for call in (JOBS[job]()[0].fit, fitted.score, lambda *data: scorer(fitted, *data)):
        with pytest.raises(ValueError, match=r"index of y has .* another order"):
            call(frame, shuffled)
    assert fitted.score(X, torch.tensor(y).bfloat16()) == fitted.score(frame, shuffled.sort_index())


@pytest.mark.parametrize("job", ["classes", "via prompts", "numbers"])
def test_a_device_that_is_set_after_the_fit_predicts(job, monkeypatch):
    fitted, X, _, expected = usual(job)
    model, asked = pickle.loads(pickle.dumps(fitted)), []
    monkeypatch.setattr(_copies, "device_fault", lambda device: asked.append(device) or "absent")
    assert_array_equal(output(model.set_params(estimator__device="cuda:7"), X), expected)
    assert set(asked) == {"cuda:7"}


def test_a_callbacks_parameter_can_be_searched(prompts):
    stop = EarlyStopping(patience=1, threshold=1.0)
    grid = {"skorch_callbacks__stop__patience": [1, 2]}
    model = network(skorch_callbacks=[("stop", stop)]).set_params(max_steps=8)
    scoring = lambda fitted, *_: fitted.fit_report_.n_steps  # noqa: E731
    steps = GridSearchCV(model, grid, cv=2, scoring=scoring).fit(*prompts).cv_results_
    assert steps["mean_test_score"].tolist() == [
        4,
        6,
    ]  # epochs of 2 steps, the first being the best
    assert model.set_params(skorch_callbacks__stop__patience=5).skorch_callbacks[0][1].patience == 5
    assert stop.patience == 1
    with pytest.raises(ValueError, match="has no parameter 'patients'"):
        model.set_params(skorch_callbacks__stop__patients=5)


def test_scoring_without_a_cache_sees_the_same_episodes():
    both = [EpochScoring("accuracy", name=str(each), use_caching=each) for each in (True, False)]
    history = on_episodes(skorch_callbacks=both).history_
    assert history[:, "True"] == history[:, "False"]


def test_frozen_models_can_be_searched_and_others_are_told_so():
    models = [on_episodes(), None]
    search = GridSearchCV(InContextClassifier(), {"model": models}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="FrozenEstimator"):
        search.fit(ROWS, CLASSES)
    search.set_params(param_grid={"model": [FrozenEstimator(models[0])]}).fit(ROWS, CLASSES)
    expected = models[0].with_context(ROWS, CLASSES).predict_proba(ROWS + 1)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(ROWS + 1), expected)


@each_job
def test_torchs_global_settings_do_not_change_a_stored_model(job, tmp_path):
    fitted, X, _, expected = usual(job)
    with everything_at_once():
        save(fitted, tmp_path / "model")
        loaded = load(tmp_path / "model")
    assert_array_equal(output(loaded, X), expected)


@pytest.mark.parametrize("device", ["cpu", "mps", "xpu"])
@pytest.mark.filterwarnings("ignore")
def test_autocast_is_off_on_every_device_while_a_network_runs(device):
    if not torch.amp.is_autocast_available(device):
        pytest.skip("this version of torch has no autocast there")
    seen, (model, X, y) = set(), JOBS["prompts"]()
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.add(torch.is_autocast_enabled(device))
    )
    torch.set_autocast_enabled(device, True)
    try:
        with hook:
            model.fit(X, y).predict(X)
        assert torch.is_autocast_enabled(device)
    finally:
        torch.set_autocast_enabled(device, False)
    assert seen == {False}
