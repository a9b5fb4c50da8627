"""The spectral radius of a non-negative matrix, step after step, with no eigensolver.

Two facts do the work. For any positive v, max (Bv)_i / v_i is at least ρ(B). And
t > ρ(B) exactly when elimination on tI - B meets only positive pivots, in which case
solving with it gives a better v (Noda's iteration).
"""

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l._numerics.compiled import hot_subroutine, kernel
from lm3l._numerics.lanes import LANES, load, spread, store, total

TOLERANCE = 1e-9
_SMALLEST_ENTRY = 1e-30
_TRIES_BEFORE_BISECTION = 16


@kernel
def radius_or_floor(B: Floats, floor: float, vector: Floats, work: Floats) -> float:
    """max(ρ(B), floor), never too low and at most 2·TOLERANCE too high, relatively.

    `floor` is positive. `vector` is positive too, and is kept between calls: for a
    slowly changing B it usually proves at once that ρ is under the floor. It and B's rows are
    padded to whole lanes, B's with zeros. `work` is as wide, with two more rows.
    """
    upper = 0.0
    for row in range(len(B)):
        products = spread(0.0)
        for at in range(0, len(B), LANES):
            products = products + load(B, (row, at)) * load(vector, (at,))
        upper = max(upper, total(products) / vector[row])

    lower, trial, stride, tries = floor, floor, 1e-4, 0
    while lower * (1 + 2 * TOLERANCE) < upper < np.inf:
        gap = _improve(B, trial, vector, work)
        if gap >= 0:
            upper = trial - gap
        else:
            lower = trial
            stride *= 8
        tries += 1
        if tries < _TRIES_BEFORE_BISECTION:
            trial = min(upper / (1 + TOLERANCE), lower * (1 + stride))
        else:  # Convergence is slow where the top eigenvalue is repeated.
            trial = np.sqrt(lower) * np.sqrt(upper)
    return max(upper, floor)


@hot_subroutine
def _improve(B: Floats, shift: float, vector: Floats, work: Floats) -> float:
    """Replace v by (shift·I - B)⁻¹ v, by Gauss-Jordan elimination.

    Returns how far under the shift ρ is proved to be, or -1 if it is not under it.
    """
    size = len(B)
    solution, inverses = work[size], work[size + 1]
    for row in range(size):
        for at in range(0, size, LANES):
            store(work, (row, at), load(B, (row, at)))
        solution[row] = vector[row]
    for pivot in range(size):  # `work` holds the matrix negated, and without the shift.
        if not shift > work[pivot, pivot]:
            return -1.0
        inverses[pivot] = inverse = 1 / (shift - work[pivot, pivot])
        for row in range(size):
            if work[row, pivot] != 0 and row != pivot:
                factor = work[row, pivot] * inverse
                solution[row] += factor * solution[pivot]
                for at in range((pivot + 1) & -LANES, size, LANES):
                    added = spread(factor) * load(work, (pivot, at))
                    store(work, (row, at), load(work, (row, at)) + added)
    largest, gap = 0.0, np.inf
    for row in range(size):
        solution[row] *= inverses[row]
        if not solution[row] < np.inf:
            return 0.0
        largest, gap = max(largest, solution[row]), min(gap, vector[row] / solution[row])
    for row in range(size):
        vector[row] = max(solution[row] / largest, _SMALLEST_ENTRY)
    return gap
