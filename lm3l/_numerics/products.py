"""Small matrix products inside kernels, with every sum taken from left to right."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel
from lm3l._numerics.lanes import LANES, aligned_zeros, load, padded, spread, store
from lm3l.core.progress import chunks

_ROWS_IN_CACHE = 64
_OPERATIONS_PER_CHUNK = 100_000_000


def in_lanes(matrix: Floats) -> Floats:
    """A copy whose rows are padded with zeros to whole lanes."""
    wide = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    wide[:, : matrix.shape[1]] = matrix
    return wide


def padded_product(X: Floats, matrix: Floats) -> Floats:
    """`in_lanes(X @ matrix)`."""
    right = in_lanes(matrix)
    result = aligned_zeros(len(X), right.shape[1])
    numbers = counting(max(_ROWS_IN_CACHE, len(right)))
    for rows in chunks(len(X), _OPERATIONS_PER_CHUNK // right.size + 1):
        multiply_rows(np.require(X[rows], np.float64, ["C", "W"]), right, numbers, result[rows])
    return result


@kernel
def multiply_rows(left: Floats, right: Floats, rows: Integers, result: Floats) -> None:
    for first in range(0, len(left), _ROWS_IN_CACHE):
        some = rows[: min(_ROWS_IN_CACHE, len(left) - first)]
        multiply(left[first:], right, some, rows[: len(right)], result[first:])


def counting(stop: int) -> Integers:
    """0, 1, 2 and so on, as `multiply` takes them: unsigned, which spares a check of the sign."""
    return np.arange(stop, dtype=np.uint64)


@hot_subroutine
def multiply(left: Floats, right: Floats, rows: Integers, terms: Integers, result: Floats) -> None:
    """result[:len(rows)] = left[rows][:, terms] @ right[terms], which is whole lanes wide.

    Four rows and two lanes' worth of columns go at once. A last row may go more than once.
    """
    width, last = right.shape[1], len(rows) - 1
    for at in range(0, width, 2 * LANES):
        for top in range(0, len(rows), 4):
            second, third, fourth = min(top + 1, last), min(top + 2, last), min(top + 3, last)
            i, j, k, m = rows[top], rows[second], rows[third], rows[fourth]
            a = b = c = d = e = f = g = h = spread(right.dtype.type(0))
            if at + LANES < width:
                for term in terms:
                    near, far = load(right, (term, at)), load(right, (term, at + LANES))
                    a, e = a + spread(left[i, term]) * near, e + spread(left[i, term]) * far
                    b, f = b + spread(left[j, term]) * near, f + spread(left[j, term]) * far
                    c, g = c + spread(left[k, term]) * near, g + spread(left[k, term]) * far
                    d, h = d + spread(left[m, term]) * near, h + spread(left[m, term]) * far
                store(result, (top, at + LANES), e)
                store(result, (second, at + LANES), f)
                store(result, (third, at + LANES), g)
                store(result, (fourth, at + LANES), h)
            else:
                for term in terms:
                    near = load(right, (term, at))
                    a, b = a + spread(left[i, term]) * near, b + spread(left[j, term]) * near
                    c, d = c + spread(left[k, term]) * near, d + spread(left[m, term]) * near
            store(result, (top, at), a)
            store(result, (second, at), b)
            store(result, (third, at), c)
            store(result, (fourth, at), d)
