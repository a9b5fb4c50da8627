"""Reading a fit at several epochs."""

from collections.abc import Sequence

import numpy as np

from lm3l.learners.lm3l import Epoch
from lm3l.learners.training import Settings
from lm3l.numerics.arrays import Floats, Integers


def best_maps_by(
    stops: Sequence[int], X: Floats, y: Integers, directions: Integers, settings: Settings
) -> list[Floats]:
    """From one fit, the map that a fit with each number of epochs would return."""
    if np.ptp(y) == 0:  # A training fold may hold a single class, which teaches nothing.
        return [np.eye(X.shape[1])] * len(stops)
    learner = settings.learner(directions)
    best: dict[int, Floats] = {}

    def record(epoch: Epoch) -> None:
        best.update({stop: learner.components_ for stop in stops if epoch.number <= stop})

    learner.set_params(callback=record)._fit_quietly(X, y)
    return [best[stop] for stop in stops]
