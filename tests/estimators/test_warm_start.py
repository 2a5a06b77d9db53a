"""A warm start goes on from the fitted weights, so that a curriculum is a loop."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from joblib import Parallel, delayed
from networks import Recurrent
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from skorch.callbacks import Callback, Freezer

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    PaperConstraints,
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
    with pytest.raises(ValueError, match=r"fitted features and classes.*(not one-hot|query label)"):
        model.fit_tasks(GaussianMixtureTasks(3, 2), n_context=5)
    with pytest.raises(ValueError, match="hold no examples"):
        model.fit(prompts[0][:, -5:], prompts[1])
    with pytest.raises(ValueError, match="the fitted 3 classes"):
        copy.copy(model).set_params(classes=["p", "q"]).fit(*prompts)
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
    default = ICLTransformerClassifier(**SMALL, exchangeable=False).fit_tasks(ordered, n_context=8)
    with pytest.raises(ValueError, match="built with exchangeable=False"):
        default.set_params(exchangeable=True).fit_tasks(unordered, n_context=8)


class Queries(Callback):
    """Notes each prompt that a fit trains or validates on, by its query's first feature."""

    def on_train_begin(self, net, **kwargs):
        self.seen = {True: set(), False: set()}

    def on_batch_begin(self, net, batch=None, training=None, **kwargs):
        self.seen[training] |= set(batch[0]["features"][:, -1, 0].tolist())


@pytest.mark.parametrize(
    "seeds", [(0, 0), (None, None), (0, 1), (np.random.Generator(np.random.MT19937(0)), 1)]
)
def test_a_stage_trains_on_other_batches_but_holds_out_the_same_prompts(tasks, seeds, tmp_path):
    X, y = tasks.sample(1000, 2, random_state=0)
    model = ICLMLPClassifier(architecture="vanilla", exchangeable=False, batch_size=16, **SMALL)
    stages = Queries(), Queries()
    for seed, queries in zip(seeds, stages, strict=True):
        model.set_params(random_state=seed, skorch_callbacks=[queries]).fit(X, y)
        save(model.set_params(skorch_callbacks=None), tmp_path / "model")
        model = load(tmp_path / "model")
    first, second = (each.seen for each in stages)
    assert len(first[False]) == 100
    assert first[False] == second[False]
    assert len(first[True] & second[True]) < len(first[True]) / 2


def test_each_stage_names_the_slots_as_a_first_fit_would(tasks, prompts):
    (X, y), names = prompts, np.array(["a", "b", "c"])
    model = ICLTransformerClassifier(**SMALL, symmetric_classes=True, epsilon=0.01)
    expected = model.fit_tasks(tasks, n_context=5).predict_proba(X)
    model.set_params(learning_rate=1e-12, validation_fraction=None, exchangeable=True)
    for rows in (y >= 0, y > 0):
        assert model.fit(X[rows], names[y[rows]]).classes_.tolist() == ["a", "b", "c"]
        assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    with pytest.raises(ValueError, match="is not sorted"):
        model.set_params(classes=["c", "a", "b"]).fit(X, names[y])


def test_a_stage_may_not_reorder_named_features(prompts):
    frame, y = pd.DataFrame(prompts[0]).add_prefix("x"), prompts[1]
    model = ICLMLPClassifier(architecture="vanilla", **SMALL).fit(frame, y).fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame[["x1", "x0", *frame.columns[2:]]], y)
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    model = ICLMLPClassifier(**SMALL).fit_tasks(
        EpisodeTasks(pixels, digits, n_classes=2), n_context=4
    )
    with pytest.raises(ValueError, match="features in their order"):
        model.fit_tasks(EpisodeTasks(pixels.iloc[:, ::-1], digits, n_classes=2), n_context=4)


def test_a_stage_with_new_constraints_prunes_as_it_trains(prompts):
    model = ICLMLPClassifier(architecture="paper", **SMALL | {"max_steps": 10}).fit(*prompts)
    dense = np.concatenate([each.detach().ravel() for each in model.module_.parameters()])
    model.set_params(constraints=PaperConstraints(max_nonzero=40)).fit(*prompts)
    sparse = np.concatenate([each.detach().ravel() for each in model.module_.parameters()])
    assert 0 < np.count_nonzero(sparse) <= 40
    assert (sparse != dense)[sparse != 0].all()


def test_a_stage_follows_its_own_loss_and_callbacks(tasks):
    class Targets(Callback):
        def on_batch_begin(self, net, batch=None, training=None, **kwargs):
            if training:
                self.count = batch[0]["answers"].shape[1]

    model, targets = ICLTransformerClassifier(architecture="interleaved", **SMALL), Targets()
    model.set_params(loss_at="query", skorch_callbacks=[targets, Freezer("embedding.*")])
    frozen = model.fit_tasks(tasks, n_context=4).module_.embedding.weight.clone()
    assert targets.count == 1
    model.set_params(loss_at="all", skorch_callbacks=[targets], early_stopping=False)
    assert (model.fit_tasks(tasks, n_context=4).module_.embedding.weight != frozen).any()
    assert targets.count == 5


@pytest.mark.filterwarnings("error")
def test_episodes_of_another_length_contradict_no_symmetry():
    X, y = load_digits(return_X_y=True)
    tasks = EpisodeTasks(X[:, 18:30], y, n_classes=3)
    model = ICLTransformerClassifier(**SMALL).fit_tasks(tasks, n_context=6)
    assert model.fit_tasks(tasks, n_context=9).exchangeable_


def test_each_stage_has_a_checkpoint_of_its_own(prompts, tmp_path):
    def curriculum(folder):
        queries = Queries()
        model = ICLMLPClassifier(
            architecture="vanilla", checkpoint=folder, skorch_callbacks=[queries], **SMALL
        )
        stages = [(model.fit(*prompts).predict_proba(prompts[0]), queries.seen) for _ in range(3)]
        return [proba for proba, _ in stages], [bool(seen[True]) for _, seen in stages]

    expected, _ = curriculum(None)
    for trains in (True, False):
        found, trained = curriculum(tmp_path)
        assert_array_equal(found, expected)
        assert trained == [trains] * 3


def test_a_model_of_episodes_goes_on():
    X, y = load_digits(return_X_y=True)
    tasks, new = EpisodeTasks(X[y < 7], y[y < 7], n_classes=2), y >= 7
    model = ICLMLPClassifier(**SMALL, epsilon=0.01).fit_tasks(tasks, n_context=4)
    first = model.with_context(X[new][:15], y[new][:15])
    model.set_params(early_stopping=False).fit_tasks(tasks, n_context=10)
    second = model.with_context(X[new][:15], y[new][:15])
    assert model.layout_.n_context == 10
    assert np.abs(second.predict_proba(X[new]) - first.predict_proba(X[new])).max() > 1e-3
    assert second.score(X[new][15:], y[new][15:]) > 0.8


class RandomFeatures(torch.nn.Module):
    def __init__(self, n_features, n_classes, **others):
        super().__init__()
        self.register_buffer("mix", torch.randn(n_features + n_classes, 8), persistent=False)
        self.out = torch.nn.Linear(8, n_classes)

    def forward(self, tokens):
        return self.out((tokens @ self.mix).sin().mean(1))


def test_constants_that_a_module_drew_at_random_survive_every_stage(prompts):
    model = ICLMLPClassifier(architecture=RandomFeatures, **SMALL)
    mix = model.fit(*prompts).module_.network.mix
    copied = pickle.loads(pickle.dumps(model.fit(*prompts).fit(*prompts)))
    assert_array_equal(copied.module_.network.mix, mix)


def test_a_label_that_moves_to_another_slot_is_refused_unless_classes_are_alike(prompts):
    X, y = prompts
    model = ICLMLPClassifier(architecture="vanilla", symmetric_classes=False, **SMALL).fit(X, y)
    with pytest.raises(ValueError, match="learned of 1 would go to another class"):
        model.fit(X, y + 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("architecture", ["standard", "vanilla"])
def test_a_stage_too_small_for_a_test_keeps_the_classes_alike(prompts, architecture):
    (X, y), model = prompts, ICLMLPClassifier(architecture=architecture, **SMALL)
    assert model.fit(X, y).fit(X[:40], y[:40]).symmetric_classes_


@pytest.mark.slow
def test_a_later_stage_gains_a_bank_that_an_earlier_one_had_no_use_for():
    model = ICLMLPClassifier(**SMALL | {"width": 16}, symmetric_classes=False)
    tasks = ModularTasks(2, 3)
    assert model.set_params(parts=[]).fit_tasks(tasks, n_context=5).module_.bank is None
    model.set_params(parts="auto", max_steps=200).fit_tasks(tasks, n_context=6)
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
