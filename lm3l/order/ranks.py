"""Columns as ranks, and rows arranged so that neighbours in the list are alike."""

import numpy as np

from lm3l.core.progress import report
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.cores import core_count, on_all_cores

_ROWS_WORTH_A_THREAD = 8_000
_ROWS_LOOKED_AT = 64


def cores_for(n_rows: int) -> int:
    return core_count() if n_rows >= _ROWS_WORTH_A_THREAD else 1


def rank_columns(X: Floats) -> Integers:
    """Dense ranks from 0, with one row of the result for each column of X."""
    ranks = np.empty(X.shape[::-1], np.int32)

    def rank(column: int) -> None:
        ranks[column] = np.unique(X[:, column], return_inverse=True)[1]

    at_once = cores_for(len(X))
    for first in range(0, len(ranks), at_once):
        on_all_cores(rank, range(len(ranks))[first : first + at_once])
        report(0.0)
    return ranks


def order_in_boxes(ranks: Integers, size: int) -> Integers:
    """An order of the rows in which each run of `size` fills a small box, as in a k-d tree."""
    order = np.arange(ranks.shape[1])
    spans = ranks.max(axis=1) + 1
    unsplit = [order]
    while unsplit:
        rows = unsplit.pop()
        if len(rows) > size:
            some = ranks[:, rows[:: max(1, len(rows) // _ROWS_LOOKED_AT)]]
            widest = np.argmax(some.std(axis=1) / spans)
            middle = -(-len(rows) // size) // 2 * size
            rows[:] = rows[np.argpartition(ranks[widest, rows], middle)]
            unsplit += [rows[:middle], rows[middle:]]
    return order
