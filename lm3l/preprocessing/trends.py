"""Tests of whether the class follows a column, which count a firm's rows as one case."""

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
    def of(cls, correlation: float, spare_rows: float) -> "Trend":
        if spare_rows < 1:
            return cls(correlation)
        t = abs(correlation) * np.sqrt(spare_rows / max(1 - correlation**2, 1e-12))
        return cls(correlation, float(2 * scipy.special.stdtr(spare_rows, -t)))

    def direction(self, level: float) -> int:
        """Give its sign, or 0 unless it is clear at this level of significance."""
        is_clear = self.p_value <= level and abs(self.correlation) >= _WEAKEST_TREND
        return int(np.sign(self.correlation)) if is_clear else 0


def midranks(values: Floats | Integers) -> Floats:
    """Rank values from 0 to 1. Ties share their middle, and gaps stay gaps."""
    known = ~np.isnan(values)
    _, indices, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), np.nan)
    ranks[known] = ((np.cumsum(sizes) - sizes / 2) / known.sum())[indices]
    return ranks


def design_effect(scores: Floats, units: Integers | None) -> float:
    """Say how many rows are worth one independent case, given each row's part in a statistic."""
    if units is None or not scores.any():
        return 1.0
    return max(1.0, float(np.square(np.bincount(units, scores)).sum() / (scores @ scores)))


def trend_alone(ranks: Floats, classes: Integers, units: Integers | None) -> Trend:
    """Take Spearman's correlation, for a column with no gaps."""
    if np.ptp(classes) == 0:
        return Trend()
    x, y = ranks - ranks.mean(), midranks(classes) - 0.5
    effect = design_effect(x * (y - x * (x @ y) / (x @ x)), units)
    return Trend.of(float(x @ y / np.sqrt((x @ x) * (y @ y))), len(ranks) / effect - 2)


def trends_with_others_equal(
    ranks: list[Floats], grades: Floats, units: Integers | None
) -> list[tuple[Trend, Floats]]:
    """Fit a line for each column's partial trend, and the grades less the others' effects."""
    spare_rows = len(grades) - len(ranks) - 1
    if spare_rows < len(ranks) or not ranks:
        return [(Trend(), grades)] * len(ranks)
    centred = np.nan_to_num(np.stack(ranks) - 0.5)
    inverse = np.linalg.pinv(centred @ centred.T, hermitian=True, rcond=1e-10)
    effects = inverse @ (centred @ grades)
    rest = grades - grades.mean() - effects @ centred
    partial = effects / np.sqrt(effects**2 + np.diag(inverse) * (rest @ rest) + 1e-20)
    shrunk = [design_effect(column * rest, units) for column in centred]
    return [
        (Trend.of(float(correlation), spare_rows / by), rest + effect * column)
        for correlation, effect, column, by in zip(partial, effects, centred, shrunk, strict=True)
    ]


def groups_along(ranks: Floats) -> Integers:
    """Group the rows by value if there are few, and else in stretches of about equal size."""
    wanted = int(np.clip(len(ranks) // 8, 2, _GROUPS))
    groups = np.unique(ranks, return_inverse=True)[1]
    if groups.max() < wanted:
        return groups
    stretches = np.unique((ranks * wanted).astype(int), return_inverse=True)[1]
    return stretches if stretches.any() else np.minimum(groups, 1)


def group_means(groups: Integers, grades: Floats) -> Floats:
    return np.asarray(np.bincount(groups, grades) / np.bincount(groups))


def _noise(groups: Integers, grades: Floats, units: Integers | None) -> float:
    """Estimate the variance about the group means, widened where a group holds a firm's rows."""
    rest = grades - group_means(groups, grades)[groups]
    n_groups = groups.max() + 1
    cells = None if units is None else units * n_groups + groups
    return float(rest @ rest / max(len(groups) - n_groups, 1) * design_effect(rest, cells))


def bends(groups: Integers, grades: Floats, units: Integers | None) -> bool:
    """Whether the group means stray from every monotone curve by more than chance."""
    sizes, means = np.bincount(groups), group_means(groups, grades)
    if len(sizes) < 3:
        return False
    curves = (
        scipy.optimize.isotonic_regression(means, weights=sizes, increasing=rising).x
        for rising in (True, False)
    )
    misfit = min(float(sizes @ (means - curve) ** 2) for curve in curves)
    if misfit <= _BEND_SHARE * (sizes @ (means - grades.mean()) ** 2):
        return False
    noise = _noise(groups, grades, units)
    return bool(misfit > noise * scipy.special.chdtri(len(sizes) - 1, SIGNIFICANCE))


def groups_differ(groups: Integers, grades: Floats, units: Integers | None) -> bool:
    """Whether the group means differ by more than chance, by an analysis of variance."""
    sizes, means = np.bincount(groups), group_means(groups, grades)
    between, within = len(sizes) - 1, len(groups) - len(sizes)
    if between < 1 or within < 1:
        return False
    explained = sizes @ (means - grades.mean()) ** 2 / between
    noise = _noise(groups, grades, units)
    return bool(scipy.special.fdtrc(between, within, explained / max(noise, 1e-20)) < SIGNIFICANCE)
