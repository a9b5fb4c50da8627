"""Columns as ranks."""

from collections.abc import Iterable

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.cores import core_count, on_all_cores
from lm3l._numerics.sorting import dense_ranks
from lm3l.core.progress import report

_ROWS_WORTH_A_THREAD = 8_000
_CELLS_BETWEEN_REPORTS = 1_000_000


def cores_for(n_rows: int) -> int:
    return core_count() if n_rows >= _ROWS_WORTH_A_THREAD else 1


def rank_columns(X: Floats) -> Integers:
    """Dense ranks from 0, with one row of the result for each column of X."""
    ranks = np.empty(X.shape[::-1], np.int32)

    def rank(column: int) -> None:
        ranks[column] = dense_ranks(X[:, column])

    at_once = cores_for(len(X)) * max(1, _CELLS_BETWEEN_REPORTS // len(X))
    for first in range(0, len(ranks), at_once):
        on_all_cores(rank, range(len(ranks))[first : first + at_once])
        report(0.0)
    return ranks


def joint_ranks(columns: Iterable[Integers]) -> Integers:
    """Dense ranks of the rows in dictionary order. The first column holds dense ranks."""
    joint, *others = columns
    for column in others:
        if are_distinct(joint):
            break
        joint = dense_ranks(joint * (column.max() + 1.0) + column)
        report(0.0)
    return joint


def are_distinct(ranks: Integers) -> bool:
    return bool(ranks.max() + 1 == len(ranks))


def without_groups(ranks: Integers) -> Integers:
    """The same order in fewer columns, if the last two are groups, upright and upside down."""
    if len(ranks) < 4 or np.ptp(ranks[-1] + ranks[-2]) > 0:
        return ranks
    # Two rows of different groups now disagree in the first two columns.
    return np.vstack([*map(joint_ranks, zip(ranks[-2:], ranks[:2], strict=True)), ranks[2:-2]])
