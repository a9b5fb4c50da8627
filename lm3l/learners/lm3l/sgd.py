"""The paper's solver: projected stochastic gradient descent with an adaptive rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lm3l.core.progress import chunks, stage
from lm3l.learners.lm3l.batch import triplet_loss
from lm3l.learners.lm3l.steps import Parameters, new_scratch, visit
from lm3l.learners.lm3l.triplets import Triplets
from lm3l.numerics.arrays import Flags, Floats

PATIENCE = 10
_RATE_GROWTH, _RATE_CUT = 1.01, 0.5
_OPERATIONS_PER_CHUNK = 400_000_000


class Step(NamedTuple):
    """Where the solver stands after an epoch."""

    L: Floats
    loss: float
    eta: float
    undone: bool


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
    now, scratch = Parameters.identity(is_monotone), new_scratch(triplets, is_monotone)
    best, width, k = now.copied(), len(is_monotone), triplets.neighbours.shape[1]
    per_chunk = _OPERATIONS_PER_CHUNK // (width**2 * (2 * k + width) + 4 * k**2 + 2000) + 1
    with stage(0, 0):
        first_loss = best_loss = loss = triplet_loss(triplets, now.matrix())
    yield Step(now.matrix(), loss, eta, undone=False)
    if first_loss == 0:  # One epoch confirms that there is nothing to do.
        max_iter = min(max_iter, 1)

    stalled = 0
    for epoch in range(max_iter):
        anchors = random.permutation(triplets.anchors)
        with stage(epoch / max_iter, (epoch + 0.7) / max_iter):
            finite = all(
                visit(triplets, anchors[chunk], eta, mixing, now, scratch)
                for chunk in chunks(len(anchors), per_chunk)
            )
        with stage((epoch + 0.7) / max_iter, (epoch + 1) / max_iter):
            previous, loss = loss, triplet_loss(triplets, now.matrix()) if finite else np.inf

        used_eta, eta = eta, eta * (_RATE_GROWTH if loss < previous else _RATE_CUT)
        has_improved = min(loss, best_loss) < first_loss
        stalled = stalled + 1 if has_improved and loss >= best_loss * (1 - tol) else 0
        undone = not loss <= first_loss
        if undone:
            now, loss = best.copied(), best_loss
        elif loss < best_loss:
            best, best_loss = now.copied(), loss
        yield Step(now.matrix(), loss, used_eta, undone)
        if tol > 0 and stalled >= PATIENCE:
            return
