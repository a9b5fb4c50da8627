"""Boosted trees as flat arrays, as scikit-learn stores its own only by pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import kernel
from lm3l._numerics.stored import Stored


@dataclass(frozen=True, eq=False)
class Forest:
    """By tree and node. The root is node 0, and a leaf leads to itself."""

    baseline: Floats
    feature: Integers
    threshold: Floats
    left: Integers
    right: Integers
    value: Floats

    @classmethod
    def of(cls, model: Any) -> "Forest":
        """Reads private parts of a fitted `HistGradientBoostingClassifier`; a test pins them."""
        trees = [tree.nodes for (tree,) in model._predictors]
        nodes = np.zeros((len(trees), max(map(len, trees))), trees[0].dtype)
        for row, tree in zip(nodes, trees, strict=True):
            row[: len(tree)] = tree
        itself = np.arange(nodes.shape[1])
        left, right = (np.where(nodes["is_leaf"], itself, nodes[s]) for s in ("left", "right"))
        feature = nodes["feature_idx"].astype(np.int64)
        parts = (feature, nodes["num_threshold"].copy(), left, right, nodes["value"].copy())
        return cls(model._baseline_prediction.ravel(), *parts)

    @classmethod
    def restored(cls, stored: Stored, n_features: int) -> "Forest":
        value = stored.floats("value", None, None)
        left, right = (stored.places(s, value.shape[1], *value.shape) for s in ("left", "right"))
        feature = stored.places("feature", n_features, *value.shape)
        threshold = stored.floats("threshold", *value.shape)
        return cls(stored.floats("baseline", 1), feature, threshold, left, right, value)

    def decision_function(self, X: Floats) -> Floats:
        """The log odds, added up in scikit-learn's order so that every bit agrees."""
        log_odds = np.full(len(X), self.baseline[0])
        nodes = self.feature, self.threshold, self.left, self.right, self.value
        _add_leaves(*nodes, np.ascontiguousarray(X), log_odds)
        return log_odds


@kernel
def _add_leaves(
    feature: Integers,
    threshold: Floats,
    left: Integers,
    right: Integers,
    value: Floats,
    X: Floats,
    totals: Floats,
) -> None:
    for tree in range(len(value)):
        for row in range(len(X)):
            node = 0
            while left[tree, node] > node and right[tree, node] > node:  # So no file can loop it.
                goes_left = X[row, feature[tree, node]] <= threshold[tree, node]
                node = left[tree, node] if goes_left else right[tree, node]
            totals[row] += value[tree, node]
