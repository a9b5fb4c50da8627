import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lm3l.classifiers.monotonic import VARIANTS, MonotonicFuzzyKNN
from lm3l.core.errors import InputError
from tests.classifiers import literal
from tests.classifiers.tables import tables


@pytest.mark.parametrize("variant", VARIANTS.options)
@given(tables(), st.integers(1, 12), st.sampled_from([(0.5, 0.5, 2), (0.2, 0.1, 3), (1, 1, 1)]))
def test_agrees_with_the_definition(variant, table, k, settings):
    named = dict(zip(["class_relevance", "out_range_weight", "m"], settings, strict=True))
    model = MonotonicFuzzyKNN(table.directions, n_neighbors=k, variant=variant, **named)
    model.fit(table.X, table.y)
    expected = list(
        literal.fuzzy_probabilities(
            table.X, table.y, table.directions, table.queries, k, variant, *settings
        )
    )
    assert_allclose(model.predict_proba(table.queries), expected, atol=1e-12)
    assert model.predict(table.queries).tolist() == [literal.median_of(row) for row in expected]


def test_a_case_worked_on_paper():
    model = MonotonicFuzzyKNN(n_neighbors=2).fit([[0], [1], [4], [6]], [0, 0, 1, 1])
    # The other rows allow the row at 0 only class 0, and the row at 6 only class 1.
    assert_allclose(model.predict_proba([[0], [6]]), [[1, 0], [0, 1]])
    # The rows at 1 and 4 may have either, and each has one neighbour of each class.
    assert_allclose(model.predict_proba([[1], [4]]), [[0.75, 0.25], [0.25, 0.75]])
    # Seen from 3, those two weigh 1/2 and 1.
    assert_allclose(model.predict_proba([[3]]), [[5 / 12, 7 / 12]])
    assert model.predict([[3]]) == [1]


def test_a_neighbour_outside_the_interval_has_half_the_weight():
    model = MonotonicFuzzyKNN(n_neighbors=2, variant="out-range", class_relevance=1)
    model.fit([[1], [3]], [0, 1])
    # From 0 only class 0 is allowed, so the weights are 1/1 and 0.5/3.
    assert_allclose(model.predict_proba([[0]]), [[6 / 7, 1 / 7]])


def test_equal_rows_merge_and_take_the_whole_weight_at_distance_zero():
    model = MonotonicFuzzyKNN(class_relevance=1).fit([[0], [0], [0], [0], [1]], [0, 0, 0, 1, 1])
    assert_allclose(model.predict_proba([[0]]), [[0.75, 0.25]])
    assert model.neighbours([0]).rows.tolist() == [0, 1, 2, 3]


def test_contradicting_rows_allow_every_class():
    model = MonotonicFuzzyKNN(class_relevance=1).fit([[0], [4]], [1, 0])
    assert_allclose(model.predict_proba([[1]]), [[0.25, 0.75]])


@pytest.mark.parametrize(
    "setting",
    [{"class_relevance": 2}, {"out_range_weight": 0}, {"m": float("nan")}, {"variant": None}],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        MonotonicFuzzyKNN(**setting).fit([[0], [1]], [0, 1])
