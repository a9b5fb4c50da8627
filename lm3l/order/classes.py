"""Class labels and their order."""

from typing import Any

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Integers
from lm3l.core.errors import InputError

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}


def rank_classes(y: Any) -> tuple[np.ndarray, Integers]:
    """The labels that occur, lowest first, and each row's rank among them."""
    from sklearn.utils import assert_all_finite, column_or_1d

    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        codes = pd.Categorical(y).codes
        _refuse_gaps(codes < 0)
        used, ranks = np.unique(codes, return_inverse=True)
        return dtype.categories.to_numpy()[used], ranks

    labels = column_or_1d(np.asarray(y), warn=True)
    _refuse_gaps(pd.isna(labels))
    if pd.api.types.infer_dtype(labels) not in _NUMERIC_KINDS:
        raise InputError(
            "Unknown label type: these labels have no order; pass numbers, or "
            'pandas.Categorical(y, categories=["lowest", ..., "highest"], ordered=True).'
        )
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    assert_all_finite(labels, input_name="y")
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def _refuse_gaps(missing: np.ndarray) -> None:
    if missing.any():
        raise InputError(
            f"Input y contains NaN at position {missing.argmax()}; every row needs a class."
        )
