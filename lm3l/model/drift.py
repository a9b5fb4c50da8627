"""The features on which a file of new cases differs clearly from the graded rows."""

from dataclasses import dataclass

import numpy as np
import scipy

from lm3l._numerics.arrays import Floats
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.features import Feature

_FEWEST_CASES = 20
_LEAST_SHIFT = 0.15  # In a large file any shift is certain, and most do not matter.
_FALSE_ALARMS = 0.001  # For the whole file.


@dataclass(frozen=True)
class Drift:
    feature: Feature
    how: str
    shift: float  # The share of the rows that would have to move.


def drifts(dataset: Dataset, cases: Floats) -> list[Drift]:
    """The largest first."""
    if len(cases) < _FEWEST_CASES:
        return []
    found = []
    for feature, graded, new in zip(dataset.features, dataset.values.T, cases.T, strict=True):
        gaps = [np.isnan(column) for column in (graded, new)]
        known = graded[~gaps[0]], new[~gaps[1]]
        tests = {"more gaps" if gaps[1].mean() > gaps[0].mean() else "fewer gaps": _mix(*gaps)}
        if feature.is_category:
            tests["another mix"] = _mix(*known)
        elif min(map(len, known)) >= _FEWEST_CASES:
            test = scipy.stats.ks_2samp(*known, method="asymp")
            tests["higher" if test.statistic_sign > 0 else "lower"] = test.statistic, test.pvalue
        clear = [
            Drift(feature, how, float(shift))
            for how, (shift, chance) in tests.items()
            if shift >= _LEAST_SHIFT and chance < _FALSE_ALARMS / (2 * len(dataset.features))
        ]
        found += sorted(clear, key=lambda drift: drift.shift)[-1:]
    return sorted(found, key=lambda drift: -drift.shift)


def _mix(graded: np.ndarray, new: np.ndarray) -> tuple[float, float]:
    """How far two mixes of levels are apart, and the chance of that by luck."""
    if min(len(graded), len(new)) < _FEWEST_CASES:
        return 0.0, 1.0
    levels = np.unique(np.append(graded, new), return_inverse=True)[1]
    counts = np.array(
        [np.bincount(p, minlength=levels.max() + 1) for p in np.split(levels, [len(graded)])]
    )
    shift = np.abs(counts[0] / len(graded) - counts[1] / len(new)).sum() / 2
    # The test would take two or three rows of a rare level for proof.
    is_rare = counts.sum(axis=0) * min(len(graded), len(new)) < 5 * len(levels)
    pooled = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])
    return shift, scipy.stats.chi2_contingency(pooled[:, pooled.any(axis=0)]).pvalue
