"""Ranges of classes that hold the true one at a chosen rate, by cross-conformal prediction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lm3l._numerics.arrays import (
    Flags,
    Floats,
    Integers,
    Weights,
    effective_size,
    repeated_rows,
    rows_of,
    sample_rows,
)
from lm3l.model.parallel import results_of
from lm3l.preprocessing.dataset import Dataset, GradedRows
from lm3l.preprocessing.folds import cv_of, fold_tasks, split_dataset
from lm3l.preprocessing.schema import AT_RANDOM, CV

if TYPE_CHECKING:
    from lm3l.model.grader import Grader

USUAL_RATE = 0.9
MOST_TRAINING_ROWS = 20_000  # In a fold that is fitted for the ranges.
_ENOUGH_ROWS, _ROWS_OF_A_POOL = 1_500, 20
_PER_CLASS_AWAY = 1e-6  # Parts the classes to which a vote gives no chance at all.
_USUAL = (0.02, 0.98, 0.5, 0.25, 0.75)  # Quantiles. A monotone feature needs only the two ends.
_MOST_LEVELS_TRIED = 12


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's answers for some cases, and for what each case's missing values might have been.

    The first rows are the cases as they are. Each later one fills in the gaps of `cases[row]`.
    """

    cases: Integers
    ranks: Integers
    probabilities: Floats
    is_vouched: Flags  # Graded rows often lack these values, so the ranges allow for that already.


@dataclass(frozen=True, eq=False)
class Ranges:
    """The nonconformity scores of held-out rows' true classes, which vouch for any rate."""

    scores: Floats
    true: Integers | None  # Those classes. Studies of format 2 do not record them.
    cv: CV = AT_RANDOM
    predicted: Integers | None = None  # For the same rows, to compare a later period with.

    @classmethod
    def of(
        cls,
        scores: Floats,
        true: Integers,
        predicted: Integers,
        weights: Weights | None,
        cv: CV = AT_RANDOM,
    ) -> Ranges:
        """Sort the scores, so that a saved model tells nothing of any row, and follow the weights.

        Weighted rows vouch for only as many scores as equal ones of the same precision would.
        """
        rows = np.lexsort((scores, true))
        if weights is not None and len(rows):
            rows = rows[repeated_rows(weights[rows], round(effective_size(weights)))]
        return cls(scores[rows], true[rows], cv, predicted[rows])

    def ends(
        self, answers: Answers, rate: float, by_class: bool = True
    ) -> tuple[Integers, Integers]:
        """Give each case's lowest and highest class, whatever its missing values were.

        A class is inside if it conforms as well as `rate` of the scores: those of that class, or
        without `by_class` all of them. With too few scores to vouch for the rate, it always is.
        """
        ranks, n_classes = answers.ranks, answers.probabilities.shape[1]
        limits = np.full(n_classes, _limit(self.scores, rate))
        if by_class and self.true is not None:
            for pool in _pools(np.bincount(self.true, minlength=n_classes), rate):
                limits[pool] = _limit(self.scores[np.isin(self.true, pool)], rate)
        inside = nonconformity(ranks, answers.probabilities) <= limits
        inside[answers.is_vouched] = False
        inside[np.arange(len(ranks)), ranks] = True
        spans = np.zeros((answers.cases.max(initial=-1) + 1, n_classes), bool)
        np.logical_or.at(spans, answers.cases, inside)
        return spans.argmax(axis=1), n_classes - 1 - spans[:, ::-1].argmax(axis=1)


def _limit(scores: Floats, rate: float) -> float:
    index = math.ceil(round((len(scores) + 1) * rate, 9)) - 1
    return np.partition(scores, index)[index] if index < len(scores) else np.inf


def _pools(sizes: Integers, rate: float) -> list[list[int]]:
    """Join each thin class to its thinner neighbour, until every pool can vouch for the rate."""
    pools = [[rank] for rank in range(len(sizes))]
    while len(pools) > 1:
        rows = [sizes[pool].sum() for pool in pools]
        thinnest = int(np.argmin(rows))
        if rows[thinnest] >= max(_ROWS_OF_A_POOL, rate / (1 - rate)):
            break
        beside = (at for at in (thinnest - 1, thinnest + 1) if 0 <= at < len(pools))
        first = min(thinnest, min(beside, key=rows.__getitem__))
        pools[first : first + 2] = [pools[first] + pools[first + 1]]
    return pools


def nonconformity(ranks: Integers, probabilities: Floats) -> Floats:
    """Score each case and class by the chance of all classes below it, or above if that is more."""
    at_most = probabilities.cumsum(axis=1)
    away = np.abs(np.arange(probabilities.shape[1]) - ranks[:, None])
    return np.asarray(np.maximum(at_most - probabilities, 1 - at_most) + _PER_CLASS_AWAY * away)


def true_scores(ranks: Integers, probabilities: Floats, true: Integers) -> Floats:
    return np.asarray(nonconformity(ranks, probabilities)[np.arange(len(true)), true])


def answers_for(model: Grader, values: Floats) -> Answers:
    """Grade the cases, and grade each one with gaps again with usual values in their place.

    Its monotone features go all to their bad end, and all to their good end. With each of those,
    the others take their usual values or levels in turn.
    """
    graded, gaps = model.graded_, np.isnan(values)
    lacking = np.flatnonzero(gaps.any(axis=0))
    usual = {at: _usual_values(graded, at) for at in lacking.tolist()}
    is_monotone = np.array([feature.direction != 0 for feature in graded.features])
    turns = np.ones(len(values), np.int64)
    for at in lacking[~is_monotone[lacking]].tolist():
        turns[gaps[:, at]] = turns[gaps[:, at]].clip(min=len(usual[at]))
    ends = 1 + np.asarray(gaps[:, is_monotone].any(axis=1))
    tries = ends * turns * gaps.any(axis=1)
    cases = np.repeat(np.arange(len(values)), tries)
    number = np.arange(len(cases)) - np.repeat(tries.cumsum() - tries, tries)
    filled = values[cases]
    for at in usual:
        choice = number % 2 if is_monotone[at] else number // ends[cases] % len(usual[at])
        filled[:, at] = np.where(gaps[cases, at], usual[at][choice], filled[:, at])
    is_common = np.zeros(len(is_monotone), bool)
    is_common[[column.source for column in graded.encoder.columns if column.marks_gaps]] = True
    is_vouched = np.append(np.zeros(len(values), bool), ~gaps[cases][:, ~is_common].any(axis=1))
    ranks, probabilities = model.grade(np.vstack([values, filled]))
    return Answers(np.append(np.arange(len(values)), cases), ranks, probabilities, is_vouched)


def _usual_values(graded: GradedRows, at: int) -> Floats:
    """List a feature's commonest levels, or its quantiles from the bad end and the good one."""
    feature, column = graded.features[at], graded.values[graded.by_weight, at]
    known = column[~np.isnan(column)] if not np.isnan(column).all() else graded.encoder.fills[[at]]
    if feature.is_category:
        levels, counts = np.unique(known, return_counts=True)
        return levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS_TRIED]]
    quantiles = np.quantile(known, _USUAL, method="nearest")
    return quantiles[:2][:: feature.direction] if feature.direction else np.unique(quantiles)


def calibrate_ranges(model: Grader, dataset: Dataset) -> Ranges:
    """Score the held-out rows of as many folds as it takes, the latest first."""
    cv, y = cv_of(dataset), dataset.y
    is_testable = cv != AT_RANDOM or np.bincount(y).max() > 1
    splits, scored = [], np.zeros(y.max() + 1, np.int64)
    for train, test in split_dataset(dataset)[::-1] if is_testable else []:
        if scored.sum() < _ENOUGH_ROWS or scored.min() < 2 * _ROWS_OF_A_POOL:
            some = np.random.default_rng(0).permutation(test)[: 2 * _ENOUGH_ROWS]
            splits.append((train[sample_rows(y[train], MOST_TRAINING_ROWS, 0)], some))
            scored += np.bincount(y[some], minlength=len(scored))
    found = results_of(
        fold_tasks(dataset, partial(_held_out_scores, model), splits, row_by_row=True)
    )
    rows = np.concatenate([y[:0], *(test for _, test in splits)])
    weights = rows_of(dataset.weights, rows)
    scores, predicted = np.hstack([np.empty((2, 0)), *found])
    return Ranges.of(scores, y[rows], predicted.astype(np.int64), weights, cv)


def _held_out_scores(model: Grader, train: GradedRows, test: GradedRows) -> Floats:
    ranks, probabilities = model.in_fold(train).grade(test.values)
    return np.array([true_scores(ranks, probabilities, test.y), ranks])
