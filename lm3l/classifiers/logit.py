"""The cumulative logit: P(y > c) = σ(score + an intercept for c)."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from lm3l.core.progress import report
from lm3l.numerics.arrays import Flags, Floats, Integers

_MOST_EVALUATIONS = 1000


def thresholds_passed(ranks: Integers, n_classes: int) -> Flags:
    """Whether y > c, with one column for each threshold c."""
    return ranks[:, None] > np.arange(n_classes - 1)


def log_loss(log_odds: Floats, passed: Flags) -> tuple[float, Floats]:
    """The loss summed over rows and thresholds, and its slope in each of the log odds."""
    losses = np.logaddexp(0, np.where(passed, -log_odds, log_odds))
    return float(losses.sum()), expit(log_odds) - passed


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, non_negative: Flags
) -> tuple[float, Floats]:
    """The least value of a convex `objective`, which also gives its gradient, and where it is."""
    evaluations = 0

    def watched(parameters: Floats) -> tuple[float, Floats]:
        nonlocal evaluations
        evaluations += 1
        report(evaluations / (evaluations + 100))
        return objective(parameters)

    lowest = np.where(non_negative, 0, -np.inf)
    options = {"maxfun": _MOST_EVALUATIONS, "ftol": 1e-10}
    result = minimize(
        watched, start, jac=True, method="L-BFGS-B", bounds=Bounds(lowest), options=options
    )
    return float(result.fun), np.maximum(result.x, lowest)
