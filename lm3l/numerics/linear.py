"""A matrix product under which equal rows stay equal."""

import numpy as np

from lm3l.numerics.arrays import Floats
from lm3l.numerics.compiled import kernel


@kernel
def _multiply(X: Floats, matrix: Floats, result: Floats) -> None:
    for row in range(X.shape[0]):
        for output in range(matrix.shape[0]):
            value = 0.0
            for column in range(X.shape[1]):
                value += matrix[output, column] * X[row, column]
            result[row, output] = value


def apply_map(X: Floats, matrix: Floats) -> Floats:
    """X @ matrix.T, with every sum taken from left to right.

    BLAS rounds a row differently by its position, which would turn identical rows
    into comparable ones.
    """
    result = np.empty((len(X), len(matrix)))
    rows, weights = (np.require(array, np.float64, ["C", "W"]) for array in (X, matrix))
    _multiply(rows, weights, result)
    return result
