"""The paper's solver: projected stochastic gradient descent with an adaptive rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel, subroutine
from lm3l._numerics.lanes import (
    LANES,
    aligned_zeros,
    counting,
    in_lanes,
    load,
    multiply,
    multiply_rows,
    padded,
    spread,
    store,
    total,
)
from lm3l.core.progress import chunks, report, stage
from lm3l.learners.lm3l.loss import (
    Star,
    add_up_stars,
    is_worth_two_cores,
    new_star,
    triplet_loss,
    weigh_neighbours,
)
from lm3l.learners.lm3l.spectral import radius_or_floor
from lm3l.learners.lm3l.triplets import Triplets

_OPERATIONS_PER_CHUNK, _MOST_EPOCHS_AT_ONCE = 400_000_000, 100

PATIENCE = 10
_RATE_GROWTH, _RATE_CUT = 1.01, 0.5

# At the paper's s = ρ(B) the map is singular, and a singular map can invent order.
RADIUS_SHARE = 0.99
SMALLEST_SCALE = 1e-6  # The same holds for s = 0 when ρ(B) = 0.


class Iterate(NamedTuple):
    """Where the solver stands after an epoch."""

    L: Floats
    loss: float
    eta: float
    undone: bool


class Schedule(NamedTuple):
    """What one epoch hands to the next, beside the map."""

    eta: float
    loss: float
    first_loss: float
    best_loss: float
    tol: float
    stalled: int = 0  # Epochs in a row with no gain.
    undone: bool = False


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


def sgd_epochs(
    triplets: Triplets,
    is_monotone: Flags,
    eta: float,
    max_iter: int,
    tol: float,
    random: np.random.RandomState,
    mixing: bool = True,
) -> Iterator[Iterate]:
    """Yield the identity, then the map after each epoch.

    Without `mixing`, the monotone block stays diagonal.
    """
    now, scratch = Parameters.identity(is_monotone), new_scratch(triplets, is_monotone)
    best = Parameters.identity(is_monotone)
    width, k = len(is_monotone), triplets.neighbours.shape[1]
    per_chunk = _OPERATIONS_PER_CHUNK // (width**2 * (2 * k + width) + 4 * k**2 + 2000) + 1
    with stage(0, 0):
        loss = triplet_loss(triplets, now.matrix())
    yield Iterate(now.matrix(), loss, eta, undone=False)
    if loss == 0:  # One epoch confirms that there is nothing to do.
        max_iter = min(max_iter, 1)

    schedule = Schedule(eta, loss=loss, first_loss=loss, best_loss=loss, tol=float(tol))

    def small_epochs(orders: Integers) -> tuple[Schedule, list[Iterate]]:
        """Run several in one kernel, as a busy server makes each return to Python wait."""
        maps, notes = np.empty((len(orders), *now.columns.shape)), np.empty((len(orders), 3))
        mapped, numbers = aligned_zeros(*scratch.X.shape), counting(max(scratch.X.shape))
        after, count = run_epochs(
            triplets, orders, mixing, schedule, now, best, scratch, mapped, numbers, maps, notes
        )
        return after, [
            Iterate(maps[at].T[:width].copy(), loss, eta, bool(undone))
            for at, (loss, eta, undone) in enumerate(notes[:count].tolist())
        ]

    def large_epoch(order: Integers) -> tuple[Schedule, list[Iterate]]:
        """Run one in chunks, so that it can be stopped, and sum its loss on two cores."""
        finite = all(
            visit(triplets, order[chunk], schedule.eta, mixing, now, scratch)
            for chunk in chunks(len(order), per_chunk)
        )
        after = judge_epoch(
            schedule, triplet_loss(triplets, now.matrix()) if finite else np.inf, now, best
        )
        return after, [Iterate(now.matrix(), after.loss, schedule.eta, after.undone)]

    batch = min(per_chunk // max(len(triplets.anchors), 1) // 2, _MOST_EPOCHS_AT_ONCE)
    is_small, done = batch > 0 and not is_worth_two_cores(triplets), 0
    while done < max_iter and schedule.stalled < PATIENCE:
        count = min(batch if is_small else 1, max_iter - done)
        orders = np.array([random.permutation(triplets.anchors) for _ in range(count)])
        with stage(done / max_iter, done / max_iter):
            schedule, steps = small_epochs(orders) if is_small else large_epoch(orders[0])
        for step in steps:
            done += 1
            report(done / max_iter)
            yield step


@kernel
def run_epochs(
    triplets: Triplets,
    orders: Integers,
    mixing: bool,
    schedule: Schedule,
    now: Parameters,
    best: Parameters,
    scratch: Scratch,
    mapped: Floats,
    numbers: Integers,
    maps: Floats,
    notes: Floats,
) -> tuple[Schedule, int]:
    """Run an epoch for each order of the anchors, until the loss stalls.

    `maps` gets each epoch's map, and `notes` its loss, its rate and whether it was undone.
    """
    done = 0
    while done < len(orders) and schedule.stalled < PATIENCE:
        eta, loss = schedule.eta, np.inf
        if visit(triplets, orders[done], eta, mixing, now, scratch):
            multiply_rows(triplets.X, now.columns, numbers, mapped)
            first, stop = int(np.int64(0)), len(triplets.sizes)  # A bare 0 would compile it again.
            loss = add_up_stars(triplets, first, stop, mapped, scratch.star, mapped[:0])
        schedule = judge_epoch(schedule, loss, now, best)
        _copy(now.columns, maps[done])
        notes[done, 0], notes[done, 1], notes[done, 2] = schedule.loss, eta, schedule.undone
        done += 1
    return schedule, done


@kernel
def judge_epoch(schedule: Schedule, loss: float, now: Parameters, best: Parameters) -> Schedule:
    """Adapt the rate. An epoch that ends above the first loss gives way to the best one."""
    eta, previous, first_loss, best_loss, tol, stalled, _ = schedule
    eta *= _RATE_GROWTH if loss < previous else _RATE_CUT
    has_improved = min(loss, best_loss) < first_loss
    stalled = stalled + 1 if tol > 0 and has_improved and loss >= best_loss * (1 - tol) else 0
    undone = not loss <= first_loss
    if undone:
        _overwrite(now, best)
        loss = best_loss
    elif loss < best_loss:
        _overwrite(best, now)
        best_loss = loss
    return Schedule(eta, loss, first_loss, best_loss, tol, stalled, undone)


@subroutine
def _overwrite(target: Parameters, source: Parameters) -> None:
    _copy(source.columns, target.columns)
    _copy(source.s, target.s)
    _copy(source.B, target.B)
    _copy(source.vector, target.vector)


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    """Copy an array by a loop, as slice assignment takes seconds to compile."""
    for at in range(source.size):
        target.flat[at] = source.flat[at]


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
    """Take the step of equations 5 to 8 for each star in turn. False if the map overflows."""
    columns, s, B, vector = parameters
    gradient, monotone, size = scratch.gradient, scratch.monotone, len(scratch.monotone)
    for which in stars:
        n_varying = star_gradient(triplets, which, columns, scratch)
        for index in range(n_varying if len(scratch.free) else 0):
            column = scratch.varying[index]
            for at in range(0, columns.shape[1], LANES):
                step = spread(eta) * load(scratch.is_free, (at,)) * load(gradient, (index, at))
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
        for index in range(size):
            difference = centre - load(X, (triplets.neighbours[which, index], at))
            store(differences, (index, at), difference)
            squares = squares + difference * difference
        store(spreads, (at,), squares)
    n_varying = len(scratch.monotone)
    for feature in scratch.free:
        scratch.varying[n_varying] = feature
        n_varying += spreads[feature] > 0
    varying = scratch.varying[:n_varying]

    multiply(differences, columns, scratch.everyone[:size], varying, mapped)
    for index in range(size):
        squares = spread(0.0)
        for at in range(0, width, LANES):
            squares = squares + load(mapped, (index, at)) * load(mapped, (index, at))
        star.distances[index] = total(squares)
    weigh_neighbours(triplets, which, star, True)

    n_pulling = 0
    for index in range(size):
        weight = 2 * star.weights[index]
        for at in range(0, width, LANES):
            store(mapped, (index, at), spread(weight) * load(mapped, (index, at)))
        scratch.pulling[n_pulling] = index
        n_pulling += weight != 0
    multiply(differences.T, mapped, varying, scratch.pulling[:n_pulling], gradient)
    return n_varying
