import numpy as np
from hypothesis import given
from numpy.testing import assert_array_equal

from lm3l.order.order import class_intervals
from tests.classifiers import literal
from tests.classifiers.tables import noisy_table, tables


def test_a_case_worked_on_paper():
    X, ranks = [[1, 9, 0], [2, 5, 7], [4, 1, 3]], [1, 2, 3]
    queries = [[0, 9, 5], [2, 5, 0], [3, 2, 0], [9, 9, 0], [9, 0, 0]]
    low, high = class_intervals(X, ranks, [1, -1, 0], queries, n_classes=5)
    assert (low.tolist(), high.tolist()) == ([0, 2, 2, 1, 3], [1, 2, 3, 4, 4])


def test_a_clash_crosses_the_interval():
    assert_array_equal(class_intervals([[0], [2]], [1, 0], [1], [[1]]), [[1], [0]])


@given(tables())
def test_agrees_with_the_definition(table):
    rows = (table.X, table.y, table.directions)
    expected = [literal.interval(*rows, query, table.y.max()) for query in table.queries]
    assert_array_equal(np.transpose(class_intervals(*rows, table.queries)), expected)


def test_each_row_can_be_left_out_across_several_blocks():
    table = noisy_table(0, 1500, [1, 1, 1], 9, levels=20)
    below = (table.X[:, None] >= table.X).all(axis=2) & ~np.eye(1500, dtype=bool)
    low, high = class_intervals(table.X, table.y, table.directions, None)
    assert_array_equal(low, np.where(below, table.y, 0).max(axis=1))
    assert_array_equal(high, np.where(below.T, table.y, 8).min(axis=1))


def test_more_queries_than_one_call_takes():
    table = noisy_table(1, 300, [1, 1], 6, noise=0.05)
    queries = np.random.default_rng(0).random((9000, 2))
    low, _ = class_intervals(table.X, table.y, table.directions, queries)
    below = (queries[:, None] >= table.X).all(axis=2)
    assert_array_equal(low, np.where(below, table.y, 0).max(axis=1))
