"""For each row, count the rows below it, 512 at a time.

For a block of rows and a key (a column of ranks), `members[key, m]` is the bitset of the
block's m lowest rows. A row ANDs one such bitset per key and counts the bits.

Each block fills a small box, so most blocks cannot lie below a given one and are skipped.
Blocks are taken in groups, and ranks are first turned into places within the group, which
keeps the tables of the inner loop in the cache.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from lm3l.core.progress import chunks, report
from lm3l.numerics.arrays import Integers
from lm3l.numerics.compiled import hot_subroutine, kernel, subroutine
from lm3l.numerics.cores import on_all_cores
from lm3l.numerics.lanes import LANES, aligned_zeros, count_bits, load, store, total
from lm3l.order.ranks import cores_for, order_in_boxes

BLOCK = 64 * LANES
_MOST_BLOCKS_IN_A_GROUP = 16
_LOOKUPS_PER_CHUNK = 200_000_000


class _Table(NamedTuple):
    """A row is below another if each of its keys is under the other's key plus `reach`.

    The last two keys are the class, upside down and upright. They only tell which of those
    rows clash and which agree.
    """

    keys: Integers
    reach: Integers  # 1 where a tie will do, and 0 where it will not.
    lowest: Integers  # By block and key.
    highest: Integers


class _Scratch(NamedTuple):
    under: Integers  # By row and key: how many of the group's rows lie under the row's limit.
    lowest_first: Integers  # By key: the group's rows in order.
    how_many: Integers  # By key and m: how many of the group's m lowest rows are in the block.
    members: Integers
    counts: Integers


def count_below(ranks: list[Integers], classes: Integers) -> Integers:
    """Per row: the rows strictly below it, those of a higher class, and those of a lower.

    A row must be strictly below in each of the tables of `ranks`.
    """
    order = order_in_boxes(ranks[0], BLOCK)
    table = _keyed(ranks, classes, order)
    n_blocks, affordable = len(table.lowest), max(1, _LOOKUPS_PER_CHUNK // table.keys.size)
    width = min(math.isqrt(n_blocks), _MOST_BLOCKS_IN_A_GROUP, affordable)
    groups = np.arange(0, n_blocks, width)
    cores = cores_for(len(order))
    scratches = [_new_scratch(table, width) for _ in range(cores)]

    def count(firsts: Integers, core: int) -> None:
        _count(table, firsts[core::cores].copy(), width, scratches[core])

    for chunk in chunks(len(groups), cores * (affordable // width)):
        on_all_cores(partial(count, groups[chunk]), range(cores))
    counts = np.empty((len(order), 3), np.int64)
    counts[order] = sum(scratch.counts for scratch in scratches)
    return counts.T


def _keyed(tables: list[Integers], classes: Integers, order: Integers) -> _Table:
    columns, reach = [], []
    for ranks in tables:
        # Of two rows in order, the lower has a smaller sum unless they are identical.
        columns += [*ranks, np.unique(ranks.sum(axis=0), return_inverse=True)[1]]
        reach += [1] * len(ranks) + [0]
    keys = np.empty((len(columns) + 2, len(order)), np.int32)
    for key, column in enumerate([*columns, classes.max() - classes, classes]):
        keys[key] = column[order]
        report(0.0)
    starts = np.arange(0, len(order), BLOCK)
    lowest, highest = (end.reduceat(keys, starts, 1).T.copy() for end in (np.minimum, np.maximum))
    return _Table(keys, np.array([*reach, 0, 0]), lowest, highest)


def _new_scratch(table: _Table, width: int) -> _Scratch:
    n_keys, n_rows = table.keys.shape
    return _Scratch(
        under=np.empty((n_rows, n_keys), np.uint16),
        lowest_first=np.empty((n_keys, width * BLOCK), np.int32),
        how_many=np.zeros((n_keys, width * BLOCK + 1), np.uint16),
        members=aligned_zeros(n_keys, BLOCK + 1, LANES).view(np.int64),
        counts=np.zeros((n_rows, 3), np.int64),
    )


@kernel
def _count(table: _Table, groups: Integers, width: int, scratch: _Scratch) -> None:
    n_keys, n_rows = table.keys.shape
    n_blocks = len(table.lowest)
    for first in groups:
        last = min(first + width, n_blocks)
        start, stop = first * BLOCK, min(last * BLOCK, n_rows)
        meets = np.zeros((n_blocks, width), np.bool_)
        for upper in range(n_blocks):
            for block in range(first, last):
                meets[upper, block - first] = _may_be_below(table, block, upper)
        for key in range(n_keys):
            _place_in_group(table, key, start, stop, meets, scratch)
        for block in range(first, last):
            _index_block(block * BLOCK, stop - start, scratch)
            for upper in range(n_blocks):
                if meets[upper, block - first]:
                    _count_rows(upper * BLOCK, min((upper + 1) * BLOCK, n_rows), scratch)


@hot_subroutine
def _may_be_below(table: _Table, block: int, upper: int) -> bool:
    possible = True
    for key in range(len(table.reach) - 2):
        possible &= table.lowest[block, key] < table.highest[upper, key] + table.reach[key]
    return possible


@subroutine
def _place_in_group(
    table: _Table, key: int, start: int, stop: int, meets: np.ndarray, scratch: _Scratch
) -> None:
    """A counting sort of the group's rows, whose table also places every other row."""
    values, reach = table.keys[key], table.reach[key]
    rows_under = np.zeros(table.highest[:, key].max() + 2, np.uint16)
    for row in range(start, stop):
        rows_under[values[row] + 1] += 1
    running = 0
    for value in range(len(rows_under)):
        running += rows_under[value]
        rows_under[value] = running
    for upper in range(len(meets)):
        if meets[upper].any():
            for row in range(upper * BLOCK, min((upper + 1) * BLOCK, len(values))):
                limit = np.uint64(values[np.uint64(row)] + reach)
                scratch.under[np.uint64(row), key] = rows_under[limit]
    for row in range(start, stop):
        scratch.lowest_first[key, rows_under[values[row]]] = row
        rows_under[values[row]] += 1


@hot_subroutine
def _index_block(start: int, group_size: int, scratch: _Scratch) -> None:
    members = scratch.members
    for key in range(len(members)):
        found = 0
        for place in range(group_size):
            member = scratch.lowest_first[key, place] - start
            if 0 <= member < BLOCK:
                store(members, (key, found + 1, 0), load(members, (key, found, 0)))
                found += 1
                members[key, found, member // 64] |= 1 << (member % 64)
            scratch.how_many[key, place + 1] = found


@hot_subroutine
def _count_rows(start: int, stop: int, scratch: _Scratch) -> None:
    under, _, how_many, members, counts = scratch
    last = len(members) - 2
    for row in range(np.uint64(start), np.uint64(stop)):
        below = load(members, (0, how_many[0, under[row, 0]], 0))
        for key in range(1, last):
            below = below & load(members, (key, how_many[key, under[row, key]], 0))
        higher_class = load(members, (last, how_many[last, under[row, last]], 0))
        lower_class = load(members, (last + 1, how_many[last + 1, under[row, last + 1]], 0))
        counts[row, 0] += total(count_bits(below))
        counts[row, 1] += total(count_bits(below & higher_class))
        counts[row, 2] += total(count_bits(below & lower_class))
