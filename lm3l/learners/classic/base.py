"""What the classic learners share: checked input, notices and named output."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import check_consistent_length

from lm3l.core.errors import FitWarning, InputError
from lm3l.learners.base import MetricLearner
from lm3l.learners.classic.labels import class_codes
from lm3l.numerics.arrays import Floats
from lm3l.numerics.blas import one_blas_thread

UNUSED_ALIAS = "deprecated"
_LARGEST_VALUE = 1e30  # The solvers multiply squared distances by each other.


class ClassicLearner(ClassNamePrefixFeaturesOutMixin, MetricLearner):
    """A learner whose map may mix any features. Subclasses supply `_learn`."""

    _old_names: ClassVar[dict[str, str]] = {}  # By the current name of each argument.

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Learn the map."""
        return self._fit_quietly(X, y)._warn()

    def score_pairs(self, pairs: ArrayLike) -> Floats:
        """The old name of `pair_distance`."""
        warnings.warn("score_pairs has been renamed to pair_distance.", FutureWarning, stacklevel=2)
        return self.pair_distance(pairs)

    def _fit_quietly(self, X: ArrayLike, y: Any, **options: Any) -> Self:
        """For worker threads, where warnings cannot safely be caught."""
        name = type(self).__name__
        if y is None:
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        rows = self._checked_rows(X, reset=True)
        if max(rows.max(), -rows.min()) > _LARGEST_VALUE:
            raise InputError("Some values are too large to learn a map from; scale them first.")
        targets = self._targets(y)
        check_consistent_length(rows, targets)
        self.notices_: list[str] = []
        # A line search may overflow on a step that it then rejects, so only the end is judged.
        with np.errstate(all="ignore"), one_blas_thread():
            components = self._learn(rows, targets, **options)
        if not np.isfinite(components).all():
            raise InputError(f"{name} found no finite map; scale the features first.")
        self.components_ = np.ascontiguousarray(components)
        return self

    def _targets(self, y: Any) -> np.ndarray:
        return class_codes(y)

    def _learn(self, X: Floats, y: np.ndarray) -> Floats:
        raise NotImplementedError

    def _warn(self) -> Self:
        for name, old in self._old_names.items():
            if getattr(self, old) != UNUSED_ALIAS:
                warnings.warn(f"{old} has been renamed to {name}.", FutureWarning, stacklevel=3)
        for notice in self.notices_:
            warnings.warn(notice, FitWarning, stacklevel=3)
        return self

    def _argument(self, name: str) -> Any:
        """The value given under the argument's old name, or else under its current one."""
        old = getattr(self, self._old_names[name]) if name in self._old_names else UNUSED_ALIAS
        return getattr(self, name) if old == UNUSED_ALIAS else old

    def _count(self, name: str, least: int = 1) -> int:
        return checked_count(self._argument(name), name, least)

    def _number(self, name: str, *, positive: bool = False, most: float = np.inf) -> float:
        value = self._argument(name)
        if not isinstance(value, Real) or not 0 <= float(value) <= most or (positive and not value):
            least = "above 0" if positive else "of 0 or more"
            limit = f", up to {most:g}" if most < np.inf else ""
            raise InputError(f"{name} must be a number {least}{limit}, not {value!r}.")
        return float(value)

    def _say(self, message: str) -> None:
        if getattr(self, "verbose", False):
            print(f"[{type(self).__name__}] {message}")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def checked_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)
