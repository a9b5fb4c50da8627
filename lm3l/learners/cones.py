"""The search for a cone that shuts out many clashes and few consistent pairs.

A pair with the difference δ ≥ 0 survives the map I - C if δ_i ≥ Σ_j C_ij δ_j in every
row i. The search sets one entry of C at a time to its best level, for the objective
(share of clashes removed) - price · (share of consistent pairs lost). Lowering the
price step by step traces the whole trade-off.
"""

from typing import NamedTuple

import numpy as np

from lm3l.learners.pair_sample import Differences
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.compiled import kernel, subroutine
from lm3l.progress import report, stage

# Under 1 makes I - C a non-singular M-matrix. At a half, each output is still mostly
# its own feature, so the cone does not bend distances much.
LARGEST_ROW_SUM = 0.5
# An entry must earn this share of the clashes, and a large one more, to be worth having.
_ENTRY_COST, _SIZE_COST = 0.001, 0.01
_PRICES = (1e12, *(64 * 0.7 ** np.arange(22)), 1e-3)

# The levels are the float32 numbers with three bits of mantissa, so a number's bits name
# its level. The irrational unit keeps pairs of a graded table off the cone's very edge.
_SHIFT, _UNIT = 20, np.sqrt(0.97)
_FIRST_CODE, _LAST_CODE = (int(np.float32(x).view(np.int32)) >> _SHIFT for x in (2**-10, 1))
_GRID = (np.arange(_FIRST_CODE, _LAST_CODE + 1, dtype=np.int32) << _SHIFT).view(np.float32)
LEVELS = np.append(0.0, _GRID.astype(np.float64) * _UNIT)


class Candidate(NamedTuple):
    levels: Integers  # C is LEVELS[levels].
    lost: float  # Consistent pairs, as the sample estimates them.
    removed: float  # Clashes, likewise.


class _Side(NamedTuple):
    """The consistent pairs or the clashes, and the rows of C that shut each one out."""

    values: np.ndarray
    pairs: Floats
    shut_by: np.ndarray  # One flag for each row of C and each difference.
    times_shut: Integers


class ConeSearch:
    """The path of falling prices is followed once, as far as any budget has needed it."""

    def __init__(self, consistent: Differences, clashes: Differences) -> None:
        self._samples = (consistent, clashes)
        size = len(consistent.values)
        self._varies = consistent.values.any(axis=1) | clashes.values.any(axis=1)
        self._nothing = Candidate(np.zeros((size, size), np.int64), 0.0, 0.0)
        self._path: list[Candidate] = []

    def best_within(self, budget: float) -> Candidate:
        """The best cone found that loses at most `budget` consistent pairs."""
        if len(self._samples[1].pairs) == 0:
            return self._nothing
        with stage(0, 0.5):
            over = self._first_step_over(budget)
        if over == len(_PRICES):
            return self._path[-1]
        # Two ways to use up the budget: add to the last cone under it, or trim the first over it.
        under = self._path[over - 1] if over else self._nothing
        with stage(0.5, 0.75):
            filled = self._settle(under, over, budget)
        with stage(0.75, 1):
            trimmed = self._settle(self._trim(self._path[over], budget), over, budget)
        within = [found for found in (under, filled, trimmed) if found.lost <= budget]
        return max(within, key=lambda found: (found.removed, -found.lost))

    def _first_step_over(self, budget: float) -> int:
        for step, price in enumerate(_PRICES):
            if step == len(self._path):
                with stage(step / len(_PRICES), (step + 1) / len(_PRICES)):
                    last = self._path[-1] if step else self._nothing
                    self._path.append(self._sweep(last, price, np.inf))
            if self._path[step].lost > budget:
                return step
        return len(_PRICES)

    def _trim(self, cone: Candidate, budget: float) -> Candidate:
        """Lower one entry at a time, wherever a pair won back costs the fewest clashes."""
        levels = cone.levels.copy()
        consistent, clashes = (_side(sample, levels) for sample in self._samples)
        while (excess := _shut_out(consistent) - budget) > 0 and levels.any():
            report(0.0)
            row, column, level = _cheapest_retreat(consistent, clashes, levels, excess)
            levels[row, column] = level
            for side in (consistent, clashes):
                _shut(side, levels, row)
        return Candidate(levels, _shut_out(consistent), _shut_out(clashes))

    def _settle(self, cone: Candidate, step: int, budget: float) -> Candidate:
        prices = (*_PRICES[max(step - 1, 0) : -1][:8:2], _PRICES[-1])
        for done, price in enumerate(prices):
            with stage(done / len(prices), (done + 1) / len(prices)):
                cone = self._sweep(cone, price, budget)
        return cone

    def _sweep(self, cone: Candidate, price: float, budget: float) -> Candidate:
        levels = cone.levels.copy()
        consistent, clashes = (_side(sample, levels) for sample in self._samples)
        all_clashes = clashes.pairs.sum()
        per_pair = price * all_clashes / max(consistent.pairs.sum(), 1)
        costs = all_clashes * (_ENTRY_COST * (LEVELS > 0) + _SIZE_COST * LEVELS)
        for row in np.flatnonzero(self._varies).tolist():
            _improve_row(consistent, clashes, levels, row, per_pair, costs, float(budget))
            report((row + 1) / len(levels))
        return Candidate(levels, _shut_out(consistent), _shut_out(clashes))


def _side(sample: Differences, levels: Integers) -> _Side:
    flags, times = np.zeros(sample.values.shape, np.bool_), np.zeros(len(sample.pairs), np.int32)
    side = _Side(sample.values, sample.pairs, flags, times)
    for row in np.flatnonzero(levels.any(axis=1)).tolist():
        _shut(side, levels, row)
    return side


def _shut_out(side: _Side) -> float:
    return float((side.pairs * (side.times_shut > 0)).sum())


class _Stakes(NamedTuple):
    """What one row of C decides: the pairs that no other row shuts out."""

    pairs: Floats  # 0 for the others.
    elsewhere: float
    slack: np.ndarray
    codes: Integers
    shut_at: Floats  # All the pairs shut out, by the level of the entry last tried.


@subroutine
def _stakes(side: _Side, row: int) -> _Stakes:
    size, elsewhere = len(side.pairs), 0.0
    pairs = np.empty(size)
    for pair in range(size):
        taken = side.times_shut[pair] > side.shut_by[row, pair]
        pairs[pair] = 0.0 if taken else side.pairs[pair]
        elsewhere += side.pairs[pair] - pairs[pair]
    slack, codes = np.empty(size, np.float32), np.empty(size, np.int32)
    return _Stakes(pairs, elsewhere, slack, codes, np.empty(len(LEVELS)))


@kernel
def _fill_slack(side: _Side, levels: Integers, row: int, without: int, slack: np.ndarray) -> None:
    """δ_row - Σ_j C_row,j δ_j over all the columns j but one."""
    values = side.values
    for pair in range(len(slack)):
        slack[pair] = values[row, pair]
    for column in range(len(levels)):
        if levels[row, column] > 0 and column != without:
            entry = np.float32(LEVELS[levels[row, column]])
            for pair in range(len(slack)):
                slack[pair] -= entry * values[column, pair]


@kernel
def _shut(side: _Side, levels: Integers, row: int) -> None:
    slack = np.empty(len(side.pairs), np.float32)
    _fill_slack(side, levels, row, row, slack)
    flags, times = side.shut_by[row], side.times_shut
    for pair in range(len(slack)):
        times[pair] += np.int32(slack[pair] < 0) - np.int32(flags[pair])
        flags[pair] = slack[pair] < 0


@kernel
def _try_levels(side: _Side, stakes: _Stakes, levels: Integers, row: int, column: int) -> None:
    """Fill in `stakes.shut_at` for one entry, in a single pass over the pairs."""
    pairs, elsewhere, slack, codes, shut_at = stakes
    _fill_slack(side, levels, row, column, slack)
    along, limits, never = side.values[column], codes.view(np.float32), len(LEVELS)
    for pair in range(len(pairs)):
        limit = slack[pair] / (np.float32(_UNIT) * along[pair])
        limits[pair] = limit if along[pair] > 0 else np.float32(np.inf)
    for pair in range(len(pairs)):
        first_above = min(max((codes[pair] >> _SHIFT) - _FIRST_CODE + 2, 1), never)
        codes[pair] = 0 if slack[pair] < 0 else first_above
    # Four tallies, as runs of one level would make each addition wait for the last.
    tallies = np.zeros((4, never + 1))
    for pair in range(len(pairs)):
        tallies[pair & 3, np.uint32(codes[pair])] += pairs[pair]
    for level in range(never):
        for tally in range(4):
            elsewhere += tallies[tally, level]
        shut_at[level] = elsewhere


@kernel
def _improve_row(
    consistent: _Side,
    clashes: _Side,
    levels: Integers,
    row: int,
    price: float,
    costs: Floats,
    budget: float,
) -> None:
    to_lose, to_remove = _stakes(consistent, row), _stakes(clashes, row)
    lost, removed = to_lose.shut_at, to_remove.shut_at
    for column in range(len(levels)):
        if column == row:
            continue
        now, room, allowed = levels[row, column], LARGEST_ROW_SUM, 0
        for other in range(len(levels)):
            room -= LEVELS[levels[row, other]] if other != column else 0.0
        while LEVELS[allowed + 1] <= room:
            allowed += 1
        _try_levels(clashes, to_remove, levels, row, column)
        if now == 0 and removed[allowed] - removed[0] <= costs[1]:
            continue
        _try_levels(consistent, to_lose, levels, row, column)
        best, best_gain = now, 0.0
        for level in range(allowed + 1):
            gain = removed[level] - removed[now] - price * (lost[level] - lost[now])
            gain -= costs[level] - costs[now]
            if gain > best_gain and lost[level] <= budget:
                best, best_gain = level, gain
        levels[row, column] = best
    _shut(consistent, levels, row)
    _shut(clashes, levels, row)


@kernel
def _cheapest_retreat(
    consistent: _Side, clashes: _Side, levels: Integers, excess: float
) -> tuple[int, int, int]:
    """The row, column and lower level that win back up to `excess` pairs most cheaply."""
    best, least = (0, 0, 0), np.inf
    for row in range(len(levels)):
        to_lose, to_remove = _stakes(consistent, row), _stakes(clashes, row)
        lost, removed = to_lose.shut_at, to_remove.shut_at
        for column in range(len(levels)):
            now = levels[row, column]
            if now == 0:
                continue
            _try_levels(consistent, to_lose, levels, row, column)
            _try_levels(clashes, to_remove, levels, row, column)
            for level in range(now):
                # The small terms give even a retreat that wins nothing back a finite cost.
                won_back = min(lost[now] - lost[level], excess) + 1e-9
                cost = (removed[now] - removed[level] + 1e-3) / won_back
                if cost < least:
                    best, least = (row, column, level), cost
    return best
