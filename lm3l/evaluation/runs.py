"""A run: one map of one data set, and what it does to the pairs."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats, apply_map
from lm3l.core.progress import in_steps, stage
from lm3l.evaluation.error_rate import MeanErrors
from lm3l.fitting.costs import COUNTS_IN_A_FATE, counting_seconds, fitting_seconds
from lm3l.fitting.training import Training, train
from lm3l.learners.settings import Settings
from lm3l.order.fate import Fate, control_map, trace_pairs
from lm3l.order.pairs import PairCounts, count_ranked
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.schema import Schema

_COUNTED_EPOCHS = (8, 100)  # Fewest and most, by what a second of counting allows.


@dataclass(frozen=True, eq=False)
class Run:
    schema: Schema
    settings: Settings
    digest: str  # The data set's.
    training: Training
    epoch: int
    fate: Fate
    control: Fate
    errors: MeanErrors | None = None
    number: int = 0  # Its place in a study's history, from 1.

    @property
    def key(self) -> Hashable:
        """Names its map for a cache."""
        return self.digest, self.settings, self.epoch

    @property
    def components(self) -> Floats:
        return self.training.maps[self.epoch]

    @property
    def chosen_epoch(self) -> int | None:
        """The epoch, if it is not the one that the solver would keep."""
        return None if self.epoch == self.training.best_epoch else self.epoch

    @property
    def loss_ratio(self) -> float:
        first = self.training.losses[0]
        return self.training.losses[self.epoch] / first if first else 1.0


def count_before(dataset: Dataset) -> PairCounts:
    return count_ranked(dataset.recorded(), dataset.y, dataset.directions)


def fate_under(dataset: Dataset, components: Floats, before: PairCounts) -> Fate:
    X, y, directions = dataset.recorded(), dataset.y, dataset.directions
    return trace_pairs(X, apply_map(dataset.X, components), y, directions, before)


def make_run(
    dataset: Dataset, schema: Schema, settings: Settings, control: Fate | None = None
) -> Run:
    """Fit and count. `control` may come from an earlier run on the same data set."""
    fitting = fitting_seconds(dataset, settings)
    counting = COUNTS_IN_A_FATE * counting_seconds(dataset)
    fitted = fitting / (fitting + counting * (1 if control else 2))
    halfway = 1 if control else (1 + fitted) / 2
    with stage(0, fitted):
        training = train(dataset.X, dataset.y, dataset.directions, settings, dataset.gaps)
    with stage(fitted, halfway, "counting pairs"):
        with stage(0, 0.4):
            before = control.before if control else count_before(dataset)
        with stage(0.4, 1):
            fate = fate_under(dataset, training.maps[training.best_epoch], before)
    with stage(halfway, 1, "counting pairs for the control"):
        control = control or fate_under(dataset, control_map(dataset.directions), before)
    return Run(schema, settings, dataset.digest, training, training.best_epoch, fate, control)


def run_at_epoch(dataset: Dataset, run: Run, epoch: int) -> Run:
    fate = fate_under(dataset, run.training.maps[epoch], run.fate.before)
    return replace(run, epoch=epoch, fate=fate, errors=None, number=0)


def counted_epochs(dataset: Dataset, training: Training) -> list[int]:
    """The epochs to count pairs at: closer together early on, when most changes."""
    recorded = np.array(list(training.maps))
    wanted = int(np.clip(1 / counting_seconds(dataset), *_COUNTED_EPOCHS))
    places = np.ceil(np.linspace(0, 1, wanted) ** 2 * (len(recorded) - 1)).astype(int)
    return sorted({*recorded[:2].tolist(), *recorded[places].tolist(), training.best_epoch})


def pairs_by_epoch(dataset: Dataset, training: Training) -> pd.DataFrame:
    def counted_at(epoch: int) -> tuple[int, int, int]:
        counts = count_ranked(dataset.recorded(training.maps[epoch]), dataset.y, dataset.directions)
        return epoch, counts.comparable, counts.clashing

    rows = in_steps(counted_at, counted_epochs(dataset, training))
    return pd.DataFrame(rows, columns=["epoch", "comparable", "clashing"])
