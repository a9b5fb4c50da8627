"""How strongly the training rows argue for a high class and for a low one, as probabilities.

A row argues that a query's class is at least its own, with a weight that fades with how
far the query falls short of it; and at most its own, fading with how far the query
exceeds it. Every step is a monotone floating-point operation in a fixed order.
"""

import math
from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers, distinct_rows
from lm3l._numerics.compiled import kernel, subroutine
from lm3l.classifiers.curves import logarithm, logistic
from lm3l.classifiers.warps import least_of_quadratic, log_loss, thresholds_passed
from lm3l.core.progress import chunks

_TILE = 64
_SQUARINGS = 16
_POWER = 2.0**_SQUARINGS
_FADED, _FAINTEST = 600.0, 1e-130  # Further out the weights would be subnormal, which is slow.
_OPERATIONS_PER_CHUNK = 300_000_000


class Support:
    """The training rows, laid out to sum their weights. Columns from `n_ordered` on are free."""

    def __init__(self, points: Floats, ranks: Integers, n_ordered: int) -> None:
        self._n_ordered = n_ordered
        merged, merged_of = distinct_rows(np.column_stack([ranks, points]))
        classes = merged[:, 0].astype(np.int64)
        # Each class fills whole tiles. A place left empty stands for no rows.
        sizes = np.bincount(classes)
        self._first_tile = np.append(0, np.cumsum(-(-sizes // _TILE)))
        within_class = np.arange(len(merged)) - (sizes.cumsum() - sizes)[classes]
        tile, place = np.divmod(self._first_tile[classes] * _TILE + within_class, _TILE)
        self._tiles = np.zeros((self._first_tile[-1], points.shape[1], _TILE))
        self._tiles[tile, :, place] = merged[:, 1:]
        self._counts = np.zeros((self._first_tile[-1], _TILE))
        self._counts[tile, place] = np.bincount(merged_of)

    def by_class(
        self, queries: Floats, bandwidth: float, free_weight: float, halvings: int = 0
    ) -> Floats:
        """Sum the weights, by [at least or at most, halving of the bandwidth, query, class]."""
        sums = np.empty((2, halvings + 1, len(queries), len(self._first_tile) - 1))
        queries = np.ascontiguousarray(queries)
        cost = self._counts.size * (queries.shape[1] + _SQUARINGS + halvings)
        table = self._tiles, self._counts, self._first_tile, self._n_ordered
        for span in chunks(len(queries), max(1, _OPERATIONS_PER_CHUNK // cost)):
            _sum_weights(*table, queries, span.start, span.stop, 1 / bandwidth, free_weight, sums)
        return sums


def each_weight(
    points: Floats, n_ordered: int, query: Floats, bandwidth: float, free_weight: float
) -> Floats:
    """The terms of `Support.by_class` for one query, indexed by [at least or at most, row]."""
    ordered, free = np.split(points - query, [n_ordered], axis=1)
    gaps = np.linalg.norm([ordered.clip(min=0), ordered.clip(max=0)], axis=2)
    weights: Floats = np.exp(-(gaps + free_weight * np.linalg.norm(free, axis=1)) / bandwidth)
    return weights


@subroutine
def _fade(distance: float) -> float:
    """exp(-distance), as (1 - distance / N) ** N: it cannot rise, and it vectorises."""
    value = 1.0 - min(distance, _FADED) * (1 / _POWER)
    for _ in range(_SQUARINGS):
        value *= value
    return value


@kernel
def _sum_weights(
    tiles: Floats,
    counts: Floats,
    first_tile: Integers,
    n_ordered: int,
    queries: Floats,
    start: int,
    stop: int,
    rate: float,
    free_weight: float,
    sums: Floats,
) -> None:
    short, over, apart = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    at_least, at_most = np.empty((sums.shape[1], _TILE)), np.empty((sums.shape[1], _TILE))
    width = tiles.shape[2]  # Were it a constant, the loops would be unrolled, not vectorised.
    for rank in range(len(first_tile) - 1):
        for query in range(start, stop):
            at_least[:] = 0.0
            at_most[:] = 0.0
            for tile in range(first_tile[rank], first_tile[rank + 1]):
                for place in range(width):
                    short[place] = over[place] = apart[place] = 0.0
                for column in range(n_ordered):
                    value = queries[query, column]
                    for place in range(width):
                        gap = tiles[tile, column, place] - value
                        short[place] += gap * gap if gap > 0 else 0.0
                        over[place] += gap * gap if gap < 0 else 0.0
                for column in range(n_ordered, tiles.shape[1]):
                    value = queries[query, column]
                    for place in range(width):
                        gap = tiles[tile, column, place] - value
                        apart[place] += gap * gap
                for place in range(width):
                    sideways = free_weight * math.sqrt(apart[place])
                    short[place] = _fade((math.sqrt(short[place]) + sideways) * rate)
                    over[place] = _fade((math.sqrt(over[place]) + sideways) * rate)
                for band in range(sums.shape[1]):
                    for place in range(width):
                        at_least[band, place] += counts[tile, place] * short[place]
                        at_most[band, place] += counts[tile, place] * over[place]
                        # Half the bandwidth gives the square of the weight.
                        short[place] = max(short[place], _FAINTEST) ** 2
                        over[place] = max(over[place], _FAINTEST) ** 2
            for band in range(sums.shape[1]):
                low = high = 0.0
                for place in range(width):
                    low, high = low + at_least[band, place], high + at_most[band, place]
                sums[0, band, query, rank], sums[1, band, query, rank] = low, high


BANDWIDTHS = np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2])
FREE_WEIGHTS = (0.0, 0.5, 2.0, 8.0)
FLOOR = 1e-3
# A weak pull toward P = A / (A + B), which settles tables too small or too clean to say.
_PRIOR = 0.5
_MOST_STEPS, _SETTLED = 50, 1e-10


@dataclass(frozen=True, eq=False)
class Calibration:
    """P(y > c) = σ(slope · log(A / B) + intercepts[c])."""

    bandwidth: float
    free_weight: float
    slope: float
    intercepts: Floats

    def exceedance(self, support: Support, queries: Floats) -> Floats:
        sums = support.by_class(queries, float(self.bandwidth), float(self.free_weight))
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
    for free_weight in free_weights:
        sums = support.by_class(points, bandwidths[-1], free_weight, len(bandwidths) - 1)[:, ::-1]
        sums[:, :, np.arange(len(ranks)), ranks] -= 1  # A row's weight on itself.
        passed = thresholds_passed(ranks, sums.shape[-1])
        for band, bandwidth in enumerate(bandwidths.tolist()):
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
    is_slope, held = plain > 0, plain < 0  # The slope cannot be negative.

    def loss_at(line: Floats) -> tuple[float, Floats]:
        loss, slopes = log_loss(line[0] * log_ratios + line[1:], passed)
        return loss + _PRIOR * float(np.square(line - plain).sum()), slopes

    line, (loss, slopes) = plain, loss_at(plain)
    for _ in range(_MOST_STEPS):  # Newton's method.
        bends = (slopes + passed) * (1 - slopes - passed)
        hessian = np.diag(np.append((bends * log_ratios**2).sum(), bends.sum(axis=0)) + 2 * _PRIOR)
        hessian[0, 1:] = hessian[1:, 0] = (bends * log_ratios).sum(axis=0)
        gradient = np.append((slopes * log_ratios).sum(), slopes.sum(axis=0))
        gradient += 2 * _PRIOR * (line - plain)
        goal, held = least_of_quadratic(hessian, hessian @ line - gradient, is_slope, held)
        if gradient @ (line - goal) < _SETTLED * loss:
            break
        while (trial := loss_at(goal))[0] > loss and not np.allclose(goal, line):
            goal = (line + goal) / 2
        line, (loss, slopes) = goal, trial
    return loss, line
