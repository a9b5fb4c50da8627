"""Sums over all pairs of rows, a block at a time, so that no n×n array is held."""

from collections.abc import Iterator

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l.core.progress import chunks

PAIRS_PER_BLOCK = 2**17  # A megabyte, which stays in the processor's cache.


def distance_blocks(X: Floats) -> Iterator[tuple[slice, Floats]]:
    """Squared distances from each block of rows to all rows. Centre X to limit rounding."""
    norms = np.einsum("ij,ij->i", X, X)
    for block in chunks(len(X), max(PAIRS_PER_BLOCK // len(X), 4)):
        squares = (-2 * X[block]) @ X.T
        squares += norms
        squares += norms[block, None]
        yield block, squares


def own_entries(block: slice) -> tuple[np.ndarray, np.ndarray]:
    """Where a block's rows meet themselves."""
    return np.arange(block.stop - block.start), np.arange(block.start, block.stop)


class PairScatter:
    """The sum of w[i, j] * outer(X[i] - X[j], X[i] - X[j]) over all i and j.

    If w holds a loss's slopes by each squared distance under the map L, then the loss's
    gradient is 2 * L @ total().
    """

    def __init__(self, X: Floats) -> None:
        self._X = X
        self._row_weights = np.zeros(len(X))
        self._cross = np.zeros((X.shape[1], X.shape[1]))

    def add(self, block: slice, weights: Floats) -> None:
        self._row_weights[block] += weights.sum(axis=1)
        self._row_weights += weights.sum(axis=0)
        self._cross += self._X[block].T @ (weights @ self._X)

    def total(self) -> Floats:
        return (self._X.T * self._row_weights) @ self._X - self._cross - self._cross.T
