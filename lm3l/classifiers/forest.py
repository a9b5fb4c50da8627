"""Boosted monotone trees for one yes-or-no question, grown and held as flat arrays.

They are the trees of scikit-learn's `HistGradientBoostingClassifier`, which a test holds them to.
That class grows each tree in Python, so on small trees it is several times slower, and two folds
cannot use two cores.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l._numerics.compiled import hot_subroutine, kernel
from lm3l._numerics.stored import Stored
from lm3l.core.progress import report

_BINS, _ROWS_AT_ONCE = 255, 128
_LEAST_HESSIAN = 1e-3
# What is known of a node: its rows' sums, its value and that value's bounds, and its best split.
_G, _H, _VALUE, _LOW, _HIGH, _GAIN, _LEFT_G, _LEFT_H = range(8)


class Binned(NamedTuple):
    codes: np.ndarray  # By row and column.
    edges: Floats  # By column: the largest value of each bin but the last.
    counts: Integers  # Of each column's edges.

    @classmethod
    def of(cls, rows: Floats) -> "Binned":
        edges, counts = np.zeros((rows.shape[1], _BINS)), np.zeros(rows.shape[1], np.int64)
        codes = np.empty(rows.shape, np.uint8)
        for at, column in enumerate(rows.T):
            values = np.unique(column)
            own = (values[:-1] + values[1:]) / 2
            if len(values) > _BINS:
                shares = np.linspace(0, 100, _BINS + 1)[1:-1]
                own = np.unique(np.percentile(column, shares, method="averaged_inverted_cdf"))
            edges[at, : len(own)], counts[at] = own, len(own)
            codes[:, at] = own.searchsorted(column)
        return cls(codes, edges, counts)


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as arrays by tree and node. The root is node 0, and a leaf leads to itself."""

    baseline: Floats
    feature: Integers
    threshold: Floats
    left: Integers
    right: Integers
    value: Floats

    @classmethod
    def grow(
        cls,
        binned: Binned,
        is_above: Flags,
        directions: Integers,
        n_trees: int,
        rate: float,
        most_leaves: int,
        fewest_rows: int,
    ) -> "Forest":
        n_rows, width = binned.codes.shape
        shape = n_trees, 2 * min(most_leaves, n_rows) - 1
        feature, cut, left = np.zeros((3, *shape), np.int64)
        value, baseline = np.zeros(shape), np.log(is_above.sum() / (~is_above).sum())
        log_odds, rows = np.full(n_rows, baseline), np.empty((2, n_rows), np.int64)
        histograms = np.empty((shape[1] // 2 + 1, width, _BINS, 3))
        notes, spans = np.empty((shape[1], 8)), np.empty((shape[1], 3), np.int64)
        signs = np.asarray(directions, np.int64)
        for tree in range(n_trees):
            report(tree / n_trees)
            chances = expit(log_odds)
            slopes = np.array([chances - is_above, chances * (1 - chances)], np.float32)
            nodes = feature[tree], cut[tree], left[tree], value[tree]
            scratch = histograms, notes, spans, rows
            _grow_tree(binned, slopes, signs, rate, fewest_rows, *nodes, *scratch, log_odds)
        itself, is_leaf = np.arange(shape[1]), left == 0
        lower, upper = (np.where(is_leaf, itself, left + side) for side in (0, 1))
        feature[is_leaf] = cut[is_leaf] = 0
        return cls(np.array([baseline]), feature, binned.edges[feature, cut], lower, upper, value)

    @classmethod
    def restored(cls, stored: Stored, n_features: int) -> "Forest":
        value = stored.floats("value", None, None)
        left, right = (stored.places(s, value.shape[1], *value.shape) for s in ("left", "right"))
        feature = stored.places("feature", n_features, *value.shape)
        threshold = stored.floats("threshold", *value.shape)
        return cls(stored.floats("baseline", 1), feature, threshold, left, right, value)

    def decision_function(self, X: Floats) -> Floats:
        """Add up the log odds, tree by tree, so that a row's sum never depends on its batch."""
        log_odds = np.full(len(X), self.baseline[0])
        nodes = self.feature, self.threshold, self.left, self.right, self.value
        _add_leaves(*nodes, np.ascontiguousarray(X), log_odds)
        return log_odds


@kernel
def _grow_tree(
    binned: Binned,
    slopes: np.ndarray,
    directions: Integers,
    rate: float,
    fewest_rows: int,
    feature: Integers,
    cut: Integers,
    left: Integers,
    value: Floats,
    histograms: Floats,
    notes: Floats,
    spans: Integers,
    rows: Integers,
    log_odds: Floats,
) -> None:
    """Split the leaf that gains most until there is no room, and add the tree to `log_odds`.

    A node's span is its start and stop in `rows[0]`, and the histogram that it uses.
    """
    order, codes = rows[0], binned.codes
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(order), 0
    notes[0, _G] = notes[0, _H] = notes[0, _VALUE] = 0.0
    notes[0, _LOW], notes[0, _HIGH] = -np.inf, np.inf
    for row in range(len(order)):
        order[row] = row
        notes[0, _G] += slopes[0, row]
        notes[0, _H] += slopes[1, row]
    parent, smaller, size = 0, 0, 1
    while size < len(left):
        _tally(binned, slopes, order[spans[smaller, 0] : spans[smaller, 1]], histograms, size // 2)
        if size > 1:  # The larger child takes over its parent's histogram, less its sibling's.
            whole, part = histograms[spans[parent, 2]].flat, histograms[size // 2].flat
            for cell in range(histograms[0].size):
                whole[cell] -= part[cell]
        for node in range(max(size - 2, 0), size):
            sums, count = histograms[spans[node, 2]], spans[node, 1] - spans[node, 0]
            best = _best_split(sums, binned.counts, directions, notes[node], count, fewest_rows)
            feature[node], cut[node] = best
        parent, most = -1, 0.0
        for node in range(size):
            if left[node] == 0 and notes[node, _GAIN] > most:
                parent, most = node, notes[node, _GAIN]
        if parent < 0:
            break

        column, left[parent] = feature[parent], size
        way = directions[column]
        smaller = _split(codes[:, column], cut[parent], way, parent, size, notes, spans, rows)
        size += 2
    for node in range(size):
        if left[node] == 0:
            value[node] = notes[node, _VALUE] * rate
            for at in range(spans[node, 0], spans[node, 1]):
                log_odds[order[at]] += value[node]


@hot_subroutine
def _split(
    codes: np.ndarray,
    cut: int,
    way: int,
    parent: int,
    size: int,
    notes: Floats,
    spans: Integers,
    rows: Integers,
) -> int:
    """Deal a node's rows to two new nodes, numbered from `size`. Give the smaller one."""
    order = rows[0]
    middle, moved, own = spans[parent, 0], 0, notes[parent]
    for at in range(spans[parent, 0], spans[parent, 1]):
        goes_left = int(codes[order[at]] <= cut)
        rows[1, moved] = order[at]
        order[middle] = order[at]
        middle, moved = middle + goes_left, moved + 1 - goes_left
    for at in range(moved):
        order[middle + at] = rows[1, at]
    smaller = size + int(middle - spans[parent, 0] >= moved)
    spans[size, 0], spans[size, 1] = spans[parent, 0], middle
    spans[size + 1, 0], spans[size + 1, 1] = middle, spans[parent, 1]
    notes[size, _G], notes[size + 1, _G] = own[_LEFT_G], own[_G] - own[_LEFT_G]
    notes[size, _H], notes[size + 1, _H] = own[_LEFT_H], own[_H] - own[_LEFT_H]
    for node in range(size, size + 2):
        spans[node, 2] = size // 2 + 1 if node == smaller else spans[parent, 2]
        notes[node, _VALUE] = _leaf_value(notes[node, _G], notes[node, _H], own)
        notes[node, _LOW], notes[node, _HIGH] = own[_LOW], own[_HIGH]
    if way:  # No leaf below may cross its cousins.
        between = (notes[size, _VALUE] + notes[size + 1, _VALUE]) / 2
        notes[size + int(way < 0), _HIGH] = notes[size + int(way > 0), _LOW] = between
    return smaller


@hot_subroutine
def _tally(binned: Binned, slopes: np.ndarray, rows: Integers, sums: Floats, slot: int) -> None:
    """Add up the rows' gradients, their hessians and their number, by column and bin."""
    codes, cells = binned.codes, sums[slot].flat
    for cell in range(sums[slot].size):
        cells[cell] = 0.0
    for row in rows:
        gradient, hessian = slopes[0, row], slopes[1, row]
        for column in range(codes.shape[1]):
            code = codes[row, column]
            sums[slot, column, code, 0] += gradient
            sums[slot, column, code, 1] += hessian
            sums[slot, column, code, 2] += 1.0


@hot_subroutine
def _leaf_value(gradient: float, hessian: float, node: Floats) -> float:
    return float(min(max(-gradient / (hessian + 1e-15), node[_LOW]), node[_HIGH]))


@hot_subroutine
def _best_split(
    sums: Floats, counts: Integers, directions: Integers, node: Floats, n_rows: int, fewest: int
) -> tuple[int, int]:
    """Give the column and bin of the best split, and note its gain and its left side's sums."""
    best, all_g, all_h, most = (0, 0), node[_G], node[_H], 0.0
    before = all_g * node[_VALUE]
    for column in range(len(counts)):
        g = h = n = 0.0
        for code in range(counts[column]):
            g, h, n = (
                g + sums[column, code, 0],
                h + sums[column, code, 1],
                n + sums[column, code, 2],
            )
            if n_rows - n < fewest or all_h - h < _LEAST_HESSIAN:
                break
            if n < fewest or h < _LEAST_HESSIAN:
                continue
            lower, upper = _leaf_value(g, h, node), _leaf_value(all_g - g, all_h - h, node)
            gain = before - g * lower - (all_g - g) * upper
            if gain > most and directions[column] * (upper - lower) >= 0:
                best, most, node[_LEFT_G], node[_LEFT_H] = (column, code), gain, g, h
    node[_GAIN] = most
    return best


@kernel
def _add_leaves(
    feature: Integers,
    threshold: Floats,
    left: Integers,
    right: Integers,
    value: Floats,
    X: Floats,
    totals: Floats,
) -> None:
    """Add each row's leaves to its total. Rows step down together, so no branch is mispredicted."""
    nodes = np.empty(_ROWS_AT_ONCE, np.uint64)
    for first in range(0, len(X), _ROWS_AT_ONCE):
        rows, sums = X[first : first + _ROWS_AT_ONCE], totals[first:]
        for tree in range(len(value)):
            for row in range(len(rows)):
                nodes[row] = 0
            for _ in range(value.shape[1]):  # Bounded, so that no file can loop it.
                moved = False
                for row in range(len(rows)):
                    node = nodes[row]
                    lower, upper = left[tree, node], right[tree, node]
                    goes_left = rows[row, np.uint64(feature[tree, node])] <= threshold[tree, node]
                    nodes[row] = upper + goes_left * (lower - upper)
                    moved |= lower != upper
                if not moved:
                    break
            for row in range(len(rows)):
                sums[row] += value[tree, nodes[row]]
