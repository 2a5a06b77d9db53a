"""A table, however it is spelled, gives the clean table's result or an error that says why."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tables import customers, few_shot, few_shot_regressor

from sklearn_icl import ICLTransformerClassifier
from sklearn_icl._tables.columns import Column
from sklearn_icl._tables.encoding import encode, encoded_width, fit_encoder

TABLE, Y = customers()
TABLE.loc[::9, "price"] = np.nan
TABLE.loc[::11, "shop"] = None


def as_csv(table):
    return io.BytesIO(table.to_csv(index=False).encode())


SAME_TABLE = {
    "columns reversed": lambda t: t[t.columns[::-1]],
    "padded names": lambda t: t.rename(columns=lambda name: f" {name} "),
    "categorical": lambda t: t.astype({"shop": "category", "customer": "category"}),
    "nullable": lambda t: t.convert_dtypes(),
    "objects": lambda t: t.astype(object),
    "float ids": lambda t: t.astype({"customer": float}),
    "text ids": lambda t: t.astype({"customer": str}),
    "case and spaces": lambda t: t.assign(shop=" " + t.shop.str.upper() + " "),
    "spelled missing": lambda t: t.astype(object).fillna({"price": "N/A", "shop": ""}),
    "yes and no": lambda t: t.assign(member=np.where(t.member, "Yes", "no")),
    "date objects": lambda t: t.assign(day=t.day.dt.date),
    "pandas text": lambda t: pd.read_csv(as_csv(t), dtype=str),
    "polars": lambda t: pl.read_csv(as_csv(t), try_parse_dates=True),
    "polars text": lambda t: pl.read_csv(as_csv(t), infer_schema_length=0),
    "R's exponent form": lambda t: t.assign(customer=t.customer.map("{:e}".format)),
    "periods": lambda t: t.assign(day=t.day.dt.to_period("D")),
    "dict": lambda t: t.to_dict("list"),
    "dict of pandas' arrays": lambda t: {name: t[name].convert_dtypes().array for name in t},
    "records": lambda t: t.to_dict("records"),
    "structured array": lambda t: t.to_records(index=False),
    "Arrow": lambda t: pa.Table.from_pandas(t),
    "Arrow in pandas": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "polars categories": lambda t: pl.from_pandas(t).cast({"shop": pl.Categorical, "day": pl.Date}),
    "other time unit": lambda t: t.astype({"day": "datetime64[s]"}),
    "decimals": lambda t: t.assign(price=t.price.map(lambda each: Decimal(str(each)))),
}


@pytest.fixture(scope="module")
def model():
    return few_shot().fit(TABLE, Y)


@pytest.mark.parametrize("change", SAME_TABLE.values(), ids=SAME_TABLE)
def test_spelling_changes_neither_fit_nor_prediction(model, change):
    expected = model.predict_proba(TABLE)
    assert_array_equal(model.predict_proba(change(TABLE)), expected)
    assert_array_equal(few_shot().fit(change(TABLE), Y).predict_proba(TABLE), expected)


def test_row_order_does_not_matter(model):
    rows = np.random.default_rng(0).permutation(len(Y))
    shuffled = few_shot().fit(TABLE.iloc[rows], Y[rows])
    assert_array_equal(shuffled.predict_proba(TABLE), model.predict_proba(TABLE))


def test_an_array_works_like_a_frame():
    frame = TABLE[["customer", "price"]]
    from_array = few_shot(group=0).fit(frame.to_numpy(), Y).predict_proba(frame.to_numpy())
    assert_array_equal(from_array, few_shot().fit(frame, Y).predict_proba(frame))


def test_context_labels_may_be_of_another_type():
    model = few_shot().fit(TABLE, (Y == "buy").astype(int))
    expected = model.with_context(TABLE[:2], [1, 0]).predict_proba(TABLE[:6])
    for labels in ([1.0, 0.0], ["1", "0"], [True, False]):
        assert_array_equal(model.with_context(TABLE[:2], labels).predict_proba(TABLE[:6]), expected)


@pytest.mark.filterwarnings("ignore:.*never saw")
def test_unseen_categories_are_alike_and_extreme_numbers_are_valid(model):
    queries = pd.concat([TABLE[1:2]] * 4).assign(
        shop=["east", "west", "web", "web"], price=[0, 0, 1e30, -1e300]
    )
    proba = model.predict_proba(queries)
    assert_allclose(proba[0], proba[1], atol=1e-6)
    assert_allclose(proba.sum(1), 1)


def test_a_column_of_many_categories_is_compact_and_informative():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"customer": np.arange(4000) // 8, "item": rng.integers(200, size=4000)})
    y = (table["item"] % 2 == 0) ^ (rng.random(4000) < 0.1)
    table["item"] = "item " + table["item"].astype(str)
    model = few_shot(60).fit(table[:3000], y[:3000])
    assert model.estimators_[0].layout_.n_features < 30
    assert model.score(table[3000:], y[3000:]) > 0.85


BAD_TABLES = {
    "group column 'customer' is not among": lambda t: t.drop(columns="customer"),
    "'customer' is not among.*reset_index": lambda t: t.set_index("customer"),
    "rows and columns.*keeps a row a table": lambda t: t.iloc[0],
    "Row 3 of column 'customer'.*missing group id": lambda t: t.assign(
        customer=t.customer.mask(t.index == 3)
    ),
    "Row 240 of column 'customer'.*missing group id": lambda t: t.reindex(range(241)),
    "Row 5 of column 'price' is '1O.5'.*decimal point": lambda t: t.assign(
        price=t.price.astype(object).mask(t.index == 5, "1O.5")
    ),
    "names must be distinct": lambda t: t.rename(columns={"shop": "price"}),
    "call its collect": lambda t: pl.read_csv(as_csv(t)).lazy(),
    "is a single value": lambda t: t.iloc[0].to_dict(),
    "column 'price' is inf": lambda t: t.fillna({"price": np.inf}),
    "too large to be an exact id": lambda t: t.assign(customer=t.customer + 1e17),
}


@pytest.mark.parametrize(("message", "change"), BAD_TABLES.items(), ids=range(len(BAD_TABLES)))
def test_a_bad_table_is_refused_with_its_cause(model, message, change):
    with pytest.raises(ValueError, match=message):
        few_shot().fit(change(TABLE), Y)
    with pytest.raises(ValueError, match=message):
        model.predict_proba(change(TABLE))


OTHER_SPELLINGS = [
    {"price": TABLE.price.map("{:.2f}".format).str.replace(".", ",")},
    {"price": TABLE.price.map("{} kg".format)},
    {"price": ["12.5 kg", "3 kg"] * 120},
    {"price": ["$3", "$1,200", "$40"] * 80},
    {"price": ["EUR 12", "EUR 3"] * 120},
    {"price": ["5%", "-12%"] * 120},
    {"day": TABLE.day.dt.strftime("%d/%m/%Y")},
    {"day": TABLE.day.dt.strftime("%d %b %Y")},
    {"day": TABLE.day.dt.strftime("%A, %B %d, %Y")},
]


@pytest.mark.parametrize("change", OTHER_SPELLINGS)
def test_numbers_and_dates_in_another_spelling_are_never_read_silently(model, change):
    (name,) = change
    message = pytest.warns(UserWarning, match=f"'{name}' has text such as .* read as categories")
    if len(set(change[name])) > 12:
        message = pytest.raises(ValueError, match=f"'{name}' .* without guessing")
    with message:
        few_shot(1).fit(TABLE.assign(**change), Y)
    with pytest.raises(ValueError, match=rf"Row \d of column '{name}' .* without guessing"):
        model.predict_proba(TABLE.assign(**change))


def test_other_bad_input_is_refused_with_its_cause(model):
    with pytest.raises(ValueError, match=r"Missing: \['shop'\]. Unexpected: \['store'\]"):
        model.predict_proba(TABLE.rename(columns={"shop": "store"}))
    with pytest.raises(ValueError, match=r"Row 1 .* 'steal', a label never seen"):
        model.with_context(TABLE[:2], ["buy", "steal"])
    with pytest.raises(ValueError, match="row 5 is None"):
        few_shot().fit(TABLE, np.where(TABLE.index == 5, None, Y))
    with pytest.raises(ValueError, match="row 0 is nan"):
        few_shot().fit(TABLE, [np.nan, *Y[1:]])
    with pytest.raises(ValueError, match="too few groups"):
        few_shot().fit(TABLE[:18], Y[:18])
    with pytest.raises(ValueError, match="single row"):
        few_shot().fit(TABLE.assign(customer=TABLE.index), Y)
    with pytest.raises(ValueError, match="240 rows but y has 239"):
        few_shot().fit(TABLE, Y[1:])


@pytest.mark.parametrize(
    ("column", "message"),
    [(Y, "gives the label away"), (Y == "buy", "gives the label away"), (TABLE.index, "row id")],
)
def test_a_leaking_feature_gets_a_warning(column, message):
    with pytest.warns(UserWarning, match=f"'extra' .*{message}"):
        few_shot(1).fit(TABLE.assign(extra=column), Y)


@pytest.mark.parametrize("copy", [np.positive, np.negative, np.log])
def test_a_feature_that_the_target_was_made_from_gets_a_warning(copy):
    amount = np.random.default_rng(0).lognormal(size=len(TABLE))
    for model, y in ((few_shot_regressor(1), amount), (few_shot(1), amount > 2)):
        with pytest.warns(UserWarning, match="'extra' gives the target away"):
            model.fit(TABLE.assign(extra=copy(amount)), y)


@pytest.mark.filterwarnings("error")
def test_a_good_feature_or_a_rare_class_at_its_end_is_no_leak():
    rng = np.random.default_rng(0)
    amount = rng.normal(size=len(TABLE))
    table = TABLE.assign(extra=amount)
    assert few_shot_regressor(1).fit(table, amount + rng.normal(0, 0.2, len(table))).estimators_
    assert few_shot(1).fit(table, amount == amount.max()).estimators_


@pytest.mark.parametrize("columns", [["shop", "member"], ["day", "customer"], ["price"]])
def test_a_classifier_of_prompts_sends_a_table_to_the_right_estimator(columns):
    with pytest.raises((TypeError, ValueError), match="use FewShotClassifier"):
        ICLTransformerClassifier().fit(TABLE[columns], Y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"customer": [*["NA"] * 6, *TABLE.customer[6:]]}, "'NA' counts as a real one"),
        ({"customer": [*"aAbcde"] * 40}, "'A' and 'a' count as different"),
        ({"customer": ["01", *TABLE.customer[1:].astype(str)]}, "'01' and '1' count as different"),
        ({"customer": ["1.0", *TABLE.customer[1:].astype(str)]}, "'1.0' and '1' are read as one"),
        ({"customer": TABLE.customer / 7}, "holds fractions"),
        ({"shop": ["1.1", "1.10", "2"] * 80}, "'1.1' and '1.10' are read as one number"),
        ({"shop": [0, 1, 2, "unknown"] * 60}, "'unknown' among numbers"),
    ],
)
def test_a_doubtful_spelling_gets_a_warning(change, message):
    with pytest.warns(UserWarning, match=message):
        few_shot(1).fit(TABLE.assign(**change), Y)


@pytest.mark.parametrize("order", [None, "day"])
def test_zoned_times_agree_with_each_other_and_are_not_mixed_with_naive_ones(order):
    zoned = TABLE.assign(day=TABLE.day.dt.tz_localize("Europe/Berlin"))
    in_polars = pl.read_csv(as_csv(zoned), try_parse_dates=True)
    in_polars = in_polars.with_columns(pl.col("day").dt.convert_time_zone("Asia/Tokyo"))
    model, naive_model = (few_shot(1, order=order).fit(each, Y) for each in (zoned, TABLE))
    assert_array_equal(model.predict_proba(in_polars), model.predict_proba(zoned))
    for fitted, table in ((model, TABLE), (naive_model, zoned), (naive_model, in_polars)):
        with pytest.raises(ValueError, match="with and without a time zone"):
            fitted.predict(table)


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i"), (object, "b")])
def test_labels_keep_their_type(dtype, kind):
    assert few_shot(1).fit(TABLE, pd.Series(Y == "buy").astype(dtype)).classes_.dtype.kind == kind


cells = st.one_of(
    st.lists(st.none() | st.floats(allow_infinity=False), min_size=10, max_size=25),
    st.lists(st.none() | st.dates(), min_size=10, max_size=25),
    st.lists(st.none() | st.text("abc XY", max_size=3), min_size=10, max_size=25),
)


@given(cells)
@pytest.mark.filterwarnings("ignore:In column")
def test_encodings_are_finite_and_survive_a_trip_through_text(values):
    number = np.arange(len(values))
    encoder = fit_encoder(Column.of("x", values), number % 2)
    encoded = encode(encoder, Column.of("x", values)).features
    assert np.isfinite(encoded).all()
    assert encoded.shape == (len(values), encoded_width(encoder))
    text = ["" if value is None else f" {value} ".upper() for value in values]
    assert_array_equal(encode(encoder, Column.of("x", text[::-1])).features[::-1], encoded)
