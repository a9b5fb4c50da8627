"""Nearest-neighbour search that keeps every tie."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.cores import core_count, on_all_cores
from lm3l._numerics.scan import Scan
from lm3l.core.errors import InputError
from lm3l.core.progress import chunks

TIE_TOLERANCE = 1e-9
_LARGEST_VALUE = 1e150  # Squares of anything larger overflow.
_MOST_FEATURES_FOR_A_TREE = 7
_PAIRS_WORTH_A_THREAD = 1_000_000
_COMPARISONS_PER_CHUNK = 4_000_000_000
_CANDIDATES_PER_QUERY_CALL = 2_000_000


@dataclass(frozen=True)
class Matches:
    """Parallel arrays with one entry per (query, point) match."""

    query: Integers
    point: Integers
    distance: Floats
    radius: Floats  # The query's distance to its k-th nearest row.


class PointIndex:
    """Distinct points, each standing for a number of rows."""

    def __init__(self, points: Floats, rows_per_point: Integers) -> None:
        _check_magnitude(points)
        self._n_points, n_features = points.shape
        self._finder = KDTree(points) if n_features <= _MOST_FEATURES_FOR_A_TREE else Scan(points)
        self._rows_per_point = rows_per_point

    def nearest(self, queries: Floats, k: int) -> Iterator[Matches]:
        """The points as near as each query's k-th nearest row, a batch at a time.

        All the matches of a query come together, nearest first.
        """
        _check_magnitude(queries)
        k = min(k, int(self._rows_per_point.sum()))
        size = int(np.clip(_COMPARISONS_PER_CHUNK // self._n_points // queries.shape[1], 8, 2048))
        for chunk in chunks(len(queries), size):
            yield from self._search(queries, np.arange(chunk.start, chunk.stop), k, k + 4)

    def _search(self, queries: Floats, which: Integers, k: int, reach: int) -> Iterator[Matches]:
        reach = min(reach, self._n_points)
        batches = -(-len(which) * reach // _CANDIDATES_PER_QUERY_CALL)
        for batch in np.array_split(which, min(batches, len(which))):
            distance, point = self._query(queries[batch], reach)
            kth = (self._rows_per_point[point].cumsum(axis=1) >= k).argmax(axis=1)
            radius = distance[np.arange(len(batch)), kth]
            near = distance <= radius[:, None] * (1 + TIE_TOLERANCE)
            ties_run_on = near[:, -1] & (reach < self._n_points)
            near[ties_run_on] = False
            if near.any():
                row = near.nonzero()[0]
                yield Matches(batch[row], point[near], distance[near], radius[row])
            if ties_run_on.any():
                yield from self._search(queries, batch[ties_run_on], k, 2 * reach)

    def _query(self, queries: Floats, reach: int) -> tuple[Floats, Integers]:
        is_large = len(queries) * self._n_points >= _PAIRS_WORTH_A_THREAD
        pieces = np.array_split(queries, min(core_count(), len(queries)) if is_large else 1)
        found = on_all_cores(lambda part: self._finder.query(part, np.arange(1, reach + 1)), pieces)
        distances, points = zip(*found, strict=True)
        return np.concatenate(distances), np.concatenate(points)


def _check_magnitude(X: Floats) -> None:
    if max(X.max(), -X.min()) > _LARGEST_VALUE:
        raise InputError("Some values are too large to measure distances with; scale them first.")
