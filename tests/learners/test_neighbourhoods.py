import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from lm3l import LM3L, FitWarning, InputError
from lm3l._numerics.arrays import apply_map
from lm3l._numerics.nearest import Scan
from lm3l.learners.lm3l.triplets import find_neighbourhoods
from tests import literal


@given(st.integers(0, 999), st.integers(2, 80), st.integers(1, 12), st.integers(1, 30))
def test_neighbours_are_the_nearest_with_ties_in_shuffled_order(seed, n_rows, n_features, k):
    random = np.random.default_rng(seed)
    whole = random.integers(0, random.choice([2, 4, 50]), (n_rows, n_features))
    shuffle, k = random.permutation(n_rows), min(k, n_rows - 1)
    # Thirds make equal distances differ in their last bits.
    found = find_neighbourhoods((whole / 3).round(12), k, shuffle)
    for row in range(n_rows):
        others = [other for other in shuffle if other != row]
        others.sort(key=lambda other, row=row: ((whole[other] - whole[row]) ** 2).sum())
        assert set(found[row]) == set(others[:k])


@pytest.mark.parametrize("n_features", [3, 9, 70])
def test_some_rows_of_a_large_table_find_their_neighbours_among_all(n_features):
    random = np.random.default_rng(n_features)
    X, anchors = random.random((5000, n_features)), np.arange(0, 5000, 5)
    found = find_neighbourhoods(X, 7, random.permutation(len(X)), anchors)
    assert np.array_equal(np.sort(found), np.sort(cdist(X[anchors], X).argsort()[:, 1:8]))


def test_a_cap_on_anchors_leaves_the_loss_of_those_anchors_and_says_so():
    random = np.random.default_rng(0)
    X, y = random.random((300, 3)), random.integers(0, 3, 300)
    learner = LM3L(n_neighbors=6, max_anchors=20, eta0=1e-3, max_iter=10, random_state=4)
    with pytest.warns(FitWarning, match="from 20 of the 300 rows"):
        learner.fit(X, y)
    anchors, nearest = np.random.RandomState(4).permutation(300)[:20], cdist(X, X).argsort()[:, 1:7]
    loss = sum(literal.anchor_loss(X, y, a, nearest[a], learner.L_, 0.1) for a in anchors)
    assert min(learner.loss_curve_) == pytest.approx(loss)
    assert learner.set_params(max_anchors=None).fit(X, y).loss_curve_[0] > 10 * loss


def test_ties_do_not_follow_the_order_of_the_file():
    sorted_classes = np.repeat([0, 1], 200)
    found = find_neighbourhoods(np.zeros((400, 2)), 50, np.random.default_rng(0).permutation(400))
    assert 0.3 < sorted_classes[found].mean() < 0.7


def test_precomputed_neighbourhoods_replace_the_search():
    random = np.random.default_rng(0)
    X, y = random.random((30, 3)), random.integers(0, 3, 30)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    learner = LM3L(n_neighbors=6, eta0=1e-3, max_iter=10, random_state=0)
    searched = learner.fit(X, y).components_
    nearest, farthest = distances.argsort()[:, 1:7], distances.argsort()[:, -6:]
    assert np.allclose(learner.fit(X, y, neighbors=nearest).components_, searched)
    assert not np.allclose(learner.fit(X, y, neighbors=farthest).components_, searched)


@pytest.mark.parametrize(
    ("neighbors", "cause"),
    [
        ([[1], [2]], "shape"),
        ([[1.0], [2.0], [0.0]], "whole row numbers"),
        ([[1], [2], [3]], "from 0 to 2"),
        ([[1], [-1], [0]], "from 0 to 2"),
        ([[1], [1], [0]], "Row 1 .* itself"),
        ([[1, 2], [0, 2], [0, 0]], "Row 2 .* twice"),
    ],
)
def test_bad_neighbourhoods_are_refused(neighbors, cause):
    with pytest.raises(InputError, match=cause):
        LM3L().fit([[0.0], [0.5], [1.0]], [0, 1, 2], neighbors=neighbors)


@pytest.mark.parametrize("unit", [1e-140, 1, 1e100])
@pytest.mark.parametrize("outlier", [1, 1e6, 1e40])
def test_the_scan_is_exact_where_single_precision_is_not(unit, outlier):
    random = np.random.default_rng(0)
    centres = random.random((3, 11))[random.integers(0, 3, 900)]
    rows = (centres + 1e-7 * random.random((900, 11))) * unit
    rows[::200] *= outlier
    for points, queries in ((rows[:700], rows[700:]), (rows[1:200], rows[::100])):
        distances, _ = Scan(points).query(queries, np.arange(1, 6))
        assert np.allclose(distances, np.sort(cdist(queries, points))[:, :5], rtol=1e-12, atol=0)


def test_a_scan_answers_after_pickling():
    points = np.random.default_rng(0).random((40, 9))
    found = pickle.loads(pickle.dumps(Scan(points))).query(points, np.arange(1, 41))[1]
    assert np.array_equal(found, cdist(points, points).argsort())


def test_a_large_map_is_applied_with_the_very_sums_of_a_small_one():
    random = np.random.default_rng(0)
    X, L = random.random((9_001, 53)), random.normal(size=(45, 53))
    by_parts = np.vstack([apply_map(part, L) for part in np.array_split(X, 9)])
    assert np.array_equal(apply_map(X, L), by_parts)
