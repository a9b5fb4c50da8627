"""What classifiers share that estimate P(y > c) for each threshold c."""

import numpy as np
from sklearn.utils import Tags

from lm3l._numerics.arrays import Floats, Integers
from lm3l.classifiers.base import OrderedClassifier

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

    def _verdicts(self, queries: Floats) -> tuple[Integers, Floats]:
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
    """On this grid sums and differences are exact, so a caller's running sums stay monotone."""
    return np.round(probabilities * _STEPS) / _STEPS


def value_order(rows: Floats, ranks: Integers) -> Integers:
    """Row numbers by class and then by value, so that a fit cannot depend on row order."""
    return np.lexsort((*rows.T, ranks))
