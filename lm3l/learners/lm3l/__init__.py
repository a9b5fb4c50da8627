"""LM3L: the estimator, its two solvers, and `keep`."""
