"""Prompts and labels that could be misread give the right result, or a message that says why."""

import copy
import unicodedata
import warnings

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from sklearn_icl import (
    ICLMLPClassifier,
    ICLTransformerClassifier,
    load,
    make_prompts,
    save,
    split_prompts,
    truncated_kl,
)
from sklearn_icl.experiments import risk_vs_tasks
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks

X, Y = GaussianMixtureTasks(2, 3).sample(200, 5, random_state=0)
CONTEXT, SLOTS, QUERIES = split_prompts(X.round(3))
SMALL = {"width": 8, "depth": 1, "max_steps": 4, "random_state": 0}


def changed(change):
    """The first context is shorter, so there is padding."""
    contexts = [change(CONTEXT[0, :3]), *change(CONTEXT[1:])]
    return make_prompts(contexts, [SLOTS[0, :3], *SLOTS[1:]], change(QUERIES), classes=range(3))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "model"
    save(ICLTransformerClassifier(architecture="vanilla", **SMALL).fit(X, Y), path)
    return load(path)


@pytest.mark.parametrize(
    "change", [lambda x: np.add(x, [0, 20]), lambda x: x * [1, 1e3], lambda x: x / [1, 1e4]]
)
def test_strange_features_get_a_warning_on_every_way_in(model, change):
    support = np.r_[CONTEXT[0], CONTEXT[1]], np.arange(10) % 3
    ways = [
        lambda: model.predict(changed(change)),
        lambda: model.predict(changed(change)[:1]),
        lambda: model.attention_maps(changed(change)),
        lambda: copy.copy(model).partial_fit(changed(change), Y),
        lambda: model.with_context(*support).predict(change(QUERIES)),
    ]
    for way in ways:
        with pytest.warns(UserWarning, match="Feature 1 has values .* Are the units the same"):
            way()
    with pytest.raises(ValueError, match=r"Feature 1 has values .* Are the units the same"):
        model.with_context(change(support[0]), support[1])


def test_a_feature_that_was_constant_gets_a_warning():
    model = ICLMLPClassifier(**SMALL).fit(changed(lambda x: x * [1, 0] + 7), Y)
    with pytest.warns(UserWarning, match="Feature 1 .* constant at 7"):
        model.predict(changed(lambda x: x + 7))


def test_new_tasks_and_new_classes_get_no_warning(model):
    pixels, digits = load_digits(return_X_y=True)
    tasks = EpisodeTasks(pixels[digits < 6], digits[digits < 6], n_classes=3)
    new, labels = pixels[digits >= 6], digits[digits >= 6]
    with warnings.catch_warnings(action="error"):
        for prompt in GaussianMixtureTasks(2, 3).sample(50, 2, random_state=1)[0]:
            model.predict(prompt[None])
        reader = ICLMLPClassifier(**SMALL).fit_tasks(tasks, n_context=9)
        reader = reader.with_context(new[:20], labels[:20])
        assert np.mean([reader.predict(row[None]) for row in new[:200]] == labels[:200, None]) > 0.7


@pytest.mark.parametrize("Classifier", [ICLMLPClassifier, ICLTransformerClassifier])
def test_an_offset_is_taken_off_before_rounding(Classifier, tmp_path):
    plain, moved = changed(lambda x: x), changed(lambda x: x + 1.7e9)
    expected = Classifier(**SMALL).fit(plain, Y)
    save(Classifier(**SMALL).fit(moved, Y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_allclose(model.predict_proba(moved), expected.predict_proba(plain), atol=0.02)
    assert_allclose(
        model.with_context(QUERIES[:9] + 1.7e9, Y[:9]).predict_proba(QUERIES + 1.7e9),
        expected.with_context(QUERIES[:9], Y[:9]).predict_proba(QUERIES),
        atol=0.02,
    )
    with pytest.warns(UserWarning, match="float32 has too few digits"):
        Classifier(**SMALL).fit(moved.astype(np.float32), Y)


def test_episodes_keep_their_digits_under_an_offset():
    rng, classes = np.random.default_rng(0), np.arange(200) // 20
    rows = 1e9 + rng.normal(size=(10, 4))[classes] + rng.normal(0, 0.1, (200, 4))
    tasks = EpisodeTasks(rows[:140], classes[:140], n_classes=2)
    model = ICLMLPClassifier(**SMALL).fit_tasks(tasks, n_context=6)
    assert model.with_context(rows[140::10], classes[140::10]).score(rows[140:], classes[140:]) == 1
    assert model.score(*tasks.sample(50, 6, random_state=0)) > 0.95


def test_unsorted_classes_are_refused_since_classes_differs_from_them():
    names = np.array(["spam", "ham", "eggs"])
    with pytest.raises(ValueError, match="is not sorted"):
        ICLMLPClassifier(classes=names, **SMALL).fit(X, names[Y])


def test_a_label_in_two_unicode_forms_is_one_class():
    forms = [unicodedata.normalize(form, "café") for form in ("NFC", "NFD")]
    names, others = (np.array([form, "tea", "water"]) for form in forms)
    mixed = np.where(np.arange(len(Y)) % 2, names[Y], others[Y])
    with pytest.warns(UserWarning, match="several Unicode forms"):
        model = ICLMLPClassifier(**SMALL).fit(X, mixed)
    assert_array_equal(model.predict(X), ICLMLPClassifier(**SMALL).fit(X, names[Y]).predict(X))
    assert_array_equal(make_prompts(CONTEXT, others[SLOTS], QUERIES, classes=names), X.round(3))
    assert_array_equal(ICLMLPClassifier(**SMALL).fit(X, others[Y]).classes_, others)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="it came with NumPy 2")
def test_numpys_new_text_type_is_text(tmp_path):
    names = np.array(["a", "b", "c"], dtype=np.dtypes.StringDType())
    model = ICLMLPClassifier(classes=names, **SMALL).fit(X, names[Y])
    save(model, tmp_path / "model")
    again = load(tmp_path / "model")
    assert again.classes.dtype == names.dtype
    assert again.predict(X).tolist() == [*map("abc".__getitem__, model.predict_proba(X).argmax(1))]


def test_short_tensors_and_lists_of_scalars_are_their_values():
    parts = [torch.tensor(each, dtype=torch.bfloat16) for each in (CONTEXT, SLOTS, QUERIES)]
    plain = make_prompts(*(each.float().numpy() for each in parts), classes=range(3))
    assert_array_equal(make_prompts(*map(list, parts), classes=torch.arange(3)), plain)
    rows, labels = list(torch.tensor(plain, dtype=torch.bfloat16)), list(torch.tensor(Y))
    ones, groups = torch.ones(len(Y), dtype=torch.bfloat16), torch.arange(len(Y)) // 4
    model = ICLMLPClassifier(**SMALL).fit(rows, labels, ones, list(groups))
    expected = ICLMLPClassifier(**SMALL).fit(plain, Y, groups=groups.numpy())
    assert_allclose(model.predict_proba(rows), expected.predict_proba(plain))
    oracle, halves = GaussianMixtureTasks(2, 3).bayes_proba, torch.full((1, 2), 0.5).bfloat16()
    assert_array_equal(oracle(torch.stack(rows)), oracle(plain.astype(np.float32)))
    assert_allclose(truncated_kl([[1, 0]], halves), np.log(2))


@pytest.mark.slow
def test_experiments_run_on_the_multiprocessing_backend(capsys):
    settings = {"n_tasks": [60], "n_context": 2, "n_seeds": 2, "n_test": 20, "random_state": 0}
    arguments = ICLMLPClassifier(**SMALL), GaussianMixtureTasks(2, 2)
    with joblib.parallel_config("multiprocessing"):
        table = risk_vs_tasks(*arguments, **settings, n_jobs=2, verbose=True)
    assert "2/2" in capsys.readouterr().err
    assert_allclose(table["risk"], risk_vs_tasks(*arguments, **settings)["risk"], rtol=1e-3)
