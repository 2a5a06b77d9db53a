"""Episodes of a data set whose first feature is the row's number."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal

from sklearn_icl import split_prompts
from sklearn_icl.tasks import EpisodeTasks

SIZES = [2, 3, 5, 8, 20, 20, 20, 20, 30, 30]
Y = np.random.default_rng(0).permutation(np.repeat(list("abcdefghij"), SIZES))
X = np.c_[np.arange(len(Y)), np.ones(len(Y))]


def rows_and_slots(tasks, n_context, n_tasks=1500):
    prompts, y = tasks.sample(n_tasks, n_context, random_state=0)
    context, slots, query = split_prompts(prompts, n_context=n_context, n_classes=tasks.n_classes)
    return np.c_[context[..., 0], query[:, 0]].astype(int), np.c_[slots, y]


@pytest.mark.parametrize("n_context", [1, 3, 9])
def test_a_slot_is_one_class_and_no_row_is_used_twice(n_context):
    rows, slots = rows_and_slots(EpisodeTasks(X, Y, n_classes=3), n_context)
    assert all(len(set(each)) == n_context + 1 for each in rows)
    same_class = Y[rows][:, :, None] == Y[rows][:, None]
    assert_array_equal(same_class, slots[:, :, None] == slots[:, None])
    assert (slots[:, :-1] == slots[:, -1:]).any(1).all()
    assert all(len(set(each)) == min(3, n_context) for each in slots[:, :-1])


def test_counts_are_uneven_and_say_nothing_of_the_query():
    large = np.isin(Y, list("efghij"))
    rows, slots = rows_and_slots(EpisodeTasks(X[large], Y[large], n_classes=2), 10, 3000)
    counts = (slots[:, :-1] == slots[:, -1:]).sum(1)
    assert set(counts) == set(range(1, 10))
    assert counts.mean() == pytest.approx(5, abs=0.2)
    assert slots[Y[rows] == "e"].mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("test_size", [0.4, 4])
def test_a_split_shares_no_class_and_loses_no_row(test_size):
    parts = EpisodeTasks(X, Y, n_classes=2).split(test_size, random_state=0)
    assert [len(each.classes) for each in parts] == [6, 4]
    train, test = (set(rows_and_slots(each, 3)[0].ravel()) for each in parts)
    assert not set(Y[list(train)]) & set(Y[list(test)])
    assert len(train | test) == len(Y)


@pytest.mark.parametrize("seed", range(4))
def test_the_classes_of_a_group_stay_together(seed):
    groups = [(ord(label) - ord("a")) // 2 for label in Y]
    _, test = EpisodeTasks(X, Y, n_classes=2).split(0.4, groups=groups, random_state=seed)
    pairs = {"".join(each) for each in test.classes.reshape(2, 2)}
    assert pairs <= {"ab", "cd", "ef", "gh", "ij"}


@pytest.mark.parametrize("form", [pd.DataFrame, lambda x: torch.tensor(x).bfloat16(), list])
def test_the_form_of_the_data_changes_nothing(form):
    expected = EpisodeTasks(X, Y).sample(5, 6, 0)[0]
    assert_array_equal(EpisodeTasks(form(X), pd.Series(Y)).sample(5, 6, 0)[0], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EpisodeTasks(X, Y, n_classes=11), "y has 10 classes"),
        (lambda: EpisodeTasks(X, ["z", *Y[1:]]), r"only one, such as \[.*'z'"),
        (lambda: EpisodeTasks(X[1:], Y), "inconsistent numbers"),
        (lambda: EpisodeTasks(np.where(X == 7, np.nan, X), Y), "NaN at row 7"),
        (lambda: EpisodeTasks(X, Y, n_classes=3).sample(1, 10), r"\['a', 'b', 'c'\] has only 9"),
        (lambda: EpisodeTasks(X, Y).split(0.2), "test family would have 2 classes"),
        (lambda: EpisodeTasks(X, Y).split(0.5, groups=np.arange(len(Y))), "several groups"),
        (lambda: EpisodeTasks(X, Y).split(0.5, groups=[0] * len(Y)), "single value"),
    ],
)
def test_an_error_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_it_says_that_it_has_no_bayes_probabilities():
    tasks = EpisodeTasks(X, Y)
    with pytest.raises(NotImplementedError, match="no Bayes probabilities"):
        tasks.bayes_proba(tasks.sample(2, 5)[0])
