"""How nearly one column gives the class away."""

from dataclasses import dataclass

import numpy as np
import scipy

from lm3l._numerics.arrays import Floats, Integers

_FEWEST_ROWS, _FEWEST_MISSES = 30, 10  # With fewer, a fair feature can be right by luck.
_MOST_VALUES_AS_LEVELS = 500
_LEAK_GAIN, _STRONG_GAIN = 0.88, 0.65
_SAME_AS_THE_CLASS = 0.995


@dataclass(frozen=True)
class Giveaway:
    """The best guess of the class from one column alone."""

    right: float = 0.0  # The share of rows that it gets right.
    gain: float = 0.0  # The share that it saves of the misses of a constant guess.
    follows_from_class: bool = False  # The class decides its value, as with a coarser grade.

    @property
    def is_leak(self) -> bool:
        return self.gain >= _LEAK_GAIN

    @property
    def is_strong(self) -> bool:
        return self.gain >= _STRONG_GAIN or self.follows_from_class


def giveaway(values: Floats, classes: Integers, direction: int) -> Giveaway:
    """For a column with no gaps. With a direction, cuts along it are tried too."""
    constant_misses = len(classes) - np.bincount(classes).max()
    if len(classes) < _FEWEST_ROWS or constant_misses < _FEWEST_MISSES:
        return Giveaway()
    places = np.unique(values, return_inverse=True)[1]
    right, follows = 0, False
    if places.max() < _MOST_VALUES_AS_LEVELS:
        cells = np.zeros((places.max() + 1, classes.max() + 1), np.int64)
        np.add.at(cells, (places, classes), 1)
        right = _right_by_others_of_level(cells)
        guessed_from_class = cells.max(axis=0).sum() - cells.sum(axis=1).max()
        to_guess = len(classes) - cells.sum(axis=1).max()
        follows = to_guess >= _FEWEST_ROWS and guessed_from_class >= _SAME_AS_THE_CLASS * to_guess
    if direction:
        sizes = np.bincount(places)
        means = np.bincount(places, classes) / sizes
        curve = scipy.optimize.isotonic_regression(means, weights=sizes, increasing=direction > 0).x
        right = max(right, int((curve.round()[places] == classes).sum()))
    gain = 1 - (len(classes) - right) / constant_misses
    return Giveaway(right / len(classes), float(gain), bool(follows))


def _right_by_others_of_level(cells: Integers) -> int:
    """Rows whose class leads among the other rows of their level, so that names get none right."""
    runner_up, top = np.sort(cells, axis=1)[:, -2:].T
    return int(top[top - 1 > runner_up].sum())
