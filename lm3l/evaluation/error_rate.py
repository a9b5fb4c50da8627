"""Cross-validated mean absolute error of the median vote, before and after a map."""

from dataclasses import dataclass
from operator import call

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats
from lm3l.classifiers.registry import PLAINEST
from lm3l.core.progress import in_steps, quietly
from lm3l.evaluation.scores import mean_error, predicted_in_fold
from lm3l.fitting.rules import distance_shares
from lm3l.learners.settings import Settings
from lm3l.order.fate import control_map
from lm3l.order.pairs import PairCounts
from lm3l.preprocessing.dataset import Dataset, GradedRows
from lm3l.preprocessing.folds import count_pairs_in, fold_notices, fold_tasks, pooled_agreement


@dataclass(frozen=True)
class MeanErrors:
    """The median vote's errors in class ranks, averaged over the folds."""

    before: float
    after: float
    control: float
    notices: tuple[str, ...] = ()
    agreements: tuple[float | None, ...] = (None, None, None)  # Held out: before, after, control.


def cross_validated_errors(
    dataset: Dataset, settings: Settings, epoch: int | None = None
) -> MeanErrors:
    """Test the vote behind each fold's own map: its best, or the one it has after `epoch`."""

    def in_fold(train: GradedRows, test: GradedRows) -> tuple[list[float], list[PairCounts]]:
        learned = fold_map(train, settings, epoch)
        maps = (np.eye(len(learned)), learned, control_map(train.directions))
        with quietly():
            errors = [mean_error(test.y, predicted_in_fold(train, test, m, PLAINEST)) for m in maps]
            return errors, [count_pairs_in(test, components) for components in maps]

    errors, counts = zip(*in_steps(call, fold_tasks(dataset, in_fold)), strict=True)
    agreements = tuple(map(pooled_agreement, zip(*counts, strict=True)))
    before, after, control = np.mean(errors, axis=0).tolist()
    return MeanErrors(before, after, control, fold_notices(dataset), agreements)


def shares_by_fold(dataset: Dataset, settings: Settings, epoch: int | None = None) -> pd.DataFrame:
    """Give each feature's share of the distance under each fold's own map, one column a fold."""

    def in_fold(train: GradedRows, _: GradedRows) -> pd.Series:
        components = fold_map(train, settings, epoch)
        return distance_shares(components, train.X, train.encoder.sources)["after"]

    by_fold = in_steps(call, fold_tasks(dataset, in_fold))
    return pd.concat(by_fold, axis=1).fillna(0.0)  # A fold may leave a feature out.


def fold_map(train: GradedRows, settings: Settings, epoch: int | None) -> Floats:
    from lm3l.model.grader import StudyMetric, learned_map  # The first page fits nothing.

    return learned_map(StudyMetric(None, settings, epoch), train)
