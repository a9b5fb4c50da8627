import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lm3l.classifiers.monotonic import VARIANTS, MonotonicKNN
from lm3l.core.errors import InputError
from lm3l.order.relabel import relabel
from tests.classifiers import literal
from tests.classifiers.tables import noisy_table, tables


@pytest.mark.parametrize("variant", VARIANTS.options)
@given(tables(), st.integers(1, 12))
def test_agrees_with_the_definition(variant, table, k):
    X, directions, top = table.X, table.directions, table.y.max()
    model = MonotonicKNN(directions, n_neighbors=k, variant=variant).fit(X, table.y)
    labels = relabel(X, table.y, directions)
    assert_array_equal(model.labels_, labels)
    answers = model.predict(table.queries), model.predict_proba(table.queries)
    for query, predicted, probabilities in zip(table.queries, *answers, strict=True):
        low, high = literal.interval(X, labels, directions, query, top)
        voters = literal.monotonic_voters(X, labels, directions, query, k, variant, top)
        assert low <= predicted <= high
        votes = labels[voters] if voters else range(low, high + 1)
        assert_allclose(probabilities, literal.shares(votes, top + 1))
        assert not voters or predicted == literal.majority(votes)
    assert sorted(model.neighbours(query).rows) == voters


def test_the_variants_on_a_case_worked_on_paper():
    # (0, 0) lies below the query (1, 1), so class 0 is ruled out, near as rows 0 and 1 are.
    X = [[1.5, -0.1], [-0.1, 1.5], [0, 0], [3, 3], [4, 4]]
    y = [0, 0, 1, 2, 2]
    inside = MonotonicKNN(n_neighbors=3).fit(X, y)
    outside = MonotonicKNN(n_neighbors=3, variant="out-range").fit(X, y)
    assert inside.neighbours([1, 1]).rows.tolist() == [2, 3, 4]
    assert outside.neighbours([1, 1]).rows.tolist() == [2]
    assert (inside.predict([[1, 1]]), outside.predict([[1, 1]])) == ([2], [1])


def test_votes_with_the_relabelled_classes():
    model = MonotonicKNN(n_neighbors=1).fit([[0], [1], [2], [3], [4]], [0, 2, 1, 1, 2])
    assert model.n_relabelled_ == 1
    assert model.predict([[1]]) == [1]


def test_a_draw_covers_the_interval_and_depends_on_seed_and_row_alone():
    X, y = [[-0.1, 1.1], [0, -5], [9, 9], [20, 20]], [0, 1, 2, 3]
    queries = np.column_stack([np.linspace(0, 0.1, 60), np.ones(60)])
    model = MonotonicKNN(n_neighbors=1, variant="out-range", random_state=1).fit(X, y)
    drawn = model.predict(queries)
    assert set(drawn) == {1, 2}
    assert len(model.neighbours(queries[0]).rows) == 0
    assert model.predict_proba(queries[:1]).tolist() == [[0, 0.5, 0.5, 0]]
    assert_array_equal(model.predict(queries[::-1])[::-1], drawn)
    assert model.predict([[-0.0, 1]]) == drawn[0]
    assert_array_equal(model.fit(X[::-1], y[::-1]).predict(queries), drawn)
    assert (model.set_params(random_state=2).fit(X, y).predict(queries) != drawn).any()


def test_many_queries_get_the_answers_of_small_batches():
    table = noisy_table(0, 200, [1, -1, 0], 4)
    model = MonotonicKNN(table.directions).fit(table.X, table.y)
    queries = np.random.default_rng(0).random((2500, 3))
    in_parts = np.vstack([model.predict_proba(part) for part in np.array_split(queries, 7)])
    assert_array_equal(model.predict_proba(queries), in_parts)


def test_an_unknown_variant_is_refused():
    with pytest.raises(InputError, match="`in-range` or `out-range`"):
        MonotonicKNN(variant="in").fit([[0], [1]], [0, 1])
