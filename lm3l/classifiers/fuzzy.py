"""Monotonic fuzzy k-nearest neighbours (Mon-F-kNN)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.nearest import PointIndex
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.neighbours import NeighbourClassifier, Voters
from lm3l.classifiers.ranged_search import VARIANTS, ClassIndex, in_range
from lm3l.classifiers.votes import median_vote
from lm3l.core.parameters import SHARE, Number
from lm3l.core.progress import stage
from lm3l.order.inputs import Directions
from lm3l.order.order import class_intervals


class MonotonicFuzzyKNN(NeighbourClassifier):
    """The median of the neighbours' class memberships, weighted by nearness.

    Rows that are equal in every column count as one neighbour. Nothing is relabelled, so
    predictions can clash with training rows and with each other.

    Parameters
    ----------
    directions : array-like, dict or None, default=None
        1 (direct), -1 (inverse) or 0 (free) for each column, or by name. None means all direct.
    n_neighbors : int, default=9
        How many rows vote. Rows tied with the last of them vote too.
    variant : {"in-range", "out-range"}, default="in-range"
        The first takes the nearest rows whose class the order allows. The second takes the nearest
        of all and gives the others less weight.
    class_relevance : float, default=0.5
        The paper's RCr, the part of a row's membership that its own class decides. Its neighbours
        decide the rest.
    out_range_weight : float, default=0.5
        The paper's pOR, the weight of a neighbour whose class is not allowed.
    m : float, default=2.0
        A neighbour weighs 1 / distance ** (m - 1).

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The class of each training row after its memberships were worked out.

    Examples
    --------
    >>> from lm3l import MonotonicFuzzyKNN
    >>> model = MonotonicFuzzyKNN([1]).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[0], [5]])
    array([0, 1])
    """

    def __init__(
        self,
        directions: Directions = None,
        *,
        n_neighbors: int = 9,
        variant: str = "in-range",
        class_relevance: float = 0.5,
        out_range_weight: float = 0.5,
        m: float = 2.0,
    ) -> None:
        self.directions = directions
        self.n_neighbors = n_neighbors
        self.variant = variant
        self.class_relevance = class_relevance
        self.out_range_weight = out_range_weight
        self.m = m

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Work out each row's memberships. `y` is numeric or an ordered Categorical."""
        VARIANTS.check("variant", self.variant)
        SHARE.check("class_relevance", self.class_relevance)
        Number(0, 1, above=True).check("out_range_weight", self.out_range_weight)
        Number(1, 100).check("m", self.m)
        given = self._training_points(X, y)
        self.directions_ = self._resolved(self.directions)
        self._remember(self._memberships(given))
        return self

    def _remember(self, memberships: Floats) -> None:
        self._ranks = median_vote(memberships)
        self._votes_at_point = csr_array(memberships)
        self.labels_ = self.classes_[self._ranks[self._point_of]]
        once = np.ones(len(self._points), np.int64)
        self._index = (
            ClassIndex(self._points, once, self._ranks)
            if self.variant == "in-range"
            else PointIndex(self._points, once)
        )

    def _learned_arrays(self) -> Arrays:
        return super()._learned_arrays() | {"memberships": self._votes_at_point.toarray()}

    def _restore(self, stored: Stored) -> None:
        super()._restore(stored)
        self._remember(stored.floats("memberships", len(self._points), len(self.classes_)))

    def _memberships(self, given: Integers) -> Floats:
        own: Floats = self._count_votes(given).toarray()
        own /= own.sum(axis=1, keepdims=True)
        if len(own) == 1:
            return own
        ranks = median_vote(own)
        with stage(0, 0.4):
            low, high = self._intervals(ranks, None)
        index = ClassIndex(self._points, np.ones(len(own), np.int64), ranks)
        around = np.zeros_like(own)
        with stage(0.4, 1):
            for voters in index.nearest(self._points, self.n_neighbors, low, high, skip_self=True):
                np.add.at(around, (voters.query, ranks[voters.point]), 1)
        around /= around.sum(axis=1, keepdims=True)
        return self.class_relevance * own + (1 - self.class_relevance) * around

    def _intervals(self, ranks: Integers, queries: Floats | None) -> tuple[Integers, Integers]:
        """Where the rows contradict each other, every class is allowed."""
        n_classes = len(self.classes_)
        low, high = class_intervals(
            self._points, ranks, self.directions_, queries, n_classes=n_classes
        )
        return np.where(low > high, 0, low), np.where(low > high, n_classes - 1, high)

    def _voters(self, queries: Floats) -> Iterator[Voters]:
        with stage(0, 0):
            low, high = self._intervals(self._ranks, queries)
        if isinstance(self._index, ClassIndex):
            batches = self._index.nearest(queries, self.n_neighbors, low, high)
        else:
            batches = map(Voters.equal, self._index.nearest(queries, self.n_neighbors))
        return (self._weighted(voters, low, high) for voters in batches)

    def _weighted(self, voters: Voters, low: Integers, high: Integers) -> Voters:
        _, starts, group = np.unique(voters.query, return_index=True, return_inverse=True)
        nearest = voters.distance[starts][group]
        # Measured against the nearest, which cannot overflow. At distance zero it takes all.
        apart = voters.distance > 0
        nearness = np.divide(nearest, voters.distance, out=np.ones(len(group)), where=apart)
        penalty = np.where(in_range(voters, self._ranks, low, high), 1, self.out_range_weight)
        return replace(voters, weight=penalty * nearness ** (self.m - 1)).where(nearness > 0)

    def _predict_ranks(self, queries: Floats) -> Integers:
        return median_vote(self._tally(queries))
