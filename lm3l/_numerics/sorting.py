"""Sorting many rows by radix. Each key carries its row number in its low bits."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import kernel

_DIGIT = 11  # Bits.
_KEY_BITS = 33  # Of a float. Rows that share them are then put in order one by one.
_MOVES_PER_ROW = 8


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
