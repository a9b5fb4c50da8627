"""Finding a few of the rows below given rows, without listing them all."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import kernel
from lm3l.core.progress import chunks
from lm3l.order.order import Order

_COMPARISONS_PER_CHUNK = 200_000_000


def find_partners(order: Order, classes: Integers, higher: Integers, clashing: bool) -> Integers:
    """For each entry of the sorted `higher`, another row below it that clashes, or does not.

    A row takes the first such rows that follow it, and must have enough. No row may have a gap.
    """
    X, lower = np.ascontiguousarray(order.points), np.empty_like(higher)
    firsts = np.append(np.unique(higher, return_index=True)[1], len(higher))
    for chunk in chunks(len(firsts) - 1, max(1, _COMPARISONS_PER_CHUNK // X.size)):
        _find_partners(X, classes, clashing, firsts[chunk.start : chunk.stop + 1], higher, lower)
    return lower


@kernel
def _find_partners(
    X: Floats,
    classes: Integers,
    clashing: bool,
    firsts: Integers,
    higher: Integers,
    lower: Integers,
) -> None:
    for stretch in range(len(firsts) - 1):
        place, row = firsts[stretch], higher[firsts[stretch]]
        for offset in range(1, len(X)):
            other = row + offset - (len(X) if row + offset >= len(X) else 0)
            above = beneath = False
            for column in range(X.shape[1]):
                above |= X[row, column] > X[other, column]
                beneath |= X[row, column] < X[other, column]
            if above & (not beneath) & ((classes[row] < classes[other]) == clashing):
                lower[place] = other
                place += 1
                if place == firsts[stretch + 1]:
                    break
