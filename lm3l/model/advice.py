"""Advice from a grader: ways to a class, the limits on them, and the room before a drop."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats, seen_values
from lm3l.core.errors import InputError
from lm3l.core.progress import stage
from lm3l.core.text import quoted
from lm3l.io.columns import read_as, word_column
from lm3l.io.table import Kind, ReadOptions
from lm3l.model.grader import Model
from lm3l.model.search import Dial, Goal, cheapest_ways, crossings, decimals_of, reach, varied
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.encoding import Feature

_NOT_TO_BE_CHANGED = {
    "age",
    "birth",
    "born",
    "dob",
    "ethnicity",
    "gender",
    "nationality",
    "race",
    "religion",
    "sex",
}


class Way(StrEnum):
    ANY = "may change"
    UP = "may only rise"
    DOWN = "may only fall"
    FIXED = "is fixed"


@dataclass(frozen=True)
class Limit:
    way: Way = Way.ANY
    low: str = ""
    high: str = ""

    def on(self, dial: Dial, feature: Feature, start: float) -> Dial:
        if self.way is Way.FIXED:
            return dial.fixed()
        if feature.is_category and self != Limit():
            raise InputError(
                f"{quoted(feature.name)} has no order, so it can only be fixed or free."
            )
        low, high = (_value(feature, text) for text in (self.low, self.high))
        if low is not None and high is not None and low > high:
            raise InputError(f"The lowest value for {quoted(feature.name)} is above the highest.")
        dial = dial.within(low, high)
        low = max(dial.low, start) if self.way is Way.UP else dial.low
        high = min(dial.high, start) if self.way is Way.DOWN else dial.high
        return replace(dial, low=low, high=high)


def limit_of(feature: Feature, stated: Mapping[str, Limit]) -> Limit:
    """Until the user says otherwise, nobody is told to change a date, or their age or sex."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", feature.name).lower())
    is_given = feature.kind is Kind.DATE or not _NOT_TO_BE_CHANGED.isdisjoint(words)
    return stated.get(feature.name, Limit(Way.FIXED) if is_given else Limit())


def _value(feature: Feature, text: str) -> float | None:
    if not text.strip():
        return None
    cell = pd.Series([text.strip()], dtype="str")
    if feature.kind is Kind.WORDS:
        place = word_column(feature.name, cell, feature.levels).values[0]
        value = place if place < len(feature.levels) else np.nan
    else:
        value = read_as(feature.kind, feature.name, cell, ReadOptions()).values[0]
    if np.isnan(value):
        example = feature.text(0 if feature.levels else 1)
        raise InputError(
            f"{quoted(text)} is no clear limit for {quoted(feature.name)}; write it like "
            f"{quoted(example)}."
        )
    return float(value)


MOST_OPTIONS = 3


@dataclass(frozen=True, eq=False)
class Option:
    values: Floats
    changed: list[int]
    rank: int
    cost: float


@dataclass(frozen=True, eq=False)
class Advice:
    """The other fields say why there are no options, if so."""

    options: list[Option]
    nearest: int = 0  # The class that came nearest within the limits.
    obstacles: tuple[int, ...] = ()  # Features whose limits, lifted together, would open a way.
    is_proof: bool = False


def dials_of(dataset: Dataset) -> list[Dial]:
    encoder = dataset.encoder
    columns = np.vstack([seen_values(dataset.values), encoder.lows, encoder.highs]).T
    return [
        Dial.of(_readable(c), f.direction, is_category=f.is_category)
        for c, f in zip(columns, dataset.features, strict=True)
    ]


def _readable(column: Floats) -> Floats:
    """A ratio with nine decimals is advised on in four digits, if those still tell rows apart."""
    known = column[~np.isnan(column)]
    if decimals_of(known) is not None:
        return known
    short = np.array([float(f"{value:.4g}") for value in known.tolist()]).clip(
        known.min(), known.max()
    )
    return short if 4 * len(np.unique(short)) >= len(np.unique(known)) else known


def advice_for(model: Model, case: Floats, wanted: int, limits: Mapping[str, Limit]) -> Advice:
    free = _goal(model, case, wanted)
    features = model.dataset.features
    stated = [limit_of(feature, limits) for feature in features]
    dials = list(map(Limit.on, stated, free.dials, features, case))
    goal = replace(free, dials=dials)
    found = reach(goal)
    if found.is_reached:
        return Advice([_option(goal, way) for way in cheapest_ways(goal, found.best, MOST_OPTIONS)])
    limited = [at for at, limit in enumerate(stated) if limit != Limit()]
    with stage(0.5, 1, "looking for what stands in the way"):
        obstacles = _obstacles(goal, free, limited)
    return Advice([], _option(goal, found.best).rank, obstacles, found.is_proof)


def room_of(model: Model, case: Floats, way: int) -> list[Option]:
    """For each feature that can move the class that `way` by itself, the first value that does."""
    goal = _goal(model, case, int(model.predict(case)[0]) + way)
    moves = {at: np.array([value]) for at, value in crossings(goal).items()}
    points = varied(case, moves)
    ranks = model.predict(points).tolist() if moves else []
    found = map(Option, points, ([at] for at in moves), ranks, goal.costs(points).sum(axis=1))
    return sorted(found, key=lambda option: option.cost)


def _goal(model: Model, case: Floats, wanted: int) -> Goal:
    way = 1 if wanted > model.predict(case)[0] else -1
    is_monotone = model.choice.entry.always_monotone
    return Goal(model.verdicts, case, dials_of(model.dataset), wanted, way, is_monotone)


def _option(goal: Goal, point: Floats) -> Option:
    rank, cost = goal.verdicts(point[None])[0][0], goal.costs(point[None]).sum()
    return Option(point, goal.changed(point), int(rank), float(cost))


def _obstacles(goal: Goal, free: Goal, limited: list[int]) -> tuple[int, ...]:
    """Lifts every limit, then puts back each one that can be spared."""

    def opens(lifted: list[int], thorough: bool = False) -> bool:
        dials = list(goal.dials)
        for at in lifted:
            wide, own = free.dials[at], goal.dials[at]
            dials[at] = replace(wide, low=min(wide.low, own.low), high=max(wide.high, own.high))
        return reach(replace(goal, dials=dials), thorough=thorough).is_reached

    if not limited or not opens(limited, thorough=True):
        return ()
    needed = limited
    for at in limited:
        if len(needed) > 1 and opens(rest := [other for other in needed if other != at]):
            needed = rest
    return tuple(needed)
