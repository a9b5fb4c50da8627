"""The triplet loss and its gradient over all anchors at once."""

import numpy as np

from lm3l.learners.triplets import (
    Scratch,
    Triplets,
    anchors_per_chunk,
    mapped_rows,
    measure_neighbours,
    new_scratch,
    weigh_neighbours,
)
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel
from lm3l.numerics.lanes import LANES, load, spread, store
from lm3l.progress import chunks


def loss_and_gradient(triplets: Triplets, L: Floats) -> tuple[float, Floats]:
    """The paper's equation 1 at the map L, and its gradient with respect to L.

    The gradient is first gathered by mapped row, which costs K·d an anchor, not K·d².
    """
    mapped, scratch = mapped_rows(triplets, L), new_scratch(triplets)
    pulls, loss = np.zeros_like(mapped), 0.0
    for chunk in chunks(len(triplets.anchors), anchors_per_chunk(triplets)):
        loss += _gather_pulls(triplets, triplets.anchors[chunk], mapped, scratch, pulls)
    with np.errstate(over="ignore", invalid="ignore"):
        return loss, 2 * (pulls.T @ triplets.X)[: len(L)]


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
        loss += weigh_neighbours(neighbours.shape[1], triplets.margin, scratch)
        for at in range(0, mapped.shape[1], LANES):
            centre, on_anchor = load(mapped, (anchor, at)), load(pulls, (anchor, at))
            for place in range(neighbours.shape[1]):
                neighbour = neighbours[anchor, place]
                pull = spread(weights[place]) * (centre - load(mapped, (neighbour, at)))
                store(pulls, (neighbour, at), load(pulls, (neighbour, at)) - pull)
                on_anchor = on_anchor + pull
            store(pulls, (anchor, at), on_anchor)
    return loss
