"""Nearest points by comparing with every one, which beats a tree when there are many features."""

import numpy as np

from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel, subroutine
from lm3l.numerics.lanes import LANES, load, spread, store, total, where_above

_TILE = 4 * LANES
_NUMBERS_IN_CACHE = 16_384


class Scan:
    """Answers `query` as SciPy's KDTree does."""

    def __init__(self, points: Floats) -> None:
        n_points, n_features = points.shape
        tiles = np.full((-(-n_points // _TILE) * _TILE, n_features), np.inf)
        tiles[:n_points] = points
        self._tiles = tiles.reshape(-1, _TILE, n_features).transpose(0, 2, 1).copy()

    def query(self, queries: Floats, ranks: Integers) -> tuple[Floats, Integers]:
        """The distances and places of each query's len(ranks) nearest points, nearest first."""
        squares = np.full((len(queries), len(ranks)), np.inf)
        places = np.zeros(squares.shape, np.int64)
        _scan(self._tiles, np.require(queries, np.float64, ["C", "W"]), squares, places)
        order = squares.argsort(axis=1)
        return np.sqrt(np.take_along_axis(squares, order, 1)), np.take_along_axis(places, order, 1)


@kernel
def _scan(tiles: Floats, queries: Floats, squares: Floats, places: Integers) -> None:
    n_tiles, n_features, _ = tiles.shape
    found, one = np.empty(_TILE), spread(1.0)
    stretch = max(1, _NUMBERS_IN_CACHE // (n_features * _TILE))
    for first in range(0, n_tiles, stretch):
        for query in range(len(queries)):
            for tile in range(first, min(first + stretch, n_tiles)):
                # Four sums at once, as one alone would wait on its own last addition.
                a = b = c = d = spread(0.0)
                for feature in range(n_features):
                    value = spread(queries[query, feature])
                    to_a = load(tiles, (tile, feature, 0)) - value
                    to_b = load(tiles, (tile, feature, LANES)) - value
                    to_c = load(tiles, (tile, feature, 2 * LANES)) - value
                    to_d = load(tiles, (tile, feature, 3 * LANES)) - value
                    a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
                worst = spread(squares[query, 0])
                nearer = where_above(worst, a, one) + where_above(worst, b, one)
                if total(nearer + where_above(worst, c, one) + where_above(worst, d, one)) == 0:
                    continue
                store(found, (0,), a)
                store(found, (LANES,), b)
                store(found, (2 * LANES,), c)
                store(found, (3 * LANES,), d)
                for member in range(_TILE):
                    if found[member] < squares[query, 0]:
                        _replace_worst(squares, places, query, found[member], tile * _TILE + member)


@subroutine
def _replace_worst(squares: Floats, places: Integers, row: int, square: float, place: int) -> None:
    """The row is a heap with its largest entry first."""
    at, size = 0, squares.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and squares[row, child + 1] > squares[row, child]
        if squares[row, child] <= square:
            break
        squares[row, at], places[row, at] = squares[row, child], places[row, child]
        at = child
    squares[row, at], places[row, at] = square, place
