"""The triplet loss and its gradient over all anchors at once."""

from functools import partial

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l._numerics.compiled import kernel
from lm3l._numerics.cores import on_all_cores
from lm3l._numerics.lanes import LANES, aligned_zeros, load, padded, spread, store, total
from lm3l._numerics.products import padded_product
from lm3l.core.progress import chunks, stage
from lm3l.learners.lm3l.hinges import Star, new_star, weigh_neighbours
from lm3l.learners.lm3l.triplets import Triplets

_OPERATIONS_PER_CHUNK, _OPERATIONS_WORTH_A_THREAD = 400_000_000, 4_000_000


def triplet_loss(triplets: Triplets, L: Floats) -> float:
    """The paper's equation 1 at the map L."""
    return _sum_over_stars(triplets, L, with_pulls=False)[0]


def loss_and_gradient(triplets: Triplets, L: Floats) -> tuple[float, Floats]:
    """The loss, and its gradient with respect to L.

    The gradient is first gathered by mapped row, which costs K·d an anchor, not K·d².
    """
    loss, pulls = _sum_over_stars(triplets, L, with_pulls=True)
    with np.errstate(over="ignore", invalid="ignore"):
        for other in pulls[1:]:
            pulls[0] += other
        return loss, 2 * (pulls[0].T @ triplets.X)[: len(L)]


def is_worth_two_cores(triplets: Triplets) -> bool:
    return bool(triplets.sizes.sum() * _per_neighbour(triplets) >= _OPERATIONS_WORTH_A_THREAD)


def _per_neighbour(triplets: Triplets) -> int:
    return int(2 * padded(triplets.X.shape[1]) + triplets.neighbours.shape[1])


def _sum_over_stars(triplets: Triplets, L: Floats, with_pulls: bool) -> tuple[float, Floats]:
    """Large sums are split in two halves on any machine, so that they round alike."""
    with stage(0, 0):
        mapped = padded_product(triplets.X, L.T)
    n_stars, k = triplets.neighbours.shape
    n_parts = 2 if is_worth_two_cores(triplets) else 1
    pulls = aligned_zeros(n_parts, len(mapped) if with_pulls else 0, mapped.shape[1])

    def add_up(stars: slice, part: int) -> float:
        first, count = stars.start, stars.stop - stars.start
        start, stop = (first + count * end // n_parts for end in (part, part + 1))
        return add_up_stars(triplets, start, stop, mapped, new_star(triplets), pulls[part])

    loss = 0.0
    for stars in chunks(n_stars, _OPERATIONS_PER_CHUNK // (k * _per_neighbour(triplets)) + 2):
        loss += sum(on_all_cores(partial(add_up, stars), range(n_parts)))
    return loss, pulls


@kernel
def add_up_stars(
    triplets: Triplets, start: int, stop: int, mapped: Floats, star: Star, pulls: Floats
) -> float:
    """The loss of some stars. Half its gradient by mapped row joins `pulls`, if that has rows."""
    neighbours, loss = triplets.neighbours, 0.0
    for which in range(np.uint64(start), np.uint64(stop)):
        anchor, size, finite = triplets.centres[which], triplets.sizes[which], True
        for place in range(size):
            neighbour, squares = neighbours[which, place], spread(0.0)
            for at in range(0, mapped.shape[1], LANES):
                difference = load(mapped, (anchor, at)) - load(mapped, (neighbour, at))
                squares = squares + difference * difference
            star.distances[place] = total(squares)
            finite &= star.distances[place] < np.inf
        if not finite:
            return np.inf
        repeats = triplets.repeats[which]
        loss += repeats * weigh_neighbours(triplets, which, star, len(pulls) > 0)
        for at in range(0, mapped.shape[1] if len(pulls) else 0, LANES):
            centre, on_anchor = load(mapped, (anchor, at)), spread(0.0)
            for place in range(size):
                neighbour, weight = neighbours[which, place], repeats * star.weights[place]
                pull = spread(weight) * (centre - load(mapped, (neighbour, at)))
                store(pulls, (neighbour, at), load(pulls, (neighbour, at)) - pull)
                on_anchor = on_anchor + pull
            store(pulls, (anchor, at), load(pulls, (anchor, at)) + on_anchor)
    return loss
