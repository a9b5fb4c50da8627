"""Metric learning for monotonic classification.

The names here are the public interface. Everything in the subpackages may change.
"""

from lm3l.classifiers.knn import MajorityKNN, MedianKNN
from lm3l.errors import FitWarning, InputError
from lm3l.learners.lm3l import LM3L, Epoch
from lm3l.order.pairs import PairCounts, clashes_per_row, count_pairs

__version__ = "0.1.0"

__all__ = [
    "LM3L",
    "Epoch",
    "FitWarning",
    "InputError",
    "MajorityKNN",
    "MedianKNN",
    "PairCounts",
    "clashes_per_row",
    "count_pairs",
]
