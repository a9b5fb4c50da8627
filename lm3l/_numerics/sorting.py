"""Sorting large tables: columns into ranks, and rows into boxes as in a k-d tree."""

from collections.abc import Iterable

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel
from lm3l._numerics.threads import core_count, on_all_cores
from lm3l.core.progress import report

_ROWS_WORTH_A_THREAD = 8_000
_CELLS_BETWEEN_REPORTS = 1_000_000

_DIGIT = 11  # Bits.
_KEY_BITS = 33  # Of a float. Rows that share them are then put in order one by one.
_MOVES_PER_ROW = 8

_ROWS_LOOKED_AT = 64
# Or the first column stays the choice. Boxes that are cut alike are far more often out of reach.
_CLEARLY_WIDER = 1.6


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


def stable_order(keys: Integers) -> Integers:
    """A stable argsort of whole numbers from 0 to 2³¹."""
    packed, bits = keys.astype(np.int64), int(keys.max()).bit_length()
    return _sorted_with_rows(packed, *_room(len(keys)), bits) & (2 ** (63 - bits) - 1)


def places_in(order: Integers) -> Integers:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def dense_ranks(column: Floats | Integers) -> Integers:
    """From 0, with equal values sharing one. NaN has none."""
    values = np.require(column, np.float64, ["C", "W"])
    keys, ranks = np.empty(len(values), np.int64), np.empty(len(values), np.int32)
    _leading_bits(values.view(np.int64), keys)
    spare, starts = _room(len(keys))
    _sorted_with_rows(keys, spare, starts, _KEY_BITS)  # An odd number of turns ends in `spare`.
    if not _rank(spare, values, keys.view(np.float64), ranks):
        ranks[:] = np.unique(values, return_inverse=True)[1]
    return ranks


def _room(n_rows: int) -> tuple[Integers, Integers]:
    return np.empty(n_rows, np.int64), np.zeros((_KEY_BITS // _DIGIT, 2**_DIGIT), np.uint32)


@kernel
def _leading_bits(floats: Integers, keys: Integers) -> None:
    """From the bits of floats, keys that never fall as the floats rise."""
    least, most = 2**63 - 1, -(2**63)
    for row in range(len(keys)):
        size = (floats[row] & (2**63 - 1)) >> 1
        keys[row] = key = -size if floats[row] < 0 else size
        least, most = min(least, key), max(most, key)
    shift = 0
    while (most - least) >> shift >> _KEY_BITS:
        shift += 1
    for row in range(len(keys)):
        keys[row] = (keys[row] - least) >> shift


@kernel
def _sorted_with_rows(keys: Integers, spare: Integers, starts: Integers, bits: int) -> Integers:
    """Keys under 2**bits, each moved to the top and joined by its row, in one of the two arrays."""
    row_bits, digits = 63 - bits, 2**_DIGIT - 1
    for row in range(len(keys)):
        for turn in range(_KEY_BITS // _DIGIT):
            starts[turn, keys[row] >> (turn * _DIGIT) & digits] += 1
        keys[row] = keys[row] << row_bits | row
    for turn in range(-(-bits // _DIGIT)):
        running, shift = 0, row_bits + turn * _DIGIT
        for digit in range(digits + 1):
            starts[turn, digit], running = running, running + starts[turn, digit]
        for row in range(len(keys)):
            key = keys[row]
            place = starts[turn, key >> shift & digits]
            spare[place], starts[turn, key >> shift & digits] = key, place + 1
        keys, spare = spare, keys
    return keys


@kernel
def _rank(keys: Integers, values: Floats, rising: Floats, ranks: Integers) -> bool:
    """False if too many values differ only past their keys."""
    moves = _MOVES_PER_ROW * len(keys)
    for place in range(len(keys)):
        keys[place] &= 2 ** (63 - _KEY_BITS) - 1
        rising[place] = values[np.uint64(keys[place])]
    for place in range(1, len(keys)):
        to = place
        while to and rising[to] < rising[to - 1]:
            keys[to], keys[to - 1] = keys[to - 1], keys[to]
            rising[to], rising[to - 1] = rising[to - 1], rising[to]
            to, moves = to - 1, moves - 1
        if moves < 0:
            return False
    rank, last = 0, rising[0]
    for place in range(len(keys)):
        rank, last = rank + (rising[place] != last), rising[place]
        ranks[np.uint64(keys[place])] = rank
    return True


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
