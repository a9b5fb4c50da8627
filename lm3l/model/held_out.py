"""Fitting again in each fold, and the ranges of classes that the held-out rows vouch for."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, apply_map, sample_rows
from lm3l.core.progress import stage
from lm3l.fitting.training import learn_map, train
from lm3l.learners.settings import Settings
from lm3l.model.grader import Model, ModelChoice, Verdicts, verdicts_of
from lm3l.model.parallel import run_tasks
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.folds import Fold, Split, make_fold, proposed_foldings, split_dataset
from lm3l.preprocessing.schema import Folding


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a model is made from."""

    dataset: Dataset
    choice: ModelChoice
    settings: Settings  # With `epoch`, for the map, if the classifier uses one.
    epoch: int | None = None

    def fit_on(self, split: Split) -> tuple[Fold, Verdicts]:
        """The fold, and the classes and probabilities that its model gives to encoded rows."""
        fold, uses_map = make_fold(self.dataset, *split), self.choice.entry.uses_map
        with stage(0, 0.7 * uses_map):
            components = _fold_map(fold, self.settings, self.epoch) if uses_map else None

        def points(X: Floats) -> Floats:
            return X if components is None else apply_map(X, components)

        with stage(0.7 * uses_map, 1):
            estimator = self.choice.unfitted(fold.trends).fit(points(fold.X_train), fold.y_train)
        return fold, lambda X: verdicts_of(estimator, points(X), len(self.dataset.class_names))


USUAL_RATE = 0.9
_ENOUGH_ROWS, _MOST_TRAINING_ROWS = 1_500, 20_000
_PER_CLASS_AWAY = 1e-6  # Parts the classes to which a vote gives no chance at all.


@dataclass(frozen=True, eq=False)
class Ranges:
    model: Model
    surprises: Floats  # Of the true classes of held-out rows.
    folding: Folding | None


def surprises(ranks: Integers, probabilities: Floats) -> Floats:
    """By case and class: the chance of all the classes below it or all above, whichever is more."""
    at_most = probabilities.cumsum(axis=1)
    away = np.abs(np.arange(probabilities.shape[1]) - ranks[:, None])
    return np.asarray(np.maximum(at_most - probabilities, 1 - at_most) + _PER_CLASS_AWAY * away)


def true_surprises(ranks: Integers, probabilities: Floats, true: Integers) -> Floats:
    return np.asarray(surprises(ranks, probabilities)[np.arange(len(true)), true])


def class_ranges(
    ranks: Integers, probabilities: Floats, held_out: Floats, rate: float
) -> tuple[Integers, Integers]:
    """The lowest and highest class that surprise no more than `rate` of the held-out ones did.

    With too few held-out rows to vouch for that rate, it is every class.
    """
    place = math.ceil(round((len(held_out) + 1) * rate, 9)) - 1
    most = np.partition(held_out, place)[place] if place < len(held_out) else np.inf
    inside = surprises(ranks, probabilities) <= most
    inside[np.arange(len(ranks)), ranks] = True
    return inside.argmax(axis=1), inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)


def calibrate_ranges(model: Model, recipe: Recipe) -> Ranges:
    """Unless the folds are stated, a name that recurs is held out whole, as a new one would be."""
    dataset = recipe.dataset
    names = (folding for folding in proposed_foldings(dataset) if not folding.is_time)
    folding = dataset.schema.folding_in_use or next(names, None)
    is_testable = folding or np.bincount(dataset.y).max() > 1
    splits = split_dataset(dataset, folding)[::-1] if is_testable else []  # The latest first.
    before = np.cumsum([0, *(len(test) for _, test in splits)])
    tasks = [
        partial(_held_out_surprises, recipe, split)
        for split, rows in zip(splits, before, strict=False)
        if rows < _ENOUGH_ROWS
    ]
    found = [part for _, part in run_tasks(tasks)]
    return Ranges(model, np.sort(np.concatenate([np.empty(0), *found])), folding)


def _held_out_surprises(recipe: Recipe, split: Split) -> Floats:
    y, (train, test) = recipe.dataset.y, split
    train = train[sample_rows(y[train], _MOST_TRAINING_ROWS, 0)]
    test = np.random.default_rng(0).permutation(test)[: 2 * _ENOUGH_ROWS]
    with stage(0, 0.9):
        fold, verdicts = recipe.fit_on((train, test))
    with stage(0.9, 1):
        return true_surprises(*verdicts(fold.X_test), fold.y_test)


def _fold_map(fold: Fold, settings: Settings, epoch: int | None) -> Floats:
    training_rows = (fold.X_train, fold.y_train, fold.directions)
    if epoch is None or np.ptp(fold.y_train) == 0:
        return learn_map(*training_rows, settings, fold.gaps_train)
    training = train(*training_rows, replace(settings, epochs=epoch), fold.gaps_train)
    return training.maps[training.last_epoch]
