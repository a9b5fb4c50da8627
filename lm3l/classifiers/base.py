"""What all classifiers of ordered classes share: checked input, labels and stored arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from lm3l._numerics.arrays import Floats, Integers, seen_values
from lm3l._numerics.stored import Arrays, Stored
from lm3l.classifiers.curves import Curve
from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CLASSES
from lm3l.order.inputs import Directions, rank_classes, resolve_directions


@dataclass(frozen=True, eq=False)
class Reasons:
    """How a classifier accounts for one prediction. Each kind fills in what it knows."""

    rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # The weightiest first.
    distances: Floats | None = None  # Of rows that voted.
    weights: Floats | None = None  # Of rows that argued for their own class.
    parts: Mapping[str, tuple[float, Floats]] = field(default_factory=dict)  # Share and chances.


class OrderedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that works on class ranks. `classes_` holds the labels, lowest first."""

    classes_: np.ndarray
    _finite: bool | str = True  # "allow-nan" where it has its own answer for a gap.

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class of each row, as one of the labels given to `fit`."""
        ranks = self._predict_ranks(self._query_rows(X))
        return self.classes_[ranks]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probability of each class, in the order of `classes_`."""
        return self._probabilities(self._query_rows(X))

    def score(self, X: ArrayLike, y: Any, sample_weight: Any = None) -> float:
        """Give the share of exact predictions. Unlike scikit-learn's, it takes grades like 2.5."""
        predicted, true = self.predict(X), column_or_1d(np.asarray(y))
        check_consistent_length(predicted, true, sample_weight)
        return float(np.average(predicted == true, weights=sample_weight))

    def reasons(self, x: ArrayLike) -> Reasons:
        """What lies behind the prediction for the single row `x`."""
        return Reasons()

    def predictions(self, queries: Floats) -> tuple[Integers, Floats]:
        """Give indices in `classes_` and the probabilities, for queries that are arrays."""
        is_odd = ~np.isfinite(queries) if self._finite is True else np.isinf(queries)
        if queries.shape[1] != self.n_features_in_ or is_odd.any():
            self._query_rows(queries)  # For its words. Checking costs more than a few answers.
        return self._predictions(queries)

    def _predictions(self, queries: Floats) -> tuple[Integers, Floats]:
        return self._predict_ranks(queries), self._probabilities(queries)

    def embed(self, rows: Floats) -> Floats:
        """Place rows in the space in which this classifier judges how alike they are."""
        return rows

    def effects(self) -> list[Curve]:
        """Each column's pull toward a higher class in log odds, if known."""
        return []

    def to_arrays(self) -> Arrays:
        """Pack all that was learned from class ranks, for a study file."""
        return {"classes": self.classes_} | self._learned_arrays()

    def from_arrays(self, stored: Stored, n_features: int) -> Self:
        """Become fitted from stored arrays. Only search indexes are built anew."""
        self.classes_ = stored.places("classes", MAX_CLASSES, None)
        self.n_features_in_ = n_features
        if hasattr(self, "directions"):
            self.directions_ = self._resolved(self.directions)
        self._restore(stored)
        return self

    def _learned_arrays(self) -> Arrays:
        raise NotImplementedError

    def _restore(self, stored: Stored) -> None:
        raise NotImplementedError

    def _predict_ranks(self, queries: Floats) -> Integers:
        raise NotImplementedError

    def _probabilities(self, queries: Floats) -> Floats:
        raise NotImplementedError

    def _training_rows(self, X: ArrayLike, y: Any) -> tuple[Floats, Integers]:
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite=self._finite)
        classes, ranks = rank_classes(y)
        check_consistent_length(rows, ranks)
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"Unknown label type: continuous. y has {len(classes):,} different values, past "
                f"the limit of {MAX_CLASSES} classes; cut it into bins first."
            )
        self.classes_, self._seen = classes, seen_values(rows)
        self._attrs = dict(getattr(X, "attrs", {}))  # Tells advice which columns go together.
        return rows, ranks

    def _resolved(self, directions: Directions) -> Integers:
        names = getattr(self, "feature_names_in_", None)
        return resolve_directions(directions, self.n_features_in_, names)

    def _query_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows: Floats = validate_data(
            self, X, dtype=np.float64, ensure_all_finite=self._finite, reset=False
        )
        return rows

    def _one_query_row(self, x: Any) -> Floats:
        """A single case, given flat or as a table of one row, as a table of one row."""
        check_is_fitted(self)
        if np.ndim(x) == 1:
            names = getattr(self, "feature_names_in_", None)
            if names is None or len(x) != len(names):
                x = np.asarray(x)[None]
            else:
                x = x.to_frame().T if isinstance(x, pd.Series) else pd.DataFrame([x], columns=names)
        rows = self._query_rows(x)
        if len(rows) != 1:
            raise InputError(f"This explains one row at a time, but was given {len(rows):,}.")
        return rows


_STEPS = 2.0**52


class ThresholdClassifier(OrderedClassifier):
    """Predicts the lower median, which is monotone whenever each P(y > c) is."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's test data has no order.
        return tags

    def exceedance(self, queries: Floats) -> Floats:
        """P(y > c), with one column for each class rank c but the last, never rising in c."""
        raise NotImplementedError

    def _predictions(self, queries: Floats) -> tuple[Integers, Floats]:
        exceedance = self.exceedance(queries)
        return median_rank(exceedance), class_probabilities(exceedance)

    def _predict_ranks(self, queries: Floats) -> Integers:
        return median_rank(self.exceedance(queries))

    def _probabilities(self, queries: Floats) -> Floats:
        return class_probabilities(self.exceedance(queries))


def median_rank(exceedance: Floats) -> Integers:
    ranks: Integers = (_on_grid(exceedance) > 0.5).sum(axis=1)
    return ranks


def class_probabilities(exceedance: Floats) -> Floats:
    at_most = 1 - _on_grid(exceedance)
    return np.diff(at_most, axis=1, prepend=0.0, append=1.0)


def _on_grid(probabilities: Floats) -> Floats:
    """Round to a grid on which sums are exact, so that a caller's running sums stay monotone."""
    return np.round(probabilities * _STEPS) / _STEPS


def value_order(rows: Floats, ranks: Integers) -> Integers:
    """Row numbers by class and then by value, so that a fit cannot depend on row order."""
    return np.lexsort((*rows.T, ranks))
