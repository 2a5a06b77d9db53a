"""Adding rows, forgetting groups and explaining predictions."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables import customers, few_shot

from sklearn_icl import FewShotSplit, load, save
from sklearn_icl.experiments import GroupHistoryDisplay

matplotlib.use("agg")
TABLE, Y = customers()
NEW, NEW_Y = customers(1, 8, seed=5, first_id=1000)
LATER = NEW[:1].assign(day=pd.Timestamp("2024-01-20"))


@pytest.fixture(scope="module")
def model():
    return few_shot(20).fit(TABLE, Y)


def test_rows_added_one_at_a_time_equal_rows_added_at_once_and_old_ones_are_shared(model):
    table, y = customers(5, 10, seed=1, first_id=38)
    grown = model
    for row in range(50):
        grown = grown.with_context(table[row : row + 1], y[row : row + 1])
    assert_array_equal(
        grown.predict_proba(table), model.with_context(table, y).predict_proba(table)
    )
    assert grown._known.store.segments[0] is model._known.store.segments[0]
    assert len(grown._known.store.segments) < 8


def test_a_forgotten_group_is_new_again_and_the_others_are_untouched(model):
    forgetful = model.with_context(TABLE[:3], Y[:3]).without_context([0, "1"])
    strangers = TABLE.assign(customer=TABLE.customer.where(TABLE.customer > 1, -1))
    assert_allclose(forgetful.predict_proba(TABLE), model.predict_proba(strangers), atol=1e-12)
    emptied = model.without_context()
    assert_allclose(emptied.predict_proba(TABLE), model.predict_proba(TABLE.assign(customer=-1)))
    assert_allclose(emptied.with_context(TABLE, Y).predict_proba(TABLE), model.predict_proba(TABLE))


@pytest.mark.parametrize("groups", ["Ada Lovelace", None])
def test_no_stored_form_holds_a_forgotten_id_or_row(tmp_path, groups):
    table = TABLE.assign(customer=TABLE.customer.astype(str).replace("7", "Ada Lovelace"))
    model = few_shot(order="day").fit(table, Y)
    traces = [b"Ada Lovelace", model._known.store.select(["Ada Lovelace"]).features[0].tobytes()]
    for kept, each in [(True, model), (False, model.without_context(groups))]:
        save(each, tmp_path / "model")
        for stored in ((tmp_path / "model").read_bytes(), pickle.dumps(each)):
            assert [trace in stored for trace in traces] == [kept, kept]
        assert_array_equal(load(tmp_path / "model").predict_proba(table), each.predict_proba(table))


def test_forgetting_an_unknown_group_is_refused(model):
    with pytest.raises(ValueError, match=r"no rows of group 'nobody'.*Nothing was forgotten"):
        model.without_context([3, "nobody"])


def test_several_columns_make_one_id(tmp_path):
    table = TABLE.assign(site=TABLE.customer // 10, customer=TABLE.customer % 10)
    model = few_shot(group=["site", "customer"]).fit(table, Y)
    save(model.without_context((1, 2)), tmp_path / "model")
    n_known = load(tmp_path / "model").explain(table, n_rows=0)["n_known"]
    assert_array_equal(n_known, np.where(TABLE.customer == 12, 0, 6))
    splits = FewShotSplit(2, group=["site", "customer"], n_context=2).split(table)
    assert [len(test) for _, test in splits] == [20 * 4] * 2
    with pytest.raises(ValueError, match="has 2 parts"):
        model.without_context([(1, 2, 3)])


def test_the_parts_of_an_id_do_not_run_together():
    table = {"a": ["x, y", "x", *"pqr"] * 2, "b": ["z", "y, z", *"pqr"] * 2}
    model = few_shot(1, group=["a", "b"]).fit(table, np.arange(10) % 2)
    assert model.explain(table)["n_known"].tolist() == [2] * 10


def test_raw_rows_handed_to_a_pipelines_last_step_get_a_warning():
    in_cents = TABLE.assign(price=500 + 100 * TABLE.price)
    to_units = FunctionTransformer(lambda table: table.assign(price=table.price / 100))
    pipeline = make_pipeline(to_units, few_shot(1)).fit(in_cents, Y)
    with pytest.warns(UserWarning, match=r"'price' .* far outside.*pipeline\[:-1\]"):
        pipeline[-1].with_context(in_cents[:5], Y[:5])


@pytest.mark.parametrize("order", [None, "day"])
@pytest.mark.parametrize("architecture", ["standard", "vanilla"])
def test_an_explanation_agrees_with_predictions_from_fewer_rows(order, architecture):
    model = few_shot(20, order=order, n_members=2)
    model.set_params(estimator__architecture=architecture).fit(TABLE, Y)
    table = NEW.assign(day=NEW.day.replace(NEW.day[2], NEW.day[3]))  # two rows share a time

    def skips(rows):
        return model.with_context(table.iloc[rows], NEW_Y[rows]).predict_proba(LATER)[0, 1]

    explanation = model.with_context(table, NEW_Y).explain(LATER, label="skip", n_rows=8)
    entry, every = pd.DataFrame(explanation).iloc[0], np.arange(8)
    assert (entry.label, entry.n_known) == ("skip", 8)
    assert entry.pooled == pytest.approx(model.predict_proba(LATER)[0, 1])
    assert entry.informed == pytest.approx(skips(every))
    assert entry.spread > 0
    rows = np.array(entry.rows) - len(TABLE)
    assert entry.row_labels == NEW_Y[rows].tolist()
    assert_allclose(entry.row_effects, [skips(every) - skips(every != row) for row in rows], 1e-4)
    assert (np.diff(np.abs(entry.row_effects)) <= 0).all()


def test_a_query_without_known_rows_has_nothing_to_explain(model):
    explanation = model.explain(NEW[:1])
    assert explanation["rows"] == explanation["row_effects"] == [[]]
    assert explanation["informed"] == explanation["pooled"] >= 0.5
    with pytest.raises(ValueError, match="label names 'steal'"):
        model.explain(NEW, label="steal")


def test_the_display_follows_the_rows_as_they_arrived():
    model = few_shot(20).fit(TABLE, np.char.add("$", Y))
    y = np.char.add("$", NEW_Y)
    display = GroupHistoryDisplay.from_estimator(model.with_context(NEW, y), LATER, label="$buy")
    stages = [model, *(model.with_context(NEW[:n], y[:n]) for n in range(1, 9))]
    curve, bars = display.axes_
    assert_allclose(curve.lines[0].get_ydata(), [m.predict_proba(LATER)[0, 0] for m in stages])
    assert [bar.get_width() for bar in bars.patches] == display.explanation["row_effects"]
    assert curve.get_ylabel() == r"probability of \$buy"
    with pytest.raises(ValueError, match="must hold one row"):
        GroupHistoryDisplay.from_estimator(model, NEW)
