"""Rough running times, to decide what starts by itself and to pace progress bars.

The constants come from one core of a recent server processor.
"""

import numpy as np

from lm3l.learners.training import Settings
from lm3l.tables.dataset import Dataset

QUICK_SECONDS = 3.0


def counting_seconds(dataset: Dataset) -> float:
    rows, monotone = len(dataset), int(np.count_nonzero(dataset.directions))
    return 1e-3 + rows * (monotone + 1) * (5e-8 + 4e-12 * rows)


def fitting_seconds(dataset: Dataset, settings: Settings) -> float:
    rows, features = dataset.X.shape
    k = min(settings.n_neighbors, rows - 1)
    per_anchor = 3e-7 + 3.5e-10 * (features**2 * k + k**2)
    return rows * (settings.epochs * per_anchor + 3e-5)


def run_seconds(dataset: Dataset, settings: Settings) -> float:
    return fitting_seconds(dataset, settings) + 7 * counting_seconds(dataset)


def validation_seconds(dataset: Dataset, settings: Settings) -> float:
    """Five fits on four fifths of the rows, most of which stop before the last epoch."""
    return 3 * fitting_seconds(dataset, settings)
