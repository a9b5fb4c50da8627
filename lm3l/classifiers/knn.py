"""The two plain nearest-neighbour votes."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.nearest import PointIndex
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.neighbours import NeighbourClassifier, Voters
from lm3l.classifiers.votes import majority_vote, median_vote


class _NeighbourVote(NeighbourClassifier):
    """Every training row as near as the k-th votes, so row order never matters."""

    _decide: Callable[[Floats], Integers]

    def __init__(self, n_neighbors: int = 9) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Remember the rows. `y` is numeric or an ordered Categorical."""
        self._remember(self._training_points(X, y))
        return self

    def _remember(self, ranks: Integers) -> None:
        self._row_ranks, self._votes_at_point = ranks, self._count_votes(ranks)
        self._index = PointIndex(self._points, np.bincount(self._point_of))

    def _learned_arrays(self) -> Arrays:
        return super()._learned_arrays() | {"ranks": self._row_ranks}

    def _restore(self, stored: Stored) -> None:
        super()._restore(stored)
        self._remember(stored.places("ranks", len(self.classes_), len(self._point_of)))

    def _voters(self, queries: Floats) -> Iterator[Voters]:
        return map(Voters.equal, self._index.nearest(queries, self.n_neighbors))

    def _predict_ranks(self, queries: Floats) -> Integers:
        return self._decide(self._tally(queries))


class MedianKNN(_NeighbourVote):
    """Predicts the lower median of the classes of the nearest rows.

    The median suits ordered classes, and need not be the most probable class.

    Parameters
    ----------
    n_neighbors : int, default=9
        How many rows vote. Rows tied with the last of them vote too.

    Examples
    --------
    >>> from lm3l import MedianKNN
    >>> model = MedianKNN(3).fit([[1], [2], [3]], [0, 1, 2])
    >>> model.predict([[0]])
    array([1])
    """

    _decide = staticmethod(median_vote)


class MajorityKNN(_NeighbourVote):
    """Predicts the commonest class among the nearest rows.

    A tied vote goes to the tied class nearest the neighbours' median, then to the lower.

    Parameters
    ----------
    n_neighbors : int, default=9
        How many rows vote. Rows tied with the last of them vote too.

    Examples
    --------
    >>> from lm3l import MajorityKNN
    >>> model = MajorityKNN(3).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[0], [5]])
    array([0, 1])
    """

    _decide = staticmethod(majority_vote)
