"""Rough running times, to decide what starts by itself and to pace progress bars.

The constants come from one core of a recent server processor.
"""

import numpy as np

from lm3l.data.dataset import Dataset
from lm3l.data.evidence import MOST_ROWS
from lm3l.fitting.training import has_blocks
from lm3l.learners.settings import MOST_ANCHORS, Settings

QUICK_SECONDS = 3.0
CLASSIC_FIT_SECONDS = 0.5
_USUAL_ITERATIONS = 100


def counting_seconds(dataset: Dataset) -> float:
    rows, monotone = len(dataset), int(np.count_nonzero(dataset.directions))
    return 1e-3 + rows * (monotone + 1) * (8e-8 + 1.5e-12 * rows)


def proposing_seconds(dataset: Dataset) -> float:
    """For the proposals of all the folds."""
    cells = min(len(dataset), MOST_ROWS) * len(dataset.table.columns)
    return 2.5e-6 * cells if dataset.schema.proposed else 0.0


def fitting_seconds(dataset: Dataset, settings: Settings) -> float:
    rows, features = dataset.X.shape
    k = min(settings.n_neighbors, rows - 1)
    if settings.solver == "sgd":
        solving = settings.epochs * (3e-7 + 3.5e-10 * (features**2 * k + k**2))
    else:
        solving = min(settings.epochs, _USUAL_ITERATIONS) * (1e-9 * features * k + 4e-10 * k**2)
    searching = 2e-5 + 1e-10 * rows * features
    keeping = 0 if settings.keep is None else 0.3 + 4 * counting_seconds(dataset)
    free_block = CLASSIC_FIT_SECONDS if has_blocks(settings, dataset.directions) else 0
    return min(rows, MOST_ANCHORS) * (solving + searching) + keeping + free_block


def run_seconds(dataset: Dataset, settings: Settings) -> float:
    return fitting_seconds(dataset, settings) + 7 * counting_seconds(dataset)


def validation_seconds(dataset: Dataset, settings: Settings) -> float:
    """Five fits on four fifths of the rows, most of which stop before the last epoch."""
    return 3 * fitting_seconds(dataset, settings) + proposing_seconds(dataset)
