"""How likely a pair of rows like these is to clash, whether or not these two do."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers

_BANDS, _MOST_CLASSES, _ROWS_FITTED = 100, 100, 5_000
_RIDGE, _BLUR = 0.01, 0.04  # Of a column's variance; of all the rows.


def clash_odds(X: Floats, classes: Integers, higher: Integers, lower: Integers) -> Floats:
    """The chance of a clash if each row took the class of another with much the same score.

    The score is a ridge regression on ranks. The rows must be in random order.
    """
    known, known_classes = X[:_ROWS_FITTED], classes[:_ROWS_FITTED]
    rows, places = np.unique([higher, lower], return_inverse=True)
    both = np.vstack([known, X[rows]])
    ranks = np.column_stack([_shares_under(column, len(known)) for column in both.T]) - 0.5
    fitted, target = ranks[: len(known)], _shares_under(known_classes, len(known))
    ridge = _RIDGE * len(known) / 12 * np.eye(X.shape[1])
    weights = np.linalg.solve(fitted.T @ fitted + ridge, fitted.T @ target)
    # Rounded, or the last digits would part rows that are alike.
    bands = _in_steps(_shares_under((ranks @ weights).round(9), len(known)), _BANDS)

    grades: Integers = np.unique(known_classes, return_inverse=True)[1]
    if grades.max() >= _MOST_CLASSES:
        grades = _in_steps(target, _MOST_CLASSES)
    counts = np.zeros((_BANDS, grades.max() + 1))
    np.add.at(counts, (bands[: len(known)], grades), 1)
    apart = (np.arange(_BANDS)[:, None] - np.arange(_BANDS)) / (_BANDS * _BLUR)
    chances = np.exp(-(apart**2) / 2) @ counts
    chances /= chances.sum(axis=1, keepdims=True)
    odds: Floats = chances @ np.tri(len(counts.T), k=-1).T @ chances.T
    return odds[tuple(bands[len(known) :][places])]


def _shares_under(values: Floats | Integers, n_known: int) -> Floats:
    """For each value, the share of the first `n_known` that are lower. A tie counts a half."""
    rising = np.sort(values[:n_known])
    return (rising.searchsorted(values, "left") + rising.searchsorted(values, "right")) / (
        2 * n_known
    )


def _in_steps(shares: Floats, steps: int) -> Integers:
    return np.minimum(shares * steps, steps - 1).astype(np.int64)
