"""Array types, and exact grouping of rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


def group_rows(columns: Iterable[np.ndarray], within: Integers) -> Integers:
    """Split the groups `within` until each holds only rows equal in all the columns.

    Groups are numbered from 0 with no number skipped, as `within` must be.
    """
    groups = within.astype(np.int64)
    for column in columns:
        if groups.max(initial=-1) + 1 == len(groups):
            break
        codes, values = pd.factorize(column, use_na_sentinel=False)
        groups = pd.factorize(groups * len(values) + codes)[0] if groups.any() else codes
    return groups


def with_gaps(X: Floats, gaps: Flags | None) -> Floats:
    """X with NaN again in the cells that were filled in."""
    return X if gaps is None else np.where(gaps, np.nan, X)


def distinct_rows(X: Floats) -> tuple[Floats, Integers]:
    """The distinct rows of X in sorted order, and each row's place among them."""
    groups = group_rows(X.T, np.zeros(len(X), np.int64))
    points = np.empty((groups.max() + 1, X.shape[1]))
    points[groups] = X
    order = np.lexsort(points.T[::-1])
    return points[order], np.argsort(order)[groups]
