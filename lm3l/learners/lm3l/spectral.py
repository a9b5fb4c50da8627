"""The spectral radius of a non-negative matrix, step after step, with no eigensolver.

Two facts do the work. For any positive v, max (Bv)_i / v_i is at least ρ(B). And
t > ρ(B) exactly when elimination on tI - B meets only positive pivots, in which case
solving with it gives a better v (Noda's iteration).
"""

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l._numerics.compiled import kernel, subroutine

TOLERANCE = 1e-9
_SMALLEST_ENTRY = 1e-30
_TRIES_BEFORE_BISECTION = 16


@kernel
def radius_or_floor(B: Floats, floor: float, vector: Floats, work: Floats) -> float:
    """max(ρ(B), floor), never too low and at most 2·TOLERANCE too high, relatively.

    `floor` is positive. `vector` is positive too, and is kept between calls: for a
    slowly changing B it usually proves at once that ρ is under the floor. `work` has
    the shape of B plus one more row.
    """
    upper = 0.0
    for row in range(len(B)):
        product = 0.0
        for column in range(len(B)):
            product += B[row, column] * vector[column]
        upper = max(upper, product / vector[row])

    lower, trial, stride, tries = floor, floor, 1e-4, 0
    while lower * (1 + 2 * TOLERANCE) < upper < np.inf:
        if _factorise(B, trial, work):
            upper = trial - _improve(vector, work)
        else:
            lower = trial
            stride *= 8
        tries += 1
        if tries < _TRIES_BEFORE_BISECTION:
            trial = min(upper / (1 + TOLERANCE), lower * (1 + stride))
        else:  # Convergence is slow where the top eigenvalue is repeated.
            trial = np.sqrt(lower) * np.sqrt(upper)
    return max(upper, floor)


@subroutine
def _factorise(B: Floats, shift: float, work: Floats) -> bool:
    """Write shift·I - B as LU, with the pivots inverted. False if shift ≤ ρ(B)."""
    size = len(B)
    for row in range(size):
        for column in range(size):
            work[row, column] = -B[row, column]
        work[row, row] += shift
    for pivot in range(size):
        if not work[pivot, pivot] > 0:
            return False
        work[pivot, pivot] = 1 / work[pivot, pivot]
        for row in range(pivot + 1, size):
            if work[row, pivot] != 0:
                factor = work[row, pivot] * work[pivot, pivot]
                work[row, pivot] = factor
                for column in range(pivot + 1, size):
                    work[row, column] -= factor * work[pivot, column]
    return True


@subroutine
def _improve(vector: Floats, work: Floats) -> float:
    """Replace v by (shift·I - B)⁻¹ v. Returns how far under the shift ρ is proved to be."""
    size = len(vector)
    solution = work[size]
    for row in range(size):
        value = vector[row]
        for column in range(row):
            value -= work[row, column] * solution[column]
        solution[row] = value
    largest, gap = 0.0, np.inf
    for row in range(size - 1, -1, -1):
        value = solution[row]
        for column in range(row + 1, size):
            value -= work[row, column] * solution[column]
        solution[row] = value * work[row, row]
        if not solution[row] < np.inf:
            return 0.0
        largest = max(largest, solution[row])
        gap = min(gap, vector[row] / solution[row])
    for row in range(size):
        vector[row] = max(solution[row] / largest, _SMALLEST_ENTRY)
    return gap
