from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from lm3l.core.errors import InputError
from lm3l.order import relabel as module
from lm3l.order.pairs import count_in, count_pairs
from lm3l.order.relabel import relabel
from tests.classifiers import literal
from tests.classifiers.tables import noisy_table, tables
from tests.conftest import sample_dataset

FEWEST_CHANGES = {
    "era": 658,
    "esl": 98,
    "lev": 335,
    "swd": 357,
    "balance": 0,
    "auto_mpg": 31,
    "boston_housing": 44,
    "machine_cpu": 25,
    "windsor_housing": 119,
    "wisconsin": 6,
    "sacramento": 471,
}


def at_most(table):
    flipped = table.X * table.directions
    return (flipped[:, None] <= flipped).all(axis=2)


def violations(order, y):
    return order & (y[:, None] > y)


@pytest.mark.parametrize("name", FEWEST_CHANGES)
def test_changes_the_known_number_of_labels_and_leaves_no_violation(name):
    dataset = sample_dataset(name)
    labels = relabel(dataset.X, dataset.y, dataset.directions)
    counts = count_pairs(dataset.X, labels, dataset.directions)
    assert (labels != dataset.y).sum() == FEWEST_CHANGES[name]
    assert (counts.clashing, counts.conflicting) == (0, 0)


@given(tables(most_rows=7, most_classes=3))
def test_no_monotone_labelling_changes_fewer(table):
    order = at_most(table)
    labellings = map(np.array, product(range(3), repeat=len(table.y)))
    fewest = min((y != table.y).sum() for y in labellings if not violations(order, y).any())
    assert (relabel(table.X, table.y, table.directions) != table.y).sum() == fewest


@given(tables(most_rows=700, most_classes=9))
def test_changes_as_many_as_a_maximum_matching_has_pairs(table):
    order, labels = at_most(table), relabel(table.X, table.y, table.directions)
    matching = maximum_bipartite_matching(csr_array(violations(order, table.y)))
    assert (labels != table.y).sum() == (matching >= 0).sum()
    assert not violations(order, labels).any()


@given(tables())
def test_changed_rows_take_the_nearest_allowed_class_from_the_bottom_up(table):
    labels = relabel(table.X, table.y, table.directions)
    settled, expected = labels == table.y, table.y.copy()
    for row in np.lexsort((-table.y, at_most(table).sum(axis=0))):
        if not settled[row]:
            others = table.X[settled], expected[settled], table.directions
            allowed = literal.interval(*others, table.X[row], table.y.max())
            expected[row], settled[row] = np.clip(table.y[row], *allowed), True
    assert_array_equal(labels, expected)


@given(tables(most_rows=100))
def test_row_order_plays_no_part(table):
    rows = np.random.default_rng(0).permutation(len(table.y))
    labels = relabel(table.X, table.y, table.directions)
    assert_array_equal(relabel(table.X[rows], table.y[rows], table.directions), labels[rows])


def test_cases_worked_on_paper():
    assert relabel([[0], [1], [2], [3]], [3, 7, 5, 5]).tolist() == [3, 5, 5, 5]
    assert relabel([[0], [0], [0]], [-1, 1, 1]).tolist() == [1, 1, 1]
    assert relabel([[0], [1]], [1, 0]).tolist() == [0, 0]  # An even choice keeps the lower class.
    assert relabel([[0, 5], [1, 0]], [1, 0], [-1, 0]).tolist() == [1, 0]


def test_labels_come_back_in_the_callers_own_kind():
    X = pd.DataFrame({"size": [0, 1, 2, 3], "noise": [9, 1, 5, 0]})
    grades = pd.CategoricalDtype(["poor", "fair", "good", "best"], ordered=True)
    given, mended = (["poor", second, "good", "good"] for second in ("best", "good"))
    pd.testing.assert_extension_array_equal(
        relabel(X, pd.Categorical(given, dtype=grades), {"size": 1}),
        pd.Categorical(mended, dtype=grades),
    )
    pd.testing.assert_series_equal(
        relabel(X, pd.Series(given, list("wxyz"), grades, "grade"), {"size": 1}),
        pd.Series(mended, list("wxyz"), grades, "grade"),
    )
    assert relabel(X, np.array([0, 2, 1, 1], np.int8), [1, 0]).dtype == np.int8
    with pytest.raises(InputError, match="no order"):
        relabel(X, given)


def test_refuses_past_the_limit_from_a_part_and_before_listing_any_pair(monkeypatch):
    counted = []

    def count(order, y):
        counted.append(len(order))
        return count_in(order, y)

    monkeypatch.setattr(module, "count_in", count)
    monkeypatch.delattr(module, "_violating_pairs")
    table = noisy_table(0, 100_000, [1, 1], 5, noise=10)
    with pytest.raises(InputError, match="More than 10,000,000 pairs"):
        relabel(table.X, table.y)
    assert counted == [20_000]


def test_the_limit_is_exact_and_counts_repeated_rows_once(monkeypatch):
    monkeypatch.setattr(module, "MAX_VIOLATING_PAIRS", 3)
    assert relabel([[0], [1], [2]] * 50, [2, 1, 0] * 50).tolist() == [0] * 150
    with pytest.raises(InputError, match="past the limit"):
        relabel([[0], [1], [2], [2]], [1, 1, 0, -1])
