"""One star's loss, and each neighbour's weight in its gradient."""

from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l._numerics.compiled import hot_subroutine
from lm3l._numerics.lanes import (
    LANES,
    aligned_zeros,
    load,
    padded,
    spread,
    store,
    total,
    where_above,
)
from lm3l.learners.lm3l.triplets import Triplets


class Star(NamedTuple):
    """Room for one star, with an entry for each neighbour, padded to whole lanes."""

    distances: Floats  # Squared.
    weights: Floats
    steps: Floats  # The neighbour's class minus the anchor's.
    copies: Floats
    partners: Floats  # In eight parts: the times that it is the far member of an active triplet.


def new_star(triplets: Triplets) -> Star:
    width = padded(triplets.neighbours.shape[1]) + LANES
    rows = aligned_zeros(4 + LANES, width)
    return Star(rows[0], rows[1], rows[2], rows[3], rows[4:].reshape(width, LANES))


@hot_subroutine
def weigh_neighbours(triplets: Triplets, which: int, star: Star, with_weights: bool) -> float:
    """From a star's distances, return its loss and fill in its weights.

    A neighbour's weight is the times that it is the near member of an active triplet,
    less the times that it is the far one. Neighbours are sorted by class, so the near
    partners of a far one are one stretch: from the anchor's class up to, but not
    including, its own.
    """
    distances, weights, steps, copies, partners = star
    size, own = triplets.sizes[which], triplets.classes[triplets.centres[which]]
    zero, hinges = spread(0.0), spread(0.0)
    lower = not_higher = 0
    for place in range(size):
        step = triplets.classes[np.uint64(triplets.neighbours[which, place])] - own
        steps[place], copies[place] = step, triplets.copies[which, place]
        lower, not_higher = lower + (step < 0), not_higher + (step <= 0)
    store(copies, (size,), zero)
    store(distances, (size,), zero)
    for at in range(0, size, LANES):
        store(weights, (at,), zero)

    start = 0
    while start < size:
        step, stop = steps[start], start + 1
        while stop < size and steps[stop] == step:
            stop += 1
        first, last = (stop, not_higher) if step < 0 else (lower, start)
        least, most = (step, 0.5) if step < 0 else (-0.5, step)
        for far in range(start, stop if with_weights else start):
            store(partners, (far, 0), zero)
        for at in range(first & -LANES, last if first < last else 0, LANES):
            classes, reached = load(steps, (at,)), load(distances, (at,))
            near = where_above(spread(most), classes, load(copies, (at,)))
            near, times, excesses = where_above(classes, spread(least), near), zero, zero
            for far in range(np.uint64(start), np.uint64(stop)):
                excess = reached - spread(distances[far] - triplets.margin)
                active = where_above(excess, zero, near * spread(copies[far]))
                times, excesses = times + active, excesses + active * excess
                if with_weights:
                    store(partners, (far, 0), load(partners, (far, 0)) + active)
            store(weights, (at,), load(weights, (at,)) + times)
            hinges = hinges + excesses
        start = stop

    for far in range(size if with_weights else 0):
        if steps[far] != 0:
            weights[far] -= total(load(partners, (far, 0)))
    return float(total(hinges))
