"""Metric learning for monotonic classification.

The names here are the public interface. Everything in the subpackages may change.
"""

from lm3l.classifiers.boosting import MonotoneBoosting
from lm3l.classifiers.fuzzy import MonotonicFuzzyKNN
from lm3l.classifiers.knn import MajorityKNN, MedianKNN
from lm3l.classifiers.monotonic import MonotonicKNN
from lm3l.classifiers.monotonicity import check_monotonicity
from lm3l.classifiers.precedents import PrecedentClassifier
from lm3l.core.errors import FitWarning, InputError
from lm3l.data.loading import load_table
from lm3l.evaluation.bayes import bayesian_sign_test, correlated_t_test
from lm3l.evaluation.scores import c_index
from lm3l.learners.block import BlockLearner
from lm3l.learners.classic.constraints import Constraints, positive_negative_pairs
from lm3l.learners.classic.itml import ITML_Supervised
from lm3l.learners.classic.lfda import LFDA
from lm3l.learners.classic.lmnn import LMNN
from lm3l.learners.classic.lsml import LSML_Supervised
from lm3l.learners.classic.mlkr import MLKR
from lm3l.learners.classic.mmc import MMC_Supervised
from lm3l.learners.classic.nca import NCA
from lm3l.learners.lm3l.estimator import LM3L, Epoch
from lm3l.order.pairs import PairCounts, clashes_per_row, count_pairs
from lm3l.order.relabel import relabel

__version__ = "0.1.0"

__all__ = [
    "LFDA",
    "LM3L",
    "LMNN",
    "MLKR",
    "NCA",
    "BlockLearner",
    "Constraints",
    "Epoch",
    "FitWarning",
    "ITML_Supervised",
    "InputError",
    "LSML_Supervised",
    "MMC_Supervised",
    "MajorityKNN",
    "MedianKNN",
    "MonotoneBoosting",
    "MonotonicFuzzyKNN",
    "MonotonicKNN",
    "PairCounts",
    "PrecedentClassifier",
    "bayesian_sign_test",
    "c_index",
    "check_monotonicity",
    "clashes_per_row",
    "correlated_t_test",
    "count_pairs",
    "load_table",
    "positive_negative_pairs",
    "relabel",
]
