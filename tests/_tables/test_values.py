"""Distinct values stay distinct, equal ones equal, and a column's meaning is that of its dtype."""

import datetime as dt
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from sklearn.inspection import permutation_importance
from tables import customers, few_shot

from sklearn_icl import ICLMLPClassifier, load, make_prompts, save
from sklearn_icl._tables.columns import Column
from sklearn_icl._tables.encoding import encode, fit_encoder
from sklearn_icl._tables.names import identifier
from sklearn_icl.tasks import GaussianMixtureTasks

TABLE, Y = customers()
NANOSECONDS = np.datetime64("2024-01-01", "ns") + np.arange(3)


def encoded(fitted, later=None):
    encoder = fit_encoder(Column.of("x", fitted), np.arange(len(fitted)) % 2)
    return encode(encoder, Column.of("x", fitted if later is None else later)).features


@pytest.mark.filterwarnings("ignore:Column 'x' has text")
@pytest.mark.parametrize(
    "values",
    [
        ["none", "mild", None, "NA", "?", "-"],
        ["none", 1, 2, None, "n/a"],
        ["yes", "true", "1", "no"],
        ["1", "1.0", "1.0.1", "01", "x", "y"],
        ["1_2", "12", "2_1"],
        pd.Categorical(["a", "A", " a", "", None]),
        pd.Categorical(["007", "7", "7.0"]),
        pd.Categorical(pd.array([2**60, 2**60 + 1, None])),
        pl.Series(["none", "None", None], dtype=pl.Categorical),
        pd.array([2**60, 2**60 + 1, 2**60 + 2, None]),
        pl.Series([2**64 - 1, 2**64 - 2, 2**64 - 3], dtype=pl.UInt64),
        pa.array([2**60, 2**60 + 1, 2**60 + 2, None]),
        [str(2**60 + each) for each in range(3)],
        NANOSECONDS,
        NANOSECONDS.astype(str),
        list(pd.DatetimeIndex(NANOSECONDS)),
        [f"2024-01-01T00:00:00.000000{digit}" for digit in range(3)],
        pl.Series([0, 100, 200]).cast(pl.Time),
        list(
            pd.date_range("2024-10-27", periods=4, freq="30min", tz="UTC")
            .tz_convert("Europe/Berlin")
            .to_pydatetime()
        ),
        pa.array(["a", "A", None]).dictionary_encode(null_encoding="encode"),
        pd.arrays.ArrowExtensionArray(pa.array(["a", "A", None]).dictionary_encode()),
        np.ma.masked_equal([1, 2, 3, -999], -999),
    ],
    ids=lambda values: type(values).__name__,
)
def test_distinct_values_get_distinct_codes(values):
    assert len(np.unique(encoded(values), axis=0)) == len(values)


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (pd.to_timedelta([1, 5, 9], "h"), np.array([60, 300, 540], "m8[m]")),
        (pd.to_timedelta([1, 5, 9], "h"), [dt.timedelta(hours=each) for each in (1, 5, 9)]),
        (pl.Series([dt.time(8, 30), dt.time(9), dt.time(14)]), ["8:30", "09:00", "14:00:00"]),
        (NANOSECONDS, list(pd.DatetimeIndex(NANOSECONDS))),
        (np.array(["1500-01-01", "2024-05-01", "9000-01-01"], "M8[D]"), None),
        (pd.Categorical([3, 4, 5]), [3.0, "4", "5.0"]),
        (pd.Categorical([True, False]), np.array([1.0, 0.0])),
        (pd.Categorical(["North", "South", "Web"]), ["north", " SOUTH", "Web"]),
        (["Cafe\N{COMBINING ACUTE ACCENT}", "tea", "milk"], ["café", "tea", b"milk"]),
        ([-1.5, 2, 30], ["\N{MINUS SIGN}1.5", "+2", "3e1"]),
    ],
)
def test_equal_values_get_equal_codes(fitted, later):
    later = fitted.astype(str) if later is None else later
    assert_array_equal(encoded(fitted, later), encoded(fitted))


def test_a_duration_is_not_a_plain_number():
    hours = pd.to_timedelta([1, 5, 9], "h")
    with pytest.raises(ValueError, match="is 1, which is not a duration"):
        encoded(hours, [1, 5, 9])
    with pytest.raises(ValueError, match="which is not a number"):
        encoded([1, 5, 9], hours)


@pytest.mark.parametrize("fitted", [["yes", "no"], [True, False], np.array([1, 0]), ["b", "a"]])
def test_a_third_value_lies_halfway_between_the_two_of_training(fitted):
    with pytest.warns(UserWarning, match="'unsure'"):
        first, second, third = encoded(fitted, [*fitted, "unsure"])[:, 0]
    assert first != second
    assert third == (first + second) / 2


@pytest.mark.parametrize("empty", [np.nan, None, "", pd.NaT])
@pytest.mark.parametrize("later", ["late", 3.5, pd.Timestamp("2024-01-01")])
def test_a_column_that_was_empty_is_ignored_later(empty, later):
    with pytest.warns(UserWarning, match="was empty in fit"):
        assert encoded(pd.Series([empty] * 3), pd.Series([later])).shape == (1, 0)


@pytest.mark.parametrize(
    "equal",
    [
        [7, 7.0, "7", " 7 ", "7.0", np.uint8(7), np.float32(7), Decimal("7.00"), b"7"],
        [100_000, "1e+05"],
        [0.1, "0.1", Decimal("0.100")],
        [2**60 + 1, str(2**60 + 1), f"{2**60 + 1}.0", Decimal(2**60 + 1)],
        [(1, "a"), (np.int64(1), np.str_("a")), (1.0, "a")],
        [dt.date(2024, 1, 1), pd.Timestamp("2024-01-01"), NANOSECONDS[0], "2024-01-01"],
    ],
)
def test_equal_ids_are_one(equal):
    assert len(set(map(identifier, equal))) == 1


def test_different_ids_stay_different():
    ids = ["7", "07", "007", "1e5", "100000", "1.1", "1.10", (1, 2), (12,), "a", "A", *NANOSECONDS]
    ids += [each.to_bytes(4) for each in range(40)]
    assert len(set(map(identifier, ids))) == len(ids)


@pytest.mark.parametrize(
    "values", [pl.Series([{"a": 1}]), pl.Series([[1]]), pa.array([[1]]), [[1]]]
)
def test_nested_values_are_refused(values):
    with pytest.raises(ValueError, match=r"Column 'x' .*must hold single values"):
        encoded(values)


def n_known(model, **columns):
    return model.explain(columns, n_rows=0)["n_known"].tolist()


def test_leading_zeros_count_between_texts_and_not_against_numbers():
    numbers = TABLE[["customer"]]
    padded = few_shot(1).fit(numbers.map("{:03}".format), Y)
    assert n_known(padded, customer=[7, "007"]) == [6, 6]
    assert n_known(padded.without_context(7), customer=["007"]) == [0]
    with pytest.warns(UserWarning, match=r"'07' is new, but .* leading zeros from the known '007'"):
        assert n_known(padded, customer=["07"]) == [0]
    assert n_known(few_shot(1).fit(numbers, Y), customer=["007"]) == [6]


VISITS = ["first", "w2", "w4", "w8", "w12", "end"]
STEP = np.arange(240) % 6


@pytest.mark.parametrize(
    "times",
    [
        2**62 + STEP + 2**60 * (TABLE.customer % 2),
        (2**62 + STEP).astype(str),
        NANOSECONDS[0] + STEP + 10**17 * (TABLE.customer.to_numpy() % 2),
        pd.to_timedelta(STEP, "ns"),
        pd.Categorical.from_codes(STEP, VISITS, ordered=True),
        pd.Categorical.from_codes(STEP, [6, 5, 4, 3, 2, 1], ordered=True),
        pl.Series(np.array(VISITS)[STEP], dtype=pl.Enum(VISITS)),
    ],
)
def test_an_order_is_exact(times):
    table = {"customer": TABLE.customer, "t": times}
    assert n_known(few_shot(1, order="t").fit(table, Y), **table) == STEP.tolist()


def test_ordered_categories_keep_their_fitted_order():
    table = {"customer": TABLE.customer, "t": pd.Categorical.from_codes(STEP, VISITS, True)}
    model = few_shot(1, order="t").fit(table, Y)
    assert n_known(model, customer=[0, 0], t=["end", "w2"]) == [5, 1]
    with pytest.raises(ValueError, match="'w3', which has no place in the order"):
        n_known(model, customer=[0], t=["w3"])


@pytest.fixture(scope="module")
def model():
    return few_shot().fit(TABLE, Y)


def test_an_array_is_read_by_position_with_scikit_learns_warning(model):
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert_array_equal(model.predict_proba(TABLE.to_numpy()), model.predict_proba(TABLE))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        proba = few_shot(group=0).fit(TABLE.to_numpy(), Y).predict_proba(TABLE)
    assert proba.shape == (240, 2)
    with pytest.raises(ValueError, match="X has 4 features, but the model is expecting 5"):
        model.predict(TABLE.to_numpy()[:, 1:])
    with pytest.raises(ValueError, match="Give the column's position"):
        few_shot().fit(TABLE.to_numpy(), Y)


@pytest.mark.filterwarnings("ignore:X does not have valid")
def test_permutation_importance_is_the_same_for_polars():
    table = TABLE[["customer", "price"]]
    model, options = few_shot().fit(table, Y), {"n_repeats": 2, "random_state": 0}
    expected = permutation_importance(model, table, Y, **options).importances
    result = permutation_importance(model, pl.from_pandas(table), Y, **options).importances
    assert_array_equal(result, expected)


def test_an_empty_history_changes_nothing(model):
    for empty in (TABLE[:0], []):
        informed = model.with_context(empty, [])
        assert_array_equal(informed.predict_proba(TABLE), model.predict_proba(TABLE))


def test_intervals_as_labels_become_text():
    y = pd.qcut(TABLE.price, 3)
    model = few_shot(1).fit(TABLE.drop(columns="price"), y)
    assert sorted(map(str, y.cat.categories)) == model.classes_.tolist()
    informed = model.with_context(TABLE.drop(columns="price")[:1], y[:1])
    assert informed.explain(TABLE.drop(columns="price")[:1])["n_known"] == 7


def test_a_reordered_series_is_refused(model, prompts):
    shuffled = pd.Series(Y).sample(frac=1, random_state=0)
    for call in (few_shot(1).fit, model.with_context):
        with pytest.raises(ValueError, match="index of y has the table's labels in another order"):
            call(TABLE, shuffled)
    with pytest.raises(ValueError, match="index of y"):
        ICLMLPClassifier(max_steps=1).fit(pd.DataFrame(prompts[0]), pd.Series(prompts[1])[::-1])


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, None])
def test_a_missing_object_in_prompts_is_nan(prompts, missing):
    X, y = prompts
    X = X.astype(object)
    X[3, 1] = missing
    for given in (X, X.tolist(), pd.DataFrame(X)):
        with pytest.raises(ValueError, match="NaN at row 3, column 1"):
            ICLMLPClassifier().fit(given, y)
    assert np.isnan(make_prompts([[missing]], [0], [[1]], classes=[0, 1])[0, 0])


def test_sizes_are_refused_before_values_are_read():
    unreadable = np.broadcast_to(np.nan, (2, 5001 * 6))
    with pytest.raises(ValueError, match="5,000 context examples; the limit"):
        ICLMLPClassifier(n_context=5000).fit(unreadable, [0, 1])
    with pytest.raises(ValueError, match=r"30,006 columns; .* the limit"):
        ICLMLPClassifier(n_context=1).fit(unreadable, [0, 1])
    with pytest.raises(ValueError, match="context examples; the limit"):
        ICLMLPClassifier().fit_tasks(GaussianMixtureTasks(), n_context=10**12)
    with pytest.raises(ValueError, match="features an example; the limit"):
        ICLMLPClassifier().fit_tasks(GaussianMixtureTasks(10**12), n_context=4)
    wide = dict.fromkeys(range(200), pd.Categorical(np.arange(240) % 40))
    with pytest.raises(ValueError, match=r"first 103 feature columns .* limit is 4,096"):
        few_shot().fit(wide | {"customer": TABLE.customer}, Y)


def test_ids_and_category_names_stay_out_of_a_files_header(model, tmp_path):
    save(model, tmp_path / "model")
    with safe_open(tmp_path / "model", "numpy") as file:
        assert len(str(file.metadata())) < 300


def test_a_model_of_format_1_reads_tables_as_it_did_even_when_saved_again(tmp_path):
    folder = Path(__file__).parents[1] / "stored" / "format_1"
    old, expected = (
        load(folder / "few_shot_transformer.safetensors"),
        np.load(folder / "expected.npz"),
    )
    table = expected["table"].astype(object)
    table[:, 0] = "00" + table[:, 0]
    table[table[:, 2] == "", 2] = "none"
    table[:, 4] = [each.upper() for each in table[:, 4]]
    save(old, tmp_path / "model")
    for model in (old, load(tmp_path / "model"), pickle.loads(pickle.dumps(old))):
        assert_allclose(model.predict_proba(table), expected["few_shot_transformer"], atol=1e-5)


def test_a_dtype_that_numpy_lacks_is_refused_with_the_columns_name():
    with pytest.raises(ValueError, match="Column 'x' of dtype Int128 cannot be read"):
        encoded(pl.Series([1, 2], dtype=pl.Int128))
