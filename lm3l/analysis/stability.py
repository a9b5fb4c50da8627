"""The population stability index: how far a later file's values lie from the graded rows'."""

from dataclasses import dataclass

import numpy as np
import scipy

from lm3l._numerics.arrays import Floats, Integers, Weights
from lm3l.model.scoring import how_moved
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
