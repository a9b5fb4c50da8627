"""Proving, without counting, that a mapped table orders no rows that the table did not.

Suppose that a column is a sum of the mapped columns with no negative weight, up to errors that
span at most e. A row that is at least another after the map is then at most e under it in that
column. So only rows with another value that near can be in a new pair.
"""

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, group_rows
from lm3l.core.progress import report
from lm3l.order.order import Order

_ROWS_FITTED = 1_000


def rows_in_doubt(before: Order, after: Order) -> Flags:
    """Both rows of every new pair, and perhaps others. A gap puts all in doubt."""
    errors = _errors_of_undoing(before.points, after.points)
    if not np.isfinite(errors).all():
        return np.ones(len(before), bool)
    twins = before.twins()
    parts = group_rows([after.twins()], twins) if twins.max() + 1 < len(twins) else twins
    in_doubt: Flags = np.bincount(twins)[twins] > np.bincount(parts)[parts]
    for column, ranks, error in zip(before.points.T, before.ranks, errors, strict=True):
        rising = np.empty(ranks.max() + 1)
        rising[ranks] = column
        if (is_close := np.diff(rising) <= error).any():
            in_doubt |= (np.append(is_close, False) | np.append(False, is_close))[ranks]
        report(0.0)
    return in_doubt


@np.errstate(all="ignore")
def _errors_of_undoing(points: Floats, mapped: Floats) -> Floats:
    """For each column, the e of its weights. Any weights give a valid e, and good ones a small."""
    from scipy.optimize import nnls

    sizes = np.maximum(mapped.max(axis=0), -mapped.min(axis=0))
    errors = np.full(points.shape[1], np.inf)
    if not np.isfinite(sizes).all() or not np.isfinite(points).all():
        return errors
    # The extremes, so that a column which is nearly always the same has a say too.
    spaced = np.arange(0, len(points), -(-len(points) // _ROWS_FITTED))
    rows = np.concatenate([spaced, points.argmin(axis=0), points.argmax(axis=0)])
    units = np.where(sizes > 0, sizes, 1.0)
    known = mapped[rows] / units
    rounding = 2 * (len(sizes) + 2) * np.finfo(float).eps
    for place, column in enumerate(points.T):
        try:
            weights = nnls(known, column[rows])[0] / units
        except RuntimeError:  # It did not settle.
            break
        largest = max(column.max(), -column.min()) + sizes @ weights
        errors[place] = np.ptp(column - mapped @ weights) + rounding * largest
        report(0.0)
    return errors
