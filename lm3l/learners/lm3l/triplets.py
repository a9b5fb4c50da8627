"""The triplet loss and its gradient, with no list of triplets.

A triplet is an anchor, a near neighbour and a far one, where the near one's class
equals the anchor's or lies between it and the far one's. Neighbours run along the
last axis of every scratch array, padded to whole lanes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lm3l.core.progress import chunks
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import hot_subroutine, kernel
from lm3l.numerics.cores import on_all_cores
from lm3l.numerics.lanes import (
    LANES,
    aligned_zeros,
    load,
    padded,
    spread,
    store,
    total,
    where_above,
)
from lm3l.numerics.linear import apply_map

_OPERATIONS_PER_CHUNK = 200_000_000
_NEIGHBOURS_WORTH_A_THREAD = 100_000


class Triplets(NamedTuple):
    """Everything that the loss depends on, apart from the map."""

    X: Floats
    classes: Floats
    neighbours: Integers  # Of the first rows of X, or of all. Sorted by class.
    anchors: Integers  # The rows that have a triplet at all.
    margin: float


class Scratch(NamedTuple):
    steps: Floats  # Each neighbour's class minus the anchor's. NaN pads, and matches nothing.
    distances: Floats  # Squared.
    weights: Floats
    far_weights: Floats
    differences: Floats
    mapped: Floats
    gradient: Floats


def gather_triplets(
    X: Floats, classes: Integers, neighbours: Integers, margin: float, of: Integers | None = None
) -> Triplets:
    """`neighbours` has one row for each row of X, or for each of the rows `of`."""
    if of is not None and len(of) < len(X):  # Rows that no anchor sees would slow every epoch.
        seen = np.concatenate([of, np.setdiff1d(neighbours, of)])
        place = np.empty(len(X), np.int32)
        place[seen] = np.arange(len(seen))
        X, classes, neighbours = X[seen], classes[seen], place[neighbours]
    ranks = classes.astype(np.float64)
    by_class = np.array(neighbours, np.int32, order="C")
    _sort_by_class(ranks, by_class)
    anchors = np.flatnonzero(_has_triplet(ranks, by_class))
    return Triplets(np.array(X, order="C"), ranks, by_class, anchors, float(margin))


def new_scratch(triplets: Triplets) -> Scratch:
    n_features, width = triplets.X.shape[1], padded(triplets.neighbours.shape[1])
    rows = aligned_zeros(4 + 2 * n_features, width)
    rows[0] = np.nan
    differences, mapped = rows[4 : 4 + n_features], rows[4 + n_features :]
    gradient = np.zeros((n_features, n_features))
    return Scratch(rows[0], rows[1], rows[2], rows[3], differences, mapped, gradient)


def anchors_per_chunk(triplets: Triplets) -> int:
    """Few enough that a request to stop is seen within a fraction of a second."""
    n_features, k = triplets.X.shape[1], triplets.neighbours.shape[1]
    return max(1, _OPERATIONS_PER_CHUNK // (n_features**2 * (2 * k + n_features) + 4 * k**2 + 2000))


def mapped_rows(triplets: Triplets, L: Floats) -> Floats:
    """The rows under L, padded with zeros to whole lanes."""
    tall = np.zeros((padded(len(L)), L.shape[1]))
    tall[: len(L)] = L
    return apply_map(triplets.X, tall)


def triplet_loss(triplets: Triplets, L: Floats) -> float:
    """The paper's equation 1 at the map L."""
    mapped = mapped_rows(triplets, L)
    return sum_over_anchors(
        triplets, lambda _, anchors: _loss(triplets, anchors, mapped, new_scratch(triplets))
    )


def sum_over_anchors(triplets: Triplets, work: Callable[[int, Integers], float]) -> float:
    """Add up `work(half, anchors)`. There are two halves on any machine, so sums round alike."""
    result = 0.0
    for chunk in chunks(len(triplets.anchors), anchors_per_chunk(triplets)):
        anchors = triplets.anchors[chunk]
        middle = len(anchors) // 2
        if middle * triplets.neighbours.shape[1] < _NEIGHBOURS_WORTH_A_THREAD:
            result += work(0, anchors)
        else:
            halves = [(0, anchors[:middle]), (1, anchors[middle:])]
            result += sum(on_all_cores(lambda half: work(*half), halves))
    return result


@kernel
def _sort_by_class(classes: Floats, neighbours: Integers) -> None:
    for row in neighbours:
        for place in range(1, len(row)):
            moving, to = row[place], place
            while to > 0 and classes[row[to - 1]] > classes[moving]:
                row[to] = row[to - 1]
                to -= 1
            row[to] = moving


@kernel
def _has_triplet(classes: Floats, neighbours: Integers) -> np.ndarray:
    found = np.zeros(len(neighbours), np.bool_)
    for anchor in range(len(neighbours)):
        above = below = np.nan  # The last class seen on each side, the anchor's own included.
        for neighbour in neighbours[anchor]:
            seen = classes[neighbour]
            if seen >= classes[anchor]:
                found[anchor] |= abs(seen - above) > 0
                above = seen
            if seen <= classes[anchor]:
                found[anchor] |= abs(seen - below) > 0
                below = seen
    return found


@kernel
def _loss(triplets: Triplets, anchors: Integers, mapped: Floats, scratch: Scratch) -> float:
    loss = 0.0
    for anchor in anchors:
        if not measure_neighbours(triplets, anchor, mapped, scratch):
            return np.inf
        loss += weigh_neighbours(triplets.neighbours.shape[1], triplets.margin, scratch, False)
    return loss


@hot_subroutine
def measure_neighbours(triplets: Triplets, anchor: int, mapped: Floats, scratch: Scratch) -> bool:
    """Fill in one anchor's steps and distances. False if a distance overflows."""
    classes, neighbours = triplets.classes, triplets.neighbours
    steps, distances, finite = scratch.steps, scratch.distances, True
    for place in range(neighbours.shape[1]):
        neighbour, squares = np.uint64(neighbours[anchor, place]), spread(0.0)
        for at in range(0, mapped.shape[1], LANES):
            difference = load(mapped, (anchor, at)) - load(mapped, (neighbour, at))
            squares = squares + difference * difference
        distances[place] = total(squares)
        steps[place] = classes[neighbour] - classes[anchor]
        finite &= distances[place] < np.inf
    return finite


@hot_subroutine
def weigh_neighbours(k: int, margin: float, scratch: Scratch, with_weights: bool) -> float:
    """From one anchor's steps and distances, return its loss and fill in its weights.

    A neighbour's weight is the times that it is the near member of an active triplet,
    less the times that it is the far one. Neighbours are sorted by class, so the near
    partners of a far one are one stretch: from the anchor's class up to, but not
    including, its own.
    """
    steps, distances, weights, far_weights = scratch[:4]
    zero, one, hinges = spread(0.0), spread(1.0), spread(0.0)
    lower = not_higher = 0
    for place in range(k):
        lower += steps[place] < 0
        not_higher += steps[place] <= 0
    for at in range(0, len(steps), LANES):
        store(weights, (at,), zero)
        store(far_weights, (at,), zero)

    edge = lower - 1
    for turn in range(k - not_higher + lower):
        if turn < lower:
            far = lower - 1 - turn
            edge = far if steps[far] != steps[edge] else edge
            first, last, least, most = edge + 1, not_higher, steps[far], 0.5
        else:
            far = not_higher + turn - lower
            edge = far if steps[far] != steps[edge] else edge
            first, last, least, most = lower, edge, -0.5, steps[far]
        threshold, partners = spread(distances[far] - margin), zero
        for at in range(first & -LANES, last, LANES):
            step, excess = load(steps, (at,)), load(distances, (at,)) - threshold
            near = where_above(step, spread(least), where_above(spread(most), step, one))
            active = where_above(excess, zero, near)
            if with_weights:
                store(weights, (at,), load(weights, (at,)) + active)
            partners, hinges = partners + active, hinges + active * excess
        if with_weights:
            far_weights[far] = total(partners)

    for at in range(0, len(steps), LANES):
        store(weights, (at,), load(weights, (at,)) - load(far_weights, (at,)))
    return float(total(hinges))


@hot_subroutine
def anchor_gradient(triplets: Triplets, anchor: int, L: Floats, scratch: Scratch) -> None:
    """Put the gradient of one anchor's loss with respect to L in `scratch.gradient`.

    With the neighbours' weights w, this is 2 Σ_j w_j (L d_j) d_jᵀ.
    """
    X, classes, neighbours, _, margin = triplets
    steps, distances, weights, _, differences, mapped, gradient = scratch
    n_features, width = differences.shape
    zero = spread(0.0)

    for place in range(neighbours.shape[1]):
        neighbour = np.uint64(neighbours[anchor, place])
        steps[place] = classes[neighbour] - classes[anchor]
        for feature in range(n_features):
            differences[feature, place] = X[neighbour, feature]
    for feature in range(n_features):
        centre = spread(X[anchor, feature])
        for at in range(0, width, LANES):
            # Padding is reset to zero, or it would drift with every anchor.
            real = load(steps, (at,)) * load(steps, (at,))
            difference = centre - load(differences, (feature, at))
            store(differences, (feature, at), where_above(real, spread(-1.0), difference))

    # Outputs and features go two at a time, which halves the loads. An odd last one goes twice.
    for at in range(0, width, LANES):
        squares = zero
        for top in range(0, n_features, 2):
            low, on_top, on_low = min(top + 1, n_features - 1), zero, zero
            for feature in range(n_features):
                difference = load(differences, (feature, at))
                on_top = on_top + spread(L[top, feature]) * difference
                on_low = on_low + spread(L[low, feature]) * difference
            store(mapped, (top, at), on_top)
            store(mapped, (low, at), on_low)
            squares = squares + on_top * on_top
            if low != top:
                squares = squares + on_low * on_low
        store(distances, (at,), squares)

    weigh_neighbours(neighbours.shape[1], margin, scratch, True)

    for output in range(n_features):
        for at in range(0, width, LANES):
            store(mapped, (output, at), load(mapped, (output, at)) * load(weights, (at,)))
    for top in range(0, n_features, 2):
        for left in range(0, n_features, 2):
            low, right = min(top + 1, n_features - 1), min(left + 1, n_features - 1)
            a = b = c = d = zero
            for at in range(0, width, LANES):
                on_top, on_low = load(mapped, (top, at)), load(mapped, (low, at))
                on_left, on_right = load(differences, (left, at)), load(differences, (right, at))
                a, b = a + on_top * on_left, b + on_top * on_right
                c, d = c + on_low * on_left, d + on_low * on_right
            gradient[top, left], gradient[top, right] = 2 * total(a), 2 * total(b)
            gradient[low, left], gradient[low, right] = 2 * total(c), 2 * total(d)
