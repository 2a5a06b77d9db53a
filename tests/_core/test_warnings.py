"""A warning names the line of the user's program that caused it."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from tables import customers, few_shot


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "pipeline"])
def test_a_warning_of_a_prompt_classifier_points_here(quick, wrap):
    with pytest.warns(UserWarning, match="no prompt layout") as caught:
        wrap(quick).fit(np.random.default_rng(0).random((30, 3)), np.arange(30) % 2)
    assert {each.filename for each in caught} == {__file__}


def test_a_warning_about_a_table_points_here_from_any_method():
    table, y = customers()
    table["customer"] = "c" + table["customer"].astype(str)
    model, shouted = few_shot().fit(table, y), table.assign(customer="C1")
    for method in (model.predict, model.predict_proba, model.explain):
        with pytest.warns(UserWarning, match="letter case") as caught:
            method(shouted[:1])
        assert {each.filename for each in caught} == {__file__}
