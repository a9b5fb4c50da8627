"""Turning the precedents' support into probabilities, tuned by leave-one-out."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.classifiers.curves import logarithm, logistic
from lm3l.classifiers.logit import least_loss, log_loss, thresholds_passed
from lm3l.classifiers.support import Support
from lm3l.core.progress import stage

BANDWIDTHS = np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2])
FREE_WEIGHTS = (0.0, 0.5, 2.0, 8.0)
FLOOR = 1e-3
# A weak pull toward P = A / (A + B), which settles tables too small or too clean to say.
_PRIOR = 0.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """P(y > c) = σ(slope · log(A / B) + intercepts[c])."""

    bandwidth: float
    free_weight: float
    slope: float
    intercepts: Floats

    def exceedance(self, support: Support, queries: Floats) -> Floats:
        sums = support.by_class(queries, np.array([self.bandwidth]), self.free_weight)
        log_odds = self.slope * _log_ratios(*sums[:, 0]) + self.intercepts
        return np.minimum.accumulate(logistic(log_odds), axis=1)


def calibrate(
    support: Support, points: Floats, ranks: Integers, has_free: bool, reach: float = 1
) -> Calibration:
    """The calibration that best predicts each of these training rows from all the others.

    `reach` stretches the bandwidths that are tried.
    """
    bandwidths = reach * BANDWIDTHS
    free_weights = FREE_WEIGHTS if has_free else FREE_WEIGHTS[:1]
    trials = []
    for done, free_weight in enumerate(free_weights):
        start, end = done / len(free_weights), (done + 1) / len(free_weights)
        with stage(start, end):
            sums = support.by_class(points, bandwidths, free_weight)
        sums[:, :, np.arange(len(ranks)), ranks] -= 1  # A row's weight on itself.
        passed = thresholds_passed(ranks, sums.shape[-1])
        for band, bandwidth in enumerate(bandwidths.tolist()):
            with stage(end, end):
                loss, fitted = _fit_line(_log_ratios(*sums[:, band]), passed)
            trials.append((loss, Calibration(bandwidth, free_weight, float(fitted[0]), fitted[1:])))
    return min(trials, key=lambda trial: trial[0])[1]


def _log_ratios(at_least: Floats, at_most: Floats) -> Floats:
    """log(A / B) for each threshold, from the sums by class."""
    above = at_least[:, :0:-1].cumsum(axis=1)[:, ::-1]
    below = at_most[:, :-1].cumsum(axis=1)
    return logarithm((above + FLOOR) / (below + FLOOR))


def _fit_line(log_ratios: Floats, passed: Flags) -> tuple[float, Floats]:
    """The least loss, and the slope followed by the intercepts."""
    plain = np.append(1.0, np.zeros(passed.shape[1]))

    def objective(line: Floats) -> tuple[float, Floats]:
        loss, slopes = log_loss(line[0] * log_ratios + line[1:], passed)
        gradient = np.append((slopes * log_ratios).sum(), slopes.sum(axis=0))
        away = line - plain
        return loss + _PRIOR * away @ away, gradient + 2 * _PRIOR * away

    return least_loss(objective, plain, non_negative=plain > 0)
