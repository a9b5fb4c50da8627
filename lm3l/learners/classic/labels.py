"""Labels of any type as class numbers."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers
from lm3l.core.errors import InputError

UNKNOWN = -1


def one_column(y: Any) -> np.ndarray:
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise InputError(f"y must hold one value for each row, but has the shape {values.shape}.")
    return values


def class_codes(y: Any, negative_is_unknown: bool = False) -> Integers:
    """Each row's class, numbered from 0 with no number skipped, or UNKNOWN."""
    values = one_column(y)
    if values.dtype.kind in "biuf":
        labels = np.unique(values)
        codes, is_complete = labels.searchsorted(values), np.isfinite(labels).all()
    else:  # Unlike NumPy, pandas can sort a mix of types.
        codes, labels = pd.factorize(values, sort=True)
        is_complete = (codes >= 0).all()
    if not is_complete:
        raise InputError("y has missing (NaN) or infinite labels; leave those rows out.")
    if not negative_is_unknown:
        return codes
    known = np.array([not (isinstance(label, Real) and label < 0) for label in labels], bool)
    return np.where(known, known.cumsum() - 1, UNKNOWN)[codes]


def class_sizes(codes: Integers) -> Integers:
    """Rows per class. Refuses labels that give nothing to pull together or to push apart."""
    sizes = np.bincount(codes[codes != UNKNOWN])
    if len(sizes) < 2:
        found = "only one class" if len(sizes) else "no class"
        aside = " (negative labels mean unknown)" if (codes == UNKNOWN).any() else ""
        raise InputError(f"y holds {found}{aside}, and a metric needs two or more to tell apart.")
    if sizes.max() < 2:
        raise InputError("No two rows share a class; for a continuous target, use MLKR.")
    return sizes
