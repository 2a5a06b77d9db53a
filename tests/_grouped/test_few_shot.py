"""What a few-shot model learns, and which rows a query sees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from tables import customers, few_shot, plain_rows

from sklearn_icl import FewShotClassifier, ICLTransformerClassifier
from sklearn_icl._grouped.contexts import ContextRule, PromptSampler


@pytest.fixture(scope="module")
def model():
    table, y = customers(300, 8)
    return few_shot(120).fit(table, y)


@pytest.fixture(scope="module")
def ordered():
    """Labels persist from one day to the next, so the latest row is the one that matters."""
    table, _ = customers(200, 8)
    table = table.sort_values(["customer", "day"], ignore_index=True)
    flips = np.random.default_rng(0).random((200, 8)) < [0.5, *[0.15] * 7]
    return few_shot(100, order="day").fit(table, flips.cumsum(1).ravel() % 2)


def test_more_known_rows_help_even_beyond_n_context(model):
    table, y = customers(400, 30, seed=1, first_id=1000)
    rank = np.arange(len(y)) % 30
    losses = [log_loss(y[rank >= 24], model.predict_proba(table[rank >= 24]))]
    for n_known in (1, 4, 24):
        informed = model.with_context(table[rank < n_known], y[rank < n_known])
        losses.append(log_loss(y[rank >= 24], informed.predict_proba(table[rank >= 24])))
    assert (np.diff(losses) < -0.01).all(), losses


def test_a_group_without_rows_gets_the_pooled_prediction(model):
    table, _ = customers(1, 1)
    queries = pd.concat([table] * 3).assign(customer=["a", "b", "a"], price=[-2, -2, 2])
    buys = model.predict_proba(queries)[:, 0]
    assert buys[0] == pytest.approx(buys[1], abs=1e-6)
    # The mean of expit(N(0, 4) - price) is 0.78 at -2, and 0.22 at 2.
    assert_allclose(buys[1:], [0.78, 0.22], atol=0.12)


def test_with_context_copies_and_accumulates(model):
    table, y = customers(3, 6, seed=2, first_id=1000)
    before = model.predict_proba(table)
    at_once = model.with_context(table, y)
    in_turn = model.with_context(table[7:], y[7:]).with_context(table[:7], y[:7])
    assert_array_equal(model.predict_proba(table), before)
    assert_array_equal(at_once.predict_proba(table), in_turn.predict_proba(table))
    assert np.abs(at_once.predict_proba(table) - before).max() > 0.1


def test_every_known_row_is_used(model):
    table, y = customers(1, 12, seed=3, first_id=1000)
    y[:] = "buy"
    baseline = model.with_context(table[1:], y[1:]).predict_proba(table[:1])[0, 0]
    for row in range(1, 12):
        changed = np.where(np.arange(12) == row, "skip", y)
        assert model.with_context(table[1:], changed[1:]).predict_proba(table[:1])[0, 0] < baseline


def test_queries_do_not_affect_each_other(model):
    table, _ = customers(3, 70, seed=4)
    one_by_one = np.vstack([model.predict_proba(table[row : row + 1]) for row in range(0, 210, 13)])
    assert_allclose(model.predict_proba(table)[::13], one_by_one, atol=1e-5)


def test_a_known_row_sees_its_own_label_only_without_an_order(model, ordered):
    row = customers(1, 1, first_id=1000)[0]
    buy, skip = (model.with_context(row, [label]).predict_proba(row) for label in ("buy", "skip"))
    assert buy[0, 0] > skip[0, 0] + 0.1
    assert_array_equal(
        ordered.with_context(row, [1]).predict_proba(row), ordered.predict_proba(row)
    )


def test_with_an_order_later_rows_are_unseen_and_recent_ones_count_most(ordered):
    table = customers(1, 9, first_id=1000)[0].sort_values("day")
    query = table[4:5]
    rising = ordered.with_context(table[:4], [0, 0, 1, 1])
    falling = ordered.with_context(table[:4], [1, 1, 0, 0])
    assert rising.predict_proba(query)[0, 1] > 0.65 > 0.35 > falling.predict_proba(query)[0, 1]
    informed = rising.with_context(table[4:], [0] * 5)
    assert_array_equal(informed.predict_proba(query), rising.predict_proba(query))


@pytest.mark.parametrize("in_order", [False, True])
def test_training_prompts_hold_distinct_rows_of_one_group(in_order):
    groups = np.arange(12).repeat(np.arange(1, 13))
    number = np.arange(len(groups))
    times = number // 2 * float(in_order)
    features = number[:, None].astype(np.float32)
    rows = plain_rows(
        [*"abcdefghijkl"], groups, np.c_[times, 0 * times], features, number * 0, number
    )
    rule, weights = ContextRule(4, in_order), np.ones(len(rows))
    prompts = PromptSampler(rows, weights, np.arange(12), rule, 1, shorten=False)(3000, 0)
    queries = set()
    for drawn, real in zip(prompts.features[..., 0].astype(int), prompts.real, strict=True):
        *context, query = drawn[real]
        allowed = (groups == groups[query]) & (
            times < times[query] if in_order else number != query
        )
        assert allowed[context].all()
        assert len(set(context)) == min(4, allowed.sum())
        queries.add(query)
    assert queries == set(number)  # the one-row group included


def test_both_networks_work_and_their_parameters_can_be_set(Classifier):
    table, y = customers()
    model = few_shot(Network=Classifier, n_members=2).set_params(estimator__width=6).fit(table, y)
    assert [(type(each), each.width) for each in model.estimators_] == [(Classifier, 6)] * 2
    assert_allclose(model.predict_proba(table).sum(1), 1)
    assert set(model.predict(table)) <= {"buy", "skip"}


def test_the_default_estimator_takes_nested_parameters():
    model = FewShotClassifier(group="customer")
    assert clone(model).set_params(estimator__width=5).estimator.width == 5
    assert model.estimator is None


def test_the_paper_architecture_can_be_wrapped():
    table, y = customers()
    network = ICLTransformerClassifier(architecture="paper", max_steps=4)
    assert few_shot().set_params(estimator=network).fit(table, y).predict_proba(table).min() > 0


def test_a_checkpoint_does_not_serve_a_fit_that_holds_out_other_groups(tmp_path):
    table, y = customers()

    def proba(fraction, folder):
        parameters = {"estimator__validation_fraction": fraction, "estimator__checkpoint": folder}
        return few_shot().set_params(**parameters).fit(table, y).predict_proba(table)

    first, second = proba(0.1, tmp_path), proba(0.2, tmp_path)
    assert not np.allclose(first, second)
    assert np.array_equal(second, proba(0.2, None))


def test_a_cap_on_the_evidence_above_any_group_changes_nothing():
    table, y = customers(20)
    capped, free = (few_shot(n_context=n).fit(table, y) for n in (5000, "auto"))
    assert np.allclose(capped.predict_proba(table), free.predict_proba(table))


def test_a_member_says_why_it_cannot_go_on():
    member = few_shot(n_context=2).fit(*customers()).estimators_[0]
    with pytest.raises(ValueError, match=r"member of a FewShotClassifier.*with_context"):
        member.partial_fit(np.zeros((1, member.n_features_in_)), ["buy"])
