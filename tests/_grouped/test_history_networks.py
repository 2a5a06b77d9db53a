"""The networks for tables: their sums equal plain loops, and no row reads its own label."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from skorch.callbacks import Callback
from tables import customers, few_shot, few_shot_regressor, plain_rows

from sklearn_icl._core.arrays import one_hot
from sklearn_icl._grouped import predict
from sklearn_icl._grouped.mixed_model.pooled import column_scales
from sklearn_icl._grouped.mixed_model.random_effects import principal_slopes
from sklearn_icl._grouped.model.heads import HistoryClassifier, HistoryQuantiles
from sklearn_icl._grouped.model.sums import running_sums
from sklearn_icl._grouped.windows import WindowSampler


@pytest.mark.parametrize("sizes", [[1], [5, 1, 3], [40, 2, 31, 33], [1500, 7, 70]])
def test_running_sums_equal_a_loop(sizes):
    rng = np.random.default_rng(0)
    place = np.concatenate([np.arange(size) for size in sizes])
    values, decay = rng.normal(size=(2, len(place), 3)), rng.exponential(0.02, (2, len(place)))
    expected = values.copy()
    for row in np.flatnonzero(place):
        expected[:, row] += np.exp(-decay[:, row, None]) * expected[:, row - 1]
    result = running_sums(*map(torch.from_numpy, (values, decay, place)))
    assert_allclose(result, expected, atol=1e-10)


def outputs(network, histories):
    return network.output(*network.gather(histories))


def random_network(Network, n_heads, ordered):
    sizes = {"n_features": 2, "width": 8, "depth": 2, "n_heads": n_heads}
    sizes |= {"n_classes": 3, "epsilon": 1e-3} if Network.predicts_classes else {}
    network = Network(**sizes, ordered=ordered, most_rows=None, l1_factor=0)
    generator = torch.Generator().manual_seed(0)
    for each in network.parameters():
        each.data = 0.3 * torch.randn(each.shape, generator=generator)
    return network


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("Network", "n_heads"), [(HistoryClassifier, 2), (HistoryClassifier, 0), (HistoryQuantiles, 2)]
)
def test_a_training_row_reads_only_earlier_labels_of_its_group(Network, n_heads, ordered):
    rng, groups = np.random.default_rng(0), np.arange(3).repeat(6)
    times = np.tile([0.0, 1, 1, 3, 4, 9], 3) * ordered
    features = rng.normal(size=(18, 2)).astype(np.float32)
    rows = plain_rows(
        [*"abc"], groups, np.c_[times, 0 * times], features, rng.integers(3, size=18), np.arange(18)
    )
    code = partial(one_hot, n_classes=3, dtype=np.float32)
    sampler = WindowSampler(rows, np.ones(18), np.arange(3), code=code, ordered=ordered)
    histories = sampler.windows_of(np.arange(3), rng).histories
    network, when = random_network(Network, n_heads, ordered), times if ordered else np.arange(18)
    for row in range(18):
        labels = histories.labels.clone()
        labels[row] = 1 - labels[row]
        moved = (
            outputs(network, histories._replace(labels=labels)) != outputs(network, histories)
        ).any(1)
        assert moved.tolist() == ((groups == groups[row]) & (when > when[row])).tolist()


def test_training_sees_every_distance_and_never_parts_a_tie():
    groups, times = np.arange(200).repeat(12), np.tile(np.arange(12.0) // 2, 200)
    features, labels = np.zeros((2400, 1), np.float32), np.zeros(2400, int)
    rows = plain_rows(
        [*map(str, range(200))], groups, np.c_[times, 0 * times], features, labels, labels
    )
    code = partial(one_hot, n_classes=2, dtype=np.float32)
    sampler = WindowSampler(
        rows, np.ones(2400), np.arange(200), code=code, ordered=True, share_ahead=0.5
    )
    fields = sampler.windows_of(np.arange(200), np.random.default_rng(0)).fields
    latest = fields["latest"][times > 0]
    assert set(fields["wait"][times == 5]) == {1, 2, 3, 4, 5}
    assert (groups[latest] == groups[times > 0]).all()
    assert (latest % 2 == 1).all()


@pytest.fixture(scope="module", params=[None, "day"])
def informed(request):
    table, y = customers(2, 40, seed=1, first_id=1000)
    return few_shot(30, order=request.param).fit(*customers()).with_context(table, y), table


def test_predicting_in_small_stretches_changes_nothing(informed, monkeypatch):
    model, table = informed
    expected = model.predict_proba(table)
    monkeypatch.setattr(predict, "_NUMBERS_AT_ONCE", 3000)
    assert_allclose(model.predict_proba(table), expected, atol=1e-10)


def test_prediction_computes_what_training_did():
    table, y = customers()
    model = few_shot(30, order="day").fit(table, y)
    rows = model._known.store.all()
    sampler = WindowSampler(
        rows,
        np.ones(len(y)),
        np.arange(40),
        code=partial(one_hot, n_classes=2, dtype=np.float32),
        ordered=True,
        forecaster=model._ensemble.forecaster,
    )
    histories = sampler.windows_of(np.arange(40), np.random.default_rng(0)).histories
    in_training = outputs(model.estimators_[0].module_, histories).exp().detach()
    assert_allclose(model.predict_proba(table)[rows.numbers], in_training, atol=1e-5)


def test_a_member_reads_a_prompt_as_a_history():
    table, y = customers()
    model = few_shot(30, n_context=5).fit(table, y)
    rows, member = model._known.store.select(["0"]), model.estimators_[0]
    tokens = np.c_[rows.features, np.eye(2)[rows.labels]]
    tokens[-1, -2:] = 0
    *context, query = rows.numbers
    informed = model.without_context().with_context(table.iloc[context], y[context])
    expected = informed.predict_proba(table.iloc[[query]])
    assert_allclose(member.predict_proba(tokens.reshape(1, -1)), expected, atol=1e-6)


def test_a_column_that_only_names_groups_is_closed_and_one_that_matters_is_kept():
    rng, groups = np.random.default_rng(0), np.arange(100).repeat(20)
    of_groups = rng.normal(size=(100, 7))
    columns = np.c_[rng.normal(size=2000), of_groups[groups, :6]]
    y = rng.logistic(2 * of_groups[groups, 0] + 2 * of_groups[groups, 6]) > 0
    scales = column_scales(columns, lambda _: y[:, None] - y.mean(), groups, np.ones(2000))
    assert scales[0] == 1 > scales[1] > 0
    assert not scales[2:].any()


def test_the_first_random_effect_is_the_slope_in_which_groups_differ():
    rng, groups = np.random.default_rng(0), np.arange(500).repeat(10)
    columns = rng.normal(size=(5000, 4))
    y = rng.logistic(rng.normal(size=500)[groups] * (columns[:, 1] - columns[:, 3])) > 0
    slopes = principal_slopes(columns, np.c_[0.5 - y, y - 0.5], groups, rank=2)[1]
    strongest = slopes[np.linalg.norm(slopes, axis=1).argmax()]
    assert abs(strongest @ [0, 1, 0, -1]) / np.linalg.norm(strongest) / 2**0.5 > 0.95


class Bias(Callback):
    """Pushes the logits the wrong way after each step."""

    def on_batch_end(self, net, training=False, **kwargs):
        net.module_.linear.bias.data[1] += 0.1 * training


def test_training_that_only_harms_is_undone():
    table, y = customers(100)
    start = few_shot().set_params(estimator__learning_rate=1e-12)
    harmed = clone(start).set_params(estimator__skorch_callbacks=[Bias()])
    expected = start.fit(table, y).predict_proba(table)
    assert_allclose(harmed.fit(table, y).predict_proba(table), expected, atol=1e-5)
    harmed.set_params(estimator__validation_fraction=None)
    assert (harmed.fit(table, y).predict_proba(table) - expected)[:, 1].mean() > 0.05


def test_only_an_effect_that_is_not_a_line_gets_a_spline():
    rng, groups = np.random.default_rng(0), np.arange(300).repeat(8)
    x = np.c_[rng.normal(size=(2400, 2)), rng.random(2400) < 0.3]
    y = x.sum(1) + (np.abs(x[:, 1]) < 0.5) + rng.normal(size=300)[groups] + rng.normal(size=2400)
    model = few_shot_regressor(1).set_params(estimator__learning_rate=1e-9)
    model.fit({"customer": groups} | dict(enumerate(x.T)), y)
    queries = {"customer": [-1] * 3, 0: [0] * 3, 1: [-1, 0, 1], 2: [0] * 3}
    left, middle, right = model.predict(queries)
    assert middle - (left + right) / 2 == pytest.approx(1, abs=0.3)
    splines = model.estimators_[0].module_.describe.start_weight[0].view(-1, 3)[2:]
    assert splines.any(0).tolist() == [False, True, False]
