"""How good a model is on rows that it has not seen, beside two others."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lm3l._numerics.arrays import Floats, Integers, sample_rows
from lm3l.core.progress import in_steps, stage
from lm3l.evaluation.scores import FEWEST_UNITS, Interval, interval_of, resampled_sums, units_in
from lm3l.model.explaining import effect_of
from lm3l.model.grader import Model, Verdicts
from lm3l.model.held_out import Recipe, class_ranges, true_surprises
from lm3l.model.parallel import run_tasks
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.folds import Fold, Split, group_units, segments_of, split_dataset

MODEL, CONSTANT, UNCONSTRAINED = "model", "constant", "unconstrained"
SCORES = ("mae", "accuracy", "within_one", "c_index")
_MOST_TESTED, _MOST_BOOSTED_CELLS = 20_000, 5_000_000  # In each fold.
_SHUFFLED_CELLS, _MOST_EFFECTS = 8_000, 12
_CALIBRATION_BINS, _FEWEST_IN_A_BIN = 10, 10


@dataclass(frozen=True, eq=False)
class Validation:
    """Each row's answers come from the fold that held it out."""

    recipe: Recipe
    rows: Integers  # Of the data set.
    folds: Integers
    predictions: dict[str, Integers]  # By rival.
    probabilities: Floats
    importance: pd.DataFrame  # By fold and feature: the MAE that shuffling the feature adds.

    @property
    def dataset(self) -> Dataset:
        return self.recipe.dataset

    @property
    def true(self) -> Integers:
        return self.dataset.y[self.rows]

    @cached_property
    def units(self) -> Integers:
        return group_units(self.dataset, self.dataset.schema.group)[self.rows]

    @cached_property
    def scores(self) -> dict[str, dict[str, Interval]]:
        """By rival and score."""
        return {rival: self._scores_of(predicted) for rival, predicted in self.predictions.items()}

    @cached_property
    def price(self) -> Interval:
        """The model's MAE less the unconstrained one's, on the same draws."""
        own, other = (np.abs(self.predictions[r] - self.true) for r in (MODEL, UNCONSTRAINED))
        return self.means(own - other)[0]

    def effects(self, model: Model) -> dict[int, tuple[Floats, Floats]]:
        """Of the most important features, by their places."""
        places = np.argsort(-self.importance.mean().to_numpy(), kind="stable")[
            :_MOST_EFFECTS
        ].tolist()
        return dict(zip(places, in_steps(partial(effect_of, model), places), strict=True))

    def means(self, values: np.ndarray, parts: Integers | None = None) -> list[Interval]:
        parts = np.zeros(len(values), np.int64) if parts is None else parts
        totals, rows = resampled_sums([values, np.ones(len(values))], self.units, parts)
        with np.errstate(invalid="ignore"):
            found = map(interval_of, (totals / rows).T)
        is_few = units_in(parts, self.units) < FEWEST_UNITS
        return [
            i._replace(low=np.nan, high=np.nan) if few else i
            for i, few in zip(found, is_few, strict=True)
        ]

    def confusion(self) -> Integers:
        """By true class, then predicted."""
        size = len(self.dataset.class_names)
        cells = np.bincount(self.true * size + self.predictions[MODEL], minlength=size**2)
        return cells.reshape(size, size)

    def calibration(self) -> pd.DataFrame:
        """For "this class or higher": the mean chance given in each band, and how often it was."""
        chances = self.probabilities[:, :0:-1].cumsum(axis=1)[:, ::-1]
        ranks = np.arange(1, chances.shape[1] + 1)
        cells = pd.DataFrame(
            {
                "rank": np.tile(ranks, len(chances)),
                "band": (chances.ravel() * _CALIBRATION_BINS)
                .astype(int)
                .clip(max=_CALIBRATION_BINS - 1),
                "given": chances.ravel(),
                "found": (self.true[:, None] >= ranks).ravel(),
            }
        ).groupby(["rank", "band"])
        bands = cells.mean().assign(rows=cells.size()).reset_index()
        return bands[bands["rows"] >= _FEWEST_IN_A_BIN]

    def ranges(self, rate: float) -> tuple[Interval, float]:
        """The share that hold the true class, and their mean width. Other folds set each one's."""
        predicted = self.predictions[MODEL]
        surprises = true_surprises(predicted, self.probabilities, self.true)
        ends = np.empty((2, len(predicted)), np.int64)
        for fold in np.unique(self.folds):
            own = self.folds == fold
            ends[:, own] = class_ranges(
                predicted[own], self.probabilities[own], surprises[~own], rate
            )
        holds = (ends[0] <= self.true) & (self.true <= ends[1])
        return self.means(holds)[0], float((ends[1] - ends[0] + 1).mean())

    def by_segment(self, column: str) -> list[tuple[str, int, Interval, Interval]]:
        """Each one's name, rows, MAE, and lean: the classes by which it is predicted too high."""
        parts, names = segments_of(self.dataset.table[column], self.dataset.rows[self.rows])
        misses = self.predictions[MODEL] - self.true
        errors, leans = self.means(np.abs(misses), parts), self.means(misses, parts)
        return list(zip(names, np.bincount(parts).tolist(), errors, leans, strict=True))

    def _scores_of(self, predicted: Integers) -> dict[str, Interval]:
        misses = np.abs(predicted - self.true)
        means = [self.means(values)[0] for values in (misses, misses == 0, misses <= 1)]
        order = self._c_index(predicted)
        order = order._replace(low=np.nan, high=np.nan) if np.isnan(means[0].low) else order
        return dict(zip(SCORES, [*means, order], strict=True))

    def _c_index(self, predicted: Integers) -> Interval:
        """Pairs are taken within a fold, where one model gave both their answers."""
        size = len(self.dataset.class_names)
        cells = (self.folds * size + self.true) * size + predicted
        used, parts = np.unique(cells, return_inverse=True)
        counts = resampled_sums([np.ones(len(cells))], self.units, parts)[0]
        right = pairs = np.zeros(len(counts))
        for fold in np.unique(self.folds):
            own = used // size**2 == fold
            table = np.zeros((len(counts), size, size))
            table[:, used[own] // size % size, used[own] % size] = counts[:, own]
            lower = table.cumsum(axis=1) - table
            right = right + (table * (lower.cumsum(axis=2) - lower / 2)).sum(axis=(1, 2))
            pairs = pairs + (table.sum(axis=2) * lower.sum(axis=2)).sum(axis=1)
        with np.errstate(invalid="ignore"):
            return interval_of(right / pairs)


def validate(recipe: Recipe, scheduler: str | None = None) -> Validation:
    random = np.random.default_rng(0)
    splits = [
        (train, np.sort(random.permutation(test)[:_MOST_TESTED]))
        for train, test in split_dataset(recipe.dataset)
    ]
    found = dict(run_tasks([partial(_in_fold, recipe, split) for split in splits], scheduler))
    predictions, probabilities, importance = zip(
        *(found[at] for at in range(len(splits))), strict=True
    )
    tests, names = [test for _, test in splits], [f.name for f in recipe.dataset.features]
    return Validation(
        recipe,
        np.concatenate(tests),
        np.repeat(np.arange(len(tests)), list(map(len, tests))),
        {rival: np.concatenate([p[rival] for p in predictions]) for rival in predictions[0]},
        np.vstack(probabilities),
        pd.DataFrame(list(importance), columns=names).fillna(0.0),  # A fold may do without one.
    )


def _in_fold(recipe: Recipe, split: Split) -> tuple[dict[str, Integers], Floats, dict[str, float]]:
    with stage(0, 0.6):
        fold, verdicts = recipe.fit_on(split)
    with stage(0.6, 0.7):
        predicted, probabilities = verdicts(fold.X_test)
        median = int(np.quantile(fold.y_train, 0.5, method="lower"))
        rivals = {CONSTANT: np.full(len(predicted), median), UNCONSTRAINED: _unconstrained(fold)}
    with stage(0.7, 1):
        return {MODEL: predicted} | rivals, probabilities, _importance(fold, verdicts, predicted)


def _unconstrained(fold: Fold) -> Integers:
    """scikit-learn's boosting with its defaults, on the same columns, rounded."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    used = sample_rows(fold.y_train, _MOST_BOOSTED_CELLS // fold.X_train.shape[1], 0)
    rows, classes = fold.recorded_train[used], fold.y_train[used]
    rows = np.where(np.isnan(rows).all(axis=0), 0.0, rows)  # It cannot bin an empty column.
    with threadpool_limits(1, "openmp"):
        trees = HistGradientBoostingRegressor(random_state=0).fit(rows, classes)
        heights = trees.predict(fold.recorded_test)
    return np.asarray(heights.round().clip(classes.min(), classes.max()), np.int64)


def _importance(fold: Fold, verdicts: Verdicts, predicted: Integers) -> dict[str, float]:
    names, random = list(dict.fromkeys(fold.sources)), np.random.default_rng(0)
    rows = random.permutation(len(predicted))[: _SHUFFLED_CELLS // len(names)]
    X, true, donors = (
        fold.X_test[rows],
        fold.y_test[rows],
        random.integers(len(fold.y_train), size=len(rows)),
    )
    error = np.abs(predicted[rows] - true).mean()

    def added_by(name: str) -> float:
        shuffled = np.where(np.array(fold.sources) == name, fold.X_train[donors], X)
        return float(np.abs(verdicts(shuffled)[0] - true).mean() - error)

    return dict(zip(names, in_steps(added_by, names), strict=True))
