"""InContextClassifier takes a data frame as it comes, and weighs its columns by what they tell."""

import io
import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from sklearn_icl import InContextClassifier, load, save

pytestmark = pytest.mark.filterwarnings("error")


def customers(n, seed):
    """The plan and the amount tell, and the other columns do not."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "plan": rng.choice(["Free", "Basic", "Pro"], n),
            "amount": rng.lognormal(3, 1, n).round(2),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "joined": np.datetime64("2022-01-01", "us") + rng.integers(900, size=n).astype("m8[D]"),
            "verified": rng.random(n) < 0.5,
            "region": rng.choice(["north", "south", "east", None], n),
        }
    )
    logits = 3 * (np.log(table["amount"]) - 3) + 4 * (table["plan"] == "Pro") - 1
    return table, np.array(logits + rng.logistic(size=n) > 0)


TABLE, Y = customers(80, seed=0)
QUERIES, TRUTH = customers(300, seed=1)


def proba(table=TABLE, queries=QUERIES):
    return InContextClassifier().fit(table, Y).predict_proba(queries)


def embeddings(labels, rng, distance, p=96):
    means = np.random.default_rng(p).normal(size=(labels.max() + 1, p))
    return list(distance * means[labels] + rng.normal(size=(len(labels), p)))


def test_the_columns_that_tell_are_found_and_reported():
    classifier = InContextClassifier().fit(TABLE, Y)
    relevance, columns = classifier.fit_report_.relevance, classifier.fit_report_.columns
    assert classifier.score(QUERIES, TRUTH) > 0.8
    assert set(sorted(relevance, key=relevance.get)[-2:]) == {"plan", "amount"}
    assert sum(relevance.values()) == pytest.approx(1)
    kinds = ["category", "number", "number", "date", "number", "category"]
    assert columns == dict(zip(TABLE, kinds, strict=True))
    assert repr(classifier.fit_report_).splitlines()[1].split()[:2] == ["amount", "number"]


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, sep=";")), sep=";", **options)


FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "nullable": lambda x: x.convert_dtypes(),
    "arrow in pandas": lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda x: x.astype(object),
    "csv": through_csv,
    "all text": lambda x: through_csv(x, dtype=str),
    "categorical": lambda x: x.astype({"plan": "category", "region": "category"}),
    "upper case": lambda x: x.assign(plan=x["plan"].str.upper() + " "),
    "yes and no": lambda x: x.assign(verified=np.where(x["verified"], "Yes", "No")),
    "seconds": lambda x: x.astype({"joined": "datetime64[s]"}),
    "python dates": lambda x: x.assign(joined=x["joined"].dt.date),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_same_table_in_another_form_gives_the_same_result(form):
    expected = proba()
    assert_allclose(proba(form(TABLE), form(QUERIES)), expected, atol=1e-7)
    assert_allclose(proba(form(TABLE)), expected, atol=1e-7)
    assert_allclose(proba(queries=form(QUERIES)), expected, atol=1e-7)


def test_units_and_the_order_of_rows_and_columns_change_nothing():
    def changed(table):
        return table.assign(amount=100 * table["amount"] + 5).iloc[:, ::-1]

    classifier = InContextClassifier().fit(changed(TABLE)[::-1], Y[::-1])
    assert_allclose(classifier.predict_proba(changed(QUERIES)), proba(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "values", "reading"),
    [
        ("ticket", np.arange(380), "id"),
        ("customer_id", 7 * np.arange(380), "id"),
        ("email", [f"user{i}@example.org" for i in range(380)], "id"),
        ("currency", ["EUR"] * 380, "constant"),
        ("year", [2024] * 80 + [2025] * 300, "constant"),
        ("notes", [None] * 380, "empty"),
    ],
)
def test_ids_and_constant_columns_change_nothing(name, values, reading):
    order = Y.argsort()  # so that an id would give the label away
    table = TABLE.iloc[order].assign(**{name: values[:80]})
    with pytest.warns(UserWarning, match="counts up") if name == "ticket" else nullcontext():
        classifier = InContextClassifier().fit(table, Y[order])
    result = classifier.predict_proba(QUERIES.assign(**{name: values[80:]}))
    assert_allclose(result, proba(), atol=1e-7)
    report = classifier.fit_report_
    assert (report.columns[name], report.relevance[name]) == (reading, 0)


def test_a_flag_with_gaps_means_the_same_in_words():
    def table(frame, yes, no):
        flags = frame["verified"].map({True: yes, False: no}).astype(object)
        return frame.assign(verified=flags.where(frame.index % 7 > 0))

    words, numbers = (proba(table(TABLE, *x), table(QUERIES, *x)) for x in ["YN", (1.0, 0.0)])
    assert_allclose(words, numbers, atol=1e-7)


@pytest.mark.parametrize("values", [np.arange(20), [f"city {x}" for x in "abcdefghijklmnopqrst"]])
def test_a_column_that_determines_the_others_is_no_id(values):
    y = np.arange(200) % 20 < 10
    table = pd.DataFrame({"code": np.tile(values, 10), "country": "DE", "odd": np.arange(200) % 2})
    assert InContextClassifier().fit(table, y).score(table, y) == 1


@pytest.mark.parametrize("codes", [["001", "002", "003", "104"], np.float32([0, 0.1, 0.2, 0.3])])
def test_codes_survive_a_csv_file(codes):
    table = TABLE.assign(store=pd.Categorical(np.array(codes)[2 * Y + np.arange(80) % 2]))
    assert_allclose(proba(table, through_csv(table)), proba(table, table), atol=1e-7)


def test_suggestions_may_differ_from_the_examples_in_new_categories_alone():
    table = pd.DataFrame({"c": [*"abcd"], "d": [*"uvwx"]})
    classifier = InContextClassifier().partial_fit(table[:1], [0])
    assert sorted(classifier.suggest(table, n=3)) == [1, 2, 3]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_a_lone_column_of_vectors_may_have_gaps(form):
    vectors = [each.tolist() for each in embeddings(1 * Y, np.random.default_rng(0), 1)]
    whole, gappy = form({"v": vectors}), form({"v": [None, *vectors[1:]]})
    for table in (whole, gappy):
        assert InContextClassifier().fit(table, Y).score(gappy, Y) > 0.98
    table = form({"x": TABLE["amount"].to_numpy(), "v": [None, *vectors[1:]]})
    classifier = InContextClassifier().partial_fit(table[:1], Y[:1]).partial_fit(table[1:], Y[1:])
    assert classifier.fit_report_.columns["v"] == "vector"


def test_a_new_category_or_a_gap_in_a_query_gets_an_answer_between_the_known_ones():
    classifier, query = InContextClassifier().fit(TABLE, Y), QUERIES[:1].assign(amount=20.0)

    def chance(**changes):
        return classifier.predict_proba(query.assign(**changes))[0, 1]

    assert chance(plan="Free") < chance(plan="Gold") == chance(plan=None) < chance(plan="Pro")
    assert chance(amount=2.0) < chance(amount=None) < chance(amount=200.0)
    numbers = InContextClassifier().fit(TABLE[["amount"]], Y)
    assert 0.1 < numbers.predict_proba(pd.DataFrame({"amount": [np.nan]}))[0, 1] < 0.9


def test_a_gap_may_be_what_tells():
    def table(labels):
        return QUERIES[: len(labels)].assign(
            age=np.where(labels, np.nan, QUERIES.index[: len(labels)] % 9)
        )

    assert InContextClassifier().fit(table(Y), Y).score(table(TRUTH), TRUTH) > 0.95


def test_the_day_of_the_week_may_be_what_tells():
    classifier = InContextClassifier().fit(TABLE, TABLE["joined"].dt.day_of_week >= 5)
    assert classifier.score(QUERIES, QUERIES["joined"].dt.day_of_week >= 5) > 0.95


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray], ids=["frame", "array"])
def test_dates_alone_do_not_depend_on_their_unit(form):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=12)})
    classifier = InContextClassifier().fit(form(days), np.arange(12) // 6)
    assert classifier.score(form(days.astype("datetime64[s]")), np.arange(12) // 6) == 1


def test_declared_categories_that_differ_in_case_stay_apart():
    table = pd.DataFrame({"grade": pd.Categorical(["a", "A", "b"] * 4)})
    assert InContextClassifier().fit(table, [0, 1, 2] * 4).score(table, [0, 1, 2] * 4) == 1


@pytest.mark.parametrize("n_blocks", [2, 15])
def test_the_block_that_tells_is_found_among_any_number(n_blocks):
    rng, y = np.random.default_rng(0), np.arange(240) % 4
    blocks = {f"b{i}": embeddings(y, rng, 0.35 * (i == 1)) for i in range(n_blocks)}
    table = pd.DataFrame(blocks)
    alone, whole = (InContextClassifier().fit(x[:40], y[:40]) for x in (table[["b1"]], table))
    assert whole.fit_report_.relevance["b1"] > 0.6
    assert whole.score(table[40:], y[40:]) > alone.score(table[["b1"]][40:], y[40:]) - 0.05


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_beside_an_embedding_cost_little_and_help_if_they_tell(form):
    rng, y = np.random.default_rng(0), np.arange(300) % 5
    text = {"text": [each.tolist() for each in embeddings(y, rng, 0.3)]}
    useless = text | {"size": rng.lognormal(8, 2, 300), "kind": rng.choice([*"abc"], 300)}

    def loss(columns):
        shown, asked = (form({k: v[x] for k, v in columns.items()}) for x in np.s_[:30, 30:])
        return log_loss(y[30:], InContextClassifier().fit(shown, y[:30]).predict_proba(asked))

    assert loss(useless) < 1.15 * loss(text)
    assert loss(useless | {"score": y + rng.normal(0, 0.4, 300)}) < 0.75 * loss(text)


def test_a_missing_vector_leaves_the_answer_to_the_columns():
    rng = np.random.default_rng(0)
    table = TABLE.assign(text=[None, *embeddings(1 * Y, rng, 0.1)[1:]])
    assert InContextClassifier().fit(table, Y).score(QUERIES.assign(text=None), TRUTH) > 0.75


def test_partial_fit_and_a_stored_classifier_give_what_fit_does_on_all(tmp_path):
    table = TABLE.assign(region=[None] * 30 + TABLE["region"].tolist()[30:])
    classifier = InContextClassifier().partial_fit(table[:30], Y[:30])
    save(classifier, tmp_path / "file")
    for each in (classifier, load(tmp_path / "file"), pickle.loads(pickle.dumps(classifier))):
        each.partial_fit(pl.from_pandas(table[30:]), Y[30:])
        assert_allclose(each.predict_proba(QUERIES), proba(table), atol=1e-9)


def test_advice_and_unlabelled_rows_work_on_frames():
    classifier = InContextClassifier().fit(TABLE, Y, X_unlabeled=QUERIES)
    assert classifier.score(QUERIES, TRUTH) > 0.8
    assert classifier.explain(TABLE[5:6], n_rows=1)["rows"] == [[5]]
    chosen = classifier.suggest(pd.concat([TABLE, QUERIES]), n=10) - len(TABLE)
    confidence = classifier.predict_proba(QUERIES).max(1)
    assert chosen.min() >= 0
    assert confidence[chosen].mean() < confidence.mean()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joined": TABLE["joined"].dt.strftime("%d/%m/%Y")}, "column 'joined'.*YYYY-MM-DD"),
        ({"amount": TABLE["amount"].map("{:.2f}".format).str.replace(".", ",")}, "'amount'.*point"),
        ({"amount": [1.0] * 79 + [np.inf]}, "Row 79 of column 'amount'.*infinite"),
        ({"amount": [f"[0.5, {i}]" for i in range(80)]}, "olumn 'amount'.*(as text|not a number)"),
        ({"amount": 1e300}, "column 'amount'.*must be below"),
        ({"amount": [[1, 2]] * 79 + [[1]]}, "olumn 'amount'.*(row 79 has 1|single values)"),
        ({"amount": [["a"]] * 80}, "olumn 'amount'.*(numbers|single values)"),
    ],
)
def test_an_error_names_the_column_and_nothing_is_lost(changes, message):
    classifier = InContextClassifier().fit(TABLE, Y)
    with pytest.raises(ValueError, match=message):
        classifier.fit(TABLE.assign(**changes), Y)
    with pytest.raises(ValueError, match=message):
        classifier.predict(TABLE.assign(**changes))
    assert_array_equal(classifier.predict_proba(QUERIES), proba())


def test_categories_that_are_coded_differently_draw_a_warning():
    with pytest.warns(UserWarning, match="'plan' has only values that fit never saw"):
        proba(queries=QUERIES.assign(plan=QUERIES["plan"].str[0]))


def test_a_lone_column_of_vectors_is_reported_by_its_name():
    table = pd.DataFrame({"sparse": embeddings(1 * Y, np.random.default_rng(0), 1)})
    assert InContextClassifier().fit(table, Y).fit_report_.relevance == {"sparse": 1}
