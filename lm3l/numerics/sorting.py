"""Sorting many rows by radix. Each key carries its row number in its low bits."""

import numpy as np

from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel

_DIGIT = 11  # Bits.
_SPARE_BITS = 18  # Of a float's key, beyond those that could tell the rows apart.


def stable_order(keys: Integers) -> Integers:
    """A stable argsort of whole numbers from 0 to 2³¹."""
    packed = keys.astype(np.int64)
    return _order_by_radix(packed, np.empty_like(packed), int(keys.max()).bit_length())


def places_in(order: Integers) -> Integers:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def dense_ranks(column: Floats | Integers) -> Integers:
    """From 0, with equal values sharing one. NaN has none."""
    values, row_bits = np.ascontiguousarray(column, np.float64), len(column).bit_length()
    keys = values.view(np.int64) >> 63
    keys &= 2**63 - 1
    keys ^= values.view(np.int64)  # As integers, these are in the order of the values.
    keys -= keys.min()
    unsigned = keys.view(np.uint64)
    bits = min(-(-(row_bits + _SPARE_BITS) // _DIGIT) * _DIGIT, 63 - row_bits)
    unsigned >>= max(int(unsigned.max()).bit_length() - bits, 0)
    order = _order_by_radix(keys, np.empty_like(keys), bits)
    rising = values.take(order)
    if (rising[1:] < rising[:-1]).any():  # Some differ only in the bits that were given up.
        mended = rising.argsort(kind="stable")
        order, rising = order.take(mended), rising.take(mended)
    ranks = np.zeros(len(values), np.int32)
    ranks[order[1:]] = (rising[1:] != rising[:-1]).cumsum(dtype=np.int32)
    return ranks


@kernel
def _order_by_radix(keys: Integers, spare: Integers, bits: int) -> Integers:
    """The stable order of keys under 2**bits, in one of the two arrays."""
    row_bits, starts, digits = 63 - bits, np.empty(2**_DIGIT, np.uint32), 2**_DIGIT - 1
    for row in range(len(keys)):
        keys[row] = keys[row] << row_bits | row
    for shift in range(row_bits, 63, _DIGIT):
        for digit in range(len(starts)):
            starts[digit] = 0
        for row in range(len(keys)):
            starts[keys[row] >> shift & digits] += 1
        running = 0
        for digit in range(len(starts)):
            starts[digit], running = running, running + starts[digit]
        for row in range(len(keys)):
            key = keys[row]
            place = starts[key >> shift & digits]
            spare[place], starts[key >> shift & digits] = key, place + 1
        keys, spare = spare, keys
    for row in range(len(keys)):
        keys[row] &= (1 << row_bits) - 1
    return keys
