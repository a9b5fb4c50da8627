"""What a map does to the comparable pairs."""

from dataclasses import dataclass

import numpy as np

from lm3l.core.progress import stage
from lm3l.numerics.arrays import Floats, Integers, with_gaps
from lm3l.order.inclusion import rows_in_doubt
from lm3l.order.order import Order
from lm3l.order.pairs import PairCounts, count_in

FEWEST_ROWS_PROVED = 5_000  # Fewer are counted sooner than they are cleared of doubt.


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
    order = Order.of(mapped, directions)
    with stage(0, 0.8):
        after = count_in(order, classes, mapped[:, directions == 0])
    with stage(0.8, 1):
        kept = count_kept(Order.of(X, directions), order, classes, after)
    return Fate(before, after, *kept)


def count_kept(
    before: Order, after: Order, classes: Integers, counts: PairCounts
) -> tuple[int, int]:
    """Of the consistent pairs and the clashes in `after`, which `counts` has, those not new."""
    in_doubt = after.placed.copy()
    if len(after) >= FEWEST_ROWS_PROVED and counts.comparable:
        placed = (order if in_doubt.all() else order.take(in_doubt) for order in (before, after))
        in_doubt[after.placed] = rows_in_doubt(*placed)
    kept, clashes = 0, 0
    if not np.array_equal(in_doubt, after.placed):
        before, after, classes = before.take(in_doubt), after.take(in_doubt), classes[in_doubt]
        with stage(0, 0):
            below = after.count_below(classes)
        kept = counts.comparable - int(below.rows.sum())
        clashes = counts.clashing - int(below.clashing.sum())
    below = after.count_below(classes, before)
    kept, clashes = kept + int(below.rows.sum()), clashes + int(below.clashing.sum())
    return kept - clashes, clashes
