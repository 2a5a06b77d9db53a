"""A row that is corrected or forgotten leaves no trace in the effects of crossed ids."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLMLPClassifier

RNG = np.random.default_rng(0)
ITEMS = RNG.integers(12, size=300)
TABLE = pd.DataFrame({"id": np.arange(300) // 6, "item": [f"Sku{each}" for each in ITEMS]})
TABLE = TABLE.assign(row=np.arange(300), t=np.arange(300) % 6)
Y = ITEMS + RNG.normal(size=50).repeat(6) + RNG.normal(size=300)
KINDS = [(FewShotRegressor, None), (FewShotRegressor, "t"), (FewShotClassifier, None)]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=["numbers", "in time", "classes"])


def targets(kind, values):
    return np.asarray(values) > 6 if kind[0] is FewShotClassifier else np.asarray(values, float)


@cache
def fitted(kind):
    network = ICLMLPClassifier(width=4, max_steps=4)
    model = kind[0](network, group="id", order=kind[1], crossed="item", key="row", n_members=1)
    return model.set_params(random_state=0).fit(TABLE, targets(kind, Y))


def ratings(group, first_key, items=("a", "b", "c", "Sku3")):
    steps = np.arange(len(items))
    return pd.DataFrame({"id": group, "item": items, "row": first_key + steps, "t": steps})


def output(model, items=("a", "b", "c", "Sku3")):
    asked = ratings(-1, 0, items).assign(t=5)
    return getattr(model, "predict_proba", model.predict)(asked)


@each_kind
def test_a_corrected_row_is_as_if_it_had_been_right(kind):
    rows, model = ratings(500, 1000), fitted(kind)
    wrong = model.with_context(rows, targets(kind, [5000, 5, 5, 5]))
    right = model.with_context(rows, targets(kind, [5] * 4))
    assert np.abs(output(wrong) - output(right)).max() > 1e-3
    assert_allclose(output(wrong.with_context(rows[:1], targets(kind, [5]))), output(right), 1e-5)


@each_kind
def test_a_forgotten_group_is_as_if_it_had_never_come(kind):
    others, model = (ratings(501, 2000).assign(t=4), targets(kind, [1, 9, 2, 8])), fitted(kind)
    both = model.with_context(ratings(500, 1000), targets(kind, [12, 0, 12, 0])).with_context(
        *others
    )
    for each in (both, pickle.loads(pickle.dumps(both))):
        assert_allclose(
            output(each.without_context(500)), output(model.with_context(*others)), 1e-5
        )


@each_kind
def test_the_labels_of_a_forgotten_training_group_cannot_be_read(kind):
    own = TABLE[TABLE.id == 7]
    first, second = (
        fitted(kind).with_context(own, targets(kind, [value] * 6)).without_context(7)
        for value in (0, 12)
    )
    assert_allclose(output(first, own.item.values), output(second, own.item.values), 1e-6)
    assert_allclose(output(first), output(fitted(kind).without_context(7)), 1e-6)


@pytest.mark.parametrize("spelling", ["SKU11", "sku11.", " Sku11\u200b", "\uff33\uff4b\uff5511"])
def test_a_crossed_id_keeps_its_effect_in_another_spelling(spelling):
    model = fitted(KINDS[0])
    assert output(model, [spelling]) == output(model, ["Sku11"]) > output(model, ["new"]) + 2


def test_crossed_ids_that_fit_tells_apart_by_case_stay_apart():
    table = TABLE.assign(item=TABLE.item.replace("Sku0", "SKU11"))
    model = pickle.loads(pickle.dumps(fitted(KINDS[0]))).fit(table, Y)
    assert output(model, ["Sku11"]) > output(model, ["SKU11"]) + 5
