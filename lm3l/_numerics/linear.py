"""A matrix product under which equal rows stay equal."""

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l.core.progress import chunks, stage

_CELLS_IN_CACHE, _CELLS_AT_ONCE = 32_768, 1_000_000
_OPERATIONS_WORTH_COMPILING = 20_000_000


def apply_map(X: Floats, matrix: Floats) -> Floats:
    """X @ matrix.T, with every sum taken from left to right.

    BLAS rounds a row differently by its position, which would turn identical rows
    into comparable ones.
    """
    result = np.empty((len(X), len(matrix)))
    if len(X) * np.size(matrix) >= _OPERATIONS_WORTH_COMPILING:
        from lm3l._numerics.products import padded_product

        with stage(0, 0):
            for rows in chunks(len(X), _CELLS_AT_ONCE // len(matrix) + 1):
                result[rows] = padded_product(X[rows], matrix.T)[:, : len(matrix)]
        return result
    weights = np.asarray(matrix, np.float64).T[:, :, None]
    size = max(1, _CELLS_IN_CACHE // max(1, len(matrix)))
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(X), size):
            columns = np.array(X[start : start + size].T, np.float64, order="C")
            sums = np.zeros((len(matrix), columns.shape[1]))
            for weight, column in zip(weights, columns, strict=True):
                sums += weight * column
            result[start : start + size] = sums.T
    return result
