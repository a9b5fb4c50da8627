"""A case, a wanted class, and whether any allowed change reaches it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np

from lm3l._numerics.arrays import Flags, Floats
from lm3l.core.progress import report, stage
from lm3l.model.advice.dials import Dial
from lm3l.model.model import Verdicts

_CLIMBS, _CLIMBING_RUNGS = 6, 12
_MOST_TRIED, _RANDOM_TRIES, _FINE_RUNGS = 5_000, 1_000, 200
_TRIES_A_PASS = 24
_HARDLY = 1e-9


@dataclass(frozen=True, eq=False)
class Goal:
    verdicts: Verdicts
    case: Floats
    dials: Sequence[Dial]
    wanted: int  # A class rank. To pass it is to reach it.
    way: int  # 1 if that is above the case's class, and -1 if below.
    is_monotone: bool

    def judge(self, points: Floats) -> tuple[Flags, Floats]:
        """Whether each reaches the class, and a height that rises as it comes nearer."""
        with stage(0, 0):
            ranks, chances = self.verdicts(points)
        away = (np.arange(chances.shape[1]) - self.wanted) * self.way
        there, short = chances[:, away >= 0].sum(axis=1), chances[:, away < 0].sum(axis=1)
        # The mean class still moves where a vote gives the wanted one no chance.
        heights = np.log((there + _HARDLY) / (short + _HARDLY)) + chances @ away
        return (ranks - self.wanted) * self.way >= 0, heights

    def changed(self, point: Floats) -> list[int]:
        return np.flatnonzero((point != self.case) & ~np.isnan(point)).tolist()

    def costs(self, points: Floats) -> Floats:
        """By point and feature."""
        costs = np.zeros(points.shape)
        for at in np.flatnonzero(((points != self.case) & ~np.isnan(points)).any(axis=0)).tolist():
            costs[:, at] = self.dials[at].costs(self.case[at], points[:, at])
        return costs

    def rungs(self, at: int, most: int, budget: float = np.inf) -> Floats:
        dial = self.dials[at]
        return dial.rungs(self.case[at], dial.direction * self.way, most, budget)

    def without(self, features: Collection[int]) -> "Goal":
        dials = [dial.fixed() if at in features else dial for at, dial in enumerate(self.dials)]
        return replace(self, dials=dials)


def varied(point: Floats, moves: dict[int, Floats]) -> Floats:
    """One copy of the point for each value of each feature."""
    places = np.repeat(list(moves), [len(values) for values in moves.values()]).astype(int)
    points = np.tile(point, (len(places), 1))
    points[np.arange(len(places)), places] = np.concatenate([np.empty(0), *moves.values()])
    return points


@dataclass(frozen=True, eq=False)
class Reach:
    best: Floats  # The point that came nearest.
    is_reached: bool
    is_proof: bool = False  # No allowed point reaches the class.


def reach(goal: Goal, *, thorough: bool = True) -> Reach:
    """For a monotone model the best corner decides, but for the features that have no direction."""
    corner, loose = goal.case.copy(), {}
    for at, dial in enumerate(goal.dials):
        is_settled = goal.is_monotone and dial.direction
        rungs = goal.rungs(at, 1 if is_settled else _CLIMBING_RUNGS)
        if len(rungs) and dial.direction:
            corner[at] = rungs[-1]
        if len(rungs) and not is_settled:
            loose[at] = np.append(rungs, goal.case[at])
    found = _climb(goal, corner, loose)
    if found.is_reached or not loose:
        return replace(found, is_proof=not found.is_reached and goal.is_monotone)
    if not thorough:
        return found
    fine = {at: np.append(goal.rungs(at, _FINE_RUNGS), goal.case[at]) for at in loose}
    is_whole = prod(map(len, fine.values())) <= _MOST_TRIED
    random = np.random.default_rng(0)
    settings = (
        np.array(list(product(*fine.values())))
        if is_whole
        else np.column_stack([random.choice(values, _RANDOM_TRIES) for values in fine.values()])
    )
    points = np.tile(corner, (len(settings), 1))
    points[:, list(fine)] = settings
    points = np.vstack([points, found.best])
    reached, heights = goal.judge(points)
    best = points[np.lexsort((heights, reached))[-1]]
    if reached.any() or not is_whole:
        return _climb(goal, best, fine)
    tried_all = all(goal.dials[at].n_values <= _FINE_RUNGS for at in loose)
    return Reach(best, False, goal.is_monotone and tried_all)


def _climb(goal: Goal, point: Floats, moves: dict[int, Floats]) -> Reach:
    reached, heights = goal.judge(point[None])
    is_reached, height = bool(reached[0]), heights[0]
    for _ in range(_CLIMBS if moves else 0):
        if is_reached:
            break
        report(0)
        points = varied(point, moves)
        reached, heights = goal.judge(points)
        parts = np.split(heights, np.cumsum([len(values) for values in moves.values()])[:-1])
        together = point.copy()
        for (at, values), part in zip(moves.items(), parts, strict=True):
            together[at] = values[part.argmax()] if part.max() > height else point[at]
        points = np.vstack([points, together])
        also = goal.judge(together[None])
        reached, heights = np.append(reached, also[0]), np.append(heights, also[1])
        best = np.lexsort((heights, reached))[-1]
        if heights[best] <= height and not reached[best]:
            break
        point, is_reached, height = points[best], bool(reached[best]), heights[best]
    return Reach(point, is_reached)


def nearest_that_reach(goal: Goal, point: Floats, ends: dict[int, tuple[float, float]]) -> Floats:
    """For each feature by itself, from a value that falls short to one that reaches the class.

    Gives the first value on the way that does, at the column's precision.
    """
    ends = dict(ends)
    while True:
        moves = {at: goal.dials[at].short_of(*pair, _TRIES_A_PASS) for at, pair in ends.items()}
        points = varied(point, moves)
        if len(points) == 0:
            return np.array([end for _, end in ends.values()])
        reached = goal.judge(points)[0]
        parts = np.split(reached, np.cumsum([len(values) for values in moves.values()])[:-1])
        for (at, values), part in zip(moves.items(), parts, strict=True):
            line, first = [ends[at][0], *values, ends[at][1]], np.append(part, True).argmax()
            ends[at] = line[first], line[first + 1]


def crossings(goal: Goal) -> dict[int, float]:
    """By feature: the nearest value at which that feature alone reaches the class."""
    moves = {at: goal.rungs(at, _TRIES_A_PASS) for at in range(len(goal.dials))}
    points = varied(goal.case, moves)
    if len(points) == 0:
        return {}
    parts = np.split(goal.judge(points)[0], np.cumsum([len(v) for v in moves.values()])[:-1])
    ends = {}
    for (at, values), reached in zip(moves.items(), parts, strict=True):
        if reached.any():
            costs = goal.dials[at].costs(goal.case[at], values)
            ends[at] = goal.case[at], values[np.where(reached, costs, np.inf).argmin()]
    return dict(zip(ends, nearest_that_reach(goal, goal.case, ends).tolist(), strict=True))
