"""The two plain nearest-neighbour votes."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from lm3l.classifiers.base import OrderedClassifier
from lm3l.classifiers.votes import majority_vote, median_vote
from lm3l.numerics.arrays import Floats, Integers, distinct_rows
from lm3l.numerics.nearest import PointIndex


class _NeighbourVote(OrderedClassifier):
    """Every training row as near as the k-th votes, so row order never matters."""

    _decide: Callable[[Floats], Integers]

    def __init__(self, n_neighbors: int = 9) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Remember the rows. `y` is numeric or an ordered Categorical."""
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        rows, ranks = self._training_rows(X, y)
        points, point_of = distinct_rows(rows)
        self._index = PointIndex(points, np.bincount(point_of))
        self._votes_at_point = csr_array((np.ones(len(rows)), (point_of, ranks)))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row, as one of the labels given to `fit`."""
        ranks = self._decide(self._tally(X))
        return self.classes_[ranks]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the votes, in the order of `classes_`."""
        tally = self._tally(X)
        return tally / tally.sum(axis=1, keepdims=True)

    def _tally(self, X: ArrayLike) -> Floats:
        queries = self._query_rows(X)
        tally = np.zeros((len(queries), len(self.classes_)))
        for matches in self._index.nearest(queries, self.n_neighbors):
            votes = self._votes_at_point[matches.point].tocoo()
            np.add.at(tally, (matches.query[votes.row], votes.col), votes.data)
        return tally


class MedianKNN(_NeighbourVote):
    """Predicts the lower median of the classes of the `n_neighbors` nearest rows.

    Rows tied with the last of them vote too. The median suits ordered classes, and
    need not be the most probable class.
    """

    _decide = staticmethod(median_vote)


class MajorityKNN(_NeighbourVote):
    """Predicts the commonest class among the `n_neighbors` nearest rows.

    Rows tied with the last of them vote too. A tied vote goes to the tied class nearest
    the neighbours' median, then to the lower.
    """

    _decide = staticmethod(majority_vote)
