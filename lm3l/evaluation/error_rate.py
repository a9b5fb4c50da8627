"""Cross-validated mean absolute error of the median vote, before and after a map."""

from dataclasses import dataclass, replace

import numpy as np

from lm3l.classifiers.knn import MedianKNN
from lm3l.evaluation.folds import Fold, fold_notices, make_fold, split_rows
from lm3l.learners.control import control_map
from lm3l.learners.training import Settings, learn_map, train
from lm3l.numerics.arrays import Floats
from lm3l.numerics.linear import apply_map
from lm3l.progress import stage
from lm3l.tables.dataset import Dataset


@dataclass(frozen=True)
class MeanErrors:
    """In class ranks, averaged over the folds."""

    before: float
    after: float
    control: float
    notices: tuple[str, ...] = ()


def cross_validated_errors(
    dataset: Dataset, settings: Settings, epoch: int | None = None
) -> MeanErrors:
    """Each fold learns its own map: its best, or the one it has after `epoch`."""
    splits = split_rows(dataset.y)
    errors = []
    for done, split in enumerate(splits):
        with stage(done / len(splits), (done + 1) / len(splits), f"fold {done + 1}"):
            errors.append(_fold_errors(make_fold(dataset, *split), settings, epoch))
    before, after, control = np.mean(errors, axis=0).tolist()
    return MeanErrors(before, after, control, fold_notices(dataset))


def median_vote_error(fold: Fold, components: Floats) -> float:
    vote = MedianKNN().fit(apply_map(fold.X_train, components), fold.y_train)
    return float(np.abs(vote.predict(apply_map(fold.X_test, components)) - fold.y_test).mean())


def _fold_errors(fold: Fold, settings: Settings, epoch: int | None) -> list[float]:
    training_rows = (fold.X_train, fold.y_train, fold.directions)
    with stage(0, 0.9):
        if epoch is None or np.ptp(fold.y_train) == 0:
            learned = learn_map(*training_rows, settings)
        else:
            training = train(*training_rows, replace(settings, epochs=epoch))
            learned = training.maps[training.last_epoch]
    maps = (np.eye(len(learned)), learned, control_map(fold.directions))
    with stage(0.9, 0.9):
        return [median_vote_error(fold, components) for components in maps]
