"""Learning how much each stretch of each feature moves the class."""

import numpy as np

from lm3l.classifiers.curves import Curve
from lm3l.classifiers.logit import least_loss, log_loss, thresholds_passed
from lm3l.numerics.arrays import Floats, Integers

RAMPS = 6
RIDGE = 0.02
SMOOTHING = 0.3


def fit_warps(rows: Floats, ranks: Integers, directions: Integers) -> list[Curve]:
    """One curve a column, in log odds of a higher class, with 0 at its lowest point.

    A curve is a sum of ramps between quantiles. It rises for a direct feature, falls for
    an inverse one and may do both for a free one.
    """
    knots = [np.unique(np.quantile(column, np.linspace(0, 1, RAMPS + 1))) for column in rows.T]
    feature = np.repeat(np.arange(len(knots)), [len(points) - 1 for points in knots])
    starts = np.concatenate([points[:-1] for points in knots])
    ends = np.concatenate([points[1:] for points in knots])
    signs = np.where(directions == 0, 1, directions)[feature]
    ramps = (np.clip(rows[:, feature], starts, ends) - starts) / (ends - starts) * signs

    rises = np.zeros(len(feature))
    if len(feature) and ranks.any():
        rises = signs * _ramp_weights(ramps, ranks, feature, directions[feature] != 0)
    heights = (np.append(0, rises[feature == column].cumsum()) for column in range(len(knots)))
    return [Curve(x, y - y.min()) for x, y in zip(knots, heights, strict=True)]


def _ramp_weights(
    ramps: Floats, ranks: Integers, feature: Integers, is_monotone: np.ndarray
) -> Floats:
    passed = thresholds_passed(ranks, int(ranks.max()) + 1)
    centred = ramps - ramps.mean(axis=0)  # Centred, the ramps converge in fewer steps.
    same_feature = feature[1:] == feature[:-1]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = np.split(parameters, [len(feature)])
        loss, slopes = log_loss((centred @ weights)[:, None] + intercepts, passed)
        bends = np.diff(weights) * same_feature
        penalty = RIDGE * weights @ weights + SMOOTHING * bends @ bends
        pull = 2 * RIDGE * weights - 2 * SMOOTHING * np.diff(bends, prepend=0, append=0)
        return loss + penalty, np.append(slopes.sum(axis=1) @ centred + pull, slopes.sum(axis=0))

    non_negative = np.append(is_monotone, np.zeros(passed.shape[1], bool))
    return least_loss(objective, np.zeros(len(non_negative)), non_negative)[1][: len(feature)]
