"""A gap in a query adds doubt, and a hurried user's slips draw a message that names them."""

import numpy as np
import pandas as pd
import pytest
from made_up_texts import word_counts
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from sklearn_icl import InContextClassifier, InContextRegressor

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.uniform(0, 100, 300), "b": RNG.uniform(0, 100, 300)})
SHOWN, ASKED = TABLE[:60], TABLE[60:]
NOISE = RNG.normal(size=300)
GAP = pd.DataFrame({"a": [np.nan], "b": [50.0]})
ONE_NOISE_LEVEL = pytest.mark.xfail(
    strict=True, reason="a learned gap gets the noise of all rows, and so covers only about 70%"
)


def test_without_the_column_that_tells_a_query_gets_the_classes_shares():
    y = SHOWN["a"].rank() // 20.5
    classifier = InContextClassifier().fit(SHOWN, y)
    assert_allclose(classifier.predict_proba(GAP), [[1 / 3] * 3], atol=0.08)
    assert classifier.explain(GAP)["informed"] == classifier.predict_proba(GAP).max()
    assert classifier.predict_proba(pd.DataFrame({"a": [5.0], "b": [np.nan]}))[0, 0] > 0.9


@pytest.mark.parametrize("n_gaps", [0, 1, 3, pytest.param(15, marks=ONE_NOISE_LEVEL)])
@pytest.mark.parametrize("missing", [["a"], ["a", "b"]])
def test_intervals_cover_the_values_that_a_gap_could_hold(n_gaps, missing):
    y = 2 * TABLE["a"] - TABLE["b"] + NOISE
    shown = SHOWN.assign(a=SHOWN["a"].mask(SHOWN.index < n_gaps))
    asked = ASKED.assign(**dict.fromkeys(missing, np.nan))
    low, high = InContextRegressor().fit(shown, y[:60]).predict_quantiles(asked, [0.05, 0.95]).T
    assert 0.75 < ((low < y[60:]) & (y[60:] < high)).mean() < 0.99


def test_a_gap_in_a_useless_column_leaves_the_quantiles_even_in_the_tails():
    regressor = InContextRegressor().fit(SHOWN.assign(b=1.0), SHOWN["a"] + 5 * NOISE[:60])
    levels = [0.001, 0.05, 0.5, 0.95, 0.999]
    known, gappy = (regressor.predict_quantiles(ASKED.assign(b=b), levels) for b in (1.0, np.nan))
    assert_allclose(gappy, known)


def test_a_missing_flag_leaves_both_of_its_targets_possible():
    table = SHOWN.assign(member=np.where(SHOWN["a"] > 50, "member", "guest"))[["b", "member"]]
    regressor = InContextRegressor().fit(table, 100 * (SHOWN["a"] > 50) + NOISE[:60])
    low, high = regressor.predict_quantiles(table[:1].assign(member=None), [0.1, 0.9])[0]
    assert low < 10
    assert high > 90


def test_a_gap_is_answered_alike_in_any_order_and_company():
    y, asked = SHOWN["a"] > SHOWN["b"], ASKED.mask(RNG.random(ASKED.shape) < 0.3)
    proba = InContextClassifier().fit(SHOWN, y).predict_proba(asked)
    turned = InContextClassifier().fit(SHOWN.iloc[::-1, ::-1], y[::-1])
    assert_allclose(turned.predict_proba(asked.iloc[:40, ::-1]), proba[:40], atol=1e-6)


def test_consecutive_years_are_a_feature():
    table = pd.DataFrame({"year": np.arange(1990, 2020), "noise": NOISE[:30]})
    y = 2.0 * (table["year"] - 1990)
    assert InContextRegressor().fit(table[::2], y[::2]).score(table, y) > 0.95
    assert InContextRegressor().fit(table, y).fit_report_.relevance["year"] > 0.5


@pytest.mark.parametrize("first", [0, 1, 20])
def test_other_consecutive_numbers_are_ignored_with_a_remedy_that_works(first):
    table, y = (
        pd.DataFrame({"age": first + np.arange(20), "noise": NOISE[:20]}),
        np.arange(20) // 10,
    )
    with pytest.warns(UserWarning, match=f"'age' counts up from {first}.*divide it by ten"):
        InContextClassifier().fit(table, y)
    table["age"] /= 10
    assert InContextClassifier().fit(table, y).fit_report_.accuracy > 0.8


@pytest.mark.parametrize("dropped", [[7], [0, 20, 21, 40], range(0, 60, 3)])
def test_an_id_stays_one_when_rows_are_dropped(dropped):
    plain = SHOWN.sort_values("a", ignore_index=True)
    table, y = plain.assign(ticket=np.arange(60)), pd.Series(np.arange(60) // 20)
    expected = InContextClassifier().fit(plain.drop(dropped), y.drop(dropped)).predict_proba(ASKED)
    with pytest.warns(UserWarning, match="'ticket' counts up"):
        fitted = InContextClassifier().fit(table.drop(dropped), y.drop(dropped))
    with pytest.warns(UserWarning, match="'ticket' counts up"):
        edited = InContextClassifier().fit(table, y).remove(list(dropped))
    asked = ASKED.assign(ticket=60 + np.arange(len(ASKED)))
    assert_allclose(fitted.predict_proba(asked), expected, atol=1e-7)
    assert_allclose(edited.predict_proba(asked), expected, atol=1e-7)


@pytest.mark.parametrize("slips", [[3], [3, 3, 17, 40, 58], [np.nan]])
def test_an_id_stays_one_with_a_few_repeats_or_gaps(slips):
    table, y = SHOWN.sort_values("a"), np.arange(60) // 20
    expected = InContextClassifier().fit(table, y).predict_proba(ASKED)
    tickets = np.sort(np.r_[np.arange(60 - len(slips)), slips])
    with pytest.warns(UserWarning, match="'ticket' counts up from 0"):
        fitted = InContextClassifier().fit(table.assign(ticket=tickets), y)
    assert_allclose(fitted.predict_proba(ASKED.assign(ticket=99)), expected, atol=1e-7)


@pytest.mark.parametrize(("n", "size"), [(8, 8), (12, 12), (30, 25), (30, 40)])
def test_random_whole_numbers_are_hardly_ever_ids(n, size, recwarn):
    table = pd.DataFrame(np.random.default_rng(0).integers(size, size=(n, 1000)))
    readings = InContextClassifier().fit(table, np.arange(n) % 2).fit_report_.columns
    assert len(recwarn) == list(readings.values()).count("id") < 10


@pytest.mark.parametrize(
    "doses",
    [2 * np.arange(40), np.r_[0:30, 0:30:2], 1.25 * np.arange(40), [1, 2, 3, 4, 5, 7, 9, 10]],
    ids=["even", "repeats", "fractions", "few"],
)
def test_numbers_that_could_well_be_measurements_are_a_feature(doses):
    table = pd.DataFrame({"dose": doses, "noise": NOISE[: len(doses)]})
    report = InContextRegressor().fit(table, table["dose"]).fit_report_
    assert report.relevance["dose"] > 0.5


def test_ordinals_are_ordinary_categories():
    table = SHOWN.assign(deck=["1st", "2nd", "3rd"] * 20)
    assert InContextClassifier().fit(table, [0, 1, 2] * 20).fit_report_.accuracy > 0.95


@pytest.mark.parametrize(
    ("label", "other"), [("Billing", None), ("billing ", None), ("", None), ("Other", "other")]
)
def test_a_label_that_is_probably_a_slip_draws_a_warning(label, other):
    with pytest.warns(UserWarning, match=f"Among the labels.*{label!r}"):
        InContextClassifier(other=other).fit(SHOWN[:5], ["billing", "none"] * 2 + [label])


def test_the_report_counts_the_examples_that_it_could_not_test():
    report = InContextClassifier().fit(SHOWN[:11], [*"aaaabbbbcde"]).fit_report_
    assert report.n_untested == 3
    assert "alone in its class: 3" in repr(report)
    assert "alone" not in repr(InContextClassifier().fit(SHOWN[:8], [*"aaaabbbb"]).fit_report_)


def test_tags_keep_their_names_and_need_an_example():
    tags = SHOWN > 50
    with pytest.raises(ValueError, match="earlier it had"):
        InContextClassifier().fit(SHOWN, tags).score(SHOWN, tags[["b", "a"]])
    described = InContextClassifier(encoder=word_counts, descriptions={"a": "cat", "b": "dog"})
    with pytest.raises(ValueError, match="tags need an example"):
        described.fit([], tags[:0])
    with pytest.raises(NotFittedError, match=r"fit\(\[\], \[\]\)"):
        described.predict(["cat"])


@pytest.mark.parametrize(
    ("X", "remedy"),
    [
        (SHOWN.to_dict("records"), "Make a data frame"),
        (SHOWN.to_dict("list"), "Make a data frame"),
        (iter(["some text"] * 60), r"Pass list\(X\)"),
    ],
)
def test_other_containers_are_refused_with_their_remedy(X, remedy):
    classifier, y = InContextClassifier(), SHOWN["a"] > 50
    with pytest.raises(ValueError, match=remedy):
        classifier.fit(X, y)
    with pytest.raises(ValueError, match=remedy):
        classifier.fit(SHOWN, y).predict(X)
