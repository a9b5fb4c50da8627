"""The paper's step for one anchor: its gradient, and the projection onto the M-matrices."""

from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel
from lm3l._numerics.lanes import LANES, aligned_zeros, load, padded, spread, store, total
from lm3l._numerics.products import counting, in_lanes, multiply
from lm3l.learners.lm3l.hinges import Star, new_star, weigh_neighbours
from lm3l.learners.lm3l.spectral import radius_or_floor
from lm3l.learners.lm3l.triplets import Triplets

# At the paper's s = ρ(B) the map is singular, and a singular map can invent order.
RADIUS_SHARE = 0.99
SMALLEST_SCALE = 1e-6  # The same holds for s = 0 when ρ(B) = 0.


class Parameters(NamedTuple):
    """L is s·I - B on the monotone block. Its free rows are parameters themselves."""

    columns: Floats  # Those of L, padded to whole lanes.
    s: Floats  # One element, so that the kernel can change it.
    B: Floats
    vector: Floats  # Close to B's leading eigenvector.

    @classmethod
    def identity(cls, is_monotone: Flags) -> "Parameters":
        size, columns = int(is_monotone.sum()), in_lanes(np.eye(len(is_monotone)))
        return cls(columns, np.ones(1), np.zeros((size, size)), np.ones(size))

    def matrix(self) -> Floats:
        return self.columns.T[: len(self.columns)].copy()


class Scratch(NamedTuple):
    X: Floats  # Padded to whole lanes, as are the next five.
    differences: Floats  # By neighbour.
    mapped: Floats
    gradient: Floats  # Its columns, in the order of `varying`.
    spreads: Floats
    is_free: Floats
    star: Star
    monotone: Integers
    free: Integers
    varying: Integers  # The monotone features, then the free ones that vary within the star.
    everyone: Integers
    pulling: Integers  # The neighbours that have a weight.
    work: Floats


def new_scratch(triplets: Triplets, is_monotone: Flags) -> Scratch:
    features, k = counting(len(is_monotone)), triplets.neighbours.shape[1]
    width, size = padded(len(features)), int(is_monotone.sum())
    return Scratch(
        X=in_lanes(triplets.X),
        differences=aligned_zeros(k, width),
        mapped=aligned_zeros(k, width),
        gradient=aligned_zeros(len(features), width),
        spreads=aligned_zeros(width),
        is_free=in_lanes(np.where(is_monotone[None], 0.0, 1.0))[0],
        star=new_star(triplets),
        monotone=features[is_monotone],
        free=features[~is_monotone],
        varying=np.concatenate([features[is_monotone], features[~is_monotone]]),
        everyone=counting(k),
        pulling=counting(k),
        work=np.empty((size + 1, size)),
    )


@kernel
def visit(
    triplets: Triplets,
    stars: Integers,
    eta: float,
    mixing: bool,
    parameters: Parameters,
    scratch: Scratch,
) -> bool:
    """Equations 5 to 8 for each star in turn. False once the map has overflowed."""
    columns, s, B, vector = parameters
    gradient, monotone, size = scratch.gradient, scratch.monotone, len(scratch.monotone)
    for which in stars:
        n_varying = star_gradient(triplets, which, columns, scratch)
        for place in range(n_varying if len(scratch.free) else 0):
            column = scratch.varying[place]
            for at in range(0, columns.shape[1], LANES):
                step = spread(eta) * load(scratch.is_free, (at,)) * load(gradient, (place, at))
                store(columns, (column, at), load(columns, (column, at)) - step)

        trace = 0.0
        for row in range(size):
            trace += gradient[row, monotone[row]]
            first, last = (0, size) if mixing else (row, row + 1)
            for column in range(np.uint64(first), np.uint64(last)):
                moved = B[row, column] + eta * gradient[column, monotone[row]]
                B[row, column] = moved = moved if moved > 0 else 0.0
                columns[monotone[column], monotone[row]] = 0.0 - moved
        if not abs(trace) < np.inf:
            return False
        s[0] = max(s[0] - eta * trace, SMALLEST_SCALE)
        allowed = RADIUS_SHARE * s[0]
        radius = radius_or_floor(B, allowed, vector, scratch.work)
        if radius > allowed:
            s[0] = radius / RADIUS_SHARE
        for row in range(size):
            columns[monotone[row], monotone[row]] += s[0]
    return True


@hot_subroutine
def star_gradient(triplets: Triplets, which: int, columns: Floats, scratch: Scratch) -> int:
    """Fill in the gradient, 2 Σ_j w_j (L d_j) d_jᵀ, and say how many of its columns that took.

    Neighbours mostly share their categories, and a feature that all share has no part in it.
    """
    X, differences, mapped, gradient, spreads, _, star = scratch[:7]
    anchor, size, width = triplets.centres[which], triplets.sizes[which], X.shape[1]
    for at in range(0, width, LANES):
        centre, squares = load(X, (anchor, at)), spread(0.0)
        for place in range(size):
            difference = centre - load(X, (triplets.neighbours[which, place], at))
            store(differences, (place, at), difference)
            squares = squares + difference * difference
        store(spreads, (at,), squares)
    n_varying = len(scratch.monotone)
    for feature in scratch.free:
        scratch.varying[n_varying] = feature
        n_varying += spreads[feature] > 0
    varying = scratch.varying[:n_varying]

    multiply(differences, columns, scratch.everyone[:size], varying, mapped)
    for place in range(size):
        squares = spread(0.0)
        for at in range(0, width, LANES):
            squares = squares + load(mapped, (place, at)) * load(mapped, (place, at))
        star.distances[place] = total(squares)
    weigh_neighbours(triplets, which, star, True)

    n_pulling = 0
    for place in range(size):
        weight = 2 * star.weights[place]
        for at in range(0, width, LANES):
            store(mapped, (place, at), spread(weight) * load(mapped, (place, at)))
        scratch.pulling[n_pulling] = place
        n_pulling += weight != 0
    multiply(differences.T, mapped, varying, scratch.pulling[:n_pulling], gradient)
    return n_varying
