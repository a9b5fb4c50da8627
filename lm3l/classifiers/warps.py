"""Learning how much each stretch of each feature moves the class, by a cumulative logit.

The model is P(y > c) = σ(the sum of the warps + an intercept for c).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit, logit

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.threads import one_blas_thread
from lm3l.classifiers.curves import Curve
from lm3l.core.progress import report


def thresholds_passed(ranks: Integers, n_classes: int) -> Flags:
    """Whether y > c, with one column for each threshold c."""
    return ranks[:, None] > np.arange(n_classes - 1)


def log_loss(
    log_odds: Floats, passed: Flags, weights: Floats | float = 1.0
) -> tuple[float, Floats]:
    """The loss summed over rows and thresholds, and its slope in each of the log odds."""
    against = np.where(passed, -log_odds, log_odds)
    losses = against.clip(min=0) + np.log1p(np.exp(-np.abs(against)))  # Quicker than logaddexp.
    return float((weights * losses).sum()), weights * (expit(log_odds) - passed)


RAMPS = 6
RIDGE = 0.02
SMOOTHING = 0.3


@dataclass(frozen=True, eq=False)
class Ramps:
    """Each column cut at its quantiles. Every ramp of a monotone feature rises the better way."""

    knots: list[Floats]
    feature: Integers  # By ramp, as are the next two.
    signs: Integers
    is_monotone: Flags
    centred: Floats  # By row and ramp. Centred, they converge in fewer steps.

    @classmethod
    def of(cls, rows: Floats, directions: Integers, pieces: int) -> "Ramps":
        knots = [np.unique(np.quantile(column, np.linspace(0, 1, pieces + 1))) for column in rows.T]
        feature = np.repeat(np.arange(len(knots)), [len(points) - 1 for points in knots])
        starts = np.concatenate([points[:-1] for points in knots])
        ends = np.concatenate([points[1:] for points in knots])
        signs = np.where(directions == 0, 1, directions)[feature]
        ramps = (np.clip(rows[:, feature], starts, ends) - starts) / (ends - starts) * signs
        return cls(knots, feature, signs, directions[feature] != 0, ramps - ramps.mean(axis=0))

    def curves(self, weights: Floats) -> list[Curve]:
        rises = self.signs * weights
        heights = (
            np.append(0, rises[self.feature == at].cumsum()) for at in range(len(self.knots))
        )
        return [Curve(x, y - y.min()) for x, y in zip(self.knots, heights, strict=True)]


_RAMPS_A_FEATURE, _RAMPS_IN_ALL = (4, 24), 900  # A step costs the cube of the ramps.
_SMOOTHING = 0.6
_FIRST_STRENGTH, _PULL_TO_THE_REST, _ON_INTERCEPTS = 0.1, 4.0, 1e-4
_STEPS, _SETTLING_STEPS = 12, 2
_MOST_PIVOTS, _MOST_HALVINGS = 12, 10


def fit_warps(
    rows: Floats,
    ranks: Integers,
    directions: Integers,
    *,
    fine: bool,
    sample_weight: Floats | None = None,
) -> tuple[list[Curve], Floats]:
    """Fit one curve a column, in log odds of a higher class, and the intercepts.

    A curve rises for a direct feature, falls for an inverse one and may do both for a free one.
    `fine` curves have many ramps, and each a penalty set by how much the data ask of it, so they
    follow a sharp rule closely and keep noise nearly flat. The others share a fixed penalty.
    """
    n_graded = sum(len(np.unique(column)) > 2 for column in rows.T)
    pieces = int(np.clip(_RAMPS_IN_ALL // max(n_graded, 1), *_RAMPS_A_FEATURE)) if fine else RAMPS
    ramps = Ramps.of(rows, directions, pieces)
    passed = thresholds_passed(ranks, int(ranks.max()) + 1)
    weights, intercepts = np.zeros(len(ramps.feature)), logit(passed.mean(axis=0))
    counts = 1.0 if sample_weight is None else sample_weight[:, None]
    if len(weights) and len(intercepts):
        with one_blas_thread():
            weights, intercepts = np.split(_fit(ramps, passed, counts, fine), [len(weights)])
    warps = ramps.curves(weights)
    # The fit was on centred ramps.
    return warps, intercepts - sum(
        w(column).mean() for w, column in zip(warps, rows.T, strict=True)
    )


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The penalised log loss, at a point that holds the ramps' weights and then the intercepts."""

    ramps: Floats
    passed: Flags
    counts: Floats | float = 1.0  # Each row's weight, as a column.

    def log_odds(self, point: Floats) -> Floats:
        weights, intercepts = np.split(point, [self.ramps.shape[1]])
        return np.asarray((self.ramps @ weights)[:, None] + intercepts)

    def loss(self, point: Floats, penalty: Floats) -> float:
        misfit = log_loss(self.log_odds(point), self.passed, self.counts)[0]
        return float(misfit + point @ penalty @ point / 2)

    def derivatives(self, point: Floats, penalty: Floats) -> tuple[Floats, Floats]:
        chances = expit(self.log_odds(point))
        slopes, bends = self.counts * (chances - self.passed), self.counts * chances * (1 - chances)
        weighted, across = self.ramps * np.sqrt(bends.sum(axis=1))[:, None], self.ramps.T @ bends
        hessian = np.block(
            [[weighted.T @ weighted, across], [across.T, np.diag(bends.sum(axis=0))]]
        )
        gradient = np.append(slopes.sum(axis=1) @ self.ramps, slopes.sum(axis=0))
        return gradient + penalty @ point, hessian + penalty


def _fit(ramps: Ramps, passed: Flags, counts: Floats | float, adapts: bool) -> Floats:
    """Run Newton's method. If it `adapts`, each step but the last few sets the penalties anew."""
    feature, n_thresholds = ramps.feature, passed.shape[1]
    likelihood = Likelihood(ramps.centred, passed, counts)
    sizes = np.bincount(feature)[feature]
    bends = np.diff(np.eye(len(feature)), axis=0)[feature[1:] == feature[:-1]]
    # Scaled so that a straight line costs the same however many ramps it is cut into.
    roughness = np.diag(sizes) + _SMOOTHING * (bends.T @ bends) * sizes[:, None] ** 2
    strengths = np.full(feature.max() + 1, _FIRST_STRENGTH)
    fixed = 2 * (RIDGE * np.eye(len(feature)) + SMOOTHING * bends.T @ bends)
    point = np.append(np.zeros(len(feature)), logit(passed.mean(axis=0)))
    bounded = np.append(ramps.is_monotone, np.zeros(n_thresholds, bool))
    held = np.zeros(len(point), bool)
    for step in range(_STEPS):
        report(step / _STEPS)
        on_ramps = roughness * strengths[feature, None] if adapts else fixed
        penalty = block_diag(on_ramps, _ON_INTERCEPTS * np.eye(n_thresholds))
        gradient, hessian = likelihood.derivatives(point, penalty)
        goal, held = least_of_quadratic(hessian, hessian @ point - gradient, bounded, held)
        loss = likelihood.loss(point, penalty)
        nearer = (point + (goal - point) / 2**halvings for halvings in range(_MOST_HALVINGS))
        point = next((p for p in nearer if likelihood.loss(p, penalty) <= loss), point)
        if adapts and step < _STEPS - _SETTLING_STEPS:
            # MacKay's rule: the degrees of freedom that a feature uses, over their size.
            spread = cho_solve(cho_factor(hessian), np.eye(len(point)))
            freedom = np.bincount(feature, 1 - (spread * penalty).sum(axis=1)[: len(feature)])
            weights = point[: len(feature)]
            size = np.bincount(feature, weights * (roughness @ weights))
            typical = np.exp(np.average(np.log((size + 1) / (freedom + 1)), weights=freedom + 1e-9))
            strengths = (freedom + _PULL_TO_THE_REST) / (size + _PULL_TO_THE_REST * typical)
    return point


def least_of_quadratic(
    hessian: Floats, pull: Floats, bounded: Flags, held: Flags
) -> tuple[Floats, Flags]:
    """Minimise x·hessian·x / 2 − pull·x with x[bounded] ≥ 0, and flag those of them that are 0.

    `held` is a guess at the latter. scipy's solvers take none, and so are many times slower here.
    """
    for _ in range(_MOST_PIVOTS):
        point = np.zeros(len(pull))
        point[~held] = cho_solve(cho_factor(hessian[np.ix_(~held, ~held)]), pull[~held])
        earlier, held = held, bounded & np.where(held, hessian @ point > pull, point < 0)
        if np.array_equal(held, earlier):
            break
    return np.where(bounded, point.clip(min=0), point), held
