"""Fits on episodes learn a metric, and are judged on classes that it has not seen."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pools import bayes_proba, pool, trained
from skorch.callbacks import Callback, EpochScoring

from sklearn_icl import ICLMLPClassifier, ICLTransformerClassifier, make_prompts, truncated_kl
from sklearn_icl.estimators._data.training_data import StoredPrompts
from sklearn_icl.estimators._inspect.pool import find_pool
from sklearn_icl.nn import MetricNetwork
from sklearn_icl.prompts import PromptLayout
from sklearn_icl.prompts._examples import Slots
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks, RelevantFeatureTasks

TASKS = EpisodeTasks(*pool(), n_classes=4)


def risk(model, counts):
    risks = []
    for seed in range(10):
        X, y = pool(len(counts), 40, seed=100 + seed)
        shown = np.arange(len(y)) % 40 < np.array(counts)[y]
        proba = model.with_context(X[shown], y[shown], priors="uniform").predict_proba(X[~shown])
        risks.append(truncated_kl(bayes_proba(X[shown], y[shown], X[~shown]), proba))
    return np.mean(risks)


@pytest.mark.parametrize("counts", [[1, 1], [3] * 4, [1, 2, 5, 30], [2] * 40], ids=str)
def test_one_fit_is_near_bayes_for_any_classes_and_counts(Classifier, counts):
    assert risk(trained(Classifier), counts) < 0.05 * np.log(2 * len(counts))


def test_flat_episodes_teach_the_same_metric():
    model = ICLTransformerClassifier(width=4, max_steps=40, random_state=0)
    model.fit(*TASKS.sample(600, 12, random_state=0))
    assert risk(model, [3] * 4) < 0.1
    assert model.n_prompts_seen_ == 600


def test_units_of_single_features_do_not_matter_much():
    X, y = pool(80)
    X, old, shown = X * np.logspace(-3, 3, X.shape[1]), y < 76, np.arange(len(y)) % 12 < 3
    model = ICLMLPClassifier(width=4, max_steps=20, random_state=0)
    model.fit_tasks(EpisodeTasks(X[old], y[old], n_classes=4), n_context=12)
    proba = model.with_context(X[~old & shown], y[~old & shown]).predict_proba(X[~old])
    plain = pool(80)[0]
    truth = bayes_proba(plain[~old & shown], y[~old & shown], plain[~old])
    assert truncated_kl(truth, proba) < 0.1


def test_classes_that_can_only_be_memorised_give_no_confidence():
    rng, y = np.random.default_rng(0), np.arange(30).repeat(10)
    tasks = EpisodeTasks(rng.normal(size=(300, 60)), y, n_classes=3)
    model = ICLTransformerClassifier(max_steps=60, random_state=0).fit_tasks(tasks, n_context=6)
    chance = 0.9 * np.log(3) + 0.1 * np.log(2)  # a tenth of the episodes have an empty slot
    assert min(model.history_[:, "valid_loss"]) > 0.95 * chance
    classifier = model.with_context(rng.normal(size=(6, 60)), [0, 1, 2] * 2)
    assert classifier.predict_proba(rng.normal(size=(200, 60))).max(1).mean() < 0.45


class Classes(Callback):
    """Records the classes on each side, given that a row's first feature is its class."""

    def initialize(self):
        self.seen = {True: set(), False: set()}
        return self

    def on_batch_begin(self, net, batch, training, **kwargs):
        self.seen[training] |= set(batch[0]["features"][..., 0].flatten().tolist())


def test_other_networks_hold_out_classes_too():
    y = np.arange(12).repeat(6)
    model = ICLMLPClassifier(architecture="vanilla", max_steps=4, exchangeable=True)
    model.set_params(skorch_callbacks=[classes := Classes()])
    model.fit_tasks(EpisodeTasks(y[:, None], y, n_classes=3), n_context=4)
    assert len(classes.seen[False]) == 3
    assert classes.seen[True] == set(range(12)) - classes.seen[False]


@pytest.mark.parametrize("architecture", ["standard", "vanilla"])
def test_too_few_classes_to_hold_out_need_no_validation(architecture):
    tasks = EpisodeTasks(*pool(3), n_classes=2)
    model = ICLMLPClassifier(architecture=architecture, width=4, max_steps=2)
    with pytest.raises(ValueError, match=r"holds out classes.*validation_fraction=None"):
        model.fit_tasks(tasks, n_context=4)
    model.set_params(validation_fraction=None).fit_tasks(tasks, n_context=4)
    assert "valid_loss" not in model.history_[-1]


def found_in(X, y, layout):
    slots = Slots(layout, np.arange(layout.n_classes))
    return find_pool(StoredPrompts(X, y, np.ones(len(X)), slots, np.arange(len(X))))


def test_the_pool_behind_flat_episodes_is_found_exactly():
    X, y = pool(8)
    prompts = EpisodeTasks(X, y, n_classes=3).sample(400, 9, random_state=0)
    rows, classes, *_ = found_in(*prompts, PromptLayout(X.shape[1], 3, 9))
    found = {frozenset(rows[classes == each, 0]) for each in np.unique(classes)}
    assert found == {frozenset(X[y == each, 0].astype(np.float32)) for each in range(8)}


@pytest.mark.parametrize("kind", ["fresh rows", "digits", "rounded", "groups", "groups, renamed"])
def test_other_prompts_are_not_taken_for_episodes(kind):
    rng = np.random.default_rng(0)
    features, labels = rng.random((600, 7, 2)), rng.integers(2, size=(600, 7))
    if kind == "digits":
        features = (5 * features).round()
    elif kind == "rounded":  # a tenth of the examples are equal to another by chance
        features = (140 * features).round()
    elif kind.startswith("groups"):  # each prompt has 7 of its group's 12 rows
        group, rows = rng.integers(20, size=(600, 1)), rng.random((600, 12)).argsort(1)[:, :7]
        features = rng.random((20, 12, 2))[group, rows]
        labels = (rows + rng.integers(1 + (kind != "groups"), size=(600, 1))) % 2
    X = make_prompts(features[:, :-1], labels[:, :-1], features[:, -1], classes=[0, 1])
    assert found_in(X, labels[:, -1], PromptLayout(2, 2, 6)) is None


@pytest.mark.slow
def test_flat_episodes_keep_a_prior_that_follows_the_counts():
    """The features say nothing, and the query is of a class as often as the examples are."""
    rng = np.random.default_rng(0)
    rows, slots = rng.normal(size=(12, 30, 2)), rng.random((800, 11)) < rng.random((800, 1))
    classes = np.take_along_axis(rng.random((800, 12)).argsort(1), slots * 1, axis=1)
    features = rows[classes, rng.random((800, 30)).argsort(1)[:, :11]]
    X = make_prompts(features[:, :-1], slots[:, :-1] * 1, features[:, -1], classes=[0, 1])
    model = ICLMLPClassifier(width=4, max_steps=200, random_state=0).fit(X, slots[:, -1] * 1)
    assert isinstance(model.module_, MetricNetwork)
    context, queries = rng.normal(size=(10, 2)), rng.normal(size=(200, 2))
    X = make_prompts(context, [0] * 8 + [1] * 2, queries, classes=[0, 1])
    share = model.predict_proba(X)[:, 0].mean()
    assert share == pytest.approx(9 / 12, abs=0.08)


@pytest.mark.parametrize(
    ("tasks", "has_metric"),
    [(GaussianMixtureTasks(24, 2, n_informative=2), True), (RelevantFeatureTasks(24, 2), False)],
    ids=["oblique directions tell", "single features tell"],
)
def test_fresh_prompts_keep_a_metric_only_where_it_helps(tasks, has_metric):
    model = ICLMLPClassifier(width=4, max_steps=100, random_state=0).fit(*tasks.sample(600, 8, 0))
    assert model.score(*tasks.sample(500, 8, 1)) > 0.7  # so there is much to learn in both
    assert "metric" in [each["subject"] for each in model.fit_report_.decisions]
    assert ("metric" in model.fit_report_.parts) == has_metric


@pytest.mark.slow
def test_a_short_fit_on_wide_rows_does_not_diverge():
    rng = np.random.default_rng(0)
    labels, x = rng.integers(2, size=(150, 17)), rng.normal(size=(150, 17, 768))
    x[..., 0] += labels
    X = make_prompts(x[:, :-1], labels[:, :-1], x[:, -1], classes=[0, 1])
    model = ICLTransformerClassifier(max_steps=5, random_state=0).fit(X, labels[:, -1])
    assert model.history_[-1, "train_loss"] < 0.9


@pytest.mark.slow
def test_rows_wider_than_the_rank_of_the_metric_are_reduced():
    X, y = pool(30)
    spread_out = np.random.default_rng(0).normal(size=(X.shape[1], 600))
    model = ICLMLPClassifier(width=4, max_steps=4, random_state=0)
    model.fit_tasks(EpisodeTasks(X @ spread_out, y, n_classes=4), n_context=12)
    X, y = pool(4, 40, seed=1)
    prompts = make_prompts(X[::8] @ spread_out, y[::8], X @ spread_out, classes=range(4))
    proba = model.predict_proba(prompts)
    assert truncated_kl(bayes_proba(X[::8], y[::8], X), proba) < 0.1


class Interrupt(Callback):
    def on_batch_end(self, net, **kwargs):
        Interrupt.epochs.add(len(net.history))
        if Interrupt.armed and len(net.history) == 3:
            raise RuntimeError("power cut")


def test_an_episode_fit_repeats_and_resumes(tmp_path):
    X = TASKS.sample(5, 12, random_state=1)[0]
    model = ICLMLPClassifier(width=4, max_steps=8, skorch_callbacks=[Interrupt()], random_state=0)
    Interrupt.armed, Interrupt.epochs = False, set()
    expected = model.fit_tasks(TASKS, n_context=12).predict_proba(X)
    Interrupt.armed = True
    with pytest.raises(RuntimeError, match="power cut"):
        model.set_params(checkpoint=tmp_path).fit_tasks(TASKS, n_context=12)
    Interrupt.armed, Interrupt.epochs = False, set()
    assert_array_equal(model.fit_tasks(TASKS, n_context=12).predict_proba(X), expected)
    assert min(Interrupt.epochs) == 3


def test_a_scoring_callback_sees_the_held_out_queries_and_training_can_go_on():
    scoring = EpochScoring("accuracy", lower_is_better=False)
    model = ICLMLPClassifier(width=4, max_steps=4, skorch_callbacks=[scoring], random_state=0)
    assert 0.6 < model.fit_tasks(TASKS, n_context=12).history_[-1, "accuracy"] < 0.95
    X, y = TASKS.sample(100, 12, random_state=1)
    before = model.predict_proba(X)
    model.set_params(skorch_callbacks=None).partial_fit(X, y)
    assert 0 < np.abs(model.predict_proba(X) - before).mean() < 0.1
