"""What every classifier of ordered classes does with its input."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from lm3l.errors import InputError
from lm3l.limits import MAX_CLASSES
from lm3l.numerics.arrays import Floats, Integers
from lm3l.order.classes import rank_classes
from lm3l.order.directions import Directions, resolve_directions


class OrderedClassifier(ClassifierMixin, BaseEstimator):
    """Works on class ranks. `classes_` holds the caller's labels, lowest first."""

    classes_: np.ndarray

    def _training_rows(self, X: ArrayLike, y: Any) -> tuple[Floats, Integers]:
        rows = validate_data(self, X, dtype=np.float64)
        classes, ranks = rank_classes(y)
        check_consistent_length(rows, ranks)
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"Unknown label type: continuous. y has {len(classes):,} different values, past "
                f"the limit of {MAX_CLASSES} classes; cut it into bins first."
            )
        self.classes_ = classes
        return rows, ranks

    def _resolved(self, directions: Directions) -> Integers:
        names = getattr(self, "feature_names_in_", None)
        return resolve_directions(directions, self.n_features_in_, names)

    def _query_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return rows
