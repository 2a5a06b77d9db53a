"""save, load and pickles."""

import io
import os
import pickle
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from safetensors import safe_open
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback
from tables import customers, few_shot

from sklearn_icl import ICLMLPClassifier, InContextClassifier, PaperConstraints, load, nn, save


def through_file(model, path):
    save(model, path)
    return load(path)


def through_pickle(model, path):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


@pytest.fixture(params=[through_file, through_pickle, through_joblib])
def stored(request, tmp_path):
    return lambda model: request.param(model, tmp_path / "model")


@pytest.fixture
def file(tasks, tmp_path):
    model = ICLMLPClassifier(width=2, depth=1, max_steps=1, random_state=0)
    save(model.fit(*tasks.sample(60, 2, 0)), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "parameters",
    [
        {"exchangeable": False, "symmetric_classes": False, "classes": ("a", "b", "c")},
        {"architecture": "paper", "constraints": PaperConstraints(max_nonzero=50)},
    ],
    ids=["standard", "paper"],
)
def test_a_classifier_comes_back_whole(quick, prompts, stored, parameters):
    X = pd.DataFrame(StandardScaler().fit_transform(prompts[0])).add_prefix("x")
    y = np.array(["a", "b", "c"], dtype=object)[prompts[1]]
    copy = stored(quick.set_params(**parameters).fit(X, y))
    assert (repr(copy), vars(copy).keys()) == (repr(quick), vars(quick).keys())
    assert copy.history_ == quick.history_
    assert_array_equal(copy.feature_names_in_, X.columns)
    assert_array_equal(copy.predict(X), quick.predict(X))
    assert_array_equal(copy.predict_proba(X), quick.predict_proba(X))
    continued = (model.partial_fit(X, y).predict_proba(X) for model in (copy, quick))
    assert_array_equal(*continued)


@cache
def informed_model(Classifier, order):
    table, y = customers()
    table["item"] = [f"größe {row % 50}\0" for row in range(len(y))]
    model = few_shot(Network=Classifier, order=order, n_members=2).fit(table[12:], y[12:])
    return model.with_context(table[:6], y[:6]), table, y


@pytest.mark.parametrize("order", [None, "day"])
def test_a_few_shot_model_comes_back_whole(Classifier, stored, order):
    model, table, y = informed_model(Classifier, order)
    copy = stored(model)
    assert (repr(copy), vars(copy).keys()) == (repr(model), vars(model).keys())
    assert_array_equal(copy.predict_proba(table), model.predict_proba(table))
    informed = (m.with_context(table[6:9], y[6:9]).predict_proba(table) for m in (copy, model))
    assert_array_equal(*informed)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng, np.int64])
def test_an_unfitted_model_keeps_its_random_state(quick, prompts, tmp_path, make):
    X, y = prompts
    copy = through_file(quick.set_params(random_state=make(3), classes=range(3)), tmp_path / "m")
    with pytest.raises(NotFittedError):
        copy.predict(X)
    assert_array_equal(copy.fit(X, y).predict_proba(X), quick.fit(X, y).predict_proba(X))


def test_pickles_name_only_public_classes_and_numpy(quick, prompts):
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add("numpy" if module.startswith("numpy") else module)
            return super().find_class(module, name)

    modules = set()
    paper = clone(quick).set_params(architecture="paper", constraints=PaperConstraints())
    models = [quick.fit(*prompts), paper.fit(*prompts), few_shot().fit(*customers())]
    Recorder(io.BytesIO(pickle.dumps(models))).load()
    assert modules == {"numpy", "sklearn_icl"}


def test_callbacks_are_left_out_with_a_warning(quick, prompts, tmp_path):
    class Note(Callback):
        def on_epoch_end(self, net, **kwargs):
            net.history.record("note", {"weights": np.ones(2), "kind": Note})

    quick.set_params(skorch_callbacks=[Note()]).fit(*prompts)
    with pytest.warns(UserWarning, match="skorch_callbacks"):
        copy = through_file(quick, tmp_path / "model")
    assert copy.skorch_callbacks is None
    assert copy.history_[0, "note"]["weights"] == [1, 1]


def test_any_truncation_or_changed_byte_is_noticed(file):
    whole = file.read_bytes()
    for position in range(0, len(whole), 37):
        changed = bytearray(whole)
        changed[position] ^= 1
        for damaged in (whole[:position], changed):
            file.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|format version"):
                load(file)


def test_a_newer_format_is_refused(file):
    state = load(file).__getstate__() | {"format_version": 99}
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        ICLMLPClassifier().__setstate__(state)
    with safe_open(file, "numpy") as opened:
        metadata = opened.metadata() | {"format_version": "99"}
    safetensors.numpy.save_file({}, file.with_name("newer"), metadata)
    with pytest.raises(ValueError, match=r"format version 99.*upgrade"):
        load(file.with_name("newer"))


def test_other_files_and_objects_are_refused(file, tmp_path):
    joblib.dump(load(file), tmp_path / "pickle")
    safetensors.numpy.save_file({"weight": np.ones(2)}, tmp_path / "foreign")
    for name in ("pickle", "foreign"):
        with pytest.raises(ValueError, match="not a model file"):
            load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")
    with pytest.raises(ValueError, match="got a StandardScaler"):
        save(StandardScaler(), file)


def test_a_full_disk_leaves_the_earlier_file_whole(file, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(ICLMLPClassifier(), file)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("name", ["EvidenceTransformer", "VanillaMLP"])
def test_a_network_of_the_package_given_as_a_class_loads_plainly(name, prompts, tmp_path):
    network = getattr(nn, name)
    model = ICLMLPClassifier(architecture=network, max_steps=2).fit(*prompts)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.architecture is network
    assert_array_equal(loaded.predict_proba(prompts[0]), model.predict_proba(prompts[0]))


def test_callbacks_of_a_classifiers_model_are_not_dropped_in_silence(tmp_path):
    model = ICLMLPClassifier(skorch_callbacks=[Callback()])
    with pytest.warns(UserWarning, match="skorch_callbacks"):
        save(InContextClassifier(model), tmp_path / "model")


def test_a_network_and_an_encoder_of_ones_own_are_each_handed_to_their_parameter(tmp_path):
    def network(**sizes): ...

    def encoder(texts): ...

    model = InContextClassifier(ICLMLPClassifier(architecture=network), encoder=encoder)
    save(model, tmp_path / "model")
    copy = load(tmp_path / "model", network, encoder=encoder)
    assert (copy.model.architecture, copy.encoder) == (network, encoder)
