"""Plain NumPy versions of the two kernels, to measure them against."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers

_ROWS_PER_BLOCK = 256


def numpy_epoch(
    X: Floats, y: Integers, neighbours: Integers, order: Integers, eta: float, margin: float
) -> Floats:
    """One epoch from the identity: vectorised over an anchor, with `eigvals` at each step."""
    identity = np.eye(X.shape[1])
    s, B = 1.0, np.zeros_like(identity)

    def triplets(anchor: int, L: Floats) -> tuple[Floats, Floats, Floats]:
        differences = X[anchor] - X[neighbours[anchor]]
        mapped = differences @ L.T
        squares, steps = (mapped**2).sum(axis=1), y[neighbours[anchor]] - y[anchor]
        near, far = steps[:, None], steps[None, :]
        is_triplet = ((near >= 0) & (near < far)) | ((near <= 0) & (near > far))
        hinges = np.maximum(squares[:, None] - squares[None, :] + margin, 0) * is_triplet
        return differences, mapped, hinges

    for anchor in order:
        differences, mapped, hinges = triplets(anchor, s * identity - B)
        active = hinges > 0
        weights = active.sum(axis=1) - active.sum(axis=0)
        gradient = 2 * (mapped * weights[:, None]).T @ differences
        s, B = s - eta * np.trace(gradient), np.maximum(B + eta * gradient, 0)
        s = max(s, np.abs(np.linalg.eigvals(B)).max() / 0.99)
    L = s * identity - B
    sum(triplets(anchor, L)[2].sum() for anchor in order)  # The loss, which sets the next rate.
    return L


def numpy_count(X: Floats, y: Integers) -> tuple[int, int]:
    """Comparable and clashing pairs, from boolean blocks of 256 rows against all rows."""
    columns = np.ascontiguousarray(X.T)
    at_least = clashing = identical = 0
    for start in range(0, len(X), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        above = np.ones((len(X[block]), len(X)), bool)
        for column in columns:
            above &= column[block, None] >= column
        at_least += np.count_nonzero(above)
        higher, lower = np.divmod(np.flatnonzero(above), len(X))
        same = (X[block][higher] == X[lower]).all(axis=1)
        identical += np.count_nonzero(same)
        clashing += np.count_nonzero(~same & (y[block][higher] < y[lower]))
    return at_least - identical, clashing
