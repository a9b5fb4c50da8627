"""The median and majority votes, and what all nearest-neighbour classifiers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from lm3l._numerics.arrays import Flags, Floats, Integers, distinct_rows
from lm3l._numerics.nearest import Matches, PointIndex
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.base import OrderedClassifier, Reasons
from lm3l.core.parameters import COUNT

_ROUNDING = 1e-12


def median_vote(tally: Floats) -> Integers:
    """The lower median."""
    running = tally.cumsum(axis=1)
    reached: np.ndarray = running >= running[:, -1:] * (0.5 - _ROUNDING)
    return reached.argmax(axis=1)


def majority_vote(tally: Floats) -> Integers:
    """The most voted class. A tie goes to the one nearest the median, then to the lower."""
    leads = tally == tally.max(axis=1, keepdims=True)
    from_median = np.abs(np.arange(tally.shape[1]) - median_vote(tally)[:, None])
    return np.where(leads, from_median, tally.shape[1]).argmin(axis=1)


class Neighbours(NamedTuple):
    """Positions in the training table, nearest first, and their distances."""

    rows: Integers
    distances: Floats


@dataclass(frozen=True)
class Voters:
    """Parallel arrays with one entry per (query, distinct training row) that votes."""

    query: Integers
    point: Integers
    distance: Floats
    weight: Floats

    @classmethod
    def equal(cls, matches: Matches) -> "Voters":
        return cls(matches.query, matches.point, matches.distance, np.ones(len(matches.query)))

    def where(self, which: Flags | Integers) -> "Voters":
        return Voters(*(array[which] for array in vars(self).values()))


class NeighbourClassifier(OrderedClassifier):
    """Equal training rows form one point. A subclass says which points vote, and for what."""

    n_neighbors: int
    _votes_at_point: csr_array

    def neighbours(self, x: ArrayLike) -> Neighbours:
        """The training rows that vote on the single row `x`."""
        query = self._one_query_row(x)
        distance_to_point = np.full(self._votes_at_point.shape[0], np.nan)
        for voters in self._voters(query):
            distance_to_point[voters.point] = voters.distance
        distances = distance_to_point[self._point_of]
        rows = np.flatnonzero(~np.isnan(distances))
        rows = rows[np.argsort(distances[rows], kind="stable")]
        return Neighbours(rows, distances[rows])

    def reasons(self, x: ArrayLike) -> Reasons:
        return Reasons(*self.neighbours(x))

    def _voters(self, queries: Floats) -> Iterator[Voters]:
        raise NotImplementedError

    def _learned_arrays(self) -> Arrays:
        return {"points": self._points, "point_of": self._point_of}

    def _restore(self, stored: Stored) -> None:
        self._points = stored.floats("points", None, self.n_features_in_)
        self._point_of = stored.places("point_of", len(self._points), None)
        stored.require(np.bincount(self._point_of, minlength=len(self._points)).all())

    def _training_points(self, X: ArrayLike, y: Any) -> Integers:
        """Remember the distinct rows, and give the class rank of every row."""
        COUNT.check("n_neighbors", self.n_neighbors)
        rows, ranks = self._training_rows(X, y)
        self._points, self._point_of = distinct_rows(rows)
        return ranks

    def _count_votes(self, ranks: Integers) -> csr_array:
        """How many rows of each class each point stands for."""
        shape = (self._point_of.max() + 1, len(self.classes_))
        return csr_array((np.ones(len(ranks)), (self._point_of, ranks)), shape=shape)

    def _tally(self, queries: Floats) -> Floats:
        return self._add_up(self._voters(queries), len(queries))

    def _add_up(self, batches: Iterator[Voters], n_queries: int) -> Floats:
        tally = np.zeros((n_queries, len(self.classes_)))
        for voters in batches:
            votes = self._votes_at_point[voters.point].tocoo()
            weighted = votes.data * voters.weight[votes.row]
            np.add.at(tally, (voters.query[votes.row], votes.col), weighted)
        return tally

    def _probabilities(self, queries: Floats) -> Floats:
        tally = self._tally(queries)
        return tally / tally.sum(axis=1, keepdims=True)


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
