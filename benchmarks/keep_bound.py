"""An upper bound on the clashes that any M-matrix can remove while it keeps its promise.

Up to the scale of its rows, an M-matrix is I - C with C ≥ 0, and raising an entry of C only shuts
out more pairs. So every C in a box [low, high] loses what `low` loses, and removes no more than
`high` does. Branch and bound splits the most hopeful box again and again, and the best hope left
is a bound, whenever it stops. It holds for all real entries, of any size.
"""

import heapq
from itertools import product

import numpy as np
from numba import njit

from benchmarks.beyond_paper import KEEP, benchmark_folds
from benchmarks.common import print_table
from lm3l._numerics.arrays import Floats, Integers
from lm3l.learners.lm3l.keep import keep_curve
from lm3l.order.order import Order

# The corners of boxes: 0, any number just above it, the float32 numbers with four bits of
# mantissa, and any number past those.
_SHIFT = 19
_FIRST, _LAST = (int(np.float32(x).view(np.int32)) >> _SHIFT for x in (2**-9, 2**6))
_GRID = (np.arange(_FIRST, _LAST + 1, dtype=np.int32) << _SHIFT).view(np.float32)
_CORNERS = np.array([0, 1e-20, *_GRID, 1e20], np.float32)
_ROOM = np.float32(1e-5)  # A pair this near the cone's edge may fall on either side.
_OPERATIONS, _MOST_BOXES = 6e9, 50_000


def most_removed(order: Order, classes: Integers, keep: float, effort: float = 1.0) -> float:
    """As a share of the clashes, of which there must be some."""
    higher, lower = order.matrix().nonzero()
    differences = order.points[higher] - order.points[lower]
    clashing = classes[higher] < classes[lower]
    # Pairs that differ in the same direction share their fate.
    directions = (differences / differences.max(axis=1, keepdims=True)).astype(np.float32)
    directions, kind = np.unique(directions, axis=0, return_inverse=True)
    lost, removed = np.bincount(kind, ~clashing), np.bincount(kind, clashing)
    cheapest_first = np.argsort(-removed / (lost + removed))
    pairs = [part[cheapest_first].T.copy() for part in (directions, lost, removed)]
    budget, size = (1 - keep) * lost.sum() + 1e-9, directions.shape[1]

    high = np.full((size, size), len(_CORNERS) - 1, np.uint8)
    np.fill_diagonal(high, 0)
    boxes, unjudged = [], [np.array([0 * high, high])]
    for turn in range(int(effort * min(_OPERATIONS / (size * directions.size), _MOST_BOXES)) + 1):
        for side, box in enumerate(unjudged):
            hope, *cut = _judge(*pairs, budget, *box)
            if hope >= 0:
                heapq.heappush(boxes, (-hope, -turn, side, cut, box))
        best, _, _, (row, column, middle), box = heapq.heappop(boxes)
        if middle == 0:
            break
        unjudged = [box, box.copy()]
        unjudged[0][1, row, column], unjudged[1][0, row, column] = middle * (middle > 1), middle
    return float(-best / removed.sum())


@njit(error_model="numpy")
def _judge(
    values: np.ndarray, lost: Floats, removed: Floats, budget: float, low: Integers, high: Integers
) -> tuple[float, int, int, int]:
    """The box's hope, or -1 if it breaks the promise, and where to cut it. Lowers `high`."""
    is_shut = _shut(values, low, np.float32(1) + _ROOM)
    budget, hope = budget - (lost * is_shut).sum(), (removed * is_shut).sum()
    if budget < 0:
        return -1.0, 0, 0, 0
    left = np.flatnonzero(~is_shut)
    values, lost, removed = np.ascontiguousarray(values[:, left]), lost[left], removed[left]

    cut, most_at_stake, limits = (0, 0, 0), -1.0, np.empty(len(left), np.float32)
    codes = limits.view(np.int32)
    for row in range(len(low)):
        slack = _slack(values, low, row, np.float32(1) + _ROOM)
        for column in range(len(low)):
            first, last = int(low[row, column]), int(high[row, column])
            if first == last:
                continue
            # By corner: the pairs that this entry surely shuts out from there on.
            stakes = np.zeros((2, len(_CORNERS)))
            for pair in range(len(left)):
                limits[pair] = slack[pair] / values[column, pair] + _CORNERS[first]
            for pair in range(len(left)):
                if limits[pair] < _CORNERS[last]:
                    corner = min(max((codes[pair] >> _SHIFT) - _FIRST + 3, 2), last)
                    stakes[0, corner if limits[pair] else 1] += lost[pair]
                    stakes[1, corner if limits[pair] else 1] += removed[pair]
            last = min(last, np.searchsorted(stakes[0].cumsum(), budget, side="right"))
            high[row, column] = last = 0 if last == 1 else last
            at_stake = (stakes[0] / max(lost.sum(), 1) + stakes[1] / max(removed.sum(), 1))[
                : last + 1
            ].cumsum()
            if last > first + 1 and at_stake[-1] + 1e-9 * (last - first) > most_at_stake:
                most_at_stake = at_stake[-1] + 1e-9 * (last - first)
                middle = (
                    np.searchsorted(at_stake, at_stake[-1] / 2)
                    if at_stake[-1]
                    else (first + last) // 2
                )
                cut = (row, column, min(max(middle, first + 1), last - 1))

    # What `high` adds is bought, best value first, with the pairs that may still be lost.
    may_be_shut = _shut(values, high, np.float32(1) - _ROOM)
    for pair in np.flatnonzero(may_be_shut):
        if lost[pair] > budget:
            hope += removed[pair] * budget / lost[pair]
            break
        budget, hope = budget - lost[pair], hope + removed[pair]
    return np.floor(hope + 1e-9), cut[0], cut[1], cut[2]


@njit
def _shut(values: np.ndarray, corner: Integers, own_weight: np.float32) -> np.ndarray:
    is_shut = np.zeros(values.shape[1], np.bool_)
    for row in range(len(corner)):
        if corner[row].any():
            is_shut |= _slack(values, corner, row, own_weight) < 0
    return is_shut


@njit
def _slack(values: np.ndarray, corner: Integers, row: int, own_weight: np.float32) -> np.ndarray:
    slack = values[row] * own_weight
    for column in range(len(corner)):
        entry = _CORNERS[corner[row, column]]
        if entry > 0:
            for pair in range(len(slack)):
                slack[pair] -= entry * values[column, pair]
    return slack


def check_in_two_features(seed: int) -> None:
    """Assert that the bound is just above the best of all cones, which are few enough to list."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 7, (40, 2)).astype(float)
    y = np.digitize(X.sum(axis=1) + random.normal(0, 2, len(X)), [4, 8])
    higher, lower = Order(X).matrix().nonzero()
    differences, clashing = X[higher] - X[lower], y[higher] < y[lower]
    # An entry matters only by which of the ratios of two differences it exceeds.
    entries = [0, 1e-6, *{a / b + 1e-6 for a, b in product(range(1, 7), repeat=2)}]
    shut = [
        (differences @ [[1, -b], [-a, 1]] < 0).any(axis=1) for a, b in product(entries, repeat=2)
    ]
    best = max(gone[clashing].mean() for gone in shut if gone[~clashing].mean() <= 0.25)
    assert best <= most_removed(Order(X), y, 0.75) <= best + 0.05
    assert best <= most_removed(Order(X), y, 0.75, effort=0)


def main() -> None:
    for seed in range(3):
        check_in_two_features(seed)
    rows = {}
    for name, folds in benchmark_folds().items():
        shares, clashes = [], []
        for fold in folds:
            order, y = Order.of(fold.train.X, fold.train.directions), fold.train.y
            if count := len(order.list_clashes(y)):
                found = keep_curve(fold.train.X, y, fold.train.directions, 0, [KEEP]).removed_share[
                    0
                ]
                shares.append((found, most_removed(order, y, KEEP)))
                clashes.append(count)
        if clashes:
            rows[name] = np.average(shares, axis=0, weights=clashes)
    rows["**mean**"] = np.mean(list(rows.values()), axis=0)
    print_table(
        ["Table", "Clashes removed", "At most"],
        (
            [name, f"{found:.1%}", f"{np.ceil(1000 * most) / 1000:.1%}"]
            for name, (found, most) in rows.items()
        ),
    )
