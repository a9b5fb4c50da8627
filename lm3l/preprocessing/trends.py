"""How the class moves along one column, by itself and with the others held equal."""

from dataclasses import dataclass

import numpy as np
import scipy  # Each subpackage loads when it is first used.

from lm3l._numerics.arrays import Floats, Integers

SIGNIFICANCE = 0.001  # |z| above 3.3.
_WEAKEST_TREND = 0.05
_GROUPS = 10
_BEND_SHARE = 0.25  # Of what the groups explain, the part that no monotone curve can.


@dataclass(frozen=True)
class Trend:
    correlation: float = 0.0
    p_value: float = 1.0

    @classmethod
    def of(cls, correlation: float, spare_rows: int) -> "Trend":
        if spare_rows < 1:
            return cls(correlation)
        t = abs(correlation) * np.sqrt(spare_rows / max(1 - correlation**2, 1e-12))
        return cls(correlation, float(2 * scipy.special.stdtr(spare_rows, -t)))

    @property
    def direction(self) -> int:
        """0 unless the trend is clear."""
        is_clear = self.p_value <= SIGNIFICANCE and abs(self.correlation) >= _WEAKEST_TREND
        return int(np.sign(self.correlation)) if is_clear else 0


def midranks(values: Floats | Integers) -> Floats:
    """From 0 to 1. Ties share their middle, and gaps stay gaps."""
    known = ~np.isnan(values)
    _, places, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    ranks[known] = ((np.cumsum(sizes) - sizes / 2) / known.sum())[places]
    return ranks


def trend_alone(ranks: Floats, classes: Integers) -> Trend:
    """Spearman's correlation, for a column with no gaps."""
    if np.ptp(classes) == 0:
        return Trend()
    return Trend.of(float(np.corrcoef(ranks, midranks(classes))[0, 1]), len(ranks) - 2)


def trends_with_others_equal(ranks: list[Floats], heights: Floats) -> list[tuple[Trend, Floats]]:
    """By a linear fit: each column's partial trend, and the heights less the others' effects."""
    spare_rows = len(heights) - len(ranks) - 1
    if spare_rows < len(ranks) or not ranks:
        return [(Trend(), heights)] * len(ranks)
    centred = np.nan_to_num(np.stack(ranks) - 0.5)
    inverse = np.linalg.pinv(centred @ centred.T, hermitian=True, rcond=1e-10)
    effects = inverse @ (centred @ heights)
    rest = heights - heights.mean() - effects @ centred
    partial = effects / np.sqrt(effects**2 + np.diag(inverse) * (rest @ rest) + 1e-20)
    return [
        (Trend.of(float(correlation), spare_rows), rest + effect * column)
        for correlation, effect, column in zip(partial, effects, centred, strict=True)
    ]


def groups_along(ranks: Floats) -> Integers:
    """Each value if there are few, and else stretches of about equal size."""
    wanted = int(np.clip(len(ranks) // 8, 2, _GROUPS))
    groups = np.unique(ranks, return_inverse=True)[1]
    if groups.max() < wanted:
        return groups
    stretches = np.unique((ranks * wanted).astype(int), return_inverse=True)[1]
    return stretches if stretches.any() else np.minimum(groups, 1)


def mean_heights(groups: Integers, heights: Floats) -> Floats:
    return np.asarray(np.bincount(groups, heights) / np.bincount(groups))


def bends(groups: Integers, heights: Floats) -> bool:
    """Whether the group means stray from every monotone curve by more than chance."""
    sizes, means = np.bincount(groups), mean_heights(groups, heights)
    if len(sizes) < 3:
        return False
    curves = (
        scipy.optimize.isotonic_regression(means, weights=sizes, increasing=rising).x
        for rising in (True, False)
    )
    misfit = min(float(sizes @ (means - curve) ** 2) for curve in curves)
    if misfit <= _BEND_SHARE * (sizes @ (means - heights.mean()) ** 2):
        return False
    noise = np.var(heights - means[groups]) * len(groups) / (len(groups) - len(sizes))
    return bool(misfit > noise * scipy.special.chdtri(len(sizes) - 1, SIGNIFICANCE))


def groups_differ(groups: Integers, heights: Floats) -> bool:
    """Whether the group means differ by more than chance, by an analysis of variance."""
    sizes, means = np.bincount(groups), mean_heights(groups, heights)
    between, within = len(sizes) - 1, len(groups) - len(sizes)
    if between < 1 or within < 1:
        return False
    explained = sizes @ (means - heights.mean()) ** 2 / between
    noise = np.sum((heights - means[groups]) ** 2) / within
    return bool(scipy.special.fdtrc(between, within, explained / max(noise, 1e-20)) < SIGNIFICANCE)
