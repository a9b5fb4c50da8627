"""What follows an epoch of the paper's solver, and many small epochs in one call."""

from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import kernel, subroutine
from lm3l._numerics.products import multiply_rows
from lm3l.learners.lm3l.batch import add_up_stars
from lm3l.learners.lm3l.steps import Parameters, Scratch, visit
from lm3l.learners.lm3l.triplets import Triplets

PATIENCE = 10
_RATE_GROWTH, _RATE_CUT = 1.01, 0.5


class Course(NamedTuple):
    """What one epoch hands to the next, beside the map."""

    eta: float
    loss: float
    first_loss: float
    best_loss: float
    tol: float
    stalled: int = 0  # Epochs in a row with no gain.
    undone: bool = False


@kernel
def run_epochs(
    triplets: Triplets,
    orders: Integers,
    mixing: bool,
    course: Course,
    now: Parameters,
    best: Parameters,
    scratch: Scratch,
    mapped: Floats,
    numbers: Integers,
    maps: Floats,
    notes: Floats,
) -> tuple[Course, int]:
    """One for each order, until it stalls. `notes` gets the loss, the rate and `undone`."""
    done = 0
    while done < len(orders) and course.stalled < PATIENCE:
        eta, loss = course.eta, np.inf
        if visit(triplets, orders[done], eta, mixing, now, scratch):
            multiply_rows(triplets.X, now.columns, numbers, mapped)
            loss = add_up_stars(triplets, 0, len(triplets.sizes), mapped, scratch.star, mapped[:0])
        course = judge_epoch(course, loss, now, best)
        _copy(now.columns, maps[done])
        notes[done, 0], notes[done, 1], notes[done, 2] = course.loss, eta, course.undone
        done += 1
    return course, done


@kernel
def judge_epoch(course: Course, loss: float, now: Parameters, best: Parameters) -> Course:
    """Adapt the rate. An epoch that ends above the first loss gives way to the best one."""
    eta, previous, first_loss, best_loss, tol, stalled, _ = course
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
    return Course(eta, loss, first_loss, best_loss, tol, stalled, undone)


@subroutine
def _overwrite(target: Parameters, source: Parameters) -> None:
    _copy(source.columns, target.columns)
    _copy(source.s, target.s)
    _copy(source.B, target.B)
    _copy(source.vector, target.vector)


@subroutine
def _copy(source: Floats, target: Floats) -> None:
    """Slice assignment takes seconds to compile."""
    for at in range(source.size):
        target.flat[at] = source.flat[at]
