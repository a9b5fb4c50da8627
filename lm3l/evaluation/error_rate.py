"""Cross-validated mean absolute error of the median vote, before and after a map."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats, apply_map
from lm3l.classifiers.registry import CLASSIFIERS, PLAINEST
from lm3l.core.progress import in_steps, stage
from lm3l.fitting.rules import distance_shares
from lm3l.fitting.training import learn_map, train
from lm3l.learners.settings import Settings
from lm3l.order.fate import control_map
from lm3l.order.pairs import PairCounts
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.folds import (
    Fold,
    count_test_pairs,
    fold_notices,
    make_fold,
    pooled_agreement,
    split_dataset,
)


@dataclass(frozen=True)
class MeanErrors:
    """In class ranks, averaged over the folds."""

    before: float
    after: float
    control: float
    notices: tuple[str, ...] = ()
    agreements: tuple[float | None, ...] = (None, None, None)  # Held out: before, after, control.


def cross_validated_errors(
    dataset: Dataset, settings: Settings, epoch: int | None = None
) -> MeanErrors:
    """Each fold learns its own map: its best, or the one it has after `epoch`."""
    results = in_steps(
        lambda split: _fold_results(make_fold(dataset, *split), settings, epoch),
        split_dataset(dataset),
    )
    errors, counts = zip(*results, strict=True)
    agreements = tuple(map(pooled_agreement, zip(*counts, strict=True)))
    before, after, control = np.mean(errors, axis=0).tolist()
    return MeanErrors(before, after, control, fold_notices(dataset), agreements)


def shares_by_fold(dataset: Dataset, settings: Settings, epoch: int | None = None) -> pd.DataFrame:
    """Each feature's share of the distance under each fold's own map, with a column a fold."""

    def shares(fold: Fold) -> pd.Series:
        return distance_shares(fold_map(fold, settings, epoch), fold.X_train, fold.sources)["after"]

    by_fold = in_steps(lambda split: shares(make_fold(dataset, *split)), split_dataset(dataset))
    return pd.concat(by_fold, axis=1).fillna(0.0)  # A fold may leave a feature out.


def median_vote_error(fold: Fold, components: Floats) -> float:
    vote = (
        CLASSIFIERS[PLAINEST]
        .make(fold.trends, None)
        .fit(apply_map(fold.X_train, components), fold.y_train)
    )
    return float(np.abs(vote.predict(apply_map(fold.X_test, components)) - fold.y_test).mean())


def fold_map(fold: Fold, settings: Settings, epoch: int | None) -> Floats:
    training_rows = (fold.X_train, fold.y_train, fold.directions)
    if epoch is None or np.ptp(fold.y_train) == 0:
        return learn_map(*training_rows, settings, fold.gaps_train)
    training = train(*training_rows, replace(settings, epochs=epoch), fold.gaps_train)
    return training.maps[training.last_epoch]


def _fold_results(
    fold: Fold, settings: Settings, epoch: int | None
) -> tuple[list[float], list[PairCounts]]:
    with stage(0, 0.9):
        learned = fold_map(fold, settings, epoch)
    maps = (np.eye(len(learned)), learned, control_map(fold.directions))
    with stage(0.9, 0.9):
        errors = [median_vote_error(fold, components) for components in maps]
        return errors, [count_test_pairs(fold.mapped(components)) for components in maps]
