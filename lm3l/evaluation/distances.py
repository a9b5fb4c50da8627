"""The distances that can be compared. Each is a linear map, fitted on training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lm3l.fitting.training import Settings, train
from lm3l.learners.control import control_map
from lm3l.learners.registry import CLASSIC_LEARNERS, classic_map
from lm3l.numerics.arrays import Flags, Floats, Integers

EUCLIDEAN, LEARNED, CONTROL = "Euclidean", "LM3L", "Control"
USUAL_KEEP = 0.75

Fitted = tuple[Floats, tuple[str, ...]]  # The map, and notices.


@dataclass(frozen=True)
class DistanceEntry:
    about: str
    fit: Callable[[Floats, Integers, Integers, Settings, Flags | None], Fitted]
    lm3l_settings: Callable[[Settings], Settings] | None = None


def _lm3l(about: str, **changes: object) -> DistanceEntry:
    changed = partial(replace, **changes)

    def fit(
        X: Floats, y: Integers, directions: Integers, settings: Settings, gaps: Flags | None
    ) -> Fitted:
        training = train(X, y, directions, changed(settings), gaps)
        return training.maps[training.best_epoch], training.notices

    return DistanceEntry(about, fit, changed)


def _classic(
    name: str, X: Floats, y: Integers, directions: Integers, settings: Settings, gaps: Flags | None
) -> Fitted:
    fitted = classic_map(name, X, y, settings.seed)
    return fitted.components, fitted.notices


DISTANCES: dict[str, DistanceEntry] = {
    EUCLIDEAN: DistanceEntry(
        "The plain distance between scaled rows.", lambda X, *_: (np.eye(X.shape[1]), ())
    ),
    LEARNED: _lm3l("LM3L with the settings from Learn."),
    "LM3L (L-BFGS)": _lm3l("The same, with the solver that needs no rate.", solver="lbfgs"),
    f"LM3L (keep {USUAL_KEEP:.0%})": _lm3l(
        "The same, with a promise to keep most of the consistent pairs.", keep=USUAL_KEEP
    ),
    "Blocks (LM3L + NCA)": _lm3l(
        "LM3L on the direct and inverse features, and NCA on any others.", free_learner="NCA"
    ),
    **{
        name: DistanceEntry(entry.about, partial(_classic, name))
        for name, entry in CLASSIC_LEARNERS.items()
    },
    CONTROL: DistanceEntry(
        "A map that learns nothing.", lambda X, y, directions, *_: (control_map(directions), ())
    ),
}


def fit_distance(
    name: str,
    X: Floats,
    y: Integers,
    directions: Integers,
    settings: Settings,
    gaps: Flags | None = None,
) -> Fitted:
    """A training fold may hold a single class, which teaches nothing."""
    is_stuck = np.ptp(y) == 0 and name != CONTROL
    return DISTANCES[EUCLIDEAN if is_stuck else name].fit(X, y, directions, settings, gaps)
