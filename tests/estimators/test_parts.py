"""The optional parts of the default networks, and the report of what a fit did."""

import pickle
import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from pools import pool
from sklearn.base import clone
from skorch.callbacks import Callback, EarlyStopping, Freezer

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLMLPClassifier, make_prompts
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks, ParityTasks

N_STEPS = 96  # enough for all trials
EPISODES = EpisodeTasks(*pool(12), n_classes=3)


class Watch(Callback):
    def __init__(self):
        self.sizes_, self.names_, self.prompts_, self.start_ = [], set(), set(), None

    def on_train_begin(self, net, **kwargs):
        self.start_ = {name: each.clone() for name, each in net.module_.named_parameters()}

    def on_batch_end(self, net, batch, training, **kwargs):
        if training:
            self.sizes_.append(len(batch[1]))
            self.names_ |= {name for name, _ in net.module_.named_parameters()}
            if "features" in batch[0]:
                self.prompts_ |= set(batch[0]["features"][:, 0, 0].tolist())


def shapes(model):
    return {name: each.shape for name, each in model.module_.named_parameters()}


def dropped_out():
    """The query has the label of the first example, which no other example does."""
    rng = np.random.default_rng(0)
    x, labels = rng.random((400, 6, 2)), rng.integers(3, size=(400, 5))
    labels[:, -1] = (labels[:, -2] + 1) % 3
    return make_prompts(x[:, :-1], labels, x[:, -1], classes=range(3)), labels[:, 0]


DATA = {
    "prompts": lambda: GaussianMixtureTasks().sample(200, 5, random_state=0),
    "wide prompts": lambda: GaussianMixtureTasks(20, 2).sample(200, 5, random_state=0),
    "episodes": lambda: EPISODES.sample(200, 6, random_state=0),
    "order in doubt": dropped_out,
}


@pytest.mark.parametrize("data", DATA.values(), ids=DATA)
def test_every_step_is_seen_and_the_parts_can_be_given_back(data):
    (X, y), quick = data(), ICLMLPClassifier(width=4, depth=1, batch_size=8, random_state=0)
    quick.set_params(max_steps=N_STEPS, early_stopping=False, skorch_callbacks=[watch := Watch()])
    report = quick.fit(X, y).fit_report_
    assert (
        len(watch.sizes_)
        == report.n_steps
        == sum(quick.history_[:, "train_batch_count"])
        == N_STEPS
    )
    assert (len(report.networks) > 1) == (data is dropped_out)
    assert shapes(quick).keys() <= watch.names_
    for change in ({"parts": report.parts}, {"validation_fraction": None}):
        again = clone(quick).set_params(skorch_callbacks=None, **change).fit(X, y)
        assert shapes(again) == shapes(quick)


@pytest.mark.parametrize("parts", [[], ["rules"], ["bank"], ["bank", "metric", "rules"]], ids=str)
def test_a_list_of_parts_is_obeyed_and_stored(quick, prompts, parts):
    quick.set_params(parts=parts).fit(*prompts)
    loaded = pickle.loads(pickle.dumps(quick))
    assert sorted(loaded.fit_report_.parts) == parts
    assert loaded.fit_report_ == quick.fit_report_
    assert not {each["subject"] for each in quick.fit_report_.decisions} & {"rules", "bank"}
    for name in ("rules", "metric", "bank"):
        assert any(name in each.split(".") for each in shapes(loaded)) == (name in parts)
    assert_array_equal(loaded.predict_proba(prompts[0]), quick.predict_proba(prompts[0]))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"parts": "bank"}, "'auto' or a list"),
        ({"parts": ["bnak"]}, "one of 'rules', 'metric', 'bank'; got 'bnak'"),
        ({"parts": ["bank"], "architecture": "vanilla"}, "needs architecture='standard'"),
    ],
)
def test_unknown_parts_are_refused(prompts, parameters, message):
    with pytest.raises(ValueError, match=message):
        ICLMLPClassifier(**parameters).fit(*prompts)


def test_a_warm_start_changes_parts_and_a_pass_does_not(quick, prompts):
    before = quick.set_params(parts=[], warm_start=True).fit(*prompts).predict_proba(prompts[0])
    with pytest.raises(ValueError, match=r"fitted with parts=\[\]"):
        quick.set_params(parts=["rules"]).partial_fit(*prompts)
    quick.set_params(learning_rate=1e-9).fit(*prompts)
    assert quick.fit_report_.parts == ["rules"]
    assert np.abs(quick.predict_proba(prompts[0]) - before).mean() < 0.02


def test_parts_that_add_nothing_are_dropped_early_and_the_plain_network_strides():
    X, y = GaussianMixtureTasks().sample(1500, 8, random_state=0)
    model = ICLMLPClassifier(skorch_callbacks=[watch := Watch()], random_state=0).fit(X, y)
    assert model.fit_report_.parts == []
    assert re.search(r"bank +dropped +At step \d+, the bank", str(model.fit_report_))
    assert watch.sizes_[-1] == pytest.approx(2 * watch.sizes_[0], rel=0.1)
    assert model.fit_report_.n_steps < 8 * 1500**0.5


class PowerCut(Callback):
    after = None

    def on_epoch_begin(self, net, dataset_train, **kwargs):
        if PowerCut.after and dataset_train.step >= PowerCut.after:
            raise MemoryError


@pytest.mark.parametrize("fraction", [0.1, None])
def test_a_fit_resumes_after_it_has_dropped_its_parts(tasks, tmp_path, monkeypatch, fraction):
    X, y = tasks.sample(400, 8, random_state=0)
    model = ICLMLPClassifier(width=8, validation_fraction=fraction, random_state=0)
    whole = clone(model).fit(X, y)
    model.set_params(checkpoint=tmp_path, skorch_callbacks=[PowerCut()])
    monkeypatch.setattr(PowerCut, "after", whole.fit_report_.n_steps - 25)
    with pytest.raises(MemoryError):
        model.fit(X, y)
    monkeypatch.setattr(PowerCut, "after", None)
    for _ in range(2):
        assert_array_equal(model.fit(X, y).predict_proba(X), whole.predict_proba(X))
        assert model.fit_report_.decisions == whole.fit_report_.decisions
    assert "dropped" in str(model.fit_report_)


def test_a_stream_counts_every_prompt_that_it_trained_on(tasks):
    stop = EarlyStopping(patience=1, threshold=1.0)
    model = ICLMLPClassifier(width=2, parts=[], skorch_callbacks=[stop, watch := Watch()])
    assert model.fit_tasks(tasks, n_context=3).n_prompts_seen_ == sum(watch.sizes_)


def test_rules_are_kept_where_only_they_explain_the_labels():
    X, y = ParityTasks(5, n_relevant=2).sample(1000, 16, random_state=0)
    assert "rules" in ICLMLPClassifier(max_steps=60, random_state=0).fit(X, y).fit_report_.parts


def test_without_validation_every_prompt_is_trained_on(prompts):
    model = ICLMLPClassifier(width=8, max_steps=100, validation_fraction=None, random_state=0)
    model.set_params(skorch_callbacks=[watch := Watch()]).fit(*prompts)
    assert len(watch.prompts_) == len(prompts[0])
    assert "valid_loss" not in model.history_[-1]


@pytest.mark.parametrize(
    ("data", "pattern"),
    [("episodes", "metric."), ("episodes", "metric.embedding."), ("prompts", "bank.encoder.")],
)
def test_a_freezer_takes_the_names_of_the_fitted_module(quick, data, pattern):
    quick.set_params(parts=[pattern.split(".")[0]], early_stopping=False)
    quick.set_params(skorch_callbacks=[Freezer(f"{pattern}*"), watch := Watch()])
    fitted = dict(quick.fit(*DATA[data]()).module_.named_parameters())
    moved = {name for name, each in fitted.items() if not torch.equal(each, watch.start_[name])}
    assert not any(name.startswith(pattern) for name in moved)
    assert bool(moved) == (pattern != "metric.")


def test_the_report_names_the_reason_and_adds_up_passes(quick, prompts):
    stop = EarlyStopping(patience=1, threshold=1.0)
    (run,) = (
        quick.set_params(max_steps=12, skorch_callbacks=[stop]).fit(*prompts).fit_report_.networks
    )
    assert run["reason"] == "EarlyStopping asked for it"
    quick.set_params(skorch_callbacks=None, batch_size=50).partial_fit(*prompts).partial_fit(
        *prompts
    )
    assert [each["n_steps"] for each in quick.fit_report_.networks] == [run["n_steps"], 8]


def test_one_labelled_bar_covers_all_networks(quick, capsys):
    quick.set_params(max_steps=N_STEPS, verbose=1).fit(*dropped_out())
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "trial of any order" in shown
    assert f"{N_STEPS}/{N_STEPS} [" in shown.split("\r")[-1]


@pytest.mark.parametrize("Estimator", [FewShotClassifier, FewShotRegressor])
def test_a_table_estimator_reports_its_members(Estimator):
    rng = np.random.default_rng(0)
    table, y = {"id": np.arange(200) // 5, "x": rng.random(200)}, rng.integers(2, size=200)
    network = ICLMLPClassifier(width=4, max_steps=3, early_stopping=False)
    report = Estimator(network, group="id", n_members=2).fit(table, y).fit_report_
    assert (report.n_steps, len(report.networks), report.parts) == (6, 2, [])
    with pytest.raises(ValueError, match="no parts"):
        Estimator(network.set_params(parts=["bank"]), group="id").fit(table, y)


class Losses(Callback):
    """Makes the first epochs look best, as a part that is later dropped can."""

    def on_batch_end(self, net, training, **kwargs):
        if not training and len(net.history) == 1:
            net.history[-1]["batches"][-1]["valid_loss"] = 0.0


def test_weights_from_before_a_part_was_dropped_are_not_kept_as_the_best(tasks):
    model = ICLMLPClassifier(width=8, skorch_callbacks=[Losses()], random_state=0)
    report = model.fit(*tasks.sample(1000, 8, random_state=0)).fit_report_
    assert report.parts == []
    assert model.history_[0, "valid_loss"] == 0
    assert report.networks[0]["held_out_loss"] > 0.3
