"""Monotone gradient boosting for ordered classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lm3l._numerics.arrays import Floats, sample_rows
from lm3l._numerics.stored import Arrays, Stored, prefixed
from lm3l.classifiers.base import ThresholdClassifier, value_order
from lm3l.classifiers.curves import logistic
from lm3l.classifiers.forest import Binned, Forest
from lm3l.core.parameters import COUNT, FINITE, Number
from lm3l.core.progress import chunks, in_steps
from lm3l.order.inputs import Directions

MAX_BOOSTED_ROWS = 100_000
MAX_BOOSTED_CELLS = 2_000_000
_QUERIES_PER_STEP = 20_000
_MOST_LEAVES, _LEAST_RATE = 1_024, 1e-9


class MonotoneBoosting(ThresholdClassifier):
    """Monotone boosted trees for each threshold between classes.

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
        COUNT.check("min_samples_leaf", self.min_samples_leaf)
        Number(2, _MOST_LEAVES, whole=True).check("max_leaf_nodes", self.max_leaf_nodes)
        Number(_LEAST_RATE, FINITE).check("learning_rate", self.learning_rate)
        rows, ranks = self._training_rows(X, y)
        self.directions_ = self._resolved(self.directions)
        order = value_order(rows, ranks)
        most = min(MAX_BOOSTED_ROWS, MAX_BOOSTED_CELLS // rows.shape[1])
        used = order[sample_rows(ranks[order], max(most, len(self.classes_)), self.random_state)]
        self.sampled_steps_ = {"trees": len(used)} if len(used) < len(rows) else {}

        binned, ranks = Binned.of(rows[used]), ranks[used]
        shape = (
            int(self.n_trees),
            float(self.learning_rate),
            int(self.max_leaf_nodes),
            int(self.min_samples_leaf),
        )
        self._models = in_steps(
            lambda threshold: Forest.grow(binned, ranks > threshold, self.directions_, *shape),
            range(len(self.classes_) - 1),
        )
        return self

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
