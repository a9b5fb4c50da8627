"""A classifier's predictions over the whole square, and where they break the order."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers, apply_map
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.playground.points import Points

CELLS = 60
CENTRES = np.linspace(0, 1, CELLS)


@dataclass(frozen=True, eq=False)
class Regions:
    classes: Integers  # [across, up]
    breaks: Integers  # (across, up, feature): one step along the feature lowers the class.


def regions_under(points: Points, matrix: Floats, classifier: str, seed: int) -> Regions:
    """The grid is laid over the original features, and the classifier sees it mapped."""
    if np.ptp(points.y) == 0:
        classes = np.full((CELLS, CELLS), points.y[0])
    else:
        grid = np.stack(np.meshgrid(CENTRES, CENTRES, indexing="ij"), axis=2).reshape(-1, 2)
        model = CLASSIFIERS[classifier].make(points.directions, seed)
        model.fit(apply_map(points.X, matrix), points.y)
        classes = model.predict(apply_map(grid, matrix)).reshape(CELLS, CELLS)
    return Regions(classes, order_breaks(classes, points.directions))


def order_breaks(classes: Integers, directions: Integers) -> Integers:
    """Any fall between two comparable cells includes a fall between two adjacent ones."""
    found = []
    for feature in np.flatnonzero(directions).tolist():
        cells = np.argwhere(np.diff(classes, axis=feature) < 0)
        found.append(np.column_stack([cells, np.full(len(cells), feature)]))
    return np.concatenate(found)
