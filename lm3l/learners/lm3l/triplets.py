"""The triplets of a table, with no list of them.

A triplet is an anchor, a near neighbour and a far one, where the near one's class equals the
anchor's or lies between it and the far one's. An anchor with its neighbours is a star. Graded
tables repeat themselves, so equal neighbours and equal stars are each held once, with a count.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Flags, Floats, Integers, group_rows
from lm3l._numerics.boxes import order_in_boxes
from lm3l.core.progress import report

_STARS_IN_CACHE = 128


class Triplets(NamedTuple):
    """Everything that the loss depends on, apart from the map."""

    X: Floats  # The rows that some star holds.
    classes: Floats
    centres: Integers  # By star: its anchor's row of X.
    neighbours: Integers  # By star, sorted by class.
    copies: Integers  # How many rows each neighbour stands for.
    sizes: Integers  # By star: how many of those entries are in use.
    repeats: Integers  # By star: how many anchors have it.
    anchors: Integers  # The star of each anchor that has a triplet at all.
    margin: float


def gather_triplets(
    X: Floats, classes: Integers, neighbours: Integers, margin: float, of: Integers | None = None
) -> Triplets:
    """`neighbours` has one row for each row of X, or for each of the rows `of`."""
    rows = np.column_stack([np.arange(len(X)) if of is None else of, neighbours]).astype(np.int32)
    examples, kind_of = _kinds(X, classes, rows)
    stars = kind_of[rows]
    stars[:, 1:].sort(axis=1)
    stars = stars[_has_triplet(classes[examples].astype(np.int32)[stars])]
    report(0.5)
    as_bytes = stars.view(f"V{stars.itemsize * stars.shape[1]}").ravel()
    _, firsts, star_of = np.unique(as_bytes, return_index=True, return_inverse=True)

    # Stars that are alike share rows, so listing them together keeps those rows in the cache.
    order = order_in_boxes(X[examples[stars[firsts, 0]]].T.copy(), _STARS_IN_CACHE)
    anchors, stars = np.argsort(order)[star_of], stars[firsts[order]]
    places, seen = pd.factorize(stars.ravel())
    stars, rows = places.astype(np.int32).reshape(stars.shape), examples[seen]
    report(1.0)
    return Triplets(
        np.ascontiguousarray(X[rows], np.float64),
        classes[rows].astype(np.float64),
        stars[:, 0].copy(),
        *_runs(stars[:, 1:]),
        np.bincount(anchors),
        anchors,
        float(margin),
    )


def _kinds(X: Floats, classes: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """Among `rows`, one of each kind of equal rows, lowest class first; and each row's kind."""
    is_seen = np.zeros(len(X), bool)
    is_seen[rows] = True
    seen = np.flatnonzero(is_seen)
    seen = seen[np.argsort(classes[seen], kind="stable")]
    columns = (column[seen] for column in (*X.T, classes))
    kinds = pd.factorize(group_rows(columns, np.zeros(len(seen), np.int64)))[0]
    examples, kind_of = np.empty(kinds.max() + 1, np.int64), np.empty(len(X), np.int32)
    examples[kinds], kind_of[seen] = seen, kinds
    return examples, kind_of


def _has_triplet(classes: Integers) -> Flags:
    """From each anchor's class, followed by its neighbours' in rising order."""
    own, others = classes[:, :1], classes[:, 1:]
    above, below = (others >= own) & (others < others[:, -1:]), others > others[:, :1]
    return np.asarray((above | (below & (others <= own))).any(axis=1))


def _runs(rows: Integers) -> tuple[Integers, Integers, Integers]:
    """For each row: the value and the length of each run of equal entries, and how many runs."""
    starts = np.ones(rows.shape, bool)
    starts[:, 1:] = rows[:, 1:] != rows[:, :-1]
    sizes = starts.sum(axis=1)
    in_use = np.arange(rows.shape[1]) < sizes[:, None]
    values, lengths = np.zeros(rows.shape, np.int32), np.zeros(rows.shape, np.int32)
    values[in_use], lengths[in_use] = (
        rows[starts],
        np.diff(np.flatnonzero(starts), append=rows.size),
    )
    return values, lengths, sizes
