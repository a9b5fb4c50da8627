"""Exact counts of comparable, clashing and identical pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length

from lm3l.numerics.arrays import Floats, Integers, group_rows
from lm3l.order.bitsets import count_below
from lm3l.order.classes import rank_classes
from lm3l.order.directions import Directions, monotone_part, resolve_directions
from lm3l.order.ranks import rank_columns
from lm3l.progress import stage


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
    """

    rows: int
    comparable: int
    clashing: int
    identical: int
    conflicting: int
    inseparable: int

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


def count_pairs(X: ArrayLike, y: Any, directions: Directions = None) -> PairCounts:
    """Count the pairs of rows by how their order agrees with their classes.

    `y` is numeric or an ordered Categorical. `directions` holds 1, -1 or 0 for each
    column, or is a dict by column name; None means that all are direct.
    """
    values, classes, signs = checked_table(X, y, directions)
    ranks = rank_columns(monotone_part(values, signs))
    below, clashes = count_below(ranks, classes)
    twins = group_rows(ranks, np.zeros(len(values), np.int64))
    exact_twins = group_rows(values.T[signs == 0], twins)
    return PairCounts(
        rows=len(values),
        comparable=int(below.sum()),
        clashing=int(clashes.sum()),
        identical=_pairs_within(twins),
        conflicting=_pairs_across_classes(twins, classes),
        inseparable=_pairs_across_classes(exact_twins, classes),
    )


def clashes_per_row(X: ArrayLike, y: Any, directions: Directions = None) -> Integers:
    """How many clashing pairs each row is in. The arguments are those of `count_pairs`."""
    values, classes, signs = checked_table(X, y, directions)
    ranks = rank_columns(monotone_part(values, signs))
    with stage(0, 0.5):
        as_higher_row = count_below(ranks, classes)[1]
    with stage(0.5, 1):
        upside_down = ranks.max(axis=1, keepdims=True) - ranks
        as_lower_row = count_below(upside_down, classes.max() - classes)[1]
    return as_higher_row + as_lower_row


def list_clashes(X: Floats, classes: Integers, directions: Integers) -> Integers:
    """Every clash as (higher row, lower row). Meant for a sample: the list can be n² long."""
    ordered = monotone_part(X, directions)
    found = [np.empty((0, 2), np.int64)]
    for row, values in enumerate(ordered):
        below = (ordered <= values).all(axis=1) & (ordered < values).any(axis=1)
        others = np.flatnonzero(below & (classes > classes[row]))
        found.append(np.column_stack([np.full(len(others), row), others]))
    return np.concatenate(found)


def checked_table(
    X: ArrayLike, y: Any, directions: Directions
) -> tuple[Floats, Integers, Integers]:
    """A caller's arguments as finite values, class ranks and one direction a column."""
    values = check_array(X, dtype=np.float64, input_name="X")
    classes = rank_classes(y)[1]
    check_consistent_length(values, classes)
    signs = resolve_directions(directions, values.shape[1], getattr(X, "columns", None))
    return values, classes, signs


def _pairs_within(groups: Integers) -> int:
    sizes = np.bincount(groups)
    return int((sizes * (sizes - 1) // 2).sum())


def _pairs_across_classes(groups: Integers, classes: Integers) -> int:
    return _pairs_within(groups) - _pairs_within(group_rows([classes], groups))
