"""The cumulative logit: P(y > c) = σ(score + an intercept for c)."""

import numpy as np
from scipy.optimize import Bounds
from scipy.special import expit

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.descent import Objective, descend

_MOST_EVALUATIONS = 1000


def thresholds_passed(ranks: Integers, n_classes: int) -> Flags:
    """Whether y > c, with one column for each threshold c."""
    return ranks[:, None] > np.arange(n_classes - 1)


def log_loss(log_odds: Floats, passed: Flags) -> tuple[float, Floats]:
    """The loss summed over rows and thresholds, and its slope in each of the log odds."""
    losses = np.logaddexp(0, np.where(passed, -log_odds, log_odds))
    return float(losses.sum()), expit(log_odds) - passed


def least_loss(objective: Objective, start: Floats, non_negative: Flags) -> tuple[float, Floats]:
    """The least value of a convex `objective`, and where it is."""
    lowest = np.where(non_negative, 0, -np.inf)
    found = descend(objective, start, bounds=Bounds(lowest), maxfun=_MOST_EVALUATIONS, ftol=1e-10)
    return found.loss, np.maximum(found.point, lowest)
