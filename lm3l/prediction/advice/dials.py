"""A feature as advice sees it: the values that it may take, and what a move costs."""

from dataclasses import dataclass, replace

import numpy as np

from lm3l.numerics.arrays import Floats

CHARGE = 0.1  # For touching a feature at all. Crossing all of its rows costs 1 more.
_ANOTHER_LEVEL = 0.5
_MOST_DECIMALS, _MOST_LEVELS = 6, 12
_DENSER_NEARBY = 1.5


def decimals_of(known: Floats) -> int | None:
    """As many as the column is written with, so that no advice asks for 2.4 bedrooms."""
    fits = (
        n
        for n in range(_MOST_DECIMALS + 1)
        if (np.abs(known.round(n) - known) <= _noise(known)).all()
    )
    return next(fits, None)


def _noise(known: Floats) -> Floats:
    """What undoing a scaler can leave."""
    return np.asarray(np.minimum(1e-13 * np.abs(known).max(), 1e-3) + 1e-15 * np.abs(known))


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
        is_levels = len(seen) <= min(_MOST_LEVELS, len(known) // 2)
        ranks = (counts.cumsum() - counts / 2) / len(known)
        decimals = None if is_category or (is_levels and decimals != 0) else decimals
        return cls(seen, ranks, direction, is_category, decimals, seen[0], seen[-1])

    def within(self, low: float | None, high: float | None) -> "Dial":
        """A limit may reach past the values that were seen. None leaves an end as it is."""
        low, high = self.low if low is None else low, self.high if high is None else high
        low, high = self.low if low == -np.inf else low, self.high if high == np.inf else high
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
            return np.where(values == start, 0, CHARGE + _ANOTHER_LEVEL)
        ranks = self._ranks_of(np.append(values, start))
        return np.where(values == start, 0, CHARGE + np.abs(ranks[:-1] - ranks[-1]))

    def rungs(self, start: float, way: int, most: int, budget: float = np.inf) -> Floats:
        """Up to `most` new values on each side that `way` allows, closer together near `start`."""
        if np.isnan(start) or self.low > self.high:
            return np.empty(0)
        if self.is_category:
            return self.seen[(self.seen != start) & (self.costs(start, self.seen) < budget)]
        sides = [np.empty(0)]
        for side in (way,) if way else (-1, 1):
            values = self._between(start, self.high if side > 0 else self.low, side, 4 * most)
            values = values[self.costs(start, values) < budget]
            if len(values) > most:
                moves = self.costs(start, values) - CHARGE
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
        elif len(self.seen) > _MOST_LEVELS:  # A measure, not levels, so its limits will do too.
            values = np.union1d(values, [self.low, self.high])
        return values[(values >= low) & (values <= high) & (values != start)][::side]

    def _ranks_of(self, values: Floats) -> Floats:
        beyond = values / 2 - values.clip(self.seen[0], self.seen[-1]) / 2
        span = self.seen[-1] / 2 - self.seen[0] / 2 or 0.5
        return np.asarray(np.interp(values, self.seen, self.ranks) + beyond / span)
