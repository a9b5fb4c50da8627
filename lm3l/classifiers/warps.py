"""Learning how much each stretch of each feature moves the class."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.classifiers.curves import Curve
from lm3l.classifiers.logit import least_loss, log_loss, thresholds_passed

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


def fit_warps(rows: Floats, ranks: Integers, directions: Integers) -> list[Curve]:
    """One curve a column, in log odds of a higher class, with 0 at its lowest point.

    A curve rises for a direct feature, falls for an inverse one and may do both for a free one.
    """
    ramps = Ramps.of(rows, directions, RAMPS)
    has_effect = len(ramps.feature) and ranks.any()
    return ramps.curves(_ramp_weights(ramps, ranks) if has_effect else np.zeros(len(ramps.feature)))


def _ramp_weights(ramps: Ramps, ranks: Integers) -> Floats:
    passed = thresholds_passed(ranks, int(ranks.max()) + 1)
    feature, centred = ramps.feature, ramps.centred
    same_feature = feature[1:] == feature[:-1]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = np.split(parameters, [len(feature)])
        loss, slopes = log_loss((centred @ weights)[:, None] + intercepts, passed)
        bends = np.diff(weights) * same_feature
        penalty = RIDGE * weights @ weights + SMOOTHING * bends @ bends
        pull = 2 * RIDGE * weights - 2 * SMOOTHING * np.diff(bends, prepend=0, append=0)
        return loss + penalty, np.append(slopes.sum(axis=1) @ centred + pull, slopes.sum(axis=0))

    non_negative = np.append(ramps.is_monotone, np.zeros(passed.shape[1], bool))
    return least_loss(objective, np.zeros(len(non_negative)), non_negative)[1][: len(feature)]
