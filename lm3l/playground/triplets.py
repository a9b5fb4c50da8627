"""One anchor's triplets, spelled out. The learner sums them without ever listing them."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state

from lm3l._numerics.arrays import Floats, Integers
from lm3l.learners.lm3l.triplets import find_neighbourhoods
from lm3l.learners.settings import Settings
from lm3l.playground.points import Points


@dataclass(frozen=True, eq=False)
class Anchor:
    row: int
    neighbours: Integers
    triplets: Integers  # (near, far), the worst before any map first.
    margin: float

    def losses(self, X: Floats) -> Floats:
        """What each triplet adds to the loss when the points lie at X. Active means above 0."""
        return np.maximum(_shortfalls(X, self.row, self.triplets) + self.margin, 0)

    def ring(self, X: Floats, triplet: int) -> tuple[float, float]:
        """The near neighbour's distance, and the distance that the far one should exceed."""
        inner = float(np.linalg.norm(X[self.triplets[triplet, 0]] - X[self.row]))
        return inner, float(np.sqrt(inner**2 + self.margin))


def neighbourhoods(points: Points, settings: Settings) -> Integers:
    """Those that LM3L finds with these settings, ties included."""
    shuffle = check_random_state(settings.seed).permutation(len(points.y))
    return find_neighbourhoods(points.X, min(settings.n_neighbors, len(points.y) - 1), shuffle)


def anchor_at(points: Points, row: int, settings: Settings) -> Anchor:
    neighbours = neighbourhoods(points, settings)[row]
    steps = points.y[neighbours] - points.y[row]
    near, far = steps[:, None], steps[None]
    triplets = neighbours[np.argwhere((near * far >= 0) & (abs(near) < abs(far)))]
    worst_first = np.argsort(-_shortfalls(points.X, row, triplets), kind="stable")
    return Anchor(row, neighbours, triplets[worst_first], settings.margin)


def _shortfalls(X: Floats, row: int, triplets: Integers) -> Floats:
    squares: Floats = ((X - X[row]) ** 2).sum(axis=1)
    return squares[triplets[:, 0]] - squares[triplets[:, 1]]
