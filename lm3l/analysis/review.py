"""The grades that are worth a second look, with a short rule that explains each."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from lm3l._numerics.arrays import Flags, Floats, Integers, with_gaps
from lm3l.core.errors import InputError
from lm3l.core.progress import chunks, in_steps, stage
from lm3l.core.text import counted
from lm3l.fitting.costs import counting_seconds
from lm3l.io.table import Kind
from lm3l.model.parallel import run_tasks
from lm3l.order.inputs import Directions, checked_table
from lm3l.order.pairs import count_ranked
from lm3l.preprocessing.dataset import Dataset, prepare
from lm3l.preprocessing.encoding import Feature
from lm3l.preprocessing.folds import group_units, units_of

FEWEST_ROWS = 20
_FOLDS, _TREES = 5, 150
_MOST_TRAINING_CELLS, _CELL_TREES_PER_STEP = 2_000_000, 20_000_000
_BANDS = 6


def suspects(
    X: ArrayLike,
    y: Any,
    directions: Directions = None,
    *,
    groups: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> pd.DataFrame:
    """Rank the rows by how surprising their class is. A suspect is worth a look, and no more.

    Each row's expectation is the mean of monotone boosting and a ridge regression on ranks,
    both fitted without it. It takes twenty rows or more.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        NaN is a gap. Features need no scaling.
    y : array-like of shape (n_samples,)
        Numbers, or an ordered Categorical.
    directions : array-like, dict or None, default=None
        As for `count_pairs`, but for every monotone feature: pass a table's `trends`.
    groups : array-like of shape (n_samples,) or None, default=None
        Rows of one group, such as a firm, never inform each other.
    random_state : int, RandomState or None, default=None
        Seeds the folds.

    Returns
    -------
    DataFrame
        In the rows' order: `suspicion`, the distance from the expectation in typical misses,
        and `expected`, the nearest class.

    Examples
    --------
    >>> from lm3l import suspects
    >>> y = [row // 20 for row in range(60)]
    >>> y[5] = 2
    >>> found = suspects([[row] for row in range(60)], y, random_state=0)
    >>> int(found["suspicion"].idxmax()), int(found["expected"][5])
    (5, 0)
    """
    from sklearn.utils import check_consistent_length, check_random_state

    values, ranks, signs = checked_table(X, y, directions)
    check_consistent_length(values, groups)
    units = None if groups is None else units_of(np.asarray(groups).ravel())
    heights = expected_heights(values, ranks, signs, units, check_random_state(random_state))
    donors = np.unique(ranks, return_index=True)[1][heights.round().astype(int)]
    labels = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    is_ordered = isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype)
    expected = (pd.Categorical(labels) if is_ordered else np.asarray(labels).ravel())[donors]
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame({"suspicion": suspicion_of(ranks, heights), "expected": expected}, index)


def expected_heights(
    X: Floats,
    ranks: Integers,
    trends: Integers,
    units: Integers | None,
    random: np.random.RandomState,
) -> Floats:
    """Class ranks as real numbers. The folds ignore the labels, so no row's own plays a part."""
    if len(X) < FEWEST_ROWS:
        raise InputError(
            f"With {counted(len(X), 'row')} there is too little to judge any grade by; it takes "
            f"{FEWEST_ROWS} or more."
        )
    units = np.arange(len(X)) if units is None else units
    if units.max() == 0:
        raise InputError("Every row is in one group, so none can be judged by another.", "--group")
    fold_of = (random.permutation(units.max() + 1) % _FOLDS)[units]
    shuffled = random.permutation(len(X))
    places = pd.DataFrame(X).rank(pct=True).fillna(0.5).to_numpy()
    tests = [fold_of == fold for fold in np.unique(fold_of)]
    most = _MOST_TRAINING_CELLS // X.shape[1]
    tasks = [
        partial(_predicted, X, places, ranks, trends, shuffled[~test[shuffled]][:most], test)
        for test in tests
    ]
    heights = np.empty(len(X))
    for fold, predicted in run_tasks(tasks):
        heights[tests[fold]] = predicted
    return heights.clip(ranks.min(), ranks.max())


def _predicted(
    X: Floats, places: Floats, ranks: Integers, trends: Integers, train: Integers, test: Flags
) -> Floats:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import Ridge

    trees = HistGradientBoostingRegressor(
        learning_rate=0.07,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(len(train) // 15, 2, 15)),
        monotonic_cst=trends,
        early_stopping=False,
        warm_start=True,  # A few trees at a time, so that the work can be stopped.
        random_state=0,
    )
    # The trees cannot bin a column with no value at all.
    rows = np.where(np.isnan(X[train]).all(axis=0), 0.0, X[train])
    with threadpool_limits(1, "openmp"):
        for step in chunks(_TREES, _CELL_TREES_PER_STEP // rows.size):
            trees.set_params(max_iter=step.stop).fit(rows, ranks[train])
        boosted = trees.predict(X[test])
    line = Ridge(alpha=0.3).fit(places[train], ranks[train])
    return np.asarray((boosted + line.predict(places[test])) / 2)


def suspicion_of(ranks: Integers, heights: Floats) -> Floats:
    """A miss counts for more where the models are usually close."""
    misses = np.abs(ranks - heights)
    bands = np.searchsorted(np.quantile(heights, np.arange(1, _BANDS) / _BANDS), heights)
    nearby = pd.Series(misses).groupby(bands).transform("mean").to_numpy()
    return np.asarray(misses / np.maximum((nearby + misses.mean()) / 2, 1e-9))


_MOST_CONDITIONS = 3
_LEAST_SHARE, _LEAST_GAIN = 0.8, 0.01
_LOOSENINGS = (0.85, 0.6, 0.35)  # Of the way from the far end of a column to the row's value.
_MOST_ROWS_SEARCHED = 10_000


@dataclass(frozen=True)
class Condition:
    feature: int
    side: int  # 1 for "at least", -1 for "at most", and 0 for "is".
    value: float

    def holds(self, values: Floats) -> Flags:
        """Never for a gap."""
        column = values[:, self.feature]
        return np.asarray(
            self.side * column >= self.side * self.value if self.side else column == self.value
        )


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    side: int  # 1 if the others have the class `rank` or a higher one, and -1 if a lower.
    rank: int
    peers: int  # The other rows that meet the conditions.
    following: int  # Those of them with such a class.


def peers_of(dataset: Dataset, row: int, conditions: tuple[Condition, ...]) -> Integers:
    meets = np.logical_and.reduce([condition.holds(dataset.values) for condition in conditions])
    meets[row] = False
    return np.flatnonzero(meets)


class RuleFinder:
    """Conditions only run with a feature's direction: the peers are about as good, or better."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._searched = np.random.default_rng(0).permutation(len(dataset))[:_MOST_ROWS_SEARCHED]
        self._values = np.asfortranarray(dataset.values[self._searched])
        self._sorted = [np.sort(column[~np.isnan(column)]) for column in self._values.T]
        self._fewest_peers = int(np.clip(len(dataset) // 10, 4, 10))

    def rule_for(self, row: int, expected: int) -> Rule | None:
        y = self._dataset.y
        side = int(np.sign(expected - y[row]))
        conditions = list(self._conditions(row, side)) if side else []
        if not conditions:
            return None
        meets = np.array([c.holds(self._values) for c in conditions]) & (self._searched != row)
        packed = np.packbits(meets, axis=1)
        for rank in range(expected, y[row], -side):
            follows = side * y >= side * rank
            picks = _best_few(packed, np.packbits(follows[self._searched]))
            # A later limit on the same feature is the stricter, and replaces the earlier.
            chosen = tuple({conditions[at].feature: conditions[at] for at in picks}.values())
            peers = peers_of(self._dataset, row, chosen) if chosen else np.empty(0, int)
            # It must also say more than the table as a whole does.
            least = max(_LEAST_SHARE, (1 + follows.mean()) / 2)
            if len(peers) >= self._fewest_peers and follows[peers].mean() >= least:
                return Rule(chosen, side, rank, len(peers), int(follows[peers].sum()))
        return None

    def _conditions(self, row: int, side: int) -> Iterator[Condition]:
        for place, feature in enumerate(self._dataset.features):
            value, known = self._dataset.values[row, place], self._sorted[place]
            if np.isnan(value) or len(known) == 0:
                continue
            if feature.is_category:
                yield Condition(place, 0, value)
            elif way := side * feature.direction:
                ladder = known if way > 0 else -known[::-1]
                below = min(np.searchsorted(ladder, way * value), len(ladder) - 1)
                looser = {ladder[int(share * below)] for share in _LOOSENINGS}
                limits = {
                    _rounded_down(min(limit, way * value), feature)
                    for limit in (way * value, *looser)
                }
                yield from (
                    Condition(place, way, way * limit)
                    for limit in sorted(limits)
                    if limit > ladder[0]
                )


def _rounded_down(limit: float, feature: Feature) -> float:
    """To a day or to three digits, so that the sentence states the very limit that is counted."""
    if feature.kind is not Kind.NUMBER:
        return math.floor(limit)
    exact = Decimal(repr(float(limit)))
    return float(exact.quantize(Decimal(1).scaleb(exact.adjusted() - 2), ROUND_FLOOR))


def _best_few(meets: np.ndarray, follows: np.ndarray) -> list[int]:
    """Greedily, by Wilson's lower bound on the share that follows. Both are packed bits."""
    chosen: list[int] = []
    best = 0.0
    while len(chosen) < _MOST_CONDITIONS:
        peers, hits = (
            np.bitwise_count(bits).sum(axis=1, dtype=int) for bits in (meets, meets & follows)
        )
        spread = 2 * np.sqrt(hits * (peers - hits) / np.maximum(peers, 1) + 1)
        bounds = (hits + 2 - spread) / (peers + 4)
        if bounds.max() < best + _LEAST_GAIN:
            break
        chosen.append(int(bounds.argmax()))
        best, meets = bounds.max(), meets & meets[chosen[-1]]
    return chosen


MOST_EXPLAINED = 500
_CLEAR_SUSPICION = 3.5  # With normal noise, one row in two hundred passes this.


@dataclass(frozen=True, eq=False)
class Review:
    """Of the labels in the file, so that the list holds still while it is worked through."""

    dataset: Dataset
    heights: Floats  # By row: the expected class rank, as a real number.
    suspicion: Floats
    stands_out: Flags
    rules: dict[int, Rule | None]  # For the rows that were searched.

    @property
    def expected(self) -> Integers:
        return self.heights.round().astype(np.int64)

    @property
    def ranked(self) -> Integers:
        return np.argsort(-self.suspicion, kind="stable")


def review_key(dataset: Dataset) -> Hashable:
    return dataset.table.digest, repr(replace(dataset.schema, edits=()))


def review(dataset: Dataset) -> Review:
    if dataset.schema.edits:
        dataset = prepare(dataset.table, replace(dataset.schema, edits=()))
    with stage(0, 0.8, "predicting each row from the others"):
        heights = heights_for(dataset)
    suspicion = suspicion_of(dataset.y, heights)
    with stage(0.8, 0.85):
        counts = count_ranked(dataset.recorded(), dataset.y, dataset.trends)
    least_miss = min(1.0, 0.8 * dataset.y.max())
    if counts.clashing + counts.inseparable == 0:
        # The labels keep the order, so a miss is the models' own, or probably so if it is sparse.
        least_miss = min(1.5, 0.9 * dataset.y.max()) if counts.is_sparse else np.inf
    stands_out = (np.abs(dataset.y - heights) >= least_miss) & (suspicion >= _CLEAR_SUSPICION)
    found = Review(dataset, heights, suspicion, stands_out, {})
    expected, finder = found.expected, RuleFinder(dataset)
    rows = found.ranked[(expected != dataset.y)[found.ranked]][:MOST_EXPLAINED].tolist()
    with stage(0.85, 1, "looking for reasons"):
        rules = in_steps(lambda row: finder.rule_for(row, expected[row]), rows)
    return replace(found, rules=dict(zip(rows, rules, strict=True)))


def heights_for(dataset: Dataset, without: str | None = None) -> Floats:
    """`without` names a column that the models must not see."""
    encoder = dataset.encoder
    seen = np.array([dataset.features[column.source].name != without for column in encoder.columns])
    X = np.where(seen, with_gaps(dataset.X, encoder.gaps(dataset.values)), 0.0)
    units = group_units(dataset, dataset.schema.group)
    return expected_heights(X, dataset.y, dataset.trends, units, np.random.RandomState(0))


def review_seconds(dataset: Dataset) -> float:
    return (
        1
        + 5e-6 * min(dataset.X.size, 3_000_000)
        + 4e-7 * dataset.X.size
        + counting_seconds(dataset)
    )
