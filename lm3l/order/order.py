"""What it means for one row to be at least another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lm3l.core.progress import stage
from lm3l.numerics.arrays import Flags, Floats, Integers, group_rows
from lm3l.order.ranks import rank_columns

EVERY_ROW = slice(None)
# Up to here NumPy counts in a hundredth of a second, and spares the wait for the compiler.
MOST_ROWS_UNCOMPILED, _FEW_CELLS = 2_500, 100_000


class Below(NamedTuple):
    """For each row, how many rows lie strictly below it."""

    rows: Integers
    clashing: Integers  # Those with a higher class.
    agreeing: Integers  # Those with a lower class.


@dataclass(frozen=True, eq=False)
class Order:
    """A row is at least another if it is no lower in any column of `points`.

    A row with a gap there is in no pair. Comparing on whatever two rows both have would not
    be transitive. `at_least` is the definition; the bitset engines only apply it in bulk.
    """

    points: Floats

    @classmethod
    def of(cls, X: Any, directions: Any, within: Integers | None = None) -> "Order":
        """By the columns with a direction. With `within`, only rows of one group compare."""
        signs = np.asarray(directions)
        points = np.asarray(X, np.float64)[:, signs != 0] * signs[signs != 0]
        if within is not None:
            # No row is at least another in both a number and its negative unless they share it.
            points = np.column_stack([points, within, -within])
        return cls(points + 0.0)

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Any) -> "Order":
        return Order(self.points[rows])

    def upside_down(self) -> "Order":
        return Order(0.0 - self.points)

    @cached_property
    def placed(self) -> Flags:
        """The rows with no gap on a criterion."""
        return np.asarray(~np.isnan(self.points).any(axis=1))

    def at_least(self, rows: Any, others: Any) -> Flags:
        """Row numbers or slices, which broadcast against each other."""
        return np.asarray((self.points[rows] >= self.points[others]).all(axis=-1))

    def above(self, rows: Any, others: Any) -> Flags:
        return self.at_least(rows, others) & ~self.at_least(others, rows)

    def matrix(self) -> Flags:
        """[i, j] is whether row i is above row j. For small tables."""
        return self.above(np.arange(len(self))[:, None], EVERY_ROW)

    def twins(self) -> Integers:
        """Each row's group of rows that are equal on every criterion."""
        alone = np.cumsum(~self.placed) * ~self.placed
        return group_rows(self.points.T, np.unique(alone, return_inverse=True)[1])

    def count_below(self, classes: Integers, also_in: "Order | None" = None) -> Below:
        """With `also_in`, another order of the same rows, a row must be below in both."""
        placed = self.placed if also_in is None else self.placed & also_in.placed
        counts = np.zeros((3, len(self)), np.int64)
        if placed.any():
            rows = EVERY_ROW if placed.all() else placed
            orders = [self] if also_in is None else [self, also_in]
            ranks = [rank_columns(order.points[rows]) for order in orders]
            if len(self) <= MOST_ROWS_UNCOMPILED and sum(r.size for r in ranks) <= _FEW_CELLS:
                from lm3l.order.dominance import count_below
            else:
                from lm3l.order.bitsets import count_below
            counts[:, rows] = count_below(ranks, classes[rows])
        return Below(*counts)

    def clashes_per_row(self, classes: Integers) -> Integers:
        with stage(0, 0.5):
            as_higher_row = self.count_below(classes).clashing
        with stage(0.5, 1):
            as_lower_row = self.upside_down().count_below(classes.max() - classes).clashing
        return as_higher_row + as_lower_row

    def clashes_with(self, row: int, classes: Integers) -> Flags:
        beneath = self.above(row, EVERY_ROW) & (classes > classes[row])
        found: Flags = beneath | (self.above(EVERY_ROW, row) & (classes < classes[row]))
        return found

    def list_clashes(self, classes: Integers) -> Integers:
        """Every clash as (higher row, lower row). For small tables."""
        return np.argwhere(self.matrix() & (classes[:, None] < classes))
