"""Scores for ordered predictions."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from lm3l._numerics.arrays import Integers
from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.order.inputs import rank_classes


def c_index(y_true: Any, y_pred: Any) -> float:
    """The share of pairs with different true classes that the predictions put in order.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Numbers, or an ordered Categorical.
    y_pred : array-like of shape (n_samples,)
        Labels, or any numeric score. A tie counts one half.

    Returns
    -------
    float
        NaN if every true class is the same, as there is then no such pair.

    Examples
    --------
    >>> from lm3l import c_index
    >>> c_index([0, 0, 1], [1, 2, 2])
    0.75
    """
    from sklearn.utils import check_consistent_length

    true = rank_classes(y_true)[1]
    predicted = rank_classes(_on_the_same_scale(y_true, y_pred))[1]
    check_consistent_length(true, predicted)
    untied_true, untied_predicted = _untied_pairs(true), _untied_pairs(predicted)
    if untied_true == 0:
        return float("nan")
    if untied_predicted == 0:
        return 0.5
    # Kendall's τ-b is (concordant - discordant) / √(untied·untied), found in n log n.
    tau = scipy.stats.kendalltau(true, predicted).statistic
    surplus = round(tau * untied_true**0.5 * untied_predicted**0.5)
    return float((untied_true + surplus) / (2 * untied_true))


def _on_the_same_scale(y_true: Any, y_pred: Any) -> Any:
    """Plain labels, as `predict` returns them, take their order from the true ones."""
    dtype = getattr(y_true, "dtype", None)
    if not isinstance(dtype, pd.CategoricalDtype) or not dtype.ordered:
        return y_pred
    labels = np.asarray(y_pred).ravel()
    places = dtype.categories.get_indexer(labels)
    if (places >= 0).all():
        return places
    if labels.dtype.kind in "iuf":
        return labels
    raise InputError(f"y_pred holds {quoted(labels[places.argmin()])}, which y_true's order lacks.")


def _untied_pairs(ranks: Integers) -> int:
    return int(len(ranks) ** 2 - (np.bincount(ranks) ** 2).sum()) // 2
