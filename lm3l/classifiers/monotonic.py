"""Monotonic k-nearest neighbours (Mon-kNN)."""

import hashlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.nearest import PointIndex
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.neighbours import NeighbourClassifier, Voters
from lm3l.classifiers.ranged_search import VARIANTS, ClassIndex, in_range
from lm3l.classifiers.votes import majority_vote
from lm3l.core.progress import stage
from lm3l.order.inputs import Directions
from lm3l.order.order import Order, class_intervals
from lm3l.order.relabel import monotone_ranks

_KEY_BYTES = 16


class MonotonicKNN(NeighbourClassifier):
    """A majority vote among the classes that the relabelled training rows allow.

    A prediction never clashes with a relabelled training row, but two predictions can
    clash with each other.

    Parameters
    ----------
    directions : array-like, dict or None, default=None
        1 (direct), -1 (inverse) or 0 (free) for each column, or by name. None means all direct.
    n_neighbors : int, default=9
        How many rows vote. Rows tied with the last of them vote too.
    variant : {"in-range", "out-range"}, default="in-range"
        The first takes the nearest rows whose class is allowed. The second takes the nearest of all
        and drops the others; if none is left it draws an allowed class.
    random_state : int, RandomState or None, default=0
        Seeds that draw, which is the same for a row alone or in any batch.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The training labels after relabelling.
    n_relabelled_ : int
        How many of them changed.

    Examples
    --------
    >>> from lm3l import MonotonicKNN
    >>> model = MonotonicKNN([1]).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[0], [5]])
    array([0, 1])
    """

    def __init__(
        self,
        directions: Directions = None,
        *,
        n_neighbors: int = 9,
        variant: str = "in-range",
        random_state: Any = 0,
    ) -> None:
        self.directions = directions
        self.n_neighbors = n_neighbors
        self.variant = variant
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Relabel the rows and remember them. `y` is numeric or an ordered Categorical."""
        VARIANTS.check("variant", self.variant)
        given = self._training_points(X, y)
        self.directions_ = self._resolved(self.directions)
        ranks = monotone_ranks(Order.of(self._points[self._point_of], self.directions_), given)
        self.labels_ = self.classes_[ranks]
        self.n_relabelled_ = int((ranks != given).sum())

        self._remember(ranks, check_random_state(self.random_state).bytes(_KEY_BYTES))
        return self

    def _remember(self, ranks: Integers, key: bytes) -> None:
        self._ranks, self._key = np.empty(len(self._points), np.int64), key
        self._ranks[self._point_of] = ranks
        self._votes_at_point = self._count_votes(ranks)
        rows_per_point = np.bincount(self._point_of)
        self._index = (
            ClassIndex(self._points, rows_per_point, self._ranks)
            if self.variant == "in-range"
            else PointIndex(self._points, rows_per_point)
        )

    def _learned_arrays(self) -> Arrays:
        key = np.frombuffer(self._key, np.uint8)
        return super()._learned_arrays() | {"ranks": self._ranks, "key": key}

    def _restore(self, stored: Stored) -> None:
        super()._restore(stored)
        ranks = stored.places("ranks", len(self.classes_), len(self._points))
        self._remember(ranks[self._point_of], bytes(stored.places("key", 256, _KEY_BYTES).tolist()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's test data has no order.
        return tags

    def _intervals(self, queries: Floats) -> tuple[Integers, Integers]:
        return class_intervals(
            self._points, self._ranks, self.directions_, queries, n_classes=len(self.classes_)
        )

    def _voters(self, queries: Floats) -> Iterator[Voters]:
        return self._voters_within(queries, *self._intervals(queries))

    def _voters_within(self, queries: Floats, low: Integers, high: Integers) -> Iterator[Voters]:
        if isinstance(self._index, ClassIndex):
            return self._index.nearest(queries, self.n_neighbors, low, high)
        nearest = map(Voters.equal, self._index.nearest(queries, self.n_neighbors))
        return (voters.where(in_range(voters, self._ranks, low, high)) for voters in nearest)

    def _vote(self, queries: Floats) -> tuple[Floats, Integers, Integers]:
        """The tally, which is empty where no neighbour is allowed, and the intervals."""
        with stage(0, 0.4):
            low, high = self._intervals(queries)
        with stage(0.4, 1):
            return self._add_up(self._voters_within(queries, low, high), len(queries)), low, high

    def _tally(self, queries: Floats) -> Floats:
        tally, low, high = self._vote(queries)
        ranks = np.arange(len(self.classes_))
        allowed = (low[:, None] <= ranks) & (ranks <= high[:, None])
        return np.where(tally.any(axis=1, keepdims=True), tally, allowed)

    def _predict_ranks(self, queries: Floats) -> Integers:
        tally, low, high = self._vote(queries)
        ranks = majority_vote(tally)
        for row in np.flatnonzero(~tally.any(axis=1)):
            ranks[row] = low[row] + self._draw(queries[row]) % int(high[row] - low[row] + 1)
        return ranks

    def _draw(self, query: Floats) -> int:
        """A random number that depends on the seed and the row's values alone."""
        values = (query + 0.0).astype("<f8").tobytes()  # Adding zero turns -0.0 into 0.0.
        return int.from_bytes(hashlib.blake2b(values, key=self._key, digest_size=8).digest())
