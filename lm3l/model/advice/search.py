"""The cheapest ways to a goal, each with its own set of features.

The effects of single moves are measured on the model and added up, which suggests combinations at
every price. The model then judges those, and the best is trimmed to the columns' precision.
"""

from dataclasses import dataclass

import numpy as np

from lm3l._numerics.arrays import Floats
from lm3l.core.progress import report
from lm3l.model.advice.goal import Goal, nearest_that_reach, reach, varied

_FIRST_RUNGS, _RUNGS, _MOST_DIALS, _ROUNDS = 4, 8, 8, 6
_FIRST_PRICE_STEP, _PRICE_STEP, _AT_EACH_PRICE = 1.08, 1.03, 3
_LEAST_SAVING, _MOST_SAVING = 0.99, 0.5
_MOST_DETOURS = 4


@dataclass(frozen=True, eq=False)
class _Moves:
    """One feature's values, with what each costs and gains against leaving it alone."""

    values: Floats
    costs: Floats
    gains: Floats

    @property
    def worth(self) -> float:
        return float((self.gains / self.costs).max())


def cheapest_ways(goal: Goal, start: Floats, most: int) -> list[Floats]:
    """`start` reaches the class. No way changes all the features that an earlier one does."""
    everything = {at: goal.rungs(at, _FIRST_RUNGS) for at in range(len(goal.dials))}
    moves = _measure(goal, goal.case, everything)[0]
    ways = [_cheapest(goal, start, moves)]
    barred: set[int] = set()
    while len(ways) < most:
        report(len(ways) / most)
        dearest_first = np.argsort(-goal.costs(ways[-1][None])[0], kind="stable").tolist()
        for at in dearest_first[: min(len(goal.changed(ways[-1])), _MOST_DETOURS)]:
            other = goal.without(barred | {at})
            if (found := reach(other, thorough=False)).is_reached:
                barred.add(at)
                allowed = {at: known for at, known in moves.items() if at not in barred}
                ways.append(_cheapest(other, found.best, allowed))
                break
        else:
            break
    ways.sort(key=lambda way: goal.costs(way[None]).sum())
    sets = [set(goal.changed(way)) for way in ways]
    return [way for at, way in enumerate(ways) if not any(s <= sets[at] for s in sets[:at])]


def _cheapest(goal: Goal, best: Floats, moves: dict[int, _Moves]) -> Floats:
    def cost_of(point: Floats) -> float:
        return float(goal.costs(point[None]).sum())

    def better_of(points: Floats) -> Floats:
        reached = points[goal.judge(points)[0]] if len(points) else points
        return _least_costly(goal, np.vstack([best, reached]))

    best = better_of(_combinations(goal, moves, 0, cost_of(best), _FIRST_PRICE_STEP, 1))
    promising = sorted(moves, key=lambda at: -moves[at].worth)[:_MOST_DIALS]
    for _ in range(_ROUNDS):
        cost = cost_of(best)
        tried = {at: goal.rungs(at, _RUNGS, cost) for at in promising + goal.changed(best)}
        for at in goal.changed(best):
            tried[at] = np.union1d(tried[at], best[[at]])
        nearby, reached = _measure(goal, best, tried)
        best = _least_costly(goal, np.vstack([best, reached]))
        is_far = len(goal.changed(best)) > _MOST_DIALS
        prices = (
            (0, cost, _FIRST_PRICE_STEP, 1)
            if is_far
            else (_MOST_SAVING * cost, cost, _PRICE_STEP, _AT_EACH_PRICE)
        )
        best = better_of(_combinations(goal, nearby, *prices))
        if cost_of(best) > _LEAST_SAVING * cost:
            break
    return _trimmed(goal, best)


def _least_costly(goal: Goal, points: Floats) -> Floats:
    return np.asarray(points[goal.costs(points).sum(axis=1).argmin()])


def _measure(
    goal: Goal, point: Floats, tried: dict[int, Floats]
) -> tuple[dict[int, _Moves], Floats]:
    """With the other features as at `point`. Also gives the points tried that reach the class."""
    tried = {at: np.append(goal.case[at], values) for at, values in tried.items() if len(values)}
    points = varied(point, tried)
    reached, heights = goal.judge(points)
    parts = np.split(heights, np.cumsum([len(values) for values in tried.values()])[:-1])
    moves = {
        at: _Moves(values[1:], goal.dials[at].costs(values[0], values[1:]), part[1:] - part[0])
        for (at, values), part in zip(tried.items(), parts, strict=True)
    }
    return moves, points[reached]


def _combinations(
    goal: Goal, moves: dict[int, _Moves], least: float, most: float, step: float, at_each: int
) -> Floats:
    """Those that gain the most at each price, where each price is `step` times the last."""
    points, costs, gains = goal.case[None], np.zeros(1), np.zeros(1)
    for at, own in moves.items():
        if not (helps := own.gains > 0).any():
            continue
        values = np.append(goal.case[at], own.values[helps])
        costs = np.add.outer(costs, np.append(0, own.costs[helps])).ravel()
        gains = np.add.outer(gains, np.append(0, own.gains[helps])).ravel()
        prices = np.log(np.maximum(costs, 1e-9) / most) // np.log(step)
        order = np.lexsort((-gains, prices))
        places = np.arange(len(order)) - prices[order].searchsorted(prices[order])
        kept = order[(places < at_each) & (prices[order] < 0)]
        points = points[kept // len(values)]
        points[:, at], costs, gains = values[kept % len(values)], costs[kept], gains[kept]
    return points[costs > least]


def _trimmed(goal: Goal, point: Floats) -> Floats:
    """No change can be dropped, and each is as small as the others allow."""
    point, untrimmed = point.copy(), goal.changed(point)
    while changed := goal.changed(point):
        shorter = varied(point, {at: goal.case[[at]] for at in changed})
        if (reached := goal.judge(shorter)[0]).any():
            point = _least_costly(goal, shorter[reached])
            untrimmed = goal.changed(point)
        elif untrimmed:
            for at in untrimmed:
                point[at] = nearest_that_reach(goal, point, {at: (goal.case[at], point[at])})[0]
            untrimmed = []
        else:
            break
    return point
