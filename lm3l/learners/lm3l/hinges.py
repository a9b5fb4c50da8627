"""One star's loss, and each neighbour's weight in its gradient."""

from typing import NamedTuple

import numpy as np

from lm3l.learners.lm3l.triplets import Triplets
from lm3l.numerics.arrays import Floats
from lm3l.numerics.compiled import hot_subroutine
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


class Star(NamedTuple):
    """Room for one star, with an entry for each neighbour, padded to whole lanes."""

    distances: Floats  # Squared.
    weights: Floats
    far_weights: Floats
    steps: Floats  # The neighbour's class minus the anchor's.
    copies: Floats


def new_star(triplets: Triplets) -> Star:
    return Star(*aligned_zeros(5, padded(triplets.neighbours.shape[1]) + LANES))


@hot_subroutine
def weigh_neighbours(triplets: Triplets, which: int, star: Star) -> float:
    """From a star's distances, return its loss and fill in its weights.

    A neighbour's weight is the times that it is the near member of an active triplet,
    less the times that it is the far one. Neighbours are sorted by class, so the near
    partners of a far one are one stretch: from the anchor's class up to, but not
    including, its own.
    """
    distances, weights, far_weights, steps, copies = star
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
        store(far_weights, (at,), zero)

    edge = lower - 1
    for turn in range(size - not_higher + lower):
        if turn < lower:
            far = lower - 1 - turn
            edge = far if steps[far] != steps[edge] else edge
            first, last, least, most = edge + 1, not_higher, steps[far], 0.5
        else:
            far = not_higher + turn - lower
            edge = far if turn == lower or steps[far] != steps[edge] else edge
            first, last, least, most = lower, edge, -0.5, steps[far]
        threshold, partners = spread(distances[far] - triplets.margin), zero
        for at in range(first & -LANES, last, LANES):
            step, excess = load(steps, (at,)), load(distances, (at,)) - threshold
            pairs = load(copies, (at,)) * spread(copies[far])
            near = where_above(step, spread(least), where_above(spread(most), step, pairs))
            active = where_above(excess, zero, near)
            store(weights, (at,), load(weights, (at,)) + active)
            partners, hinges = partners + active, hinges + active * excess
        far_weights[far] = total(partners)

    for at in range(0, size, LANES):
        store(weights, (at,), load(weights, (at,)) - load(far_weights, (at,)))
    return float(total(hinges))
