"""Compiled moves on a cone I - C, each of which tries every level of one entry in one pass."""

from typing import NamedTuple

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.compiled import kernel, subroutine
from lm3l.learners.lm3l.pair_sample import Differences

# Under 1 makes I - C a non-singular M-matrix. At a half, each output is still mostly
# its own feature, so the cone does not bend distances much.
LARGEST_ROW_SUM = 0.5

# The levels are the float32 numbers with three bits of mantissa, so a number's bits name
# its level. The irrational unit keeps pairs of a graded table off the cone's very edge.
_SHIFT, _UNIT = 20, np.sqrt(0.97)
_FIRST_CODE, _LAST_CODE = (int(np.float32(x).view(np.int32)) >> _SHIFT for x in (2**-10, 1))
_GRID = (np.arange(_FIRST_CODE, _LAST_CODE + 1, dtype=np.int32) << _SHIFT).view(np.float32)
LEVELS = np.append(0.0, _GRID.astype(np.float64) * _UNIT)


class Side(NamedTuple):
    """The consistent pairs or the clashes, and the rows of C that shut each one out."""

    values: np.ndarray
    pairs: Floats
    shut_by: np.ndarray  # One flag for each row of C and each difference.
    times_shut: Integers


def side_of(sample: Differences, levels: Integers) -> Side:
    flags, times = np.zeros(sample.values.shape, np.bool_), np.zeros(len(sample.pairs), np.int32)
    side = Side(sample.values, sample.pairs, flags, times)
    for row in np.flatnonzero(levels.any(axis=1)).tolist():
        shut(side, levels, row)
    return side


def shut_out(side: Side) -> float:
    return float((side.pairs * (side.times_shut > 0)).sum())


class _Stakes(NamedTuple):
    """What one row of C decides: the pairs that no other row shuts out."""

    pairs: Floats  # 0 for the others.
    elsewhere: float
    slack: np.ndarray
    codes: Integers
    shut_at: Floats  # All the pairs shut out, by the level of the entry last tried.


@subroutine
def _stakes(side: Side, row: int) -> _Stakes:
    size, elsewhere = len(side.pairs), 0.0
    pairs = np.empty(size)
    for pair in range(size):
        taken = side.times_shut[pair] > side.shut_by[row, pair]
        pairs[pair] = 0.0 if taken else side.pairs[pair]
        elsewhere += side.pairs[pair] - pairs[pair]
    slack, codes = np.empty(size, np.float32), np.empty(size, np.int32)
    return _Stakes(pairs, elsewhere, slack, codes, np.empty(len(LEVELS)))


@kernel
def _fill_slack(side: Side, levels: Integers, row: int, without: int, slack: np.ndarray) -> None:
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
def shut(side: Side, levels: Integers, row: int) -> None:
    slack = np.empty(len(side.pairs), np.float32)
    _fill_slack(side, levels, row, row, slack)
    flags, times = side.shut_by[row], side.times_shut
    for pair in range(len(slack)):
        times[pair] += np.int32(slack[pair] < 0) - np.int32(flags[pair])
        flags[pair] = slack[pair] < 0


@kernel
def _try_levels(side: Side, stakes: _Stakes, levels: Integers, row: int, column: int) -> None:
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
def improve_row(
    consistent: Side,
    clashes: Side,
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
        now, allowed = levels[row, column], _highest_level(levels, row, column)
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
    shut(consistent, levels, row)
    shut(clashes, levels, row)


@kernel
def cheapest_retreat(
    consistent: Side, clashes: Side, levels: Integers, excess: float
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


@kernel
def anneal(
    consistent: Side,
    clashes: Side,
    levels: Integers,
    heats: Floats,
    fine: float,
    costs: Floats,
    budget: float,
    random: np.random.Generator,
) -> Integers:
    """One sweep of random moves for each heat, with a `fine` on each pair lost past the budget.

    Returns the best levels that it met within the budget.
    """
    best, best_score, spent = levels.copy(), -np.inf, costs[levels.ravel()].sum()
    odds = np.empty(len(LEVELS))
    for heat in heats:
        for row in random.permutation(len(levels)):
            to_lose, to_remove = _stakes(consistent, row), _stakes(clashes, row)
            lost, removed = to_lose.shut_at, to_remove.shut_at
            for column in random.permutation(len(levels)):
                if column == row:
                    continue
                _try_levels(clashes, to_remove, levels, row, column)
                _try_levels(consistent, to_lose, levels, row, column)
                choices = _highest_level(levels, row, column) + 1
                spent -= costs[levels[row, column]]
                for level in range(choices):
                    score = removed[level] - costs[level] - spent
                    if lost[level] <= budget and score > best_score:
                        levels[row, column] = level
                        best, best_score = levels.copy(), score
                    odds[level] = (score - fine * max(lost[level] - budget, 0.0)) / heat
                odds[0] += np.log(choices)  # Or the many levels above 0 would outvote it.
                shares = np.exp(odds[:choices] - odds[:choices].max()).cumsum()
                levels[row, column] = np.searchsorted(shares, random.random() * shares[-1])
                spent += costs[levels[row, column]]
            shut(consistent, levels, row)
            shut(clashes, levels, row)
    return best


@subroutine
def _highest_level(levels: Integers, row: int, column: int) -> int:
    room, allowed = LARGEST_ROW_SUM, 0
    for other in range(len(levels)):
        room -= LEVELS[levels[row, other]] if other != column else 0.0
    while LEVELS[allowed + 1] <= room:
        allowed += 1
    return allowed
