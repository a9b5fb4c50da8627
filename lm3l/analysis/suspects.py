"""How far each row's class lies from what the other rows suggest."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from lm3l._numerics.arrays import Flags, Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.progress import chunks
from lm3l.core.text import counted
from lm3l.evaluation.parallel import run_tasks
from lm3l.order.inputs import Directions, checked_table
from lm3l.preprocessing.groups import units_of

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
