"""A feature as advice sees it: the values that it may take, and what a move costs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lm3l._numerics.arrays import Floats

CHARGE = 0.1  # For touching a feature at all. Crossing all of its rows costs 1 more.
_ANOTHER_LEVEL = 0.5
_POWERS, _MOST_LEVELS = 10.0 ** np.arange(7), 12
_LONGEST_MENU, _ROWS_A_CHOICE = 5, 20
_DENSER_NEARBY, _FAR = 1.5, 1e3


def decimals_of(known: Floats) -> int | None:
    """As many as the column is written with, so that no advice asks for 2.4 bedrooms."""
    noise = min(1e-13 * np.abs(known).max(), 1e-3)  # What undoing a scaler can leave.
    scaled = np.multiply.outer(_POWERS, known.clip(-1e15, 1e15))
    misses = np.abs(scaled - scaled.round()) - 1e-15 * np.abs(scaled)
    fits = misses.max(axis=1) <= noise * _POWERS
    return int(fits.argmax()) if fits.any() else None


@dataclass(frozen=True, eq=False)
class Dial:
    seen: Floats  # Distinct and rising.
    ranks: Floats  # Of those: the share of the rows below, and half of the equal.
    direction: int
    is_category: bool
    decimals: int | None  # None if it takes only values that were seen.
    low: float  # A change lands from here to `high`. It is fixed if they cross.
    high: float

    @classmethod
    def of(cls, column: Floats, direction: int = 0, *, is_category: bool = False) -> "Dial":
        known = column[~np.isnan(column)]
        if len(known) == 0:
            return cls(np.zeros(1), np.zeros(1), 0, is_category, None, np.inf, -np.inf)
        decimals = decimals_of(np.unique(known))
        seen, counts = np.unique(
            known if decimals is None else known.round(decimals), return_counts=True
        )
        ranks = (counts.cumsum() - counts / 2) / len(known)
        is_levels = len(seen) <= min(_MOST_LEVELS, len(known) // 2)
        if decimals == 0:  # Only if they are few, common and apart, as are 36 and 60 months.
            is_few = len(seen) <= min(_LONGEST_MENU, len(known) // _ROWS_A_CHOICE)
            is_levels = is_few and bool((np.diff(seen) > 1).all())
        decimals = None if is_category or is_levels else decimals
        return cls(seen, ranks, direction, is_category, decimals, seen[0], seen[-1])

    def within(self, low: float | None, high: float | None) -> "Dial":
        """A limit may reach past the values that were seen. None leaves an end as it is."""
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

    def fixed(self) -> "Dial":
        return replace(self, low=np.inf, high=-np.inf)

    def costs(self, start: float, values: Floats) -> Floats:
        if self.is_category:
            return (values != start) * (CHARGE + _ANOTHER_LEVEL)
        return (values != start) * (CHARGE + np.abs(self._ranks_of(values) - self._ranks_of(start)))

    def rungs(self, start: float, way: int, most: int, budget: float = np.inf) -> Floats:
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
        """It goes on past the rows, where a whole range's width costs as much as crossing them."""
        ends = self.seen[[0, -1]].clip(-1e300, 1e300)
        reach = _FAR * (ends[1] - ends[0] or 1)
        knots = np.concatenate([self.seen[:1] - reach, self.seen, self.seen[-1:] + reach])
        return knots, np.concatenate([self.ranks[:1] - _FAR, self.ranks, self.ranks[-1:] + _FAR])
