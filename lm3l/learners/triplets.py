"""The triplet loss and its gradient, with no list of triplets.

A triplet is an anchor, a near neighbour and a far one, where the near one's class
equals the anchor's or lies between it and the far one's. Neighbours run along the
last axis of every scratch array, padded to whole lanes.
"""

from typing import NamedTuple

import numpy as np

from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel, subroutine
from lm3l.numerics.lanes import LANES, load, padded, spread, store, total, where_above
from lm3l.numerics.linear import apply_map
from lm3l.progress import chunks

_OPERATIONS_PER_CHUNK = 200_000_000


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


def gather_triplets(X: Floats, classes: Integers, neighbours: Integers, margin: float) -> Triplets:
    ranks = classes.astype(np.float64)
    by_class = np.array(neighbours, np.int32, order="C")
    _sort_by_class(ranks, by_class)
    anchors = np.flatnonzero(_has_triplet(ranks, by_class))
    return Triplets(np.array(X, order="C"), ranks, by_class, anchors, float(margin))


def new_scratch(triplets: Triplets) -> Scratch:
    n_features, width = triplets.X.shape[1], padded(triplets.neighbours.shape[1])
    return Scratch(
        steps=np.full(width, np.nan),
        distances=np.zeros(width),
        weights=np.zeros(width),
        far_weights=np.zeros(width),
        differences=np.zeros((n_features, width)),
        mapped=np.zeros((n_features, width)),
        gradient=np.zeros((n_features, n_features)),
    )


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
    mapped, scratch = mapped_rows(triplets, L), new_scratch(triplets)
    return sum(
        (
            _loss(triplets, triplets.anchors[chunk], mapped, scratch)
            for chunk in chunks(len(triplets.anchors), anchors_per_chunk(triplets))
        ),
        start=0.0,
    )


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
        loss += weigh_neighbours(triplets.neighbours.shape[1], triplets.margin, scratch)
    return loss


@subroutine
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


@subroutine
def weigh_neighbours(k: int, margin: float, scratch: Scratch) -> float:
    """From one anchor's steps and distances, fill in its weights and return its loss.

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
            store(weights, (at,), load(weights, (at,)) + active)
            partners, hinges = partners + active, hinges + active * excess
        far_weights[far] = total(partners)

    for at in range(0, len(steps), LANES):
        store(weights, (at,), load(weights, (at,)) - load(far_weights, (at,)))
    return float(total(hinges))


@subroutine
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

    for at in range(0, width, LANES):
        squares = zero
        for output in range(n_features):
            value = zero
            for feature in range(n_features):
                value = value + spread(L[output, feature]) * load(differences, (feature, at))
            store(mapped, (output, at), value)
            squares = squares + value * value
        store(distances, (at,), squares)

    weigh_neighbours(neighbours.shape[1], margin, scratch)

    for output in range(n_features):
        for at in range(0, width, LANES):
            store(mapped, (output, at), load(mapped, (output, at)) * load(weights, (at,)))
        for feature in range(n_features):
            products = zero
            for at in range(0, width, LANES):
                products = products + load(mapped, (output, at)) * load(differences, (feature, at))
            gradient[output, feature] = 2 * total(products)
