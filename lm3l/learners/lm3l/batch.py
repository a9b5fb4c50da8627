"""The triplet loss and its gradient over all anchors at once."""

import numpy as np

from lm3l.learners.lm3l.triplets import (
    Scratch,
    Triplets,
    mapped_rows,
    measure_neighbours,
    new_scratch,
    sum_over_anchors,
    weigh_neighbours,
)
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel
from lm3l.numerics.lanes import LANES, load, spread, store


def loss_and_gradient(triplets: Triplets, L: Floats) -> tuple[float, Floats]:
    """The paper's equation 1 at the map L, and its gradient with respect to L.

    The gradient is first gathered by mapped row, which costs K·d an anchor, not K·d².
    """
    mapped = mapped_rows(triplets, L)
    pulls = np.zeros((2, *mapped.shape))

    def gather(half: int, anchors: Integers) -> float:
        return _gather_pulls(triplets, anchors, mapped, new_scratch(triplets), pulls[half])

    loss = sum_over_anchors(triplets, gather)
    with np.errstate(over="ignore", invalid="ignore"):
        return loss, 2 * ((pulls[0] + pulls[1]).T @ triplets.X)[: len(L)]


@kernel
def _gather_pulls(
    triplets: Triplets, anchors: Integers, mapped: Floats, scratch: Scratch, pulls: Floats
) -> float:
    """Add half the loss's gradient by mapped row to `pulls`, and return the loss."""
    neighbours, weights = triplets.neighbours, scratch.weights
    loss = 0.0
    for anchor in anchors:
        if not measure_neighbours(triplets, anchor, mapped, scratch):
            return np.inf
        loss += weigh_neighbours(neighbours.shape[1], triplets.margin, scratch, True)
        for at in range(0, mapped.shape[1], LANES):
            centre, on_anchor = load(mapped, (anchor, at)), load(pulls, (anchor, at))
            for place in range(neighbours.shape[1]):
                neighbour = neighbours[anchor, place]
                pull = spread(weights[place]) * (centre - load(mapped, (neighbour, at)))
                store(pulls, (neighbour, at), load(pulls, (neighbour, at)) - pull)
                on_anchor = on_anchor + pull
            store(pulls, (anchor, at), on_anchor)
    return loss
