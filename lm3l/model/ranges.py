"""Ranges of classes that hold the true one at a chosen rate, by cross-conformal prediction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, sample_rows
from lm3l.model.parallel import results_of
from lm3l.preprocessing.dataset import Dataset, GradedRows
from lm3l.preprocessing.folds import cv_of, fold_tasks, split_dataset
from lm3l.preprocessing.schema import AT_RANDOM, CV

if TYPE_CHECKING:
    from lm3l.model.grader import Grader

USUAL_RATE = 0.9
MOST_TRAINING_ROWS = 20_000  # In a fold that is fitted for the ranges.
_ENOUGH_ROWS = 1_500
_PER_CLASS_AWAY = 1e-6  # Parts the classes to which a vote gives no chance at all.


@dataclass(frozen=True, eq=False)
class Ranges:
    """The nonconformity scores of held-out rows' true classes, which vouch for any rate."""

    scores: Floats
    cv: CV = AT_RANDOM

    def ends(
        self, ranks: Integers, probabilities: Floats, rate: float
    ) -> tuple[Integers, Integers]:
        """Give each case's lowest and highest class that conform as well as `rate` of the scores.

        With too few scores to vouch for that rate, that is every class.
        """
        index = math.ceil(round((len(self.scores) + 1) * rate, 9)) - 1
        most = np.partition(self.scores, index)[index] if index < len(self.scores) else np.inf
        inside = nonconformity(ranks, probabilities) <= most
        inside[np.arange(len(ranks)), ranks] = True
        return inside.argmax(axis=1), inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)


def nonconformity(ranks: Integers, probabilities: Floats) -> Floats:
    """Score each case and class by the chance of all classes below it, or above if that is more."""
    at_most = probabilities.cumsum(axis=1)
    away = np.abs(np.arange(probabilities.shape[1]) - ranks[:, None])
    return np.asarray(np.maximum(at_most - probabilities, 1 - at_most) + _PER_CLASS_AWAY * away)


def true_scores(ranks: Integers, probabilities: Floats, true: Integers) -> Floats:
    return np.asarray(nonconformity(ranks, probabilities)[np.arange(len(true)), true])


def calibrate_ranges(model: Grader, dataset: Dataset) -> Ranges:
    """Score the held-out rows of as many folds as it takes, the latest first."""
    cv, y = cv_of(dataset), dataset.y
    is_testable = cv != AT_RANDOM or np.bincount(y).max() > 1
    splits, rows = [], 0
    for train, test in split_dataset(dataset)[::-1] if is_testable else []:
        if rows < _ENOUGH_ROWS:
            some = np.random.default_rng(0).permutation(test)[: 2 * _ENOUGH_ROWS]
            splits.append((train[sample_rows(y[train], MOST_TRAINING_ROWS, 0)], some))
            rows += len(test)
    found = results_of(fold_tasks(dataset, partial(_held_out_scores, model), splits))
    return Ranges(np.sort(np.concatenate([np.empty(0), *found])), cv)


def _held_out_scores(model: Grader, train: GradedRows, test: GradedRows) -> Floats:
    return true_scores(*model.in_fold(train).grade(test.values), test.y)
