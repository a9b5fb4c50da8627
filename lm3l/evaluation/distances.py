"""The distances that can be compared. Each is a linear map, fitted on training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.fitting.training import Fitted, classic_map, train
from lm3l.learners.registry import CLASSIC_LEARNERS
from lm3l.learners.settings import Settings
from lm3l.order.fate import control_map

USUAL_KEEP = 0.75


@dataclass(frozen=True)
class DistanceEntry:
    title: str
    about: str
    changes: Mapping[str, Any] | None = None  # For a form of LM3L: how its settings differ.


# The keys are stored in studies and result files, so they never change. Pages show the titles.
EUCLIDEAN, LEARNED, CONTROL = "Euclidean", "LM3L", "Control"
DISTANCES: dict[str, DistanceEntry] = {
    EUCLIDEAN: DistanceEntry("Euclidean", "The plain distance between scaled rows."),
    LEARNED: DistanceEntry("LM3L", "LM3L with the settings from Learn.", {}),
    "LM3L (L-BFGS)": DistanceEntry(
        "LM3L (L-BFGS)", "The same, with the solver that needs no rate.", {"solver": "lbfgs"}
    ),
    "LM3L (keep 75%)": DistanceEntry(
        f"LM3L (keep {USUAL_KEEP:.0%})",
        "The same, with a promise to keep most of the consistent pairs.",
        {"keep": USUAL_KEEP},
    ),
    "Blocks (LM3L + NCA)": DistanceEntry(
        "Blocks (LM3L + NCA)",
        "LM3L on the criteria, and NCA on any other features.",
        {"free_learner": "NCA"},
    ),
    **{name: DistanceEntry(name, entry.about) for name, entry in CLASSIC_LEARNERS.items()},
    CONTROL: DistanceEntry("Control", "A map that learns nothing."),
}


def fit_distance(
    name: str,
    X: Floats,
    y: Integers,
    directions: Integers,
    settings: Settings,
    gaps: Flags | None = None,
) -> Fitted:
    if name == CONTROL:
        return control_map(directions), ()
    if name == EUCLIDEAN or np.ptp(y) == 0:  # A fold with a single class teaches nothing.
        return np.eye(X.shape[1]), ()
    if (changes := DISTANCES[name].changes) is None:
        return classic_map(name, X, y, settings.seed)
    training = train(X, y, directions, replace(settings, **changes), gaps)
    return training.maps[training.best_epoch], training.notices
