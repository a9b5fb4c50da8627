"""Which rows contradict each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lm3l.errors import InputError, quoted
from lm3l.numerics.arrays import Flags, Floats, Integers, group_rows
from lm3l.numerics.linear import apply_map
from lm3l.order.directions import monotone_part
from lm3l.order.pairs import PairCounts, clashes_per_row, count_pairs
from lm3l.order.relabel import monotone_ranks
from lm3l.progress import stage
from lm3l.tables.dataset import Dataset
from lm3l.tables.table import Table

MOST_GROUPS = 500


@dataclass(frozen=True, eq=False)
class Audit:
    """`ordered` holds what orders the rows, with higher better in every column."""

    ordered: Floats
    y: Integers
    counts: PairCounts
    clashes: Integers  # By row.
    twins: Integers  # By row: its group of identical rows.

    @property
    def conflicts(self) -> Integers:
        """By row: the identical rows that have another class."""
        alike = group_rows([self.y], self.twins)
        return np.bincount(self.twins)[self.twins] - np.bincount(alike)[alike]

    def ranked_rows(self) -> Integers:
        """The rows with a clash or a conflict, worst first."""
        conflicts = self.conflicts
        order = np.lexsort((-conflicts, -self.clashes))
        return order[(self.clashes + conflicts)[order] > 0]

    def clashes_with(self, row: int) -> Flags:
        at_least = (self.ordered >= self.ordered[row]).all(axis=1)
        at_most = (self.ordered <= self.ordered[row]).all(axis=1)
        lower, higher = self.y < self.y[row], self.y > self.y[row]
        found: Flags = (at_least & ~at_most & lower) | (at_most & ~at_least & higher)
        return found

    def fewest_changes(self) -> Integers:
        """The class ranks after the smallest relabelling that leaves no clash or conflict."""
        return monotone_ranks(self.ordered, self.y, np.ones(self.ordered.shape[1], np.int64))


def audit(
    table: Table, dataset: Dataset, within: str | None = None, components: Floats | None = None
) -> Audit:
    """With `within`, only rows that share that column's value are compared."""
    X = dataset.X if components is None else apply_map(dataset.X, components)
    ordered, free = monotone_part(X, dataset.directions), X[:, dataset.directions == 0]
    if within is not None:
        # No row can be at least another in both a number and its negative unless they share it.
        group = _groups(table, dataset, within)
        ordered = np.column_stack([ordered, group, -group])
    directions = [1] * ordered.shape[1] + [0] * free.shape[1]
    with stage(0, 0.3):
        counts = count_pairs(np.column_stack([ordered, free]), dataset.y, directions)
    with stage(0.3, 1):
        clashes = clashes_per_row(ordered, dataset.y)
    twins = group_rows((ordered + 0.0).T, np.zeros(len(ordered), np.int64))
    return Audit(ordered, dataset.y, counts, clashes, twins)


def grouping_columns(table: Table, dataset: Dataset) -> list[str]:
    """Those that part the rows into groups worth comparing within."""
    most = min(MOST_GROUPS, len(table) // 2)
    return [c.name for c in table.columns if c.name != dataset.target and 1 < c.distinct <= most]


def _groups(table: Table, dataset: Dataset, name: str) -> Integers:
    column = table[name]
    if column.name == dataset.target:
        raise InputError(f"Rows of one {quoted(column.name)} cannot clash; choose another column.")
    if column.faults:
        raise column.faults.error(column)
    return pd.factorize(column.values[dataset.rows], use_na_sentinel=False)[0]
