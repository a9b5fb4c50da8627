"""What a map does to the comparable pairs."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, with_gaps
from lm3l.core.progress import stage
from lm3l.order.inclusion import rows_in_doubt
from lm3l.order.order import Order
from lm3l.order.pairs import PairCounts, count_in

FEWEST_ROWS_PROVED = 5_000  # Fewer are counted sooner than they are cleared of doubt.
_MOST_IN_DOUBT = 0.7  # Of the rows. They are counted twice.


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
    order, free = Order.of(mapped, directions), mapped[:, directions == 0]
    del mapped, gaps  # On the largest tables, this is the peak of a run's memory.
    with stage(0, 0.8):
        after = count_in(order, classes, free)
    with stage(0.8, 1):
        kept = count_kept(Order.of(X, directions), order, classes, after)
    return Fate(before, after, *kept)


def count_kept(
    before: Order, after: Order, classes: Integers, counts: PairCounts | None = None
) -> tuple[int, int]:
    """The consistent pairs and the clashes of both orders. `counts` are those of `after`."""
    kept = clashes = 0
    if len(after) >= FEWEST_ROWS_PROVED and (placed := after.placed).any():
        if not placed.all():
            before, after, classes = before.take(placed), after.take(placed), classes[placed]
        with stage(0, 0):
            in_doubt = rows_in_doubt(before, after)
        if in_doubt.mean() < _MOST_IN_DOUBT:  # Every pair with one of the other rows is kept.
            counts = counts or count_in(after, classes)
            before, after, classes = before.take(in_doubt), after.take(in_doubt), classes[in_doubt]
            with stage(0, 0):
                below = after.count_below(classes)
            kept = counts.comparable - int(below.rows.sum())
            clashes = counts.clashing - int(below.clashing.sum())
    below = after.count_below(classes, before)
    kept, clashes = kept + int(below.rows.sum()), clashes + int(below.clashing.sum())
    return kept - clashes, clashes
