"""Searching for the cheapest changes that bring a case to a wanted class.

The effects of single moves are measured on the model and added up, which suggests combinations at
every price. The model then judges those, and the best is trimmed to the columns' precision.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.core.progress import quietly, report

Predict = Callable[[Floats], tuple[Integers, Floats]]  # Class ranks and probabilities, by case.

CHARGE = 0.1  # For touching a feature at all. Crossing all of its rows costs 1 more.
_ANOTHER_LEVEL = 0.5
_POWERS, _MOST_LEVELS = 10.0 ** np.arange(7), 12
_LONGEST_MENU, _ROWS_A_CHOICE, _HANDFUL = 5, 20, 9
_DENSER_NEARBY, _FAR = 1.5, 1e3


def decimals_of(known: Floats) -> int | None:
    """Count the decimals that a column is written with, so that no advice asks for 2.4 rooms."""
    noise = min(1e-13 * np.abs(known).max(), 1e-3)  # What undoing a scaler can leave.
    scaled = np.multiply.outer(_POWERS, known.clip(-1e15, 1e15))
    misses = np.abs(scaled - scaled.round()) - 1e-15 * np.abs(scaled)
    fits = misses.max(axis=1) <= noise * _POWERS
    return int(fits.argmax()) if fits.any() else None


def _are_usual(values: Floats, known: Floats) -> Flags:
    """Flag the values inside Tukey's far fences, or among the middle nine tenths of the rows."""
    least, low, high, most = np.quantile(known / 8, [0.05, 0.25, 0.75, 0.95], method="nearest")
    reach = 3 * (high - low)
    margin = 1e-9 * (most - least)  # For the rounding of `values`.
    return (values / 8 >= min(least, low - reach) - margin) & (
        values / 8 <= max(most, high + reach) + margin
    )


@dataclass(frozen=True, eq=False)
class FeatureRange:
    """The values that advice may give one feature, and what each move costs."""

    seen: Floats  # Distinct and rising.
    ranks: Floats  # Of those: the share of the rows below, and half of the equal.
    direction: int
    is_category: bool
    decimals: int | None  # None if it takes only values that were seen.
    low: float  # A change lands from here to `high`. It is fixed if they cross.
    high: float

    @classmethod
    def of(cls, column: Floats, direction: int = 0, *, is_category: bool = False) -> "FeatureRange":
        known = column[~np.isnan(column)]
        if len(known) == 0:
            return cls(np.zeros(1), np.zeros(1), 0, is_category, None, np.inf, -np.inf)
        decimals = decimals_of(np.unique(known))
        seen, counts = np.unique(
            known if decimals is None else known.round(decimals), return_counts=True
        )
        handful = min(_HANDFUL, len(known) // _ROWS_A_CHOICE)
        if is_category and (counts > handful).any():
            seen, counts = seen[counts > handful], counts[counts > handful]
        ranks = (counts.cumsum() - counts / 2) / counts.sum()
        is_levels = len(seen) <= min(_MOST_LEVELS, len(known) // 2)
        if decimals == 0:  # Only if they are few, common and apart, as are 36 and 60 months.
            is_few = len(seen) <= min(_LONGEST_MENU, len(known) // _ROWS_A_CHOICE)
            is_levels = is_few and bool((np.diff(seen) > 1).all())
        decimals = None if is_category or is_levels else decimals
        usual = seen if is_category else seen[_are_usual(seen, known)]
        # A short scale has no tails. Those of a long one are what under 1% of the rows reach.
        if not is_category and len(seen) > _MOST_LEVELS:
            ends = np.sort(known)[[len(known) // 100, -1 - len(known) // 100]]
            usual = usual.clip(*(seen[np.abs(seen - end).argmin()] for end in ends))
        return cls(seen, ranks, direction, is_category, decimals, usual[0], usual[-1])

    def within(self, low: float | None, high: float | None) -> "FeatureRange":
        """Set new ends, which may lie past the values that were seen. None leaves one as it is."""
        low, high = (None if end is None or np.isinf(end) else end for end in (low, high))
        # One end past all the rows takes the other with it.
        low = min(self.low, np.inf if high is None else high) if low is None else low
        high = max(self.high, low) if high is None else high
        if self.decimals is not None:
            unit = 10.0**self.decimals
            low, high = (
                np.ceil(np.round(low * unit, 6)) / unit,
                np.floor(np.round(high * unit, 6)) / unit,
            )
        return replace(self, low=low, high=high)

    def fixed(self) -> "FeatureRange":
        return replace(self, low=np.inf, high=-np.inf)

    def costs(self, start: float, values: Floats) -> Floats:
        if self.is_category:
            return (values != start) * (CHARGE + _ANOTHER_LEVEL)
        return (values != start) * (CHARGE + np.abs(self._ranks_of(values) - self._ranks_of(start)))

    def candidates(self, start: float, way: int, most: int, budget: float = np.inf) -> Floats:
        """Up to `most` new values on each side that `way` allows, closer together near `start`."""
        if np.isnan(start) or self.low > self.high:
            return np.empty(0)
        if self.is_category:
            return self.seen[(self.seen != start) & (self.costs(start, self.seen) < budget)]
        sides = [np.empty(0)]
        for side in (way,) if way else (-1, 1):
            values = self._between(start, self.high if side > 0 else self.low, side, 4 * most)
            costs = self.costs(start, values)
            values, moves = values[costs < budget], costs[costs < budget] - CHARGE
            if len(values) > most:
                wanted = moves[-1] * (np.arange(1, most + 1) / most) ** _DENSER_NEARBY
                values = values[np.unique(moves.searchsorted(wanted).clip(max=len(values) - 1))]
            sides.append(values)
        return np.concatenate(sides)

    def short_of(self, start: float, end: float, most: int) -> Floats:
        """Up to `most` allowed values strictly between the two, from `start` on."""
        if self.is_category:
            return np.empty(0)
        values = self._between(start, end, int(np.sign(end - start)), most + 2)
        values = values[values != end]
        return values[
            np.unique(np.linspace(0, len(values) - 1, min(most, len(values))).round()).astype(int)
        ]

    @property
    def n_values(self) -> float:
        """How many a change could land on, or a few more."""
        if self.decimals is None:
            return len(self.seen) + 2
        return (self.high - self.low) * 10.0**self.decimals + 1

    def _between(self, start: float, end: float, side: int, evenly: int) -> Floats:
        """Allowed values past `start` and up to `end`, nearest first."""
        low, high = max(min(start, end), self.low), min(max(start, end), self.high)
        if low > high or (end - start) * side <= 0:
            return np.empty(0)
        values = self.seen[self.seen.searchsorted(low) : self.seen.searchsorted(high, "right")]
        if self.decimals is not None:
            values = np.union1d(values, np.linspace(low, high, evenly).round(self.decimals))
        else:  # A limit will do too, unless it falls between levels.
            ends = np.array([self.low, self.high])
            is_past = (ends < self.seen[0]) | (ends > self.seen[-1])
            values = np.union1d(values, ends[is_past | (len(self.seen) > _MOST_LEVELS)])
        return values[(values >= low) & (values <= high) & (values != start)][::side]

    def _ranks_of(self, values: Floats | float) -> Floats:
        return np.asarray(np.interp(values, *self._rank_line))

    @cached_property
    def _rank_line(self) -> tuple[Floats, Floats]:
        """Extend the ranks past the rows, where a range's width costs as much as crossing them."""
        ends = self.seen[[0, -1]].clip(-1e300, 1e300)
        reach = _FAR * (ends[1] - ends[0] or 1)
        knots = np.concatenate([self.seen[:1] - reach, self.seen, self.seen[-1:] + reach])
        return knots, np.concatenate([self.ranks[:1] - _FAR, self.ranks, self.ranks[-1:] + _FAR])


_CLIMBS, _CLIMBING_VALUES = 6, 12
_MOST_TRIED, _RANDOM_TRIES, _FINE_VALUES = 5_000, 1_000, 200
_TRIES_A_PASS = 24
_HARDLY = 1e-9


@dataclass(frozen=True, eq=False)
class Goal:
    """A case, the class that it should reach, and the moves that it may make."""

    predict: Predict
    case: Floats
    ranges: Sequence[FeatureRange]
    wanted: int  # A class rank. To pass it is to reach it.
    way: int  # 1 if that is above the case's class, and -1 if below.
    is_monotone: bool

    def judge(self, points: Floats) -> tuple[Flags, Floats]:
        """Whether each reaches the class, and a merit that rises as it comes nearer."""
        with quietly():
            ranks, chances = self.predict(points)
        away = (np.arange(chances.shape[1]) - self.wanted) * self.way
        there, short = chances[:, away >= 0].sum(axis=1), chances[:, away < 0].sum(axis=1)
        # The mean class still moves where a vote gives the wanted one no chance.
        merits = np.log((there + _HARDLY) / (short + _HARDLY)) + chances @ away
        return (ranks - self.wanted) * self.way >= 0, merits

    def changed(self, point: Floats) -> list[int]:
        return np.flatnonzero((point != self.case) & ~np.isnan(point)).tolist()

    def costs(self, points: Floats) -> Floats:
        """Price each point's change in each feature."""
        costs = np.zeros(points.shape)
        for at in np.flatnonzero(((points != self.case) & ~np.isnan(points)).any(axis=0)).tolist():
            costs[:, at] = self.ranges[at].costs(self.case[at], points[:, at])
        return costs

    def candidates(self, at: int, most: int, budget: float = np.inf) -> Floats:
        span = self.ranges[at]
        return span.candidates(self.case[at], span.direction * self.way, most, budget)

    def without(self, features: Collection[int]) -> "Goal":
        ranges = [span.fixed() if at in features else span for at, span in enumerate(self.ranges)]
        return replace(self, ranges=ranges)


def varied(point: Floats, moves: dict[int, Floats]) -> Floats:
    """One copy of the point for each value of each feature."""
    indices = np.repeat(list(moves), [len(values) for values in moves.values()]).astype(int)
    points = np.tile(point, (len(indices), 1))
    points[np.arange(len(indices)), indices] = np.concatenate([np.empty(0), *moves.values()])
    return points


@dataclass(frozen=True, eq=False)
class Reach:
    best: Floats  # The point that came nearest.
    is_reached: bool
    is_proof: bool = False  # No allowed point reaches the class.


def reach(goal: Goal, *, thorough: bool = True) -> Reach:
    """Find any allowed point that reaches the class. For a monotone model the best corner tells."""
    corner, loose = goal.case.copy(), {}
    for at, span in enumerate(goal.ranges):
        is_settled = goal.is_monotone and span.direction
        candidates = goal.candidates(at, 1 if is_settled else _CLIMBING_VALUES)
        if len(candidates) and span.direction:
            corner[at] = candidates[-1]
        if len(candidates) and not is_settled:
            loose[at] = np.append(candidates, goal.case[at])
    found = _climb(goal, corner, loose)
    if found.is_reached or not loose:
        return replace(found, is_proof=not found.is_reached and goal.is_monotone)
    if not thorough:
        return found
    fine = {at: np.append(goal.candidates(at, _FINE_VALUES), goal.case[at]) for at in loose}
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
    reached, merits = goal.judge(points)
    best = points[np.lexsort((merits, reached))[-1]]
    if reached.any() or not is_whole:
        return _climb(goal, best, fine)
    tried_all = all(goal.ranges[at].n_values <= _FINE_VALUES for at in loose)
    return Reach(best, False, goal.is_monotone and tried_all)


def _climb(goal: Goal, point: Floats, moves: dict[int, Floats]) -> Reach:
    reached, merits = goal.judge(point[None])
    is_reached, merit = bool(reached[0]), merits[0]
    for _ in range(_CLIMBS if moves else 0):
        if is_reached:
            break
        report(0)
        points = varied(point, moves)
        reached, merits = goal.judge(points)
        parts = np.split(merits, np.cumsum([len(values) for values in moves.values()])[:-1])
        together = point.copy()
        for (at, values), part in zip(moves.items(), parts, strict=True):
            together[at] = values[part.argmax()] if part.max() > merit else point[at]
        points = np.vstack([points, together])
        also = goal.judge(together[None])
        reached, merits = np.append(reached, also[0]), np.append(merits, also[1])
        best = np.lexsort((merits, reached))[-1]
        if merits[best] <= merit and not reached[best]:
            break
        point, is_reached, merit = points[best], bool(reached[best]), merits[best]
    return Reach(point, is_reached)


def nearest_that_reach(goal: Goal, point: Floats, ends: dict[int, tuple[float, float]]) -> Floats:
    """Search each feature by itself, from a value that falls short to one that reaches the class.

    Gives the first value on the way that does, at the column's precision.
    """
    ends = dict(ends)
    while True:
        moves = {at: goal.ranges[at].short_of(*pair, _TRIES_A_PASS) for at, pair in ends.items()}
        points = varied(point, moves)
        if len(points) == 0:
            return np.array([end for _, end in ends.values()])
        reached = goal.judge(points)[0]
        parts = np.split(reached, np.cumsum([len(values) for values in moves.values()])[:-1])
        for (at, values), part in zip(moves.items(), parts, strict=True):
            line, first = [ends[at][0], *values, ends[at][1]], np.append(part, True).argmax()
            ends[at] = line[first], line[first + 1]


def crossings(goal: Goal) -> dict[int, float]:
    """Find the nearest value at which each feature alone reaches the class."""
    moves = {at: goal.candidates(at, _TRIES_A_PASS) for at in range(len(goal.ranges))}
    points = varied(goal.case, moves)
    if len(points) == 0:
        return {}
    parts = np.split(goal.judge(points)[0], np.cumsum([len(v) for v in moves.values()])[:-1])
    ends = {}
    for (at, values), reached in zip(moves.items(), parts, strict=True):
        if reached.any():
            costs = goal.ranges[at].costs(goal.case[at], values)
            ends[at] = goal.case[at], values[np.where(reached, costs, np.inf).argmin()]
    return dict(zip(ends, nearest_that_reach(goal, goal.case, ends).tolist(), strict=True))


_FIRST_VALUES, _VALUES, _MOST_FEATURES, _ROUNDS = 4, 8, 8, 6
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


def cheapest_ways(goal: Goal, most: int) -> tuple[list[Floats], Reach]:
    """Find up to `most` ways to the class, and how near the best try came.

    No way changes all the features that an earlier one does.
    """
    first = reach(goal)
    if not first.is_reached:
        return [], first
    everything = {at: goal.candidates(at, _FIRST_VALUES) for at in range(len(goal.ranges))}
    moves = _measure(goal, goal.case, everything)[0]
    ways = [_cheapest(goal, first.best, moves)]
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
    return [way for at, way in enumerate(ways) if not any(s <= sets[at] for s in sets[:at])], first


def _cheapest(goal: Goal, best: Floats, moves: dict[int, _Moves]) -> Floats:
    def cost_of(point: Floats) -> float:
        return float(goal.costs(point[None]).sum())

    def better_of(points: Floats) -> Floats:
        reached = points[goal.judge(points)[0]] if len(points) else points
        return _least_costly(goal, np.vstack([best, reached]))

    best = better_of(_combinations(goal, moves, 0, cost_of(best), _FIRST_PRICE_STEP, 1))
    promising = sorted(moves, key=lambda at: -moves[at].worth)[:_MOST_FEATURES]
    for _ in range(_ROUNDS):
        cost = cost_of(best)
        tried = {at: goal.candidates(at, _VALUES, cost) for at in promising + goal.changed(best)}
        for at in goal.changed(best):
            tried[at] = np.union1d(tried[at], best[[at]])
        nearby, reached = _measure(goal, best, tried)
        best = _least_costly(goal, np.vstack([best, reached]))
        is_far = len(goal.changed(best)) > _MOST_FEATURES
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
    """Measure each feature's moves from `point`, and give those tried that reach the class."""
    tried = {at: np.append(goal.case[at], values) for at, values in tried.items() if len(values)}
    points = varied(point, tried)
    reached, merits = goal.judge(points)
    parts = np.split(merits, np.cumsum([len(values) for values in tried.values()])[:-1])
    moves = {
        at: _Moves(values[1:], goal.ranges[at].costs(values[0], values[1:]), part[1:] - part[0])
        for (at, values), part in zip(tried.items(), parts, strict=True)
    }
    return moves, points[reached]


def _combinations(
    goal: Goal, moves: dict[int, _Moves], least: float, most: float, step: float, at_each: int
) -> Floats:
    """Combine the moves that gain the most at each price, each price `step` times the last."""
    points, costs, gains = goal.case[None], np.zeros(1), np.zeros(1)
    for at, own in moves.items():
        if not (helps := own.gains > 0).any():
            continue
        values = np.append(goal.case[at], own.values[helps])
        costs = np.add.outer(costs, np.append(0, own.costs[helps])).ravel()
        gains = np.add.outer(gains, np.append(0, own.gains[helps])).ravel()
        prices = np.log(np.maximum(costs, 1e-9) / most) // np.log(step)
        order = np.lexsort((-gains, prices))
        indices = np.arange(len(order)) - prices[order].searchsorted(prices[order])
        kept = order[(indices < at_each) & (prices[order] < 0)]
        points = points[kept // len(values)]
        points[:, at], costs, gains = values[kept % len(values)], costs[kept], gains[kept]
    return points[costs > least]


def _trimmed(goal: Goal, point: Floats) -> Floats:
    """Drop every change that can be dropped, and make each other as small as the rest allow."""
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
