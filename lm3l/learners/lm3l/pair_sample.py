"""The comparable pairs of a table, or a fair sample of them, as differences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lm3l.numerics.arrays import Floats, Integers, group_rows
from lm3l.order.order import Order
from lm3l.order.partners import find_partners


class Differences(NamedTuple):
    """Higher row minus lower row, with one row here for each feature. Repeats are merged."""

    values: NDArray[np.float32]
    pairs: Floats  # How many of the table's pairs each difference stands for.


def sample_differences(
    order: Order, classes: Integers, below: Integers, clashing: bool, most: int
) -> Differences:
    """All the clashing or all the consistent pairs, or `most` of them if there are more.

    `below` counts, for each row, the pairs of that kind in which it is the higher row.
    The rows must be in random order, as a row takes the first partners that follow it.
    """
    X, total = order.points, int(below.sum())
    size = min(total, most)
    if size == 0:
        return Differences(np.empty((X.shape[1], 0), np.float32), np.empty(0))
    # Evenly spaced through all the pairs, so that each is as likely as any other.
    picks = ((np.arange(size) + 0.5) * (total / size)).astype(np.int64)
    higher = np.searchsorted(np.cumsum(below), picks, side="right")
    lower = find_partners(order, classes, higher, clashing)

    spans = np.ptp(X, axis=0)
    values = ((X[higher] - X[lower]) / np.where(spans > 0, spans, 1)).astype(np.float32).T
    groups = group_rows(values, np.zeros(size, np.int64))
    _, kept, repeats = np.unique(groups, return_index=True, return_counts=True)
    return Differences(
        np.ascontiguousarray(values[:, kept]), repeats.astype(np.float64) * (total / size)
    )
