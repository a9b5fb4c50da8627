"""One case: its prediction, and how that moves when a feature does."""

from dataclasses import dataclass

import numpy as np

from lm3l.core.progress import stage
from lm3l.data.dataset import Dataset
from lm3l.files.table import Kind
from lm3l.numerics.arrays import Floats, Integers
from lm3l.order.intervals import class_intervals
from lm3l.prediction.model import Model

_GRID_POINTS = 48
_REFINEMENTS, _FINE_POINTS = 2, 12
_MOST_DECIMALS = 8


@dataclass(frozen=True, eq=False)
class Answer:
    rank: int
    probabilities: Floats
    lowest: int  # The highest class among graded rows that are no better than the case.
    highest: int  # The lowest class among graded rows that are no worse.
    outside: tuple[str, ...]  # Features on which the case lies beyond every graded row.


@dataclass(frozen=True, eq=False)
class Profile:
    """The prediction along one feature, with the others as they are in the case."""

    feature: int
    values: Floats
    ranks: Integers
    mean_ranks: Floats
    dips: Integers  # Places where the class is lower than at the next worse value.


@dataclass(frozen=True)
class Change:
    feature: int
    value: float
    rank: int
    size: float  # As a share of the feature's range.


def answer(model: Model, case: Floats) -> Answer:
    dataset = model.dataset
    encoder, n_classes = dataset.encoder, len(dataset.class_names)
    query = encoder.encode(case[None])
    low, high = class_intervals(
        dataset.recorded(), dataset.y, dataset.directions, query, n_classes=n_classes
    )
    beyond = (case < encoder.lows) | (case > encoder.highs)
    outside = [
        f.name for f, out in zip(dataset.features, beyond, strict=True) if out and not f.is_category
    ]
    rank, probabilities = int(model.predict(case)[0]), model.probabilities(case)[0]
    return Answer(rank, probabilities, int(low[0]), int(high[0]), tuple(outside))


def profile(model: Model, case: Floats, feature: int) -> Profile:
    values = _grid(model.dataset, case, feature)
    cases = _varied(case, feature, values)
    ranks, probabilities = model.predict(cases), model.probabilities(cases)
    direction = model.dataset.features[feature].direction
    dips = np.flatnonzero(np.diff(ranks) * direction < 0) + (direction > 0)
    return Profile(feature, values, ranks, probabilities @ np.arange(probabilities.shape[1]), dips)


def smallest_changes(model: Model, case: Floats) -> list[Change]:
    """For each feature that can raise the class by itself, the nearest value that does.

    Monotone features move only the better way, and all stay within the graded rows' range.
    """
    now, n_features = int(model.predict(case)[0]), len(case)
    changes = []
    for feature in range(n_features):
        with stage(feature / n_features, feature / n_features):
            changes.append(_smallest_change(model, case, feature, now))
    return sorted(filter(None, changes), key=lambda change: change.size)


def _smallest_change(model: Model, case: Floats, feature: int, now: int) -> Change | None:
    dataset, start = model.dataset, case[feature]
    kind = dataset.features[feature]
    values = _grid(dataset, case, feature)
    values = values[(values - start) * kind.direction >= 0]
    for _ in range(1 + _REFINEMENTS):
        ranks = model.predict(_varied(case, feature, values))
        if not (ranks > now).any():
            return None
        nearest = int(np.where(ranks > now, np.abs(values - start), np.inf).argmin())
        value, rank = float(values[nearest]), int(ranks[nearest])
        if kind.kind is Kind.WORDS:
            break
        short = values[nearest - 1 if value > start else nearest + 1]
        between = np.linspace(short, value, _FINE_POINTS).round(decimals_of(dataset, feature))
        values = np.unique([short, value, *between.clip(min(short, value), max(short, value))])
    span = dataset.encoder.highs[feature] - dataset.encoder.lows[feature]
    return Change(
        feature, value, rank, 1.0 if kind.is_category else abs(value - start) / (span or 1)
    )


def decimals_of(dataset: Dataset, feature: int) -> int:
    """As many as the column is written with, so that no advice asks for 2.4 bedrooms."""
    column = dataset.values[:2_000, feature]
    column = column[~np.isnan(column)]
    fits = (n for n in range(_MOST_DECIMALS) if np.array_equal(column.round(n), column))
    return next(fits, 15)


def _grid(dataset: Dataset, case: Floats, feature: int) -> Floats:
    column = dataset.values[:, feature]
    seen = np.unique(column[~np.isnan(column)])
    if dataset.features[feature].kind is not Kind.WORDS:
        # Dense where the rows are, and with no wide hole where they are not.
        even = np.linspace(seen[0], seen[-1], _GRID_POINTS).round(decimals_of(dataset, feature))
        crowded = seen[np.linspace(0, len(seen) - 1, _GRID_POINTS).astype(int)]
        seen = np.append(even.clip(seen[0], seen[-1]), crowded)
    return np.unique(np.append(seen, case[feature]))


def _varied(case: Floats, feature: int, values: Floats) -> Floats:
    cases = np.tile(case, (len(values), 1))
    cases[:, feature] = values
    return cases
