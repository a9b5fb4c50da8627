"""The paper's solver: projected stochastic gradient descent with an adaptive rate."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Flags, Floats
from lm3l._numerics.lanes import aligned_zeros
from lm3l._numerics.products import counting
from lm3l.core.progress import chunks, report, stage
from lm3l.learners.lm3l.batch import is_worth_two_cores, triplet_loss
from lm3l.learners.lm3l.epochs import PATIENCE, Course, judge_epoch, run_epochs
from lm3l.learners.lm3l.steps import Parameters, new_scratch, visit
from lm3l.learners.lm3l.triplets import Triplets

_OPERATIONS_PER_CHUNK, _MOST_EPOCHS_AT_ONCE = 400_000_000, 100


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
    best = Parameters.identity(is_monotone)
    width, k = len(is_monotone), triplets.neighbours.shape[1]
    per_chunk = _OPERATIONS_PER_CHUNK // (width**2 * (2 * k + width) + 4 * k**2 + 2000) + 1
    with stage(0, 0):
        loss = triplet_loss(triplets, now.matrix())
    yield Step(now.matrix(), loss, eta, undone=False)
    if loss == 0:  # One epoch confirms that there is nothing to do.
        max_iter = min(max_iter, 1)

    course = Course(eta, loss=loss, first_loss=loss, best_loss=loss, tol=float(tol))

    batch = min(per_chunk // max(len(triplets.anchors), 1) // 2, _MOST_EPOCHS_AT_ONCE)
    if batch and not is_worth_two_cores(triplets):
        # Several at a time: on a busy server, each return to Python waits longer than it works.
        ahead, mapped = deepcopy(random), aligned_zeros(*scratch.X.shape)
        numbers = counting(max(mapped.shape))
        for first in range(0, max_iter, batch):
            count = min(batch, max_iter - first)
            orders = np.array([ahead.permutation(triplets.anchors) for _ in range(count)])
            maps, notes = np.empty((count, *now.columns.shape)), np.empty((count, 3))
            course, done = run_epochs(
                triplets, orders, mixing, course, now, best, scratch, mapped, numbers, maps, notes
            )
            for at, (loss, eta, undone) in enumerate(notes[:done].tolist()):
                random.permutation(triplets.anchors)  # The caller's moves on by the epochs used.
                report((first + at + 1) / max_iter)
                yield Step(maps[at].T[:width].copy(), loss, eta, bool(undone))
            if course.stalled >= PATIENCE:
                return
        return

    for epoch in range(max_iter):
        anchors, eta = random.permutation(triplets.anchors), course.eta
        with stage(epoch / max_iter, (epoch + 0.7) / max_iter):
            finite = all(
                visit(triplets, anchors[chunk], eta, mixing, now, scratch)
                for chunk in chunks(len(anchors), per_chunk)
            )
        with stage((epoch + 0.7) / max_iter, (epoch + 1) / max_iter):
            loss = triplet_loss(triplets, now.matrix()) if finite else np.inf
        course = judge_epoch(course, loss, now, best)
        yield Step(now.matrix(), course.loss, eta, course.undone)
        if course.stalled >= PATIENCE:
            return
