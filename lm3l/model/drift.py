"""How far a later file's values lie from the graded rows'.

The population stability index is the figure that reviewers ask for. The notice on a scored file
rests on exact tests instead, as the index is rough on a few dozen cases.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from lm3l._numerics.arrays import Floats, Integers, Weights, effective_size, repeated_rows
from lm3l.preprocessing.dataset import GradedRows
from lm3l.preprocessing.encoding import Feature

WATCH, ACT = 0.1, 0.25  # The usual reading of the index.
_FALSE_ALARMS = 0.01  # For a whole file.
_DECILES = np.arange(1, 10) / 10
_EMPTY = 0.5  # The rows that an empty band counts as, or its logarithm would be infinite.
GAP_BAND = "(gap)"


@dataclass(frozen=True, eq=False)
class Stability:
    """One column's shares by band, in the graded rows and in the later ones."""

    name: str
    bands: tuple[str, ...]
    graded: Floats
    later: Floats
    psi: float
    by_luck: float  # The index that files of these sizes seldom pass when nothing has moved.
    how: str

    def passes(self, level: float) -> bool:
        return self.psi >= max(level, self.by_luck)


def stability(
    feature: Feature,
    graded: Floats,
    later: Floats,
    weights: Weights,
    independent: tuple[float, float],
    n_columns: int,
) -> Stability:
    """Compare a column on the graded rows' deciles or levels, with gaps as one more band.

    `independent` gives the number of independent cases on each side.
    """
    known = graded[~np.isnan(graded)], later[~np.isnan(later)]
    if feature.levels:
        edges, names = np.arange(len(feature.levels) - 1.0), list(feature.levels)
    else:
        edges = np.unique(np.quantile(known[0], _DECILES, method="lower") if len(known[0]) else [])
        names = _band_names([feature.worded(edge) for edge in edges])

    def sizes(values: Floats, weights: Weights | None) -> Floats:
        bands: Integers = np.where(np.isnan(values), len(names), edges.searchsorted(values))
        return np.bincount(bands, weights, len(names) + 1).astype(float)

    both = np.array([sizes(graded, None), sizes(later, weights / weights.mean())])
    is_used = both.any(axis=0)
    both = both[:, is_used]
    before, after = np.where(both > 0, both, _EMPTY) / both.sum(axis=1, keepdims=True)
    terms = (after - before) * np.log(after / before)
    # With nothing moved, the index is about a chi-square times the sum of the sizes' inverses.
    limit = scipy.special.chdtri(max(len(terms) - 1, 1), _FALSE_ALARMS / n_columns)
    bands = tuple(np.array([*names, GAP_BAND], object)[is_used])
    rose = int((terms * (after > before)).argmax())
    if bands[-1] == GAP_BAND and 2 * terms[-1] > terms.sum():
        how = "more gaps" if after[-1] > before[-1] else "fewer gaps"
    elif feature.is_category or min(map(len, known)) == 0:
        how = f"more {bands[rose]}"
    else:
        how = how_moved(*known)
    shares = both / both.sum(axis=1, keepdims=True)
    by_luck = float(limit * sum(1 / size for size in independent))
    return Stability(feature.name, bands, shares[0], shares[1], float(terms.sum()), by_luck, how)


def _band_names(edges: list[str]) -> list[str]:
    return [*(f"up to {edge}" for edge in edges), f"over {edges[-1]}" if edges else "any"]


_FEWEST_CASES = 20
_LEAST_SHIFT = 0.15  # In a large file any shift is certain, and most do not matter.
_FALSE_NOTICES = 0.001  # For the whole file.


@dataclass(frozen=True)
class Drift:
    feature: Feature
    how: str
    shift: float  # The share of the rows that would have to move.


def drifts(dataset: GradedRows, cases: Floats, weights: Weights | None = None) -> list[Drift]:
    """Find the features on which the cases clearly differ from the graded rows, largest first."""
    if weights is not None:  # As many rows as the weights are worth in evidence.
        size = int(effective_size(weights))
        cases = cases[repeated_rows(weights, size)] if size else cases[:0]
    if len(cases) < _FEWEST_CASES:
        return []
    found = []
    columns = dataset.values[dataset.by_weight].T
    for feature, graded, new in zip(dataset.features, columns, cases.T, strict=True):
        gaps = [np.isnan(column) for column in (graded, new)]
        known = graded[~gaps[0]], new[~gaps[1]]
        tests = {"more gaps" if gaps[1].mean() > gaps[0].mean() else "fewer gaps": _mix(*gaps)}
        if feature.is_category:
            tests["another mix"] = _mix(*known)
        elif min(map(len, known)) >= _FEWEST_CASES:
            test = scipy.stats.ks_2samp(*known, method="asymp")
            tests[how_moved(*known)] = test.statistic, test.pvalue
        clear = [
            Drift(feature, how, float(shift))
            for how, (shift, chance) in tests.items()
            if shift >= _LEAST_SHIFT and chance < _FALSE_NOTICES / (2 * len(dataset.features))
        ]
        found += sorted(clear, key=lambda drift: drift.shift)[-1:]
    return sorted(found, key=lambda drift: -drift.shift)


def how_moved(graded: Floats, new: Floats) -> str:
    """Say which way a feature has moved, from how its lower and upper halves each have."""
    ranks = np.sort(graded).searchsorted(new) + np.sort(graded).searchsorted(new, "right")
    low, high = np.quantile(ranks / (2 * len(graded)), [0.2, 0.8]) - [0.2, 0.8]
    if low * high < 0 and min(abs(low), abs(high)) > max(abs(low), abs(high)) / 3:
        return "more spread" if high > 0 else "less spread"
    return "higher" if ranks.mean() > len(graded) else "lower"


def _mix(graded: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """Measure how far two mixes of levels are apart, and the chance of that by luck.

    Each level gets an exact test, as a chi-square would take three rows of a rare one for proof.
    """
    if min(len(graded), len(new)) < _FEWEST_CASES:
        return 0.0, 1.0
    levels = np.unique(np.append(graded, new), return_inverse=True)[1]
    both = np.bincount(levels)
    own = np.bincount(levels[len(graded) :], minlength=len(both))
    shift = np.abs((both - own) / len(graded) - own / len(new)).sum() / 2
    law = scipy.stats.hypergeom(len(levels), both, len(new))
    return shift, 2 * len(both) * np.minimum(law.cdf(own), law.sf(own - 1)).min()
