"""The votes that follow the order: monotonic kNN (Mon-kNN) and its fuzzy form (Mon-F-kNN)."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import Tags, check_random_state

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.nearest import TIE_TOLERANCE, PointIndex
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.knn import NeighbourClassifier, Voters, majority_vote, median_vote
from lm3l.core.parameters import SHARE, Number, OneOf
from lm3l.core.progress import chunks, quietly
from lm3l.order.inputs import Directions
from lm3l.order.order import Order, class_intervals
from lm3l.order.relabel import monotone_ranks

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
                with quietly():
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
        low, high = self._intervals(queries)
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
        low, high = self._intervals(ranks, None)
        index = ClassIndex(self._points, np.ones(len(own), np.int64), ranks)
        around = np.zeros_like(own)
        for voters in index.nearest(self._points, self.n_neighbors, low, high, skip_self=True):
            np.add.at(around, (voters.query, ranks[voters.point]), 1)
        around /= around.sum(axis=1, keepdims=True)
        return self.class_relevance * own + (1 - self.class_relevance) * around

    def _intervals(self, ranks: Integers, queries: Floats | None) -> tuple[Integers, Integers]:
        """Find the classes that the order allows: all, where the rows contradict each other."""
        n_classes = len(self.classes_)
        low, high = class_intervals(
            self._points, ranks, self.directions_, queries, n_classes=n_classes
        )
        return np.where(low > high, 0, low), np.where(low > high, n_classes - 1, high)

    def _voters(self, queries: Floats) -> Iterator[Voters]:
        with quietly():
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
