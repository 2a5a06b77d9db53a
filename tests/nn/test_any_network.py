"""The vanilla networks and users' own get all that the others have."""

import pickle
import signal
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from networks import Kernel, Recurrent, flat
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback
from tables import customers, few_shot
from torch import nn

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, load, make_prompts, save
from sklearn_icl._legacy.frozen import StandardTransformer

MODELS = {
    "vanilla transformer": ICLTransformerClassifier(architecture="vanilla"),
    "interleaved transformer": ICLTransformerClassifier(architecture="interleaved"),
    "vanilla MLP": ICLMLPClassifier(architecture="vanilla"),
    "class": ICLTransformerClassifier(architecture=Recurrent),
    "function": ICLMLPClassifier(architecture=flat),
    "PromptNetwork": ICLTransformerClassifier(architecture=Kernel),
}


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def model(request):
    return clone(request.param).set_params(width=8, depth=1, max_steps=12, random_state=0)


def own(architecture, **parameters):
    defaults = {"width": 8, "depth": 1, "max_steps": 4, "random_state": 0}
    return ICLMLPClassifier(architecture=architecture, **defaults | parameters)


class Batches(Callback):
    def __init__(self, ctrl_c_at=None):
        self.ctrl_c_at, self.seen_ = ctrl_c_at, []

    def on_batch_begin(self, net, batch, training, **kwargs):
        self.seen_ += [batch] * training
        if len(self.seen_) == self.ctrl_c_at:
            signal.raise_signal(signal.SIGINT)


def test_it_learns_in_context(model):
    """A task has one label, which only the context reveals."""
    rng = np.random.default_rng(0)
    y, features = rng.integers(3, size=600), rng.random((600, 3, 1))
    X = make_prompts(features[:, :2], np.c_[y, y], features[:, 2], classes=range(3))
    model.set_params(max_steps=80, learning_rate=0.03).fit(X[:500], y[:500])
    assert log_loss(y[500:], model.predict_proba(X[500:])) < 0.3  # guessing has 1.1


def test_the_floor_holds(model, prompts):
    model.set_params(epsilon=0.3).fit(*prompts)
    for parameter in model.module_.parameters():
        parameter.data *= 100
    assert 0.3 / 6 <= model.predict_proba(prompts[0]).min() < 0.3


def test_seeded_fits_repeat_and_leave_the_global_generator_alone(model, prompts, tasks):
    results = []
    for global_seed in (1, 2):
        torch.manual_seed(global_seed)
        before = torch.get_rng_state()
        model.fit_tasks(tasks, n_context=5).partial_fit(*prompts)
        results.append(pickle.loads(pickle.dumps(model)).predict_proba(prompts[0]))
        assert torch.get_rng_state().equal(before)
    assert_array_equal(*results)


@pytest.mark.xdist_group("loky")
@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.slow
def test_a_parallel_search_equals_a_serial_one(prompts, backend):
    def scores(n_jobs):
        grid = {"width": [4, 8], "depth": [1, 2]}
        search = GridSearchCV(own(Recurrent), grid, scoring="neg_log_loss", cv=2, n_jobs=n_jobs)
        return search.fit(*prompts).cv_results_["mean_test_score"]

    serial, limits = scores(1), {"inner_max_num_threads": 1} if backend == "loky" else {}
    assert len(set(serial)) == 4
    with joblib.parallel_config(backend, **limits):
        assert_array_equal(scores(2), serial)


def test_an_interrupted_fit_resumes_to_the_same_result(model, prompts, tmp_path):
    expected = model.fit(*prompts).predict_proba(prompts[0])
    with pytest.raises(KeyboardInterrupt):
        model.set_params(checkpoint=tmp_path, skorch_callbacks=[Batches(8)]).fit(*prompts)
    model.set_params(skorch_callbacks=[batches := Batches()]).fit(*prompts)
    assert len(batches.seen_) == 6
    assert_array_equal(model.predict_proba(prompts[0]), expected)


def test_a_checkpoint_does_not_serve_an_edited_network(prompts, tmp_path):
    for activation in (nn.ReLU, nn.Tanh):
        model = own(lambda activation=activation, **sizes: flat(**sizes, activation=activation))
        expected = model.fit(*prompts).predict_proba(prompts[0])
        model.set_params(checkpoint=tmp_path).fit(*prompts)
        assert_array_equal(model.predict_proba(prompts[0]), expected)


@pytest.mark.parametrize("order", [None, "day"])
def test_it_serves_tables_and_comes_back_from_a_file(model, order, tmp_path):
    table, y = customers()
    fitted = few_shot(order=order).set_params(estimator=model).fit(table, y)
    one_by_one = np.vstack([fitted.predict_proba(table[row : row + 1]) for row in range(6)])
    assert_allclose(fitted.predict_proba(table)[:6], one_by_one, atol=1e-5)
    save(fitted, tmp_path / "model")
    copy = load(
        tmp_path / "model", None if isinstance(model.architecture, str) else model.architecture
    )
    assert_array_equal(copy.predict_proba(table), fitted.predict_proba(table))


def test_load_opens_a_users_module_only_when_handed_it(prompts, tmp_path):
    X, y = prompts
    save(model := own(flat).fit(X, y), path := tmp_path / "model")
    with pytest.raises(ValueError, match=r"load\(path, architecture=flat\)"):
        load(path)
    with pytest.raises(ValueError, match="weights do not fit"):
        load(path, architecture=Recurrent)
    with pytest.raises(ValueError, match="computes other logits"):
        load(path, architecture=partial(flat, activation=nn.Tanh))
    continued = (each.partial_fit(X, y).predict_proba(X) for each in (load(path, flat), model))
    assert_array_equal(*continued)


def test_the_packages_own_class_can_be_given(prompts):
    X, y = prompts
    named = ICLTransformerClassifier(architecture=StandardTransformer, max_steps=2, random_state=0)
    assert type(named.fit(X, y).module_) is StandardTransformer
    assert named.module_.floor.epsilon == pytest.approx(200**-0.75 / 3)


@pytest.mark.parametrize("exchangeable", [False, True])
@pytest.mark.parametrize("symmetric_classes", [False, True])
def test_the_symmetries_shuffle_examples_and_classes(exchangeable, symmetric_classes):
    """Example i has the feature i + 1 and the label i; one place is padding."""
    prompt = [1, 1, 0, 0, 2, 0, 1, 0, 0, 0, 0, 0, 3, 0, 0, 0]
    switches = {"exchangeable": exchangeable, "symmetric_classes": symmetric_classes}
    model = own(flat, max_steps=60, n_context=3, classes=range(3), **switches)
    model.set_params(skorch_callbacks=[batches := Batches()]).fit([prompt], [2])
    assert (model.exchangeable_, model.symmetric_classes_) == (exchangeable, symmetric_classes)
    orders, namings = set(), set()
    for inputs, query in batches.seen_:
        features = inputs["features"][0, :, 0].tolist()
        assert features[2] == inputs["labels"][0, 2].sum() == 0
        labels = [*inputs["labels"][0].argmax(1).tolist(), int(query)]
        orders.add(tuple(features))
        namings.add(tuple(labels[features.index(each)] for each in (1, 2, 3)))
    assert len(orders) == (6 if exchangeable else 1)
    assert len(namings) == (6 if symmetric_classes else 1)
    assert (0, 1, 2) in namings


def test_a_prompt_network_opts_in_to_many_targets_and_its_own_defaults(prompts):
    model = own(Kernel, max_steps="auto", skorch_callbacks=[batches := Batches()]).fit(*prompts)
    assert {inputs["targets"].shape[1] for inputs, _ in batches.seen_} == {6}
    assert (len(batches.seen_), model.net_.lr) == (29, 0.05)


class Returns(nn.Module):
    def __init__(self, change, n_features, n_classes, **sizes):
        super().__init__()
        self.change, self.layer = change, nn.Linear(n_features + n_classes, n_classes)

    def forward(self, tokens):
        return self.change(self.layer(tokens.float()))


class Peeks(Kernel):
    def visible(self, prompts):
        return 1


KEYWORDS = "keywords n_features, n_classes, n_context, width, depth"
SHAPES = r"\(B, N \+ 1, p \+ K\) = \(2, 6, 5\) to logits of shape \(B, K\) = \(2, 3\), but: "


@pytest.mark.parametrize(
    ("architecture", "message"),
    [
        (nn.Linear, KEYWORDS),
        (lambda n_features, n_classes: None, KEYWORDS),
        (lambda **sizes: nn.Linear(**sizes), KEYWORDS),
        (nn.Linear(5, 3), KEYWORDS + ".*instance"),
        (lambda **sizes: None, "returned a NoneType"),
        (lambda **sizes: nn.Linear(30, 3), SHAPES + "mat1 and mat2"),
        (partial(Returns, lambda logits: logits), SHAPES + r"it returned shape \(2, 6, 3\)"),
        (partial(Returns, lambda logits: logits[:, -1].T), SHAPES + "it returned shape"),
        (partial(Returns, lambda logits: (logits[:, -1], None)), SHAPES + "it returned a tuple"),
        (lambda **sizes: flat(**sizes | {"n_classes": 1}), SHAPES + "it returned shape"),
        (lambda **sizes: Recurrent(**sizes).requires_grad_(False), "no parameters"),
        (lambda **sizes: Recurrent(**sizes | {"width": 10**5}), "limit"),
        (Peeks, "depend on its own label"),
    ],
)
def test_a_wrong_module_is_refused_before_training(prompts, architecture, message):
    with pytest.raises(ValueError, match=message):
        own(architecture, skorch_callbacks=[batches := Batches()]).fit(*prompts)
    assert not batches.seen_


def test_a_module_that_names_float32_predicts_in_it(prompts):
    model = own(partial(Returns, lambda logits: logits.mean(1))).fit(*prompts)
    with torch.no_grad():
        expected = model.module_(torch.tensor(prompts[0])).exp()
    assert_allclose(model.predict_proba(prompts[0]), expected, atol=1e-6)


def test_a_module_that_its_factory_keeps_is_not_trained_in_place(prompts):
    kept = Recurrent(2, 3, 5, 8, 1)
    before = kept.readout[1].weight.detach().clone()
    own(lambda **sizes: kept).fit(*prompts)
    assert kept.readout[1].weight.equal(before)
