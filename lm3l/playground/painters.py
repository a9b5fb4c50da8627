"""The picture of any lesson."""

from collections.abc import Callable
from typing import Any

from lm3l.playground import outcomes as lessons
from lm3l.playground import pictures as still
from lm3l.playground.animation import training_picture
from lm3l.playground.pictures import Picture
from lm3l.playground.plane import Look

_PAINTERS: dict[type, Callable[[Any, Look], Picture]] = {
    lessons.PairsOutcome: still.pairs_picture,
    lessons.RotationOutcome: still.rotation_picture,
    lessons.ConeOutcome: still.cone_picture,
    lessons.TripletOutcome: still.triplet_picture,
    lessons.TrainingOutcome: training_picture,
    lessons.RegionsOutcome: still.regions_picture,
}


def picture_of(outcome: lessons.Outcome, look: Look) -> Picture:
    return _PAINTERS[type(outcome)](outcome, look)
