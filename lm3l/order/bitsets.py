"""For each row, count the rows below it, 512 at a time.

Rows are sorted by the sum of their column ranks, so all that lies strictly below a
row comes before it. For a block of rows and a column, `members[column, m]` is the
bitset of the block's m lowest rows. A row ANDs one such bitset per column.
"""

import numpy as np

from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel, subroutine
from lm3l.numerics.lanes import LANES, count_bits, load, store, total
from lm3l.progress import chunks

BLOCK = 64 * LANES
_LOOKUPS_PER_CHUNK = 20_000_000


def rank_columns(X: Floats) -> Integers:
    """Dense ranks from 0, with one row of the result for each column of X."""
    ranks = np.empty(X.shape[::-1], np.int32)
    for column, values in enumerate(X.T):
        ranks[column] = np.unique(values, return_inverse=True)[1]
    return ranks


def count_below(
    ranks: Integers, classes: Integers, also_in: Integers | None = None
) -> tuple[Integers, Integers]:
    """Per row: the rows strictly below it, and those of them with a higher class.

    With `also_in`, a second table of ranks, a row must be strictly below in both.
    """
    heights = ranks.sum(axis=0, dtype=np.int64)
    keys, strict = [*ranks], [0] * len(ranks)
    if also_in is not None:
        other_heights = np.unique(also_in.sum(axis=0), return_inverse=True)[1]
        keys += [*also_in, other_heights]
        strict += [0] * len(also_in) + [1]
    keys.append(classes.max() - classes)
    strict.append(1)

    order = np.argsort(heights)
    lower_rows = np.searchsorted(heights[order], heights[order])
    sorted_keys = np.stack([key[order] for key in keys], axis=1, dtype=np.int32)
    starts = np.concatenate([[0], np.cumsum(sorted_keys.max(axis=0) + 2)]).astype(np.int64)
    sorted_keys += starts[:-1].astype(np.int32)

    counts = np.zeros((len(order), 2), np.int64)
    blocks_per_chunk = max(1, _LOOKUPS_PER_CHUNK // sorted_keys.size)
    for chunk in chunks(len(order), BLOCK * blocks_per_chunk):
        _count(sorted_keys, starts, np.array(strict), lower_rows, chunk.start, chunk.stop, counts)
    counts[order] = counts.copy()
    return counts[:, 0], counts[:, 1]


@kernel
def _count(
    keys: Integers,
    starts: Integers,
    strict: Integers,
    lower_rows: Integers,
    first: int,
    last: int,
    counts: Integers,
) -> None:
    n_rows, n_keys = keys.shape
    members = np.zeros((n_keys, BLOCK + 1, LANES), np.int64)
    how_many = np.zeros(starts[-1], np.uint16)
    leading = np.zeros((BLOCK + 1, LANES), np.int64)
    for place in range(BLOCK):
        _add_member(leading, place, place)

    for start in range(first, last, BLOCK):
        size = min(BLOCK, last - start)
        for key in range(n_keys):
            _index_block(keys, key, start, size, starts, how_many, members[key])
        for row in range(start, n_rows):
            if lower_rows[row] <= start:
                continue
            below = load(leading, (min(lower_rows[row] - start, size), 0))
            for key in range(n_keys - 1):
                slot = np.uint64(keys[row, key] + 1 - strict[key])
                below = below & load(members, (key, how_many[slot], 0))
            higher_class = load(members, (n_keys - 1, how_many[keys[row, n_keys - 1]], 0))
            counts[row, 0] += total(count_bits(below))
            counts[row, 1] += total(count_bits(below & higher_class))


@subroutine
def _index_block(
    keys: Integers,
    key: int,
    start: int,
    size: int,
    starts: Integers,
    how_many: Integers,
    members: Integers,
) -> None:
    """Set how_many[value] to the number of the block's rows under that value of the key."""
    lowest_first = np.empty(size, np.int64)
    for slot in range(starts[key], starts[key + 1]):
        how_many[np.uint64(slot)] = 0
    for member in range(size):
        how_many[keys[start + member, key] + 1] += 1
    running = 0
    for slot in range(starts[key], starts[key + 1]):
        here = how_many[np.uint64(slot)]
        how_many[np.uint64(slot)] = running
        running += here
    # A counting sort, which leaves each slot at the end of its own stretch.
    for member in range(size):
        slot = keys[start + member, key] + 1
        lowest_first[how_many[slot]] = member
        how_many[slot] += 1
    for place in range(size):
        _add_member(members, place, lowest_first[place])


@subroutine
def _add_member(bitsets: Integers, place: int, member: int) -> None:
    store(bitsets, (place + 1, 0), load(bitsets, (place, 0)))
    bitsets[place + 1, member // 64] |= 1 << (member % 64)
