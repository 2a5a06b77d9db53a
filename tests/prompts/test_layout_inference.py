"""What the classifiers make of a matrix: its layout, or the reason that it has none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from sklearn_icl import ICLMLPClassifier, make_prompts
from sklearn_icl.prompts import PromptLayout
from sklearn_icl.tasks import GaussianMixtureTasks


@pytest.fixture
def model():
    return ICLMLPClassifier(width=4, depth=1, max_steps=2, random_state=0)


def random_prompts(features, k, n_context=None):
    labels = np.random.default_rng(0).integers(k, size=features.shape[:2])
    arguments = (features[:, :-1], labels[:, :-1], features[:, -1])
    return make_prompts(*arguments, classes=range(k), n_context=n_context), labels[:, -1]


@pytest.mark.parametrize("shape", [(4, 3, 12), (5, 2, 12), (1, 2, 1), (2, 2, 7), (1, 9, 5)])
def test_the_finest_layout_is_found(model, shape):
    X, y = GaussianMixtureTasks(*shape[:2]).sample(300, shape[2], random_state=0)
    assert model.fit(X, y).layout_ == PromptLayout(*shape)


def test_binary_features_are_not_taken_for_labels(model):
    X, y = random_prompts(np.random.default_rng(1).integers(2, size=(100, 6, 4)), 2)
    assert model.fit(X, y).layout_ == PromptLayout(4, 2, 5)


def test_zero_features_are_not_taken_for_padding(model):
    features = np.random.default_rng(1).random((100, 4, 6))
    features[..., :4] = 0
    assert model.fit(*random_prompts(features, 2)).layout_ == PromptLayout(6, 2, 3)


@pytest.mark.parametrize("room", [5, 7])
def test_room_that_no_context_uses(model, room):
    X, y = random_prompts(np.random.default_rng(1).random((100, 5, 2)), 3, room)
    assert model.fit(X, y).layout_ == PromptLayout(2, 3, room)


def test_an_ambiguous_layout_needs_y_or_classes(model):
    features = np.random.default_rng(1).random((100, 5, 3))
    features[..., -1] = 0  # a feature, or a slot that no example uses?
    X, y = random_prompts(features, 3)
    assert model.fit(X, y).layout_ == PromptLayout(3, 3, 4)
    with pytest.raises(ValueError, match=r"ambiguous.*\(3, 3\) or \(2, 4\).*Pass classes"):
        model.fit(X, y % 2)
    assert model.set_params(classes=range(4)).fit(X, y % 2).layout_ == PromptLayout(2, 4, 4)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), MinMaxScaler((-1, 1))])
def test_a_scaler_on_the_flat_matrix_is_undone(model, prompts, scaler):
    X, y = prompts
    pipeline = make_pipeline(scaler, model).fit(X, y)
    restored = scaler.transform(X).reshape(200, 6, 5)
    restored[..., 2:] = X.reshape(200, 6, 5)[..., 2:]
    restored = restored.reshape(200, 30)
    assert_allclose(
        pipeline.predict_proba(X), clone(model).fit(restored, y).predict_proba(restored)
    )


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_scaled_padding_points_to_the_preprocessor(model, prompts, scaler):
    X, y = prompts
    X[:, 0::5] -= 0.5
    X[::3, 20:25] = 0
    with pytest.raises(ValueError, match="PromptPreprocessor"):
        make_pipeline(scaler, model).fit(X, y)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_scaled_slots_that_never_vary_point_to_the_preprocessor(model, scaler):
    rng = np.random.default_rng(0)
    X = make_prompts(
        rng.random((80, 4, 2)), [[0, 0, 1, 1]] * 80, rng.random((80, 2)), classes=[0, 1]
    )
    with pytest.raises(ValueError, match="PromptPreprocessor"):
        make_pipeline(scaler, model).fit(X, rng.integers(2, size=80))


@pytest.mark.parametrize("rows", [[17], slice(17, None), slice(None)], ids=["one", "most", "all"])
@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ([2, 3, 4], [1, 1, 0], r"example 0 is not one-hot.*columns \[2, 3, 4\]"),
        ([7, 8, 9], [0.5, 0.5, 0], "example 1 is not one-hot"),
        ([2, 3, 4], [0, 0, 0], "example 0 has features but no label"),
        ([27, 28, 29], [0, 1, 0], "query label is left in the prompt"),
        ([6], [np.nan], "NaN at row .*, column 6"),
        ([3], [np.inf], "infinity at row .*, column 3"),
        ([0], [1e300], "too large for the float32"),
    ],
)
def test_bad_rows_are_named(model, prompts, rows, columns, values, message):
    X, y = prompts
    bad, first = X.copy(), np.arange(len(X))[rows][0]
    bad[np.ix_(np.arange(len(X))[rows], columns)] = values
    with pytest.raises(ValueError, match=message) as at_predict:
        model.fit(X, y).predict_proba(bad)
    with pytest.raises(ValueError, match=message) as at_fit:
        model.fit(bad, y)
    assert f"row {first}" in str(at_predict.value).lower()
    assert f"row {first}" in str(at_fit.value).lower()


def test_a_bad_row_outside_the_inspected_sample_is_found(model, tasks):
    X, y = tasks.sample(5000, 5, random_state=0)
    X[4321, 2:5] = 1
    with pytest.raises(ValueError, match="Row 4321"):
        model.fit(X, y)


def test_plain_rows_warn_unless_asked_for(model, recwarn):
    X, y = load_digits(return_X_y=True)
    assert model.set_params(n_context=0).fit(X, y).layout_.n_context == 0
    assert not recwarn
    with pytest.warns(UserWarning, match="plain rows with no context"):
        model.set_params(n_context="auto").fit(X, y)
    assert model.layout_ == PromptLayout(64, 10, 0, "plain")
    with pytest.raises(ValueError, match="does not hold prompts with n_context=3"):
        model.set_params(n_context=3).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "relabel", "message"),
    [
        ({"n_context": 6}, [0, 1, 2], "30 columns, which does not fit n_context=6"),
        ({"classes": [0, 1, 2]}, [0, 1, 5], r"Row \d+ of y has the label 5.*not in classes"),
        ({"classes": [0, 1]}, [0, 1, 1], "2 classes were given, but .* have 3 label slots"),
        ({}, ["a", "b", "b"], "3 label slots, but y has 2 .* Pass classes"),
        ({}, [0, 1, np.nan], r"row \d+ is nan"),
        ({}, ["a", "b", None], r"row \d+ is None"),
    ],
)
def test_parameters_and_labels_that_contradict_the_prompts(
    model, prompts, parameters, relabel, message
):
    X, y = prompts
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X, np.array(relabel)[y])
