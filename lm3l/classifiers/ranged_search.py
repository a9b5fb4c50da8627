"""Nearest neighbours among the classes that an interval allows."""

from collections.abc import Iterator

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.nearest import TIE_TOLERANCE, PointIndex
from lm3l.classifiers.neighbours import Voters
from lm3l.core.parameters import OneOf
from lm3l.core.progress import chunks, stage

VARIANTS = OneOf(("in-range", "out-range"))
_QUERIES_PER_BATCH = 1024


def in_range(voters: Voters, ranks: Integers, low: Integers, high: Integers) -> Flags:
    """Whether each voter's class lies in its query's interval."""
    return (low[voters.query] <= ranks[voters.point]) & (ranks[voters.point] <= high[voters.query])


class ClassIndex:
    """One index a class: any interval's neighbours are among those of its classes."""

    def __init__(self, points: Floats, rows_per_point: Integers, ranks: Integers) -> None:
        self._rows_per_point = rows_per_point
        self._classes = {}
        for rank in np.unique(ranks):
            members = np.flatnonzero(ranks == rank)
            self._classes[rank] = members, PointIndex(points[members], rows_per_point[members])

    def nearest(
        self, queries: Floats, k: int, low: Integers, high: Integers, skip_self: bool = False
    ) -> Iterator[Voters]:
        """The points in [low, high] as near as the k-th row there, a batch at a time.

        With `skip_self`, query i is point i, which stands for one row and is left out.
        """
        for span in chunks(len(queries), _QUERIES_PER_BATCH):
            found = []
            for rank, (members, index) in self._classes.items():
                asking = span.start + np.flatnonzero((low[span] <= rank) & (rank <= high[span]))
                if len(asking) == 0:
                    continue
                with stage(span.start / len(queries), span.start / len(queries)):
                    found += [
                        (asking[matches.query], members[matches.point], matches.distance)
                        for matches in index.nearest(queries[asking], k + skip_self)
                    ]
            query, point, distance = map(np.concatenate, zip(*found, strict=True))
            voters = Voters(query, point, distance, np.ones(len(query)))
            yield self._first(k, voters.where(query != point) if skip_self else voters)

    def _first(self, k: int, voters: Voters) -> Voters:
        voters = voters.where(np.lexsort((voters.point, voters.distance, voters.query)))
        _, starts, group = np.unique(voters.query, return_index=True, return_inverse=True)
        rows = self._rows_per_point[voters.point]
        rows_before = rows.cumsum() - rows
        needed = rows_before - rows_before[starts][group] < k
        radius = np.zeros(len(starts))
        np.maximum.at(radius, group[needed], voters.distance[needed])
        return voters.where(voters.distance <= radius[group] * (1 + TIE_TOLERANCE))
