"""Rows arranged so that neighbours in the list are alike."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel

_ROWS_LOOKED_AT = 64
# Or the first column stays the choice. Boxes that are cut alike are far more often out of reach.
_CLEARLY_WIDER = 1.6


def order_in_boxes(columns: Integers | Floats, size: int, units: Floats | None = None) -> Integers:
    """An order of the rows in which each run of `size` fills a small box, as in a k-d tree.

    A box is cut across the column that spreads over most of its `units`.
    """
    order, values = np.arange(columns.shape[1]), np.empty(columns.shape[1])
    columns = np.require(columns, requirements=["C", "W"])
    units = np.ones(len(columns)) if units is None else units
    unsplit = [(0, len(order))]
    while unsplit:
        start, stop = unsplit.pop()
        if stop - start > size:
            middle = -(-(stop - start) // size) // 2 * size
            _cut(columns, units, order[start:stop], values, middle)
            unsplit += [(start, start + middle), (start + middle, stop)]
    return order


@kernel
def _cut(columns: np.ndarray, units: Floats, rows: Integers, values: Floats, middle: int) -> None:
    """Move the `middle` lowest rows in the widest column to the front."""
    widest, most, step = 0, -1.0, max(1, len(rows) // _ROWS_LOOKED_AT)
    for column in range(len(columns)):
        count = total = squares = 0.0
        for place in range(0, len(rows), step):
            value = (columns[column, rows[place]] - columns[column, rows[0]]) / units[column]
            count, total, squares = count + 1, total + value, squares + value * value
        if squares - total * total / count > _CLEARLY_WIDER * most:
            widest, most = column, squares - total * total / count
    for place in range(len(rows)):
        values[place] = columns[widest, np.uint64(rows[place])]

    start, stop, luck = 0, len(rows), 1
    while start < middle < stop:
        luck = luck * 48_271 % (2**31 - 1)
        pivot = values[start + luck % (stop - start)]
        edge = _move_forward(values, rows, start, stop, pivot, False)
        if edge == start:  # Or a run of equal values would never be passed.
            start = _move_forward(values, rows, start, stop, pivot, True)
        elif edge < middle:
            start = edge
        else:
            stop = edge


@hot_subroutine
def _move_forward(
    values: Floats, rows: Integers, start: int, stop: int, pivot: float, with_ties: bool
) -> int:
    """Those under the pivot, with no branch for the processor to guess. Returns where they end."""
    edge = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        value, row = values[place], rows[place]
        values[place], rows[place] = values[edge], rows[edge]
        values[edge], rows[edge] = value, row
        edge += np.uint64(not value > pivot if with_ties else value < pivot)
    return np.int64(edge)  # type: ignore[return-value]
