"""The comparable pairs of a table, or a fair sample of them, as differences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lm3l._numerics.arrays import Floats, Integers, group_rows
from lm3l._numerics.compiled import kernel
from lm3l.core.progress import chunks, quietly
from lm3l.order.order import Order

_FEWEST_PAIRS, _MOST_PAIRS, _LIKELY_PAIRS = 2_000, 40_000, 2_000
_OPERATIONS_PER_SWEEP = 8_000_000
_ROWS_THAT_NEED_A_MODEL = 1_000  # Up to here, likely clashes weigh as much as real ones.

_BANDS, _MOST_CLASSES, _ROWS_FITTED = 100, 100, 5_000
_RIDGE, _BLUR = 0.01, 0.04  # Of a column's variance; of all the rows.

_COMPARISONS_PER_CHUNK = 200_000_000


class Differences(NamedTuple):
    """Higher row minus lower row, with one row here for each feature. Repeats are merged."""

    values: NDArray[np.float32]
    pairs: Floats  # How many of the table's pairs each difference stands for.

    def thinned(self, most: int) -> "Differences":
        if len(self.pairs) <= most:
            return self
        return _merged(
            self.values[:, _spaced(self.pairs, most)], np.full(most, self.pairs.sum() / most)
        )


class PairSample(NamedTuple):
    consistent: int  # These two are exact.
    clashing: int
    sampled: int  # Of the consistent pairs.
    to_keep: Differences
    to_remove: Differences


def sample_pairs(order: Order, classes: Integers) -> PairSample:
    """Sample the pairs to keep and to remove, from rows in random order and with no gaps.

    Which of the close pairs clash is partly luck, and a cone fitted to that luck does worse on
    new rows. So the pairs to remove are the clashes, and also pairs drawn by their odds of one.
    """
    below, clashes, _ = order.count_below(classes)
    consistent, clashing = int((below - clashes).sum()), int(clashes.sum())
    X = order.points
    if clashing == 0:
        nothing = Differences(np.empty((X.shape[1], 0), np.float32), np.empty(0))
        return PairSample(consistent, 0, 0, nothing, nothing)
    most = int(np.clip(_OPERATIONS_PER_SWEEP // X.shape[1] ** 2, _FEWEST_PAIRS, _MOST_PAIRS))
    with quietly():
        good = draw_pairs(order, classes, below - clashes, False, most)
        bad = draw_pairs(order, classes, clashes, True, most // 2)
    higher, lower = np.append(good[0], bad[0]), np.append(good[1], bad[1])
    weights = np.append(good[2], bad[2])
    spans = np.ptp(X, axis=0)
    values = ((X[higher] - X[lower]) / np.where(spans > 0, spans, 1)).astype(np.float32).T

    sampled, odds = len(good[0]), weights * clash_odds(X, classes, higher, lower)
    trust = min(1, _ROWS_THAT_NEED_A_MODEL / len(X)) * clashing / (odds.sum() or 1)
    likely = _merged(values, trust * odds).thinned(min(_LIKELY_PAIRS, most // 2))
    to_remove = _merged(
        np.hstack([values[:, sampled:], likely.values]), np.append(weights[sampled:], likely.pairs)
    )
    to_keep = _merged(values[:, :sampled], weights[:sampled])
    return PairSample(consistent, clashing, sampled, to_keep, to_remove)


def draw_pairs(
    order: Order, classes: Integers, below: Integers, clashing: bool, most: int
) -> tuple[Integers, Integers, Floats]:
    """The higher row, lower row and weight of all the clashing or consistent pairs, or of `most`.

    `below` counts, for each row, the pairs of that kind in which it is the higher row.
    A row takes the first partners that follow it.
    """
    size = min(int(below.sum()), most)
    higher = _spaced(below, size)
    weights = np.full(size, below.sum() / max(size, 1))
    return higher, find_partners(order, classes, higher, clashing), weights


def _spaced(weights: Floats | Integers, size: int) -> Integers:
    """Draw indices by systematic sampling, in proportion to the weights."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / max(size, 1)), side="right")


def _merged(values: NDArray[np.float32], pairs: Floats) -> Differences:
    values, pairs = values[:, pairs > 0], pairs[pairs > 0]
    groups = group_rows(values, np.zeros(len(pairs), np.int64))
    examples = np.empty(groups.max(initial=-1) + 1, np.int64)
    examples[groups] = np.arange(len(groups))
    totals = np.bincount(groups, pairs).astype(np.float64)
    return Differences(np.ascontiguousarray(values[:, examples]), totals)


def clash_odds(X: Floats, classes: Integers, higher: Integers, lower: Integers) -> Floats:
    """The chance of a clash if each row took the class of another with much the same score.

    The score is a ridge regression on ranks. The rows must be in random order.
    """
    known, known_classes = X[:_ROWS_FITTED], classes[:_ROWS_FITTED]
    rows, indices = np.unique([higher, lower], return_inverse=True)
    both = np.vstack([known, X[rows]])
    ranks = np.column_stack([_shares_under(column, len(known)) for column in both.T]) - 0.5
    fitted, target = ranks[: len(known)], _shares_under(known_classes, len(known))
    ridge = _RIDGE * len(known) / 12 * np.eye(X.shape[1])
    weights = np.linalg.solve(fitted.T @ fitted + ridge, fitted.T @ target)
    # Rounded, or the last digits would part rows that are alike.
    bands = _in_steps(_shares_under((ranks @ weights).round(9), len(known)), _BANDS)

    grades: Integers = np.unique(known_classes, return_inverse=True)[1]
    if grades.max() >= _MOST_CLASSES:
        grades = _in_steps(target, _MOST_CLASSES)
    counts = np.zeros((_BANDS, grades.max() + 1))
    np.add.at(counts, (bands[: len(known)], grades), 1)
    apart = (np.arange(_BANDS)[:, None] - np.arange(_BANDS)) / (_BANDS * _BLUR)
    chances = np.exp(-(apart**2) / 2) @ counts
    chances /= chances.sum(axis=1, keepdims=True)
    odds: Floats = chances @ np.tri(len(counts.T), k=-1).T @ chances.T
    return odds[tuple(bands[len(known) :][indices])]


def _shares_under(values: Floats | Integers, n_known: int) -> Floats:
    """For each value, the share of the first `n_known` that are lower. A tie counts a half."""
    rising = np.sort(values[:n_known])
    return (rising.searchsorted(values, "left") + rising.searchsorted(values, "right")) / (
        2 * n_known
    )


def _in_steps(shares: Floats, steps: int) -> Integers:
    return np.minimum(shares * steps, steps - 1).astype(np.int64)


def find_partners(order: Order, classes: Integers, higher: Integers, clashing: bool) -> Integers:
    """For each entry of the sorted `higher`, another row below it that clashes, or does not.

    A row takes the first such rows that follow it, and must have enough. No row may have a gap.
    """
    X, lower = np.ascontiguousarray(order.points), np.empty_like(higher)
    firsts = np.append(np.unique(higher, return_index=True)[1], len(higher))
    for chunk in chunks(len(firsts) - 1, max(1, _COMPARISONS_PER_CHUNK // X.size)):
        _find_partners(X, classes, clashing, firsts[chunk.start : chunk.stop + 1], higher, lower)
    return lower


@kernel
def _find_partners(
    X: Floats,
    classes: Integers,
    clashing: bool,
    firsts: Integers,
    higher: Integers,
    lower: Integers,
) -> None:
    for stretch in range(len(firsts) - 1):
        index, row = firsts[stretch], higher[firsts[stretch]]
        for offset in range(1, len(X)):
            other = row + offset - (len(X) if row + offset >= len(X) else 0)
            above = beneath = False
            for column in range(X.shape[1]):
                above |= X[row, column] > X[other, column]
                beneath |= X[row, column] < X[other, column]
            if above & (not beneath) & ((classes[row] < classes[other]) == clashing):
                lower[index] = other
                index += 1
                if index == firsts[stretch + 1]:
                    break
