"""Exact counts of comparable, clashing and identical pairs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length

from lm3l.numerics.arrays import Floats, Integers, group_rows
from lm3l.order.classes import rank_classes
from lm3l.order.directions import Directions, resolve_directions
from lm3l.order.order import Order

SPARSE_COVERAGE = 0.01
CHANCE = 0.5  # The agreement of an order that has nothing to do with the classes.


@dataclass(frozen=True)
class PairCounts:
    """Unordered pairs of rows, each counted once.

    Attributes
    ----------
    comparable : one row is at least the other in every monotone feature, and above in some.
    clashing : comparable, and the higher row has the lower class.
    identical : equal in every monotone feature. Such a pair is not comparable.
    conflicting : identical, with different classes.
    inseparable : conflicting, and equal in the free features too.
    unequal : the classes differ, whether or not the pair is comparable.
    agreeing : comparable, and the higher row has the higher class.
    """

    rows: int
    comparable: int
    clashing: int
    identical: int
    conflicting: int
    inseparable: int
    # Released programs build and compare counts by the six fields above.
    unequal: int = field(default=0, compare=False)
    agreeing: int = field(default=0, compare=False)

    @property
    def consistent(self) -> int:
        return self.comparable - self.clashing

    @property
    def pairs(self) -> int:
        return self.rows * (self.rows - 1) // 2

    @property
    def nmi(self) -> float:
        """The non-monotonicity index: the share of all pairs that clash."""
        return self.clashing / self.pairs if self.pairs else 0.0

    @property
    def clash_share(self) -> float | None:
        """The share of comparable pairs that clash, or None if nothing is comparable."""
        return self.clashing / self.comparable if self.comparable else None

    @property
    def coverage(self) -> float | None:
        """The share of pairs with different classes that the order ranks, if there are any."""
        return (self.agreeing + self.clashing) / self.unequal if self.unequal else None

    @property
    def agreement(self) -> float | None:
        """The share of those ranked pairs in which the better row has the better class."""
        ranked = self.agreeing + self.clashing
        return self.agreeing / ranked if ranked else None

    @property
    def is_sparse(self) -> bool:
        """Whether the order ranks so few pairs that its NMI says nothing."""
        return self.coverage is not None and self.coverage < SPARSE_COVERAGE


def count_pairs(X: ArrayLike, y: Any, directions: Directions = None) -> PairCounts:
    """Count the pairs of rows by how their order agrees with their classes.

    `y` is numeric or an ordered Categorical. `directions` holds 1, -1 or 0 for each
    column, or is a dict by column name; None means that all are direct. NaN is a gap, and
    a row with a gap in a monotone column is in no pair.
    """
    values, classes, signs = checked_table(X, y, directions)
    return count_in(Order.of(values, signs), classes, values[:, signs == 0])


def count_in(order: Order, classes: Integers, free: Floats | None = None) -> PairCounts:
    """`free` holds the other features, which alone can part identical rows."""
    below, twins = order.count_below(classes), order.twins()
    exact_twins = twins if free is None else group_rows(free.T, twins)
    return PairCounts(
        rows=len(order),
        comparable=int(below.rows.sum()),
        clashing=int(below.clashing.sum()),
        identical=_pairs_within(twins),
        conflicting=_pairs_across_classes(twins, classes),
        inseparable=_pairs_across_classes(exact_twins, classes),
        unequal=_pairs_across_classes(np.zeros_like(twins), classes),
        agreeing=int(below.agreeing.sum()),
    )


def clashes_per_row(X: ArrayLike, y: Any, directions: Directions = None) -> Integers:
    """How many clashing pairs each row is in. The arguments are those of `count_pairs`."""
    values, classes, signs = checked_table(X, y, directions)
    return Order.of(values, signs).clashes_per_row(classes)


def checked_table(
    X: ArrayLike, y: Any, directions: Directions
) -> tuple[Floats, Integers, Integers]:
    """A caller's arguments as values with NaN for gaps, class ranks and one direction a column."""
    values = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    classes = rank_classes(y)[1]
    check_consistent_length(values, classes)
    signs = resolve_directions(directions, values.shape[1], getattr(X, "columns", None))
    return values, classes, signs


def _pairs_within(groups: Integers) -> int:
    sizes = np.bincount(groups)
    return int((sizes * (sizes - 1) // 2).sum())


def _pairs_across_classes(groups: Integers, classes: Integers) -> int:
    return _pairs_within(groups) - _pairs_within(group_rows([classes], groups))
