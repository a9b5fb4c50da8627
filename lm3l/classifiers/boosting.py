"""Monotone gradient boosting for ordered classes, with its trees stored as flat arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from lm3l._numerics.arrays import Floats, Integers, sample_rows
from lm3l._numerics.compiled import kernel
from lm3l._numerics.stored import Arrays, Stored, prefixed
from lm3l.classifiers.base import ThresholdClassifier, value_order
from lm3l.classifiers.curves import logistic
from lm3l.core.parameters import COUNT
from lm3l.core.progress import chunks, in_steps
from lm3l.order.inputs import Directions

MAX_BOOSTED_ROWS = 100_000
MAX_BOOSTED_CELLS = 2_000_000
_CELL_TREES_PER_STEP = 40_000_000
_QUERIES_PER_STEP = 20_000

# The trees are small, so OpenMP's threads mostly wait for each other, and crawl when the
# cores are busy. A limit set through this holds for the calling thread alone.
_OPENMP = ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True, eq=False)
class Forest:
    """Boosted trees as arrays by tree and node, since scikit-learn stores its own only by pickle.

    The root is node 0, and a leaf leads to itself.
    """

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


class MonotoneBoosting(ThresholdClassifier):
    """One monotone `HistGradientBoostingClassifier` for each threshold between classes.

    Of two rows with equal free features, the better one never gets the lower class.

    Parameters
    ----------
    directions : array-like, dict or None, default=None
        1 (direct), -1 (inverse) or 0 (free) for each column, or by name. None means all direct.
    n_trees : int, default=150
        Of each threshold's model, as are the next three.
    learning_rate : float, default=0.05
    max_leaf_nodes : int, default=8
    min_samples_leaf : int, default=5
    random_state : int, RandomState or None, default=0
        Seeds the sample that a large table is fitted on.

    Attributes
    ----------
    sampled_steps_ : dict
        {"trees": rows used} if the fit used a sample, and else empty.

    Examples
    --------
    >>> from lm3l import MonotoneBoosting
    >>> model = MonotoneBoosting(min_samples_leaf=1).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[0], [5]])
    array([0, 1])
    """

    def __init__(
        self,
        directions: Directions = None,
        *,
        n_trees: int = 150,
        learning_rate: float = 0.05,
        max_leaf_nodes: int = 8,
        min_samples_leaf: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.directions = directions
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Grow the trees. `y` is numeric or an ordered Categorical."""
        COUNT.check("n_trees", self.n_trees)
        rows, ranks = self._training_rows(X, y)
        self.directions_ = self._resolved(self.directions)
        order = value_order(rows, ranks)
        most = min(MAX_BOOSTED_ROWS, MAX_BOOSTED_CELLS // rows.shape[1])
        used = order[sample_rows(ranks[order], max(most, len(self.classes_)), self.random_state)]
        self.sampled_steps_ = {"trees": len(used)} if len(used) < len(rows) else {}

        rows, ranks = rows[used], ranks[used]
        self._models = in_steps(
            lambda threshold: self._grow(rows, (ranks > threshold).astype(np.int64)),
            range(len(self.classes_) - 1),
        )
        return self

    def _grow(self, rows: Floats, is_above: Integers) -> Forest:
        model = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            monotonic_cst=self.directions_,
            early_stopping=False,
            warm_start=True,  # A few trees at a time, so that the work can be stopped.
            random_state=0,
        )
        with _OPENMP.limit(limits=1):
            for trees in chunks(self.n_trees, _CELL_TREES_PER_STEP // rows.size):
                model.set_params(max_iter=trees.stop).fit(rows, is_above)
        return Forest.of(model)

    def _learned_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for threshold, forest in enumerate(self._models):
            arrays |= prefixed(str(threshold), vars(forest))
        return arrays

    def _restore(self, stored: Stored) -> None:
        parts = (stored.part(str(threshold)) for threshold in range(len(self.classes_) - 1))
        self._models = [Forest.restored(part, self.n_features_in_) for part in parts]

    def exceedance(self, queries: Floats) -> Floats:
        log_odds = np.empty((len(queries), len(self._models)))
        for span in chunks(len(queries), _QUERIES_PER_STEP):
            for threshold, forest in enumerate(self._models):
                log_odds[span, threshold] = forest.decision_function(queries[span])
        return np.minimum.accumulate(logistic(log_odds), axis=1)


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
