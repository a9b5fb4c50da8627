"""Rows that are not independent cases: a firm's rows from year to year, and copies."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats, Integers, group_rows
from lm3l.core.limits import MAX_CLASSES
from lm3l.io.columns import word_column
from lm3l.io.scales import letter_order
from lm3l.io.table import Column, Kind, Table
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS, level_indices
from lm3l.preprocessing.names import holds_codes
from lm3l.preprocessing.schema import Schema

_MOST_ROWS_OF_A_NAME, _FEWEST_REPEATS = 50, 15
_ALIKE, _CLEARLY = 0.85, 3.5  # Against any two rows' distance in class; in standard errors.
_LEAST_COPIES, _SAME_CLASS = 0.02, 0.95  # Shares of the rows, and of the repeats.
_FOLLOWS_CLASS = 0.8  # A rank correlation.


def units_of(labels: np.ndarray) -> Integers:
    """Number the groups from 0. A row with no group is one by itself."""
    units: Integers = pd.factorize(labels)[0]
    alone = units < 0
    units[alone] = units.max() + 1 + np.arange(alone.sum())
    return units


def units_by(column: Column, rows: Integers) -> Integers:
    # As words, since a long identifier loses digits as a number.
    words = column if column.kind is Kind.WORDS else word_column(column.name, column.text)
    return units_of(words.values[rows])


def first_rows(units: Integers) -> Integers:
    """Pick one row of each group, in the rows' own order."""
    return np.sort(np.unique(units, return_index=True)[1])


def equal_rows(columns: Iterable[np.ndarray], n_rows: int) -> Integers:
    return group_rows(columns, np.zeros(n_rows, np.int64))


def are_copied(columns: Sequence[Floats] | Floats, y: Integers) -> bool:
    """Tell whether rows were copied, class and all, and do not merely coincide."""

    def repeats(columns: Iterable[np.ndarray]) -> int:
        return len(y) - 1 - int(equal_rows(columns, len(y)).max())

    found = repeats(columns)
    if len(columns) == 0 or found < max(_FEWEST_REPEATS, _LEAST_COPIES * len(y)):
        return False
    by_chance = repeats(np.random.default_rng(0).permuted(columns, axis=1))
    return found > 2 * by_chance and repeats([*columns, y]) >= _SAME_CLASS * found


def recurring_name(table: Table, schema: Schema, rows: Integers, y: Integers) -> Column | None:
    """Find the column, if any, whose values recur in rows of like class. Pass no copies."""
    fewest = max(USUAL_MOST_LEVELS, len(rows) / _MOST_ROWS_OF_A_NAME)
    unlike = {
        column: _unlikeness(column, rows, y)
        for column in table.columns
        if column.name not in (schema.target, schema.weight, *schema.levels) and not column.faults
        if column.kind is Kind.WORDS or (column.kind is Kind.NUMBER and _is_whole(column))
        if column.distinct > fewest
    }
    alike = {c: _following(c, rows, y) for c in unlike if unlike[c] < _ALIKE}
    # A firm's figure that never changes marks its rows as well as its name does.
    return min(
        (column for column in alike if alike[column] <= _FOLLOWS_CLASS),
        key=lambda c: (round(unlike[c], 1), c.kind is Kind.NUMBER and alike[c], unlike[c]),
        default=None,
    )


def _is_whole(column: Column) -> bool:
    return not column.unit and not (np.trunc(column.values) < column.values).any()


def _following(column: Column, rows: Integers, y: Integers) -> float:
    """Measure how well a column's order follows the class, as a finer grade's does."""
    values = column.values
    if column.kind is Kind.WORDS:
        if len(column.levels) > MAX_CLASSES:
            return 0.0
        order = letter_order(column.levels) or tuple(sorted(column.levels))
        values = level_indices(column, order)
    elif holds_codes(column):
        return 0.0
    ranks = pd.DataFrame({"values": values[rows], "y": y}).rank()
    return float(np.nan_to_num(abs(ranks.corr().iloc[0, 1])))


def _unlikeness(column: Column, rows: Integers, y: Integers) -> float:
    """Compare in class the rows of one name with those of two. Give 1 if that is unclear."""
    # Shuffled, as neighbours in a sorted file are alike whatever their names.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    names, y = column.values[rows[shuffled]], y[shuffled]
    by_name = np.argsort(names)
    steps, moves = np.diff(names[by_name]), np.abs(np.diff(y[by_name]))
    within, between = moves[steps == 0], moves[steps > 0]
    if len(within) < _FEWEST_REPEATS or len(between) == 0:
        return 1.0
    at_most = np.bincount(y).cumsum() / len(y)
    anyhow = 2 * at_most @ (1 - at_most)
    spread, lead = 2 * y.var() - anyhow**2, _CLEARLY**2 / len(within)
    if column.kind is Kind.NUMBER and not holds_codes(column):
        # A quantity's next value is about as alike as its own. A firm's next number is not.
        anyhow, lead = min(anyhow, between.mean()), lead + _CLEARLY**2 / len(between)
    return float(within.mean() / anyhow) if within.mean() < anyhow - np.sqrt(spread * lead) else 1.0
