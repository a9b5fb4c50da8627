import numpy as np
import pytest
from scipy.optimize import approx_fprime, nnls

from lm3l import PrecedentClassifier
from lm3l.classifiers.curves import Curve
from lm3l.classifiers.warps import Likelihood, fit_warps, least_of_quadratic


@pytest.mark.parametrize("seed", range(10))
def test_the_bounded_step_is_that_of_non_negative_least_squares(seed):
    random = np.random.default_rng(seed)
    A, b, guess = random.normal(size=(40, 12)), random.normal(size=40), random.random(12) < 0.5
    found = least_of_quadratic(A.T @ A, A.T @ b, np.ones(12, bool), guess)[0]
    np.testing.assert_allclose(found, nnls(A, b)[0], atol=1e-9)


def test_the_derivatives_match_finite_differences():
    random = np.random.default_rng(0)
    likelihood = Likelihood(random.normal(size=(30, 4)), random.random((30, 2)) < 0.5)
    point, penalty = random.normal(size=6), np.diag(random.random(6))
    gradient, hessian = likelihood.derivatives(point, penalty)
    slopes = approx_fprime(point, lambda p: likelihood.derivatives(p, penalty)[0], 1e-6)
    np.testing.assert_allclose(
        gradient, approx_fprime(point, likelihood.loss, 1e-7, penalty), atol=1e-4
    )
    np.testing.assert_allclose(hessian, slopes, atol=1e-4)


def test_it_recovers_the_curves_and_the_chances_that_made_the_classes():
    random = np.random.default_rng(0)
    X = random.random((4_000, 4))
    curves = [6 * X[:, 0] ** 3, -3 * X[:, 1], 2 * np.sin(6 * X[:, 2]), np.zeros(len(X))]
    merit = np.sum(curves, axis=0)
    ranks = np.digitize(merit + random.logistic(size=len(X)), [-1, 1])
    warps, intercepts = fit_warps(X, ranks, np.array([1, -1, 0, 1]), fine=True)
    found = [warp(column) for warp, column in zip(warps, X.T, strict=True)]
    assert max(np.std(ours - true) for ours, true in zip(found, curves, strict=True)) < 0.2
    misses = np.sum(found, axis=0)[:, None] + intercepts - (merit[:, None] - [-1, 1])
    assert np.abs(misses.mean(axis=0)).max() < 0.1


def test_the_three_parts_make_the_answer():
    X = np.random.default_rng(0).random((80, 2))
    model = PrecedentClassifier(scorecard=0.25, n_trees=5).fit(X, (3 * X.mean(axis=1)).astype(int))
    parts = model.reasons(X[0]).parts.values()
    assert [share for share, _ in parts] == [0.375, 0.375, 0.25]
    np.testing.assert_allclose(
        sum(s * chances for s, chances in parts), model.predict_proba(X[:1])[0]
    )


def test_a_curve_is_numpys_interpolation():
    random = np.random.default_rng(0)
    for size in (1, 2, 9):
        knots, heights, at = (
            np.sort(random.random(size)),
            random.random(size),
            random.uniform(-1, 2, (20, 3)),
        )
        np.testing.assert_allclose(Curve(knots, heights)(at), np.interp(at, knots, heights))
