"""Explaining a grade: what the order allows, and how each feature moves the class."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, with_gaps
from lm3l.core.progress import in_steps
from lm3l.io.table import Kind
from lm3l.model.grader import Model
from lm3l.model.search import decimals_of, varied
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


LEAST_PULL = 0.005  # Less would be shown as nothing.
_CASES_AT_ONCE = 5_000
_EFFECT_POINTS, _EFFECT_ROWS = 13, 60


def pulls(model: Model, cases: Floats) -> Floats:
    """By case and feature: its mean class, less what that would be with the typical value there.

    Features act together, so the pulls need not add up.
    """
    typical = model.dataset.encoder.fills

    def of_batch(batch: Floats) -> Floats:
        rows, features = np.nonzero(batch != typical)
        varied = batch[rows]
        varied[np.arange(len(rows)), features] = typical[features]
        means, found = model.mean_ranks(np.vstack([batch, varied])), np.zeros(batch.shape)
        found[rows, features] = means[rows] - means[len(batch) :]
        return found

    step = max(1, _CASES_AT_ONCE // len(typical))
    return np.vstack(
        in_steps(of_batch, [cases[at : at + step] for at in range(0, len(cases), step)])
    )


def strongest(pull: Floats, most: int) -> list[int]:
    return [
        at for at in np.argsort(-np.abs(pull), kind="stable")[:most] if abs(pull[at]) >= LEAST_PULL
    ]


def pull_text(dataset: Dataset, case: Floats, pull: Floats, at: int) -> str:
    feature = dataset.features[at]
    value, typical = feature.text(case[at]) or "a gap", feature.text(dataset.encoder.fills[at])
    effect = f"{'raises' if pull[at] > 0 else 'lowers'} the class by {abs(pull[at]):.2f}"
    return f"{feature.name} is {value}, not the typical {typical}, which {effect}"


def effect_of(model: Model, feature: int) -> tuple[Floats, Floats]:
    """Values of the feature, and the mean class if every row had that value."""
    dataset = model.dataset
    known = dataset.values[:, feature][~np.isnan(dataset.values[:, feature])]
    values = np.unique(known)
    if not dataset.features[feature].is_category:
        values = np.unique(np.quantile(known, np.linspace(0, 1, _EFFECT_POINTS), method="nearest"))
    rows = dataset.values[np.random.default_rng(0).permutation(len(dataset))[:_EFFECT_ROWS]]
    cases = np.tile(rows, (len(values), 1))
    cases[:, feature] = values.repeat(len(rows))
    return values, model.mean_ranks(cases).reshape(len(values), -1).mean(axis=1)
