"""For each row, count the rows below it in up to three columns, in n log² n time.

The rows are listed by the first column, and halved again and again by the second. At each
halving, the lower half's rows enter a Fenwick tree by the third, and the upper half's rows ask
it how many lie under them. The tree counts eight classes at once, one in each lane.
"""

from functools import partial

import numpy as np

from lm3l.core.progress import report, stage
from lm3l.numerics.arrays import Integers
from lm3l.numerics.compiled import hot_subroutine, kernel
from lm3l.numerics.cores import on_all_cores
from lm3l.numerics.lanes import LANES, aligned_zeros, count_bits, load, spread, store
from lm3l.numerics.sorting import dense_ranks, places_in, stable_order
from lm3l.order.ranks import are_distinct, cores_for, joint_ranks

# An entry holds, from the top: its place by the second column, by the third, and a class digit.
_SECOND, _THIRD, _THIRD_MASK = 32, 3, 2**29 - 1
_FEW = 16  # Rows that are simply compared with each other.


def count_below(ranks: Integers, classes: Integers) -> Integers:
    """Per row: the rows strictly below it, those of a higher class, and those of a lower."""
    points = joint_ranks(ranks)
    kinds = joint_ranks([points, classes])
    order = stable_order(kinds)
    second, third = (_untied(ranks[min(at, len(ranks) - 1)], order) for at in (1, 2))

    counts = np.zeros((3, len(order)), np.int32)
    shifts = range(0, max(int(classes.max()).bit_length(), 1), _THIRD)
    for done, shift in enumerate(shifts):
        # Two classes are told apart by the first digit in base eight at which they differ.
        digits, groups = classes >> shift & LANES - 1, classes >> (shift + _THIRD)
        listed, places = order, second
        if groups.any():  # Groups that rise along the list and fall along a column never meet.
            listed = order.take(stable_order(groups.take(order)))
            places = joint_ranks([dense_ranks(-groups), second])
        with stage(done / len(shifts), (done + 1) / len(shifts)):
            found = _count_earlier(listed, places, third, digits)
        counts[0] = found[0]  # The last turn has one group.
        counts[1:] += found[1:]

    if not are_distinct(points):  # A row has counted the identical rows listed before it too.
        first_twin = _rows_under(points)
        counts[0] -= places_in(order) - first_twin
        counts[2] -= _rows_under(kinds) - first_twin
    return counts


def _untied(column: Integers, order: Integers) -> Integers:
    """Each row's place by the column, with ties in the given order."""
    if are_distinct(column):
        return column
    return places_in(order.take(stable_order(column.take(order))))


def _rows_under(ranks: Integers) -> Integers:
    sizes = np.bincount(ranks)
    return np.take(sizes.cumsum() - sizes, ranks)


def _count_earlier(
    listed: Integers, second: Integers, third: Integers, digits: Integers
) -> Integers:
    """Among the rows that are listed earlier, and have lower places in both columns."""
    entries = second.astype(np.int64) << (_SECOND - _THIRD)
    entries |= third
    entries <<= _THIRD
    entries |= digits
    entries, counts = entries.take(listed), np.zeros((len(entries), 3), np.int32)

    halvings, cores = ((len(entries) - 1) // _FEW).bit_length(), cores_for(len(entries))
    for done, level in enumerate(range(halvings, -1, -1)):
        size = _FEW << level
        stretch = -(-len(entries) // (size * cores)) * size
        work = partial(_count_stretch, entries, counts, size, stretch)
        on_all_cores(work, range(0, len(entries), stretch))
        report((done + 1) / (halvings + 1))
    return counts.take(second, axis=0).T


def _count_stretch(
    entries: Integers, counts: Integers, size: int, stretch: int, start: int
) -> None:
    tables = aligned_zeros(3, max(size // 128 + 2, LANES), LANES).view(np.int64)
    tables[2, :LANES] = -1 * ~np.tri(LANES, k=-1, dtype=bool)
    stop, spare = min(start + stretch, len(entries)), np.empty(size, np.int64)
    _halve(entries, counts, start, stop, spare, np.zeros(size + 1, np.int32), *tables)


@kernel
def _halve(
    entries: Integers,
    counts: Integers,
    start: int,
    stop: int,
    spare: Integers,
    lower_under: Integers,
    leaves: Integers,
    tree: Integers,
    from_digit: Integers,
) -> None:
    """Count across the halves of each run of len(spare) entries, and part them.

    A run holds the entries whose second places are its own indices. Third places are within
    the run. Lane c of `leaves` (bitsets of 64 places) and of `tree` covers the digits up to c.
    """
    half = len(spare) // 2
    words, zero = half // 64 + 1, spread(0)
    for first in range(start, stop, 2 * half):
        last, middle = min(first + 2 * half, stop), first + half
        if 2 * half == _FEW:
            _compare_all(entries, counts, first, last)
            continue
        for at in range(np.uint64(first), np.uint64(last)):
            entry = entries[at]
            lower_under[np.uint64((entry >> _THIRD & _THIRD_MASK) + 1)] = entry >> _SECOND < middle
        running = 0
        for at in range(np.uint64(last - first + 1)):
            running += lower_under[at]
            lower_under[at] = running
        for word in range(words):
            store(leaves, (word, 0), zero)
            store(tree, (word, 0), zero)

        # The scattered reads get a loop of their own, where no wrong guess holds them up.
        lower, upper = first, middle
        for at in range(last - first):
            spare[at] = entries[np.uint64(first + at)]
        for at in range(last - first):
            entry = spare[at]
            third, is_lower = entry >> _THIRD & _THIRD_MASK, entry >> _SECOND < middle
            under = np.int64(lower_under[np.uint64(third)])
            spare[at] = entry - ((third - under) << _THIRD)
            to = upper + (lower - upper) * is_lower
            entries[np.uint64(to)] = entry - ((under + (third - 2 * under) * is_lower) << _THIRD)
            lower, upper = lower + is_lower, upper + 1 - is_lower

        for at in range(last - first):
            entry = spare[at]
            row, under, digit = entry >> _SECOND, entry >> _THIRD & _THIRD_MASK, entry & LANES - 1
            word, bit = under >> 6, 1 << (under & 63)
            if row < middle:
                lanes = load(from_digit, (digit, 0))  # -1 in the lanes that count it.
                store(leaves, (word, 0), load(leaves, (word, 0)) + (spread(bit) & lanes))
                while word < words:
                    store(tree, (word, 0), load(tree, (word, 0)) - lanes)
                    word |= word + 1
            else:
                found = count_bits(load(leaves, (word, 0)) & spread(bit - 1))
                while word > 0:
                    found = found + load(tree, (word - 1, 0))
                    word &= word - 1
                store(tree, (words, 0), found)
                up_to = tree[words]
                counts[np.uint64(row), 0] += up_to[LANES - 1]
                counts[np.uint64(row), 1] += up_to[LANES - 1] - up_to[np.uint64(digit)]
                counts[np.uint64(row), 2] += up_to[np.uint64((digit - 1) & LANES - 1)] * (digit > 0)


@hot_subroutine
def _compare_all(entries: Integers, counts: Integers, first: int, last: int) -> None:
    for at in range(first, last):
        row, third = entries[at] >> _SECOND, entries[at] >> _THIRD & _THIRD_MASK
        digit, rows, higher, lower = entries[at] & LANES - 1, 0, 0, 0
        for earlier in range(np.uint64(first), np.uint64(at)):
            other = entries[earlier]
            below = (other >> _SECOND < row) & (other >> _THIRD & _THIRD_MASK < third)
            rows += below
            higher += below & (other & LANES - 1 > digit)
            lower += below & (other & LANES - 1 < digit)
        counts[row, 0] += rows
        counts[row, 1] += higher
        counts[row, 2] += lower
