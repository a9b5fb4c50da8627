"""The paper's block approach to non-monotonic features."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.utils import check_consistent_length, check_scalar

from lm3l.core.errors import FitWarning, InputError
from lm3l.learners.base import MetricLearner, checked_gaps
from lm3l.learners.classic.nca import NCA
from lm3l.learners.lm3l.estimator import LM3L
from lm3l.numerics.arrays import Flags, Floats, Integers
from lm3l.numerics.linear import apply_map
from lm3l.numerics.strata import sample_rows
from lm3l.order.classes import rank_classes
from lm3l.order.directions import Directions, resolve_directions


class BlockLearner(OneToOneFeatureMixin, MetricLearner):
    """LM3L on the monotone features and any other learner on the free ones.

    The two maps are the blocks of one matrix, with zeros between them. A free feature
    therefore never reaches a monotone one, and no new comparable pair is made.

    Parameters
    ----------
    directions : as for `LM3L`.
    monotone : an `LM3L`, whose own `directions` are replaced. None means its defaults.
    free : any learner that has `components_` once fitted. None means `NCA()`. It is given
        the classes as ranks from 0. If it has fewer outputs than there are free features,
        the remaining outputs are 0.
    rescale : scale the free block so that the free features spread as widely after it as
        before. Most learners leave their scale to chance, which can drown the other block.
    max_free_rows : fit `free` on a stratified sample of at most this many rows.
    random_state : seeds that sample, and each learner that has no seed of its own.
    preprocessor : an array or a callable, for giving rows by reference.

    Attributes
    ----------
    components_ : the whole map, in the order of the columns.
    monotone_, free_ : the fitted learners. `free_` is None if no feature is free.
    directions_ : one direction for each column.
    classes_ : the labels, lowest first.
    """

    def __init__(
        self,
        directions: Directions = None,
        *,
        monotone: LM3L | None = None,
        free: Any = None,
        rescale: bool = False,
        max_free_rows: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        preprocessor: Any = None,
    ) -> None:
        self.directions = directions
        self.monotone = monotone
        self.free = free
        self.rescale = rescale
        self.max_free_rows = max_free_rows
        self.random_state = random_state
        self.preprocessor = preprocessor

    def fit(self, X: ArrayLike, y: Any, *, gaps: ArrayLike | None = None) -> Self:
        """Learn both blocks. `y` and `gaps` are as for `LM3L.fit`."""
        if not isinstance(self.monotone, LM3L | None):
            raise InputError("monotone must be an LM3L, as other learners can invent order.")
        if self.max_free_rows is not None:
            check_scalar(self.max_free_rows, "max_free_rows", Integral, min_val=2)
        self.classes_, ranks = rank_classes(y)
        rows = self._checked_rows(X, reset=True)
        check_consistent_length(rows, ranks)
        filled = checked_gaps(gaps, rows)
        names = getattr(self, "feature_names_in_", getattr(X, "columns", None))
        self.directions_ = resolve_directions(self.directions, rows.shape[1], names)
        is_monotone = self.directions_ != 0

        # First, so that a learner that refuses a large table does so at once.
        self.free_ = None if is_monotone.all() else self._fit_free(rows[:, ~is_monotone], ranks)
        self.monotone_ = self._seeded(LM3L() if self.monotone is None else self.monotone)
        self.monotone_.set_params(directions=self.directions_[is_monotone])
        own_gaps = None if filled is None else filled[:, is_monotone]
        self.monotone_.fit(rows[:, is_monotone], ranks, gaps=own_gaps)
        free_block = np.empty((0, 0)) if self.free_ is None else self.free_.components_
        if self.rescale:
            free_block = with_same_spread(free_block, rows[:, ~is_monotone])
        self.components_ = join_blocks(is_monotone, self.monotone_.components_, free_block)
        return self

    def _fit_free(self, X: Floats, ranks: Integers) -> Any:
        rows = sample_rows(ranks, self.max_free_rows or len(X), self.random_state)
        if len(rows) < len(X):
            notice = f"The free block was fitted on {len(rows):,} of the {len(X):,} rows."
            warnings.warn(notice, FitWarning, stacklevel=3)
        learner = self._seeded(NCA() if self.free is None else self.free).fit(X[rows], ranks[rows])
        shape = np.asarray(getattr(learner, "components_", None)).shape
        if len(shape) != 2 or not shape[0] <= shape[1] == X.shape[1]:
            raise InputError("free must be a learner whose components_ is a linear map of rows.")
        return learner

    def _seeded(self, learner: Any) -> Any:
        fresh = clone(learner)
        if fresh.get_params().get("random_state", 0) is None:
            fresh.set_params(random_state=self.random_state)
        return fresh


def with_same_spread(block: Floats, X: Floats) -> Floats:
    """The map, scaled to leave the total variance of X as it is."""
    before, after = (float(sum(map(np.var, table.T))) for table in (X, apply_map(X, block)))
    return block * (before / after) ** 0.5 if after > 0 else block


def join_blocks(is_monotone: Flags, monotone: Floats, free: Floats) -> Floats:
    components = np.zeros((len(is_monotone), len(is_monotone)))
    components[np.ix_(is_monotone, is_monotone)] = monotone
    free_columns = np.flatnonzero(~is_monotone)
    components[np.ix_(free_columns[: len(free)], free_columns)] = free
    return components
