"""What each feature does to the class: in one case, and over all the rows."""

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l.core.progress import in_steps
from lm3l.model.model import Model
from lm3l.preprocessing.dataset import Dataset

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
