"""A second id, rows with keys, and wide tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from sklearn_icl import FewShotClassifier, FewShotRegressor, ICLMLPClassifier, load, save
from sklearn_icl._tables.frames import Table

N_USERS, N_FILMS = 80, 50


def small(kind=FewShotRegressor, steps=10, **settings):
    network = ICLMLPClassifier(width=8, max_steps=steps)
    return kind(network, group="user", n_members=1, random_state=0, **settings)


@pytest.fixture(scope="module")
def ratings():
    """Generous users pick good films, so a film's plain mean overstates its effect."""
    rng = np.random.default_rng(0)
    of_user, of_film = rng.normal(size=N_USERS), np.sort(rng.normal(size=N_FILMS))
    user = np.arange(N_USERS).repeat(20)
    film = (N_FILMS * expit(of_user[user] + rng.normal(size=len(user)))).astype(int)
    table = pd.DataFrame({"user": user, "film": film, "x": rng.normal(size=len(user))})
    table["row"] = 5000 + rng.permutation(len(user))
    return table, of_user[user] + of_film[film] + table.x + rng.normal(0, 0.5, len(user))


@pytest.fixture(scope="module")
def model(ratings):
    return small(crossed="film", key="row").fit(*ratings)


def asked(user, film):
    return pd.DataFrame({"user": user, "film": film, "x": 0.0})


def rated(users, film, first_key=0):
    return asked(users, film).assign(row=first_key + np.arange(len(users)))


def test_effects_are_those_of_the_mixed_model_equations(model, ratings):
    (table, y), crossed = ratings, model._known.crossed
    design = np.c_[np.eye(N_USERS)[table.user], np.eye(N_FILMS)[table.film]]
    rows = model._known.store.all()
    residuals = np.empty(len(y))
    residuals[rows.numbers] = crossed._residuals(rows, model._scale.labels(rows.labels)[:, :1])[
        :, 0
    ]
    prior = np.diag(crossed.noise / crossed.variances.repeat([N_USERS, N_FILMS]))
    exact = np.linalg.solve(design.T @ design + prior, design.T @ residuals)[N_USERS:]
    queries = model._read(Table(asked(-1, np.arange(N_FILMS))))
    assert_allclose(model._known.with_effects(queries).features[:, 0], exact, atol=0.03)
    deviations = np.sqrt([*crossed.variances, crossed.noise]) * np.std(y)
    assert_allclose(deviations, [1, 1, 0.5], rtol=0.25)


@pytest.mark.filterwarnings("error")
def test_a_crossed_id_that_is_missing_in_every_query_draws_a_warning(model, ratings):
    with pytest.warns(UserWarning, match="'film' is missing in all these rows, against 0%"):
        pickle.loads(pickle.dumps(model)).predict(asked([1, 2, 3], None))
    model.predict(asked([1, 2, 3], [None, 4, None]))
    table, y = ratings
    often_missing = table.assign(film=table.film.where(table.index % 2 == 0))
    small(crossed="film", key="row").fit(often_missing, y).predict(asked([1, 2, 3], None))


def test_other_users_ratings_of_a_new_film_move_a_prediction_as_their_number_grows(model):
    query, users = asked([40], "new"), np.arange(40)
    alone = model.predict(asked([40], 25))[0]
    high = model.predict(asked(users, 25)) + 1.5  # it is liked so much more than a middling film
    moves = [
        model.with_context(rated(users[:n], "new"), high[:n]).predict(query)[0] - alone
        for n in (1, 40)
    ]
    assert 0.5 < moves[0] < moves[1]
    assert moves[1] == pytest.approx(1.5, abs=0.3)


def test_a_groups_own_labels_never_reach_the_effects_that_it_reads(model):
    query = model._read(Table(asked([-1], "new")))
    informed = model.with_context(rated([-1] * 5, "new"), [9.0] * 5)
    assert_allclose(informed._known.with_effects(query).features[:, :2], 0, atol=1e-12)


def test_with_an_order_only_earlier_rows_count(ratings):
    table, y = ratings[0].rename(columns={"row": "t"}), ratings[1]
    model = small(steps=1, crossed="film", order="t").fit(table, y)
    informed = model.with_context(asked(np.arange(20), "new").assign(t=7000), [4.0] * 20)
    queries = asked([-1] * 3, "new").assign(t=[6999, 7000, 7001])
    change = informed.predict(queries) - model.predict(queries)
    assert_array_equal(change[:2], 0)
    assert change[2] > 1


def test_forgetting_a_group_forgets_its_part_in_the_effects(model):
    query, informed = asked([3], 7), model.with_context(rated([-1] * 9, 7), [6.0, -6, 6] * 3)
    informed = informed.with_context(rated([-2], 8, first_key=50), [0.0])
    assert informed.predict(query) != model.predict(query)
    assert_allclose(informed.without_context([-1, -2]).predict(query), model.predict(query))
    assert_allclose(np.ptp(model.without_context().predict(asked(3, [0, 49]))), 0, atol=1e-9)


def test_explain_shows_the_effect_and_names_rows_by_their_keys(model, ratings):
    table, y = ratings
    queries = asked(3, [45, None])
    explained = model.explain(queries)
    assert_allclose(
        explained["effect_of_film"], model.predict(queries) - model.predict(queries[1:]), atol=1e-9
    )
    assert_allclose(explained["pooled"], model.without_context().predict(queries))
    by_key = y.set_axis(table.row)
    assert by_key[explained["rows"][0]].tolist() == explained["row_labels"][0]


def test_a_classifier_learns_a_new_film_too(ratings):
    model = small(FewShotClassifier, crossed=["film"], key="row").fit(ratings[0], ratings[1] > 0)
    informed = [model.with_context(rated(np.arange(40), "new"), [y] * 40) for y in (False, True)]
    low, high = (each.predict_proba(asked([-1], "new"))[0, 1] for each in informed)
    assert low < 0.2
    assert high > 0.8


@pytest.mark.parametrize("crossed", [None, "film"])
def test_a_row_that_is_given_again_replaces_its_earlier_self(ratings, crossed, tmp_path):
    model = small(steps=1, crossed=crossed, key="row").fit(*ratings)
    rows, queries = rated([-1, -1, -2], [1, 2, 1]), asked([-1, -2, -3, 5], 1)
    right = model.with_context(rows, [1.0, 2, 3])
    corrected = model.with_context(rows.assign(user=[-3, -1, -2]), [-7.0, 2, 3])
    for keys in (rows.row, rows.row.astype(str), rows.row * 1.0):
        corrected = corrected.with_context(rows.assign(row=keys), [1.0, 2, 3])
        assert_allclose(corrected.predict(queries), right.predict(queries), atol=1e-6)
    save(corrected, tmp_path / "model")
    for stored in (load(tmp_path / "model"), pickle.loads(pickle.dumps(corrected))):
        assert -7 not in stored._known.store.all().labels
        again = stored.with_context(rows, [1.0, 2, 3])
        assert_allclose(again.predict(queries), right.predict(queries), atol=1e-6)


def test_any_sequence_of_changes_leaves_the_rows_that_a_dict_would_hold(model, ratings):
    rng, (table, y) = np.random.default_rng(0), ratings
    held = dict(zip(table.row, zip(table.user, y, strict=True), strict=True))
    for step in range(60):
        keys = 4990 + rng.choice(25, rng.integers(1, 9), replace=False)
        users, values = rng.integers(5, size=len(keys)), rng.normal(size=len(keys))
        model = model.with_context(asked(users, 3).assign(row=keys), values)
        held |= dict(zip(keys, zip(users, values, strict=True), strict=True))
        if step % 7 == 6:
            model = model.without_context(users[0])
            held = {key: row for key, row in held.items() if row[0] != users[0]}
    rows = model._known.store.all()
    assert sorted(zip(map(int, rows.keys[:, 0]), rows.labels, strict=True)) == sorted(
        (k, row[1]) for k, row in held.items()
    )
    queries = asked(np.arange(6), 3)
    assert_allclose(
        pickle.loads(pickle.dumps(model)).predict(queries), model.predict(queries), atol=1e-5
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [([1, None, 3], "Row 1 .* missing key"), ([1, 2, "1"], "Row 2 .* row 0 too")],
)
def test_a_missing_or_repeated_key_is_named(model, keys, message):
    with pytest.raises(ValueError, match=message):
        model.with_context(asked([1, 2, 3], 1).assign(row=keys), [0.0] * 3)


def test_many_categories_are_encoded_alike_in_fit_and_later(ratings):
    table, y = ratings[0].drop(columns="row").astype({"film": "category"}), ratings[1]
    model = small(steps=1).fit(table, y)
    again = model.without_context().with_context(table, y)
    assert_array_equal(again.predict(table[:40]), model.predict(table[:40]))
    with pytest.warns(UserWarning, match="crossed="):
        model.predict(asked(1, [*"abcde"]))


@pytest.mark.parametrize("dense", [False, True])
def test_a_wide_table_is_shrunk_as_its_data_asks(dense):
    """Either one column of 200 matters, or all do a little, as in an embedding."""
    rng, user = np.random.default_rng(0), np.arange(2000) // 10
    x = rng.normal(size=(2000, 200))
    if dense:
        x += rng.normal(size=(2000, 1)) * 0.3
    signal = x.mean(1) * 6 if dense else 2 * x[:, 77]
    y, old = rng.random(2000) < expit(signal), user < 60
    table = pd.DataFrame(x).add_prefix("x").assign(user=user)
    proba = small(FewShotClassifier).fit(table[old], y[old]).predict_proba(table[~old])
    assert log_loss(y[~old], proba) < 1.12 * log_loss(y[~old], expit(signal[~old]))


def test_an_emptied_model_is_stored_and_takes_rows_again(model, tmp_path):
    save(model.without_context(), tmp_path / "model")
    empty, query = load(tmp_path / "model"), asked([1], 2)
    assert empty.explain(query)["rows"] == [[]]
    assert empty.with_context(rated([1], 2, first_key=9), [1.0]).explain(query)["rows"] == [[9]]
