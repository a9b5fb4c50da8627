"""Made-up tables of two features. Links name them, so a seed must keep giving the same points."""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.preprocessing.encoding import RESOLUTION


@dataclass(frozen=True)
class Preset:
    title: str
    about: str
    features: tuple[str, str]
    noise: int  # In percent, unless the scene says otherwise.
    directions: tuple[int, int] = (1, 1)


PRESETS = {
    "clean": Preset(
        "Clean",
        "Each point is a student, graded by the sum of two marks.",
        ("Exam mark", "Coursework mark"),
        noise=0,
    ),
    "noisy": Preset(
        "Noisy labels",
        "Each point is a student, graded by the sum of two marks, with slips.",
        ("Exam mark", "Coursework mark"),
        noise=20,
    ),
    "correlated": Preset(
        "Correlated features",
        "Each point is a flat, in a price class. Larger flats have more rooms, so both features "
        "rise with the price, but small rooms sell badly.",
        ("Floor area", "Rooms"),
        noise=5,
    ),
    "irrelevant": Preset(
        "One irrelevant feature",
        "Each point is a student. Height is wrongly taken to matter: only the exam does.",
        ("Exam mark", "Height"),
        noise=5,
    ),
    "non-monotonic": Preset(
        "One non-monotonic feature",
        "Each point is a student. The best essay is neither short nor long.",
        ("Exam mark", "Essay length"),
        noise=5,
        directions=(1, 0),
    ),
}


def draw_preset(
    name: str, size: int, n_classes: int, noise: int, seed: int
) -> tuple[Floats, Integers]:
    """Points in the unit square, and classes of equal size.

    `noise` is the chance, in percent, that a point is given another class instead.
    """
    # NumPy freezes this generator's streams. Drawing by row lets a larger size only add points.
    across, up, luck, slip = np.random.RandomState(seed).random_sample((size, 4)).T
    if name == "correlated":
        up = 0.4 * across + 0.6 * up
    merit = {
        "correlated": across - 0.5 * up,
        "irrelevant": across,
        "non-monotonic": across - 3 * (up - 0.5) ** 2,
    }.get(name, across + up)
    classes = merit.argsort().argsort() * n_classes // size
    others = (classes + 1 + (slip * (n_classes - 1)).astype(int)) % n_classes
    X = np.column_stack([across, up]).round(RESOLUTION)
    return X, np.where(luck < noise / 100, others, classes)
