"""Rows arranged so that neighbours in the list are alike."""

import numpy as np

from lm3l.numerics.arrays import Floats, Integers

_ROWS_LOOKED_AT = 64


def order_in_boxes(columns: Integers | Floats, size: int, units: Floats | float = 1.0) -> Integers:
    """An order of the rows in which each run of `size` fills a small box, as in a k-d tree.

    A box is cut across the column that spreads over most of its `units`.
    """
    order = np.arange(columns.shape[1])
    unsplit = [order]
    while unsplit:
        rows = unsplit.pop()
        if len(rows) > size:
            some = columns.take(rows[:: max(1, len(rows) // _ROWS_LOOKED_AT)], axis=1)
            centred = some - some.sum(axis=1, keepdims=True) / some.shape[1]
            widest = (np.vecdot(centred, centred) / units**2).argmax()
            middle = -(-len(rows) // size) // 2 * size
            rows[:] = rows.take(columns[widest].take(rows).argpartition(middle))
            unsplit += [rows[:middle], rows[middle:]]
    return order
