"""A warm start goes on from the fitted weights, so that a curriculum is a loop."""

import copy

import numpy as np
import pytest
from joblib import Parallel, delayed
from networks import Recurrent
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    load,
    make_truncated_kl_scorer,
    save,
)
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks, MarkovChainTasks, ModularTasks

SMALL = {"width": 8, "depth": 1, "max_steps": 4, "warm_start": True, "random_state": 0}


@pytest.mark.parametrize("architecture", ["standard", "vanilla", "interleaved", "paper", Recurrent])
def test_it_goes_on_from_the_weights_at_another_length(tasks, prompts, architecture, tmp_path):
    model = ICLTransformerClassifier(architecture=architecture, epsilon=0.01, **SMALL).fit(*prompts)
    X, y = tasks.sample(100, n_context=9, random_state=1)
    before, reader = model.predict_proba(X), model.with_context(X[:6, :2], np.arange(6) % 3)
    read = reader.predict_proba(X[:, :2])
    model.set_params(learning_rate=1e-12, validation_fraction=None).fit(X, y)
    assert (model.layout_.n_context, model.n_prompts_seen_) == (9, 300)
    assert_allclose(model.predict_proba(X), before, atol=1e-5)

    model.set_params(learning_rate="auto").fit_tasks(tasks, n_context=2)
    assert np.abs(model.predict_proba(X) - before).max() > 1e-3
    assert_array_equal(copy.deepcopy(reader).predict_proba(X[:, :2]), read)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model", Recurrent).predict_proba(X), model.predict_proba(X))


def test_without_it_a_second_fit_starts_afresh(quick, prompts):
    first = quick.fit(*prompts).predict_proba(prompts[0])
    assert_array_equal(quick.fit(*prompts).predict_proba(prompts[0]), first)


def test_what_cannot_be_continued_is_refused_and_nothing_is_lost(tasks, prompts):
    model = ICLMLPClassifier(architecture="vanilla", **SMALL).fit(*prompts)
    before = model.predict_proba(prompts[0])
    with pytest.raises(ValueError, match="reads only its fitted n_context=5"):
        model.fit_tasks(tasks, n_context=6)
    with pytest.raises(ValueError, match="fitted features and classes"):
        model.fit_tasks(GaussianMixtureTasks(7, 3), n_context=5)
    with pytest.raises(ValueError, match=r"not one-hot|query label"):
        model.fit_tasks(GaussianMixtureTasks(3, 2), n_context=5)
    with pytest.raises(ValueError, match="size was changed"):
        model.set_params(width=9).fit(*prompts)
    assert_array_equal(model.predict_proba(prompts[0]), before)


def test_shuffling_follows_the_new_family_and_a_built_in_symmetry_warns():
    unordered, ordered = GaussianMixtureTasks(1, 3), MarkovChainTasks(n_classes=3)
    vanilla = ICLTransformerClassifier(architecture="vanilla", **SMALL)
    assert vanilla.fit_tasks(unordered, n_context=8).exchangeable_
    assert not vanilla.fit_tasks(ordered, n_context=8).exchangeable_
    default = ICLTransformerClassifier(**SMALL).fit_tasks(unordered, n_context=8)
    with pytest.warns(UserWarning, match="built with exchangeable=True"):
        default.fit_tasks(ordered, n_context=8)


def test_each_stage_has_a_checkpoint_of_its_own(prompts, tmp_path):
    def curriculum(folder):
        model = ICLMLPClassifier(architecture="vanilla", checkpoint=folder, **SMALL)
        return [model.fit(*prompts).predict_proba(prompts[0]) for _ in range(3)]

    for _ in range(2):
        assert_array_equal(curriculum(tmp_path), curriculum(None))


def test_a_model_of_episodes_goes_on():
    X, y = load_digits(return_X_y=True)
    tasks, new = EpisodeTasks(X[y < 7], y[y < 7], n_classes=2), y >= 7
    model = ICLMLPClassifier(**SMALL).fit_tasks(tasks, n_context=4).fit_tasks(tasks, n_context=10)
    assert model.with_context(X[new][:15], y[new][:15]).score(X[new][15:], y[new][15:]) > 0.8


@pytest.mark.slow
def test_a_later_stage_gains_a_bank_that_an_earlier_one_had_no_use_for():
    model = ICLMLPClassifier(**SMALL | {"width": 16}, symmetric_classes=False)
    tasks = ModularTasks(2, 3)
    assert (
        model.set_params(validation_fraction=None).fit_tasks(tasks, n_context=5).module_.bank
        is None
    )
    model.set_params(validation_fraction=0.1, max_steps=200).fit_tasks(tasks, n_context=6)
    assert model.module_.bank is not None
    scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
    assert -scorer(model, *tasks.sample(500, 6, random_state=1)) < 0.1


def risk_after(lengths, tasks):
    model = ICLTransformerClassifier(
        architecture="vanilla", **SMALL | {"width": 16, "max_steps": 60}
    )
    for n_context in lengths:
        model.fit_tasks(tasks, n_context=n_context)
    return -make_truncated_kl_scorer(oracle=tasks.bayes_proba)(model, *tasks.sample(500, 8, 1))


@pytest.mark.slow
def test_curricula_run_in_parallel_and_beat_their_last_stage_alone(tasks):
    alone, staged = Parallel(2)(delayed(risk_after)(each, tasks) for each in ([8], [2, 4, 8]))
    assert staged < 0.8 * alone
