"""What a map does to the comparable pairs."""

from dataclasses import dataclass

import numpy as np

from lm3l.core.progress import stage
from lm3l.numerics.arrays import Floats, Integers, with_gaps
from lm3l.order.order import Order
from lm3l.order.pairs import PairCounts, count_ranked


@dataclass(frozen=True)
class Fate:
    """A pair is kept if it is comparable before and after, the same way round."""

    before: PairCounts
    after: PairCounts
    consistent_kept: int
    clashes_kept: int

    @property
    def consistent_lost(self) -> int:
        return self.before.consistent - self.consistent_kept

    @property
    def clashes_removed(self) -> int:
        return self.before.clashing - self.clashes_kept

    @property
    def new_pairs(self) -> int:
        return self.after.comparable - self.consistent_kept - self.clashes_kept

    @property
    def kept_share(self) -> float | None:
        """The share of the consistent pairs that is kept, if there were any."""
        return self.consistent_kept / self.before.consistent if self.before.consistent else None

    @property
    def removed_share(self) -> float | None:
        """The share of the clashes that is removed, if there were any."""
        return self.clashes_removed / self.before.clashing if self.before.clashing else None


def trace_pairs(
    X: Floats, mapped: Floats, classes: Integers, directions: Integers, before: PairCounts
) -> Fate:
    """Follow every pair from X, whose counts are `before`, to `mapped`. X's gaps stay gaps."""
    gaps = np.isnan(X)
    mapped = with_gaps(mapped, gaps if gaps.any() else None)
    with stage(0, 0.35):
        after = count_ranked(mapped, classes, directions)
    with stage(0.35, 1):
        below = Order.of(mapped, directions).count_below(classes, Order.of(X, directions))
    kept, clashes_kept = int(below.rows.sum()), int(below.clashing.sum())
    return Fate(before, after, kept - clashes_kept, clashes_kept)
