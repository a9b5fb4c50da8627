"""One case: its prediction, and how that moves when a feature does."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, with_gaps
from lm3l.io.table import Kind
from lm3l.model.advice.dials import decimals_of
from lm3l.model.advice.goal import varied
from lm3l.model.model import Model
from lm3l.order.order import class_intervals
from lm3l.preprocessing.dataset import Dataset

_GRID_POINTS = 48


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


def answer(model: Model, case: Floats) -> Answer:
    dataset = model.dataset
    encoder, n_classes = dataset.encoder, len(dataset.class_names)
    query = with_gaps(encoder.encode(case[None]), encoder.gaps(case[None]))
    low, high = class_intervals(
        dataset.recorded(), dataset.y, dataset.directions, query, n_classes=n_classes
    )
    beyond = (case < encoder.lows) | (case > encoder.highs)
    outside = [
        f.name for f, out in zip(dataset.features, beyond, strict=True) if out and not f.is_category
    ]
    ranks, probabilities = model.verdicts(case)
    return Answer(int(ranks[0]), probabilities[0], int(low[0]), int(high[0]), tuple(outside))


def profile(model: Model, case: Floats, feature: int) -> Profile:
    values = _grid(model.dataset, case, feature)
    cases = varied(case, {feature: values})
    ranks, probabilities = model.verdicts(cases)
    direction = model.dataset.features[feature].direction
    dips = np.flatnonzero(np.diff(ranks) * direction < 0) + (direction > 0)
    return Profile(feature, values, ranks, probabilities @ np.arange(probabilities.shape[1]), dips)


def _grid(dataset: Dataset, case: Floats, feature: int) -> Floats:
    column = dataset.values[:, feature]
    seen = np.unique(column[~np.isnan(column)])
    if dataset.features[feature].kind is not Kind.WORDS:
        # Dense where the rows are, and with no wide hole where they are not.
        even = np.linspace(seen[0], seen[-1], _GRID_POINTS)
        even = even if (decimals := decimals_of(seen)) is None else even.round(decimals)
        crowded = seen[np.linspace(0, len(seen) - 1, _GRID_POINTS).astype(int)]
        seen = np.append(even.clip(seen[0], seen[-1]), crowded)
    return np.unique(seen if np.isnan(case[feature]) else np.append(seen, case[feature]))
