"""The paper's solver: projected stochastic gradient descent with an adaptive rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lm3l.core.progress import chunks, stage
from lm3l.learners.lm3l.spectral import radius_or_floor
from lm3l.learners.lm3l.triplets import (
    Scratch,
    Triplets,
    anchor_gradient,
    anchors_per_chunk,
    new_scratch,
    triplet_loss,
)
from lm3l.numerics.arrays import Flags, Floats, Integers
from lm3l.numerics.compiled import kernel

# At the paper's s = ρ(B) the map is singular, and a singular map can invent order.
RADIUS_SHARE = 0.99
SMALLEST_SCALE = 1e-6  # The same holds for s = 0 when ρ(B) = 0.
PATIENCE = 10
_RATE_GROWTH, _RATE_CUT = 1.01, 0.5


class Step(NamedTuple):
    """Where the solver stands after an epoch."""

    L: Floats
    loss: float
    eta: float
    undone: bool


class _Parameters(NamedTuple):
    """L is s·I - B on the monotone block. Its free rows are parameters themselves."""

    L: Floats
    s: Floats  # One element, so that the kernel can change it.
    B: Floats
    vector: Floats  # Close to B's leading eigenvector.

    def copied(self) -> "_Parameters":
        return _Parameters(*(array.copy() for array in self))


def sgd_epochs(
    triplets: Triplets,
    is_monotone: Flags,
    eta: float,
    max_iter: int,
    tol: float,
    random: np.random.RandomState,
    mixing: bool = True,
) -> Iterator[Step]:
    """Yield the identity, then the map after each epoch.

    Without `mixing`, the monotone block stays diagonal.
    """
    monotone, free = np.flatnonzero(is_monotone), np.flatnonzero(~is_monotone)
    size = len(monotone)
    now = _Parameters(np.eye(len(is_monotone)), np.ones(1), np.zeros((size, size)), np.ones(size))
    best, scratch = now.copied(), new_scratch(triplets)
    with stage(0, 0):
        first_loss = best_loss = loss = triplet_loss(triplets, now.L)
    yield Step(now.L.copy(), loss, eta, undone=False)
    if first_loss == 0:  # One epoch confirms that there is nothing to do.
        max_iter = min(max_iter, 1)

    stalled = 0
    for epoch in range(max_iter):
        anchors = random.permutation(triplets.anchors)
        with stage(epoch / max_iter, (epoch + 0.7) / max_iter):
            finite = all(
                _visit(triplets, anchors[chunk], monotone, free, eta, mixing, now, scratch)
                for chunk in chunks(len(anchors), anchors_per_chunk(triplets))
            )
        with stage((epoch + 0.7) / max_iter, (epoch + 1) / max_iter):
            previous, loss = loss, triplet_loss(triplets, now.L) if finite else np.inf

        used_eta, eta = eta, eta * (_RATE_GROWTH if loss < previous else _RATE_CUT)
        has_improved = min(loss, best_loss) < first_loss
        stalled = stalled + 1 if has_improved and loss >= best_loss * (1 - tol) else 0
        undone = not loss <= first_loss
        if undone:
            now, loss = best.copied(), best_loss
        elif loss < best_loss:
            best, best_loss = now.copied(), loss
        yield Step(now.L.copy(), loss, used_eta, undone)
        if tol > 0 and stalled >= PATIENCE:
            return


@kernel
def _visit(
    triplets: Triplets,
    anchors: Integers,
    monotone: Integers,
    free: Integers,
    eta: float,
    mixing: bool,
    parameters: _Parameters,
    scratch: Scratch,
) -> bool:
    """Equations 5 to 8 for each anchor in turn. False once the map has overflowed."""
    L, s, B, vector = parameters
    gradient, size = scratch.gradient, len(monotone)
    work = np.empty((size + 1, size))
    for anchor in anchors:
        anchor_gradient(triplets, anchor, L, scratch)
        for row in free:
            for column in range(len(L)):
                L[row, column] -= eta * gradient[row, column]

        trace = 0.0
        for row in range(size):
            trace += gradient[monotone[row], monotone[row]]
            for column in range(size):
                moved = B[row, column] + eta * gradient[monotone[row], monotone[column]]
                B[row, column] = moved if (moved > 0) & (mixing | (row == column)) else 0.0
        if not abs(trace) < np.inf:
            return False
        s[0] = max(s[0] - eta * trace, SMALLEST_SCALE)
        allowed = RADIUS_SHARE * s[0]
        radius = radius_or_floor(B, allowed, vector, work)
        if radius > allowed:
            s[0] = radius / RADIUS_SHARE

        for row in range(size):
            for column in range(size):
                L[monotone[row], monotone[column]] = 0.0 - B[row, column]
            L[monotone[row], monotone[row]] += s[0]
    return True
