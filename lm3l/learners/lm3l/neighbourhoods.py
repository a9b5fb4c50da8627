"""Each anchor's K nearest rows, found once before learning."""

import numpy as np
from numpy.typing import ArrayLike

from lm3l._numerics.arrays import Floats, Integers, group_rows
from lm3l._numerics.boxes import order_in_boxes
from lm3l._numerics.nearest import TIE_TOLERANCE, PointIndex
from lm3l.core.errors import InputError

_QUERIES_IN_A_BOX = 128


def find_neighbourhoods(
    X: Floats, k: int, shuffle: Integers, of: Integers | None = None
) -> Integers:
    """The k nearest other rows of each row, or of the rows `of`.

    A tie goes to the row earlier in `shuffle`.
    """
    n_rows = len(X)
    anchors = np.arange(n_rows) if of is None else of
    point_of = group_rows(X.T, np.zeros(n_rows, np.int64))
    points = np.empty((point_of.max() + 1, X.shape[1]))
    points[point_of] = X
    sizes = np.bincount(point_of)
    first_member = np.cumsum(sizes) - sizes
    places = np.argsort(point_of[shuffle], kind="stable")  # In the shuffle, point by point.

    # One more than k, because a row is usually among the nearest to its own point.
    wanted, query_of = np.unique(point_of[anchors], return_inverse=True)
    alike = order_in_boxes(points[wanted].T.copy(), _QUERIES_IN_A_BOX)  # They meet the same points.
    wanted, query_of = wanted[alike], np.argsort(alike)[query_of]
    closest = np.empty((len(wanted), k + 1), np.int32)
    for matches in PointIndex(points, sizes).nearest(points[wanted], k + 1):
        match, member = _spell_out(np.minimum(sizes[matches.point], k + 1))
        tied = matches.distance * (1 + TIE_TOLERANCE) >= matches.radius
        tier = 2 * matches.query + tied
        keys = np.sort(tier[match] * n_rows + places[first_member[matches.point[match]] + member])
        queries = np.unique(matches.query)
        starts = np.searchsorted(keys, 2 * queries * n_rows)
        closest[queries] = shuffle[keys[starts[:, None] + np.arange(k + 1)] % n_rows]

    candidates = closest[query_of]
    dropped = candidates == anchors[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return candidates[~dropped].reshape(len(anchors), k)


def checked_neighbourhoods(neighbors: ArrayLike, n_rows: int) -> Integers:
    """A caller's own neighbourhoods. Kernels index with them unchecked, so check here."""
    given = np.asarray(neighbors)
    if given.ndim != 2 or len(given) != n_rows or given.size == 0 or given.dtype.kind not in "iu":
        raise InputError(f"neighbors must be whole row numbers in the shape ({n_rows}, K).")
    if given.min() < 0 or given.max() >= n_rows:
        raise InputError(f"neighbors must hold row numbers from 0 to {n_rows - 1}.")
    with_anchor = np.sort(np.column_stack([np.arange(n_rows), given]), axis=1)
    if (repeats := (with_anchor[:, 1:] == with_anchor[:, :-1]).any(axis=1)).any():
        raise InputError(
            f"Row {repeats.argmax()} of neighbors lists itself, or lists a neighbour twice."
        )
    return np.array(given, np.int32, order="C")


def _spell_out(counts: Integers) -> tuple[Integers, Integers]:
    """All (i, j) with j < counts[i]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
