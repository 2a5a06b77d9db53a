"""A small change to the prompts makes a small change to the model."""

import numpy as np
import pytest
from pools import bayes_proba, pool
from skorch.callbacks import Callback

from sklearn_icl import ICLMLPClassifier, make_prompts, split_prompts, truncated_kl
from sklearn_icl.nn import EvidenceMLP, MetricNetwork
from sklearn_icl.tasks import EpisodeTasks

ROWS, CLASSES = pool(40, 15)
N_PROMPTS = 500


def model(**parameters):
    return ICLMLPClassifier(width=4, max_steps=12, random_state=0).set_params(**parameters)


def episodes(rows=ROWS, classes=CLASSES):
    X, y = EpisodeTasks(rows, classes, n_classes=3).sample(N_PROMPTS, 9, random_state=0)
    return (*split_prompts(X, n_classes=3), y)


def flat(context, labels, queries, y):
    return make_prompts(context, labels, queries, classes=range(3)), y


def risk(fitted):
    X, y = pool(12, 40, seed=100)
    proba = fitted.with_context(X[::10], y[::10]).predict_proba(X[1::2])
    return truncated_kl(bayes_proba(X[::10], y[::10], X[1::2]), proba)


@pytest.fixture(scope="module")
def clean():
    return risk(model().fit(*flat(*episodes())))


def changed(change):
    rng, rows = np.random.default_rng(0), ROWS.copy()
    if change == "zero rows":
        rows[::25] = 0
    if change == "a row under two labels":
        rows[15], rows[45] = rows[0], rows[30]
    context, labels, queries, y = episodes(rows)
    if change == "rounding noise":
        context, queries = (
            each + 1e-5 * rng.normal(size=each.shape) for each in (context, queries)
        )
    if change == "wrong labels":
        labels, y = ((each + (rng.random(each.shape) < 0.03)) % 3 for each in (labels, y))
    if change == "sorted examples":
        order = labels.argsort(1)
        context, labels = np.take_along_axis(context, order[..., None], 1), np.sort(labels, 1)
    extras = {
        "one weight": {"sample_weight": np.r_[1.0001, np.ones(N_PROMPTS - 1)]},
        "uneven weights": {"sample_weight": rng.uniform(0.5, 2, N_PROMPTS)},
        "groups": {"groups": np.arange(N_PROMPTS) // 5},
    }
    return flat(context, labels, queries, y), extras.get(change, {})


@pytest.mark.parametrize(
    "change",
    [
        *("one weight", "uneven weights", "groups", "rounding noise", "wrong labels"),
        *("zero rows", "a row under two labels", "sorted examples"),
    ],
)
def test_a_small_change_keeps_the_episode_fit(clean, change):
    data, extras = changed(change)
    fitted = model().fit(*data, **extras)
    assert isinstance(fitted.module_, MetricNetwork)
    assert risk(fitted) < clean + 0.05


def test_passes_of_partial_fit_keep_the_episode_fit(clean):
    (X, y), fitted = flat(*episodes()), model()
    for some in [slice(250), slice(250, None)] * 2:
        fitted.partial_fit(X[some], y[some])
    assert isinstance(fitted.module_, MetricNetwork)
    assert risk(fitted) < clean + 0.05


def test_episodes_of_next_to_no_weight_teach_next_to_nothing(clean):
    both = zip(episodes(), episodes(ROWS[:, ::-1] + 1), strict=True)
    weights = np.repeat([1, 1e-6], N_PROMPTS)
    assert risk(model().fit(*flat(*map(np.concatenate, both)), weights)) < clean + 0.05


@pytest.mark.parametrize("broken", ["symmetric_classes", "exchangeable"])
def test_episodes_whose_slots_or_order_tell_the_answer_are_fitted_as_prompts(broken):
    context, labels, queries, y = episodes()
    if broken == "symmetric_classes":  # the query is always in slot 0
        labels, y = (labels - y[:, None]) % 3, 0 * y
    else:  # the examples of its class come last
        order = (labels == y[:, None]).argsort(1, kind="stable")
        context = np.take_along_axis(context, order[..., None], 1)
        labels = np.take_along_axis(labels, order, 1)
    fitted = model(classes=[0, 1, 2], max_steps=4).fit(*flat(context, labels, queries, y))
    assert isinstance(fitted.module_, EvidenceMLP)
    assert not getattr(fitted, f"{broken}_")


class Sides(Callback):
    """Records which prompts each side has, by their first number."""

    def initialize(self):
        self.seen = {True: set(), False: set()}
        return self

    def on_batch_begin(self, net, batch, training, **kwargs):
        self.seen[training] |= set(batch[0]["features"][:, 0, 0].numpy().round(3).tolist())


@pytest.mark.parametrize("noise", [0, 1e-9])
@pytest.mark.parametrize("groups", [None, np.arange(600)], ids=["no groups", "a group each"])
def test_copies_of_a_prompt_are_on_one_side(prompts, noise, groups):
    X, y = prompts
    X[:, 0] = np.arange(200) / 200
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    X[:, :2] += noise * np.random.default_rng(0).normal(size=(600, 2))
    model(skorch_callbacks=[sides := Sides()], exchangeable=True).fit(X, y, groups=groups)
    assert len(sides.seen[False]) == 20
    assert len(sides.seen[True]) == 180
    assert not sides.seen[True] & sides.seen[False]


def test_prompts_that_recur_by_chance_are_all_trained_on():
    rng = np.random.default_rng(0)
    X, y = rng.integers(60, size=(900, 1)) / 100, rng.integers(2, size=900)
    model(skorch_callbacks=[sides := Sides()], n_context=0).fit(X, y)
    assert len(sides.seen[True]) == 60
