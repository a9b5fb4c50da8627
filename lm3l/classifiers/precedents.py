"""A classifier that argues from precedents and can never break the order."""

from dataclasses import astuple, dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from lm3l._numerics.arrays import Flags, Floats, Integers, sample_rows
from lm3l._numerics.stored import Arrays, Stored, prefixed
from lm3l.classifiers.base import (
    Reasons,
    ThresholdClassifier,
    class_probabilities,
    median_rank,
    value_order,
)
from lm3l.classifiers.boosting import MonotoneBoosting
from lm3l.classifiers.curves import Curve, logistic
from lm3l.classifiers.registry import SCORECARD_SHARE
from lm3l.classifiers.support import Calibration, Support, calibrate, each_weight
from lm3l.classifiers.warps import fit_warps
from lm3l.core.parameters import COUNT, SHARE
from lm3l.core.progress import phase
from lm3l.order.inputs import Directions

MAX_WARP_ROWS = 10_000
MAX_LEFT_OUT_ROWS = 2_000
_REASONS_A_SIDE = 5
_SCORECARD_REACH = 4  # Its warps can be far steeper.


@dataclass(frozen=True, eq=False)
class Precedents:
    """Positions in the training table, heaviest first, and among equals the most alike first.

    A weight is 1 when the order alone settles the matter, as when the case is at least as
    good as a row of a higher class, and fades to 0 as the case falls short of that.
    """

    rows: Integers
    weights: Floats


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why one row got its class. Probabilities are in the order of `classes_`.

    Attributes
    ----------
    predicted : the label that `predict` gives.
    supporting : precedents of that class.
    opposing : precedents of higher classes that pull it up, and of lower that pull it down.
    precedent_probabilities : what the precedents alone say.
    boosted_probabilities : what the trees alone say, or None when `blend` is 0.
    scorecard_probabilities : what the scorecard alone says, or None when `scorecard` is 0.
    probabilities : their weighted average, as in `predict_proba`.
    """

    predicted: Any
    supporting: Precedents
    opposing: Precedents
    precedent_probabilities: Floats
    boosted_probabilities: Floats | None
    probabilities: Floats
    blend: float
    scorecard_probabilities: Floats | None = None


class PrecedentClassifier(ThresholdClassifier):
    """Weighs the training rows that argue for a higher class against those for a lower.

    Of two rows with equal free features, the better one never gets the lower class, nor a
    lower probability of exceeding any class. Features need no scaling.

    Parameters
    ----------
    directions : array-like, dict or None, default=None
        1 (direct), -1 (inverse) or 0 (free) for each column, or by name. None means all direct.
    blend : float, default=0.5
        The weight, from 0 to 1, of `MonotoneBoosting` against the precedents.
    scorecard : float, default=1/3
        The weight, from 0 to 1, of the warps' own sum against both. Above 0 the warps are finer.
    n_trees : int, default=150
        The boosted trees for each threshold between classes.
    random_state : int, RandomState or None, default=0
        Seeds the samples that some steps take from a large table.

    Attributes
    ----------
    warps_ : list of Curve
        One for each column, with `knots` in the column's units and `heights` in log odds of a
        higher class. It falls for an inverse feature.
    intercepts_ : ndarray of shape (n_classes - 1,)
        The scorecard's.
    calibration_ : Calibration
        The bandwidth, weight of the free features, slope and intercepts.
    boosting_ : MonotoneBoosting or None
        None when `blend` is 0.
    sampled_steps_ : dict
        The rows used by each of "warps", "calibration" and "trees" that took a sample. Every row is
        a precedent all the same.

    Examples
    --------
    >>> from lm3l import PrecedentClassifier
    >>> model = PrecedentClassifier([1]).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[0], [5]])
    array([0, 1])
    """

    def __init__(
        self,
        directions: Directions = None,
        *,
        blend: float = 0.5,
        scorecard: float = SCORECARD_SHARE,
        n_trees: int = 150,
        random_state: Any = 0,
    ) -> None:
        self.directions = directions
        self.blend = blend
        self.scorecard = scorecard
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Learn the warps and remember the rows. `y` is numeric or an ordered Categorical."""
        SHARE.check("blend", self.blend)
        SHARE.check("scorecard", self.scorecard)
        rows, ranks = self._training_rows(X, y)
        self.directions_ = self._resolved(self.directions)
        self._blend, self._scorecard = float(self.blend), float(self.scorecard)
        with phase("weighing precedents"):
            self._fit_precedents(rows, ranks)
        self.boosting_: MonotoneBoosting | None = None
        if self.blend:
            trees = MonotoneBoosting(
                self.directions_, n_trees=self.n_trees, random_state=self.random_state
            )
            with phase("growing trees"):
                self.boosting_ = trees.fit(rows, ranks)
            self.sampled_steps_ |= trees.sampled_steps_
        return self

    def explain(self, x: ArrayLike, n_precedents: int = 10) -> Explanation:
        """The heaviest precedents for and against the class of the single row `x`."""
        COUNT.check("n_precedents", n_precedents)
        query = self._one_query_row(x)
        argued, boosted, scored, blended = self._parts(query)
        rank = int(median_rank(blended)[0])

        point, tuned = self.embed(query)[0], self.calibration_
        at_least, at_most = each_weight(
            self._points, self._n_ordered, point, tuned.bandwidth, tuned.free_weight
        )
        # "At least the lowest class" and "at most the highest" say nothing, and enter no sum.
        upward = at_least * (self._ranks >= max(rank, 1))
        downward = at_most * (self._ranks <= min(rank, len(self.classes_) - 2))
        weights = np.maximum(upward, downward)
        order = np.lexsort((np.linalg.norm(self._points - point, axis=1), -weights))

        def heaviest(among: Flags) -> Precedents:
            rows = order[among[order]][:n_precedents]
            return Precedents(rows, weights[rows])

        return Explanation(
            predicted=self.classes_[rank],
            supporting=heaviest(self._ranks == rank),
            opposing=heaviest(self._ranks != rank),
            precedent_probabilities=class_probabilities(argued)[0],
            boosted_probabilities=None if boosted is None else class_probabilities(boosted)[0],
            probabilities=class_probabilities(blended)[0],
            blend=self._blend,
            scorecard_probabilities=None if scored is None else class_probabilities(scored)[0],
        )

    def reasons(self, x: ArrayLike) -> Reasons:
        why = self.explain(x, _REASONS_A_SIDE)
        rest = 1 - self._scorecard
        parts = {"Precedents": (rest * (1 - why.blend), why.precedent_probabilities)}
        if why.boosted_probabilities is not None:
            parts["Boosted trees"] = rest * why.blend, why.boosted_probabilities
        if why.scorecard_probabilities is not None:
            parts["Sum of the curves"] = self._scorecard, why.scorecard_probabilities
        rows = np.append(why.supporting.rows, why.opposing.rows)
        weights = np.append(why.supporting.weights, why.opposing.weights)
        return Reasons(rows, weights=weights, parts=parts)

    def effects(self) -> list[Curve]:
        return list(self.warps_)

    def _fit_precedents(self, rows: Floats, ranks: Integers) -> None:
        random, order = check_random_state(self.random_state), value_order(rows, ranks)
        for_warps, left_out = (
            order[sample_rows(ranks[order], most, random)]
            for most in (MAX_WARP_ROWS, MAX_LEFT_OUT_ROWS)
        )
        sizes = {"warps": len(for_warps), "calibration": len(left_out)}
        self.sampled_steps_ = {step: size for step, size in sizes.items() if size < len(rows)}

        sample = rows[for_warps], ranks[for_warps], self.directions_
        self.warps_, self.intercepts_ = fit_warps(*sample, fine=bool(self._scorecard))
        self._remember(self.embed(rows), ranks)
        self.calibration_ = calibrate(
            self._support,
            self._points[left_out],
            ranks[left_out],
            not self.directions_.all(),
            _SCORECARD_REACH if self._scorecard else 1,
        )

    def _remember(self, points: Floats, ranks: Integers) -> None:
        self._n_ordered = int(np.count_nonzero(self.directions_)) + 1
        self._points, self._ranks = points, ranks
        self._support = Support(points, ranks, self._n_ordered)

    def _learned_arrays(self) -> Arrays:
        arrays = {"points": self._points, "ranks": self._ranks}
        arrays["calibration"] = np.hstack(astuple(self.calibration_))
        if self._scorecard:
            arrays["intercepts"] = np.append(0, self.intercepts_)  # Never empty.
        for column, warp in enumerate(self.warps_):
            arrays |= prefixed(f"warps.{column}", vars(warp))
        return arrays | (prefixed("trees", self.boosting_.to_arrays()) if self.boosting_ else {})

    def _restore(self, stored: Stored) -> None:
        width, n_classes = self.n_features_in_, len(self.classes_)
        self.warps_ = [Curve(*stored.part(f"warps.{column}").line()) for column in range(width)]
        points = stored.floats("points", None, width + 1)
        ranks = stored.places("ranks", n_classes, len(points))
        stored.require(ranks.max() == n_classes - 1)
        self._remember(points, ranks)
        tuned = stored.floats("calibration", n_classes + 2)
        self.calibration_ = Calibration(tuned[0], tuned[1], tuned[2], tuned[3:])
        self._blend, self._scorecard = float(self.blend), float(self.scorecard)
        if self.scorecard:
            self.intercepts_ = stored.floats("intercepts", n_classes)[1:]
        self.boosting_ = None
        if self.blend:
            trees = MonotoneBoosting(self.directions_).from_arrays(stored.part("trees"), width)
            stored.require(len(trees.classes_) == n_classes)
            self.boosting_ = trees

    def embed(self, rows: Floats) -> Floats:
        """The warped monotone features, the sum of all the warps, then the free features."""
        ordered, free, total = [], [], np.zeros(len(rows))
        for warp, direction, column in zip(self.warps_, self.directions_, rows.T, strict=True):
            warped = warp(column)
            total += warped
            if direction:
                ordered.append(warped)
            else:  # On a scale from 0 to 1 by quantile, which outliers cannot stretch.
                free.append(Curve(warp.knots, _even_steps(len(warp.knots)))(column))
        return np.array([*ordered, total, *free]).T.copy()

    def _parts(self, queries: Floats) -> tuple[Floats, Floats | None, Floats | None, Floats]:
        """P(y > c) by the precedents, by the trees, by the scorecard and by their blend."""
        points, boosted, scored = self.embed(queries), None, None
        blended = argued = self.calibration_.exceedance(self._support, points)
        if self.boosting_ is not None:
            boosted = self.boosting_.exceedance(queries)
            blended = _mixed(blended, boosted, self._blend)
        if self._scorecard:
            log_odds = points[:, self._n_ordered - 1, None] + self.intercepts_
            scored = np.minimum.accumulate(logistic(log_odds), axis=1)
            blended = _mixed(blended, scored, self._scorecard)
        return argued, boosted, scored, blended

    def exceedance(self, queries: Floats) -> Floats:
        return self._parts(queries)[-1]


@cache
def _even_steps(count: int) -> Floats:
    return np.linspace(0, 1, count)


def _mixed(first: Floats, second: Floats, share_of_second: float) -> Floats:
    return np.minimum((1 - share_of_second) * first + share_of_second * second, 1)
