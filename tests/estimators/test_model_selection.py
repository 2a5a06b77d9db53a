"""The classifiers inside scikit-learn's pipelines, searches and wrappers."""

import pickle
import random

import joblib
import numpy as np
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_icl import PromptPreprocessor, make_truncated_kl_scorer


@pytest.fixture
def scorer(tasks):
    return make_truncated_kl_scorer(oracle=tasks.bayes_proba)


@pytest.mark.parametrize("Search", [GridSearchCV, HalvingGridSearchCV])
@pytest.mark.slow
def test_a_search_over_a_pipeline_prefers_the_trained_model(Search, quick, prompts, scorer):
    pipeline = Pipeline([("scale", PromptPreprocessor(StandardScaler())), ("model", quick)])
    grid = {"model__learning_rate": [1e-9, 0.03], "model__max_steps": [30]}
    search = Search(pipeline, grid, scoring=scorer, cv=2, error_score="raise").fit(*prompts)
    assert search.best_params_["model__learning_rate"] == 0.03


@pytest.mark.xdist_group("loky")  # these tests share their workers, which are slow to start
@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.slow
def test_parallel_scores_equal_serial_ones(quick, prompts, scorer, backend):
    serial = cross_val_score(quick, *prompts, scoring=scorer, cv=4)
    limits = {"inner_max_num_threads": 1} if backend == "loky" else {}
    with joblib.parallel_config(backend, **limits):
        assert_array_equal(cross_val_score(quick, *prompts, scoring=scorer, cv=4, n_jobs=2), serial)


@pytest.mark.parametrize("architecture", ["standard", "paper"])
def test_global_state_is_untouched(quick, prompts, architecture):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        streams = random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()
        return *streams, torch.get_num_threads()

    before = state()
    quick.set_params(architecture=architecture, symmetric_classes=False).fit(*prompts).predict(
        prompts[0]
    )
    assert state() == before


def test_wrappers_that_recode_y_keep_the_slots(quick, prompts):
    X, y = prompts
    names = np.array(["ant", "bee", "cat"])
    named = clone(quick).set_params(classes=list(names))
    folds = list(GroupKFold(2).split(X, y, np.arange(200)))

    by_slot = cross_val_predict(quick, X, y, cv=folds, method="predict_proba")
    by_name = cross_val_predict(named, X, names[y], cv=folds, method="predict_proba")
    assert_allclose(by_name, by_slot)
    for ensemble in (True, False):
        by_slot = CalibratedClassifierCV(quick, cv=folds, ensemble=ensemble).fit(X, y)
        by_name = CalibratedClassifierCV(named, cv=folds, ensemble=ensemble).fit(X, names[y])
        assert_allclose(by_name.predict_proba(X), by_slot.predict_proba(X))


def test_groups_are_routed_to_fit_by_default(quick, prompts):
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(quick, {"width": [4]}, cv=GroupKFold(2), error_score="raise")
        with pytest.raises(ValueError, match="groups has a single value"):
            search.fit(*prompts, groups=np.arange(200) % 2)


def test_a_pickled_model_predicts_and_trains_on_alike(quick, prompts):
    X, y = prompts
    restored = pickle.loads(pickle.dumps(quick.fit(X, y)))
    assert_array_equal(restored.predict_proba(X), quick.predict_proba(X))
    assert_array_equal(
        restored.partial_fit(X, y).predict_proba(X), quick.partial_fit(X, y).predict_proba(X)
    )
