"""Whole numbers past 2⁵³, which a float may round to their neighbours."""

from numbers import Integral
from typing import Any

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError

_LARGEST_EXACT = 2**53


def refuse_huge_integers(X: Any, values: Floats, directions: Integers) -> None:
    """`values` is the caller's X as floats. Only the columns that order the rows matter."""
    for column in _huge_columns(X, values, directions):
        name = X.columns[column] if hasattr(X, "columns") else column
        raise InputError(
            f"Column {name} of X holds whole numbers past 2**53, where rounding would change "
            "the order of the rows; subtract the column's smallest value, or rank it, first."
        )


def with_huge_integers_ranked(X: Any, values: Floats) -> Floats:
    """The same order and ties as X has, for work that needs no distances."""
    huge = _huge_columns(X, values, np.ones(values.shape[1], np.int64))
    ranked = values.copy() if huge else values
    for column, cells in huge.items():
        ranked[~np.isnan(values[:, column]), column] = np.unique(cells, return_inverse=True)[1]
    return ranked


def _huge_columns(X: Any, values: Floats, directions: Integers) -> dict[int, np.ndarray]:
    """The cells of each, gaps apart, as Python numbers, which compare exactly."""
    if not (
        np.fmax.reduce(values, None) >= _LARGEST_EXACT
        or np.fmin.reduce(values, None) <= -_LARGEST_EXACT
    ):
        return {}
    found, table = {}, X.astype(object).to_numpy() if hasattr(X, "iloc") else np.asarray(X, object)
    for column in np.flatnonzero(directions).tolist():
        given = table[~np.isnan(values[:, column]), column]
        cells = [int(cell) if isinstance(cell, Integral) else float(cell) for cell in given]
        if any(isinstance(cell, int) and abs(cell) > _LARGEST_EXACT for cell in cells):
            found[column] = np.array(cells, object)
    return found
