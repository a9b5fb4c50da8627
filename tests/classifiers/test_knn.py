from statistics import median_low

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lm3l.classifiers.knn import MajorityKNN, MedianKNN
from lm3l.core.errors import InputError
from tests.classifiers import literal
from tests.classifiers.tables import tables


@pytest.mark.parametrize(
    ("classifier", "vote"), [(MedianKNN, median_low), (MajorityKNN, literal.majority)]
)
@given(tables(), st.integers(1, 12))
def test_agrees_with_the_definition(classifier, vote, table, k):
    model = classifier(k).fit(table.X, table.y)
    voters = [literal.nearest(table.X, query, k, range(len(table.X))) for query in table.queries]
    assert model.predict(table.queries).tolist() == [vote(table.y[rows]) for rows in voters]
    expected = [literal.shares(table.y[rows], table.y.max() + 1) for rows in voters]
    assert_allclose(model.predict_proba(table.queries), expected)
    assert sorted(model.neighbours(table.queries[0]).rows) == voters[0]


@pytest.mark.parametrize(
    ("labels", "median", "majority"),
    [
        ([0, 0, 1, 2, 3], 1, 0),
        ([0, 0, 1, 1], 0, 0),  # The lower median.
        ([0, 0, 1, 2, 3, 3, 4], 2, 3),  # 0 and 3 tie, and 3 is nearer the median.
        ([0, 0, 1, 2, 2], 1, 0),  # 0 and 2 tie and are equally near it.
    ],
)
def test_votes_worked_on_paper(labels, median, majority):
    X = np.arange(len(labels))[:, None]
    assert MedianKNN().fit(X, labels).predict([[0]]) == [median]
    assert MajorityKNN().fit(X, labels).predict([[0]]) == [majority]


def test_rows_tied_but_for_rounding_all_vote():
    model = MedianKNN(1).fit([[0.1], [0.5], [0.9]], [0, 1, 1])
    assert 0.3 - 0.1 != 0.5 - 0.3
    assert model.predict_proba([[0.3]]).tolist() == [[0.5, 0.5]]


def test_neighbours_lists_repeated_rows_nearest_first():
    model = MedianKNN(2).fit([[3, 4], [9, 9], [0, 1], [3, 4]], [0, 1, 1, 2])
    rows, distances = model.neighbours([0, 0])
    assert (rows.tolist(), distances.tolist()) == ([2, 0, 3], [1, 5, 5])


def test_neighbours_takes_one_row_in_any_form():
    X = pd.DataFrame({"a": [0, 1, 5], "b": [0, 1, 5]})
    model = MedianKNN(1).fit(X, [0, 1, 2])
    for row in (X.iloc[1], X.iloc[[1]], [1, 1], np.ones(2)):
        assert model.neighbours(row).rows.tolist() == [1]
    with pytest.raises(InputError, match="one row at a time"):
        model.neighbours(X)
