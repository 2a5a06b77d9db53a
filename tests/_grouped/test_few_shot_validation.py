"""FewShotSplit, searches, and the curve against known rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import customers, few_shot

from sklearn_icl import FewShotSplit
from sklearn_icl.experiments import KnownRowsDisplay, log_loss_vs_known_rows


def intercept_for_each_customer():
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["customer"]))
    return make_pipeline(encoder, LogisticRegression())


@pytest.mark.parametrize("order", [None, "day"])
def test_test_groups_show_exactly_n_context_rows(order):
    table = customers(30, 6)[0].sample(frac=0.6, random_state=0)
    sizes, tested = table.customer.value_counts(), []
    cv = FewShotSplit(3, group="customer", order=order, n_context=2, random_state=0)
    for train, test in cv.split(table):
        assert sorted([*train, *test]) == list(range(len(table)))
        for customer, rows in table.iloc[test].groupby("customer"):
            shown = table.iloc[train].query(f"customer == {customer}")
            assert len(shown) == 2
            assert order is None or shown.day.max() < rows.day.min()
            tested.append(customer)
    assert sorted(tested) == sorted(sizes.index[sizes > 2])


def test_too_few_large_groups_are_refused():
    with pytest.raises(ValueError, match="Only 0 groups have more than n_context=8"):
        next(FewShotSplit(group="customer").split(customers()[0]))


def test_a_search_gives_the_scores_of_its_candidates():
    table, y = customers()
    options = {"cv": FewShotSplit(2, group="customer", n_context=3, random_state=0)}
    options |= {"scoring": "neg_log_loss", "error_score": "raise"}
    search = GridSearchCV(few_shot(), {"estimator__width": [4, 8]}, **options).fit(table, y)
    alone = cross_validate(few_shot(), table, y, **options)["test_score"].mean()
    narrow, wide = search.cv_results_["mean_test_score"]
    assert narrow != wide == alone


def test_the_curve_agrees_with_cross_validation_and_falls():
    table, y = customers(60, 8)
    model = intercept_for_each_customer()
    curve = log_loss_vs_known_rows(model, table, y, group="customer", n_known=[0, 4], n_splits=3)
    cv = FewShotSplit(3, group="customer", n_context=4, random_state=0)
    scores = cross_validate(model, table, y, cv=cv, scoring="neg_log_loss")["test_score"]
    assert curve["log_loss"][1] == pytest.approx(-scores.mean())
    assert curve["log_loss"][1] < curve["log_loss"][0] - 0.05


def test_standard_errors_count_groups_and_not_rows():
    table, _ = customers(40, 30)
    y = (table.customer % 4 == 0).to_numpy()  # all rows of a group have the same loss
    curve = log_loss_vs_known_rows(DummyClassifier(), table, y, group="customer", n_known=[0])
    losses = np.empty(len(y))
    for train, test in FewShotSplit(group="customer", n_context=0, random_state=0).split(table):
        losses[test] = -np.log(np.where(y[test], y[train].mean(), 1 - y[train].mean()))
    assert_allclose(curve["standard_error"], losses[::30].std(ddof=1) / np.sqrt(40))


def test_the_display_draws_each_estimator():
    table, y = customers()
    models = {"few-shot": few_shot(), "$ intercepts $": intercept_for_each_customer()}
    options = {"group": "customer", "n_known": [0, 2], "n_splits": 2}
    display = KnownRowsDisplay.from_estimator(models, table, y, **options)
    drawn = [bars.lines[0].get_ydata() for bars in display.ax_.containers]
    assert_array_equal(np.concatenate(drawn), display.table["log_loss"])
    assert display.ax_.get_legend().get_texts()[1].get_text() == r"\$ intercepts \$"
