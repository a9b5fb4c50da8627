"""Intervals from redrawing rows, or whole groups where rows belong together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from lm3l._numerics.arrays import Floats, Integers

CONFIDENCE = 0.95
FEWEST_UNITS = 10
_DRAWS, _MOST_UNITS = 400, 5_000


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def resampled_sums(
    columns: Sequence[Floats | Integers], units: Integers, parts: Integers
) -> Floats:
    """By column, draw and part. Draw 0 is the table itself; each other redraws its units."""
    random = np.random.default_rng(0)
    units = np.unique(units, return_inverse=True)[1]
    # Units that are bundled at random are still independent, and fewer to draw.
    bundles = (random.permutation(units.max() + 1) % _MOST_UNITS)[units]
    size = bundles.max() + 1
    weights = np.vstack([np.ones(size), random.multinomial(size, np.full(size, 1 / size), _DRAWS)])
    shape = size, parts.max() + 1
    totals = (
        scipy.sparse.csr_array((column, (bundles, parts)), shape, float) for column in columns
    )
    return np.array([weights @ total for total in totals])


def interval_of(draws: Floats) -> Interval:
    """From a figure in each draw, where draw 0 is the table itself."""
    redrawn = draws[1:][np.isfinite(draws[1:])]
    shares = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    ends = np.quantile(redrawn, shares).tolist() if len(redrawn) else (np.nan, np.nan)
    return Interval(float(draws[0]), *ends)


def units_in(parts: Integers, units: Integers) -> Integers:
    return np.asarray(pd.Series(units).groupby(parts).nunique())
