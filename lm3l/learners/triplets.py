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
    neighbours: Integers
    anchors: Integers  # The rows that have a triplet at all.
    margin: float


class Scratch(NamedTuple):
    steps: Floats  # Each neighbour's class minus the anchor's. NaN pads, and matches nothing.
    distances: Floats  # Squared.
    weights: Floats
    differences: Floats
    mapped: Floats
    gradient: Floats


def gather_triplets(X: Floats, classes: Integers, neighbours: Integers, margin: float) -> Triplets:
    ranks = classes.astype(np.float64)
    anchors = np.flatnonzero(_has_triplet(ranks, neighbours))
    return Triplets(np.array(X, order="C"), ranks, neighbours, anchors, float(margin))


def new_scratch(triplets: Triplets) -> Scratch:
    n_features, width = triplets.X.shape[1], padded(triplets.neighbours.shape[1])
    return Scratch(
        steps=np.full(width, np.nan),
        distances=np.zeros(width),
        weights=np.zeros(width),
        differences=np.zeros((n_features, width)),
        mapped=np.zeros((n_features, width)),
        gradient=np.zeros((n_features, n_features)),
    )


def anchors_per_chunk(triplets: Triplets) -> int:
    """Few enough that a request to stop is seen within a fraction of a second."""
    n_features, k = triplets.X.shape[1], triplets.neighbours.shape[1]
    return max(1, _OPERATIONS_PER_CHUNK // (n_features**2 * (2 * k + n_features) + 4 * k**2 + 2000))


def triplet_loss(triplets: Triplets, L: Floats) -> float:
    """The paper's equation 1 at the map L."""
    tall = np.zeros((padded(len(L)), L.shape[1]))
    tall[: len(L)] = L
    mapped, scratch = apply_map(triplets.X, tall), new_scratch(triplets)
    return sum(
        (
            _loss(triplets, triplets.anchors[chunk], mapped, scratch)
            for chunk in chunks(len(triplets.anchors), anchors_per_chunk(triplets))
        ),
        start=0.0,
    )


@kernel
def _has_triplet(classes: Floats, neighbours: Integers) -> np.ndarray:
    found = np.zeros(len(classes), np.bool_)
    for anchor in range(len(classes)):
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
    _, classes, neighbours, _, margin = triplets
    steps, distances = scratch.steps, scratch.distances
    loss, zero = spread(0.0), spread(0.0)
    for anchor in anchors:
        for place in range(neighbours.shape[1]):
            neighbour = neighbours[anchor, place]
            squares = zero
            for at in range(0, mapped.shape[1], LANES):
                difference = load(mapped, (anchor, at)) - load(mapped, (neighbour, at))
                squares = squares + difference * difference
            distances[place] = total(squares)
            steps[place] = classes[neighbour] - classes[anchor]
            if not distances[place] < np.inf:
                return np.inf
        for far in range(neighbours.shape[1]):
            if steps[far] != 0:
                threshold, hinges = spread(distances[far] - margin), zero
                for at in range(0, len(steps), LANES):
                    excess = load(distances, (at,)) - threshold
                    hinge = where_above(excess, zero, excess)
                    hinges = hinges + _where_near(load(steps, (at,)), steps[far], hinge)
                loss = loss + hinges
    return float(total(loss))


@subroutine
def _where_near(steps: Floats, far_step: float, values: Floats) -> Floats:
    """Keep the lanes whose class makes them a near partner for the far neighbour."""
    towards_far = steps * spread(np.copysign(1.0, far_step))
    on_its_side = where_above(towards_far, spread(-0.5), values)
    kept: Floats = where_above(spread(abs(far_step)), towards_far, on_its_side)
    return kept


@subroutine
def anchor_gradient(triplets: Triplets, anchor: int, L: Floats, scratch: Scratch) -> None:
    """Put the gradient of one anchor's loss with respect to L in `scratch.gradient`.

    With w_j the times that neighbour j is the near member of an active triplet, less
    the times that it is the far one, this is 2 Σ_j w_j (L d_j) d_jᵀ.
    """
    X, classes, neighbours, _, margin = triplets
    steps, distances, weights, differences, mapped, gradient = scratch
    n_features, width = differences.shape
    zero, one = spread(0.0), spread(1.0)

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
        store(weights, (at,), zero)

    for far in range(neighbours.shape[1]):
        if steps[far] != 0:
            threshold, partners = spread(distances[far] - margin), zero
            for at in range(0, width, LANES):
                too_close = where_above(load(distances, (at,)), threshold, one)
                active = _where_near(load(steps, (at,)), steps[far], too_close)
                store(weights, (at,), load(weights, (at,)) + active)
                partners = partners + active
            weights[far] -= total(partners)

    for output in range(n_features):
        for at in range(0, width, LANES):
            store(mapped, (output, at), load(mapped, (output, at)) * load(weights, (at,)))
        for feature in range(n_features):
            products = zero
            for at in range(0, width, LANES):
                products = products + load(mapped, (output, at)) * load(differences, (feature, at))
            gradient[output, feature] = 2 * total(products)
