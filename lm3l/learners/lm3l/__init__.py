"""LM3L: the estimator, its two solvers, and `keep`."""

from lm3l.learners.lm3l.estimator import LM3L, Epoch

__all__ = ["LM3L", "Epoch"]  # Pickles name them by this path.
