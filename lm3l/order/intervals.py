"""The classes that graded rows allow a new row to have."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.progress import chunks, report, stage
from lm3l.order.dominance import (
    QUERIES_PER_CALL,
    Block,
    block_size,
    first_members,
    remove_members,
)
from lm3l.order.order import Order


def class_intervals(
    X_train: Floats,
    ranks: Integers,
    directions: Integers,
    queries: Floats | None,
    *,
    n_classes: int | None = None,
) -> tuple[Integers, Integers]:
    """Per query, the highest class rank at or below it and the lowest at or above it.

    With no row below, low is 0. With none above, high is the top rank: `n_classes` - 1,
    or else the highest in `ranks`. Clashes among the rows can put low above high.
    With `queries=None`, each training row gets the interval that the other rows allow.
    """
    ranks = np.asarray(ranks, np.int64)
    top = int(ranks.max()) if n_classes is None else n_classes - 1
    rows = Order.of(X_train, directions)
    asked = None if queries is None else Order.of(queries, directions)
    with stage(0, 0.5):
        low = highest_class_below(rows, ranks, asked)
    with stage(0.5, 1):
        turned = None if asked is None else asked.upside_down()
        high = top - highest_class_below(rows.upside_down(), top - ranks, turned)
    return low, high


def highest_class_below(rows: Order, ranks: Integers, queries: Order | None) -> Integers:
    """The highest rank among the rows at or below each query, or 0.

    With `queries=None`, each row is a query and does not count itself.
    """
    asked = rows if queries is None else queries
    ranks = ranks * rows.placed
    # Highest classes first, so the first row found settles a query. Rank 0 settles nothing.
    order = np.argsort(-ranks, kind="stable")
    place = np.argsort(order)
    highest = np.zeros(len(asked), np.int64)
    candidates = int(np.count_nonzero(ranks))
    for span in chunks(candidates, block_size(len(asked))):
        unsettled = np.flatnonzero((highest == 0) & asked.placed)
        block = Block(rows.points[order[span]])
        for start in range(0, len(unsettled), QUERIES_PER_CALL):
            batch = unsettled[start : start + QUERIES_PER_CALL]
            below = block.at_or_below(asked.points[batch])
            if queries is None:
                remove_members(below, place[batch] - span.start)
            found, member = first_members(below)
            highest[batch[found]] = ranks[order[span][member]]
            report(span.start / candidates)
    return highest
