"""Rows that belong together: one firm's, one period's or one segment's."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.text import quoted
from lm3l.io.columns import word_column
from lm3l.io.table import Column, Kind
from lm3l.preprocessing.dataset import Dataset
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS
from lm3l.preprocessing.features import Feature, ordered_values
from lm3l.preprocessing.schema import Folding, Role

MOST_SEGMENTS = 60
_MOST_PERIODS = 24
_MOST_ROWS_OF_A_NAME, _FEWEST_REPEATS = 50, 15
_ALIKE, _CLEARLY = 0.85, 3.5  # Against any two rows' distance in class; in standard errors.
_proposals: WeakKeyDictionary[Dataset, list[Folding]] = WeakKeyDictionary()  # Pages ask often.


def units_of(labels: np.ndarray) -> Integers:
    """Groups numbered from 0. A row with no group is one by itself."""
    units: Integers = pd.factorize(labels)[0]
    alone = units < 0
    units[alone] = units.max() + 1 + np.arange(alone.sum())
    return units


def group_units(dataset: Dataset, group: str | None) -> Integers:
    if group is None:
        return np.arange(len(dataset))
    column = dataset.table[group]
    # As words, since a long identifier loses digits as a number.
    return units_of(word_column(column.name, column.text).values[dataset.rows])


def moments(dataset: Dataset, name: str) -> Floats:
    """Numbers that rise with time, and NaN for a gap."""
    column = dataset.table[name]
    if order := dataset.schema.levels.get(name):
        return ordered_values(column, order)[dataset.rows]
    if column.faults:
        raise column.faults.error(column)
    if column.kind is Kind.WORDS:
        raise InputError(
            f"{quoted(name)} holds words with no known order, so it cannot tell the time; choose "
            "dates or numbers, or list its levels, earliest first.",
            "--time",
        )
    return column.values[dataset.rows]


def possible_foldings(dataset: Dataset) -> list[Folding]:
    """Any column whose values recur could name a firm, and any ordered one could tell the time."""
    table, levels = dataset.table, dataset.schema.levels
    columns = [c for c in table.columns if c.name != dataset.target and c.distinct > 1]
    groups = [Folding(c.name) for c in columns if c.distinct < len(table) - c.gaps]
    ordered = [c for c in columns if c.name in levels or not (c.faults or c.kind is Kind.WORDS)]
    ordered.sort(key=lambda column: column.kind is not Kind.DATE)
    return groups + [Folding(column.name, is_time=True) for column in ordered]


def proposed_foldings(dataset: Dataset) -> list[Folding]:
    """A name whose rows get like classes, so that random folds would flatter; then a date."""
    if dataset not in _proposals:
        _proposals[dataset] = _noticed(dataset)
    return _proposals[dataset]


def _noticed(dataset: Dataset) -> list[Folding]:
    columns = [c for c in dataset.table.columns if c.name != dataset.target and not c.faults]
    unlike = {c.name: _unlikeness(dataset, c) for c in columns if _could_name(dataset, c)}
    names = sorted((name for name in unlike if unlike[name] < _ALIKE), key=unlike.__getitem__)
    dates = [c for c in columns if c.kind is Kind.DATE and c.distinct > 2]
    return [
        *map(Folding, names[:1]),
        *(Folding(c.name, is_time=True) for c in sorted(dates, key=lambda c: c.gaps)[:1]),
    ]


def _could_name(dataset: Dataset, column: Column) -> bool:
    is_unused = dataset.schema.roles[column.name] is Role.IGNORE
    is_code = column.kind is Kind.NUMBER and is_unused and not (column.values % 1 > 0).any()
    is_word = column.kind is Kind.WORDS and column.name not in dataset.schema.levels
    fewest = max(USUAL_MOST_LEVELS, len(dataset) / _MOST_ROWS_OF_A_NAME)
    return (is_word or is_code) and column.distinct > fewest


def _unlikeness(dataset: Dataset, column: Column) -> float:
    """How far apart in class the rows of one name are, against any two. 1 if that is unclear."""
    # Shuffled, as neighbours in a sorted file are alike whatever their names.
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    names, y = column.values[dataset.rows][shuffled], dataset.y[shuffled]
    by_name = np.argsort(names, kind="stable")
    within = np.abs(np.diff(y[by_name]))[np.diff(names[by_name]) == 0]
    if len(within) < _FEWEST_REPEATS:
        return 1.0
    at_most = np.bincount(y).cumsum() / len(y)
    anyhow = 2 * at_most @ (1 - at_most)
    least_lead = _CLEARLY * np.sqrt((2 * y.var() - anyhow**2) / len(within))
    return float(within.mean() / anyhow) if within.mean() < anyhow - least_lead else 1.0


def segment_columns(dataset: Dataset) -> list[str]:
    """Categories of words first, then dates, then numbers with few values."""
    usable = [
        column
        for column in dataset.table.columns
        if column.name != dataset.target and column.distinct > 1 and not column.faults
        if column.kind is Kind.DATE or column.distinct <= min(MOST_SEGMENTS, len(dataset) // 2)
    ]
    return [
        c.name for kind in (Kind.WORDS, Kind.DATE, Kind.NUMBER) for c in usable if c.kind is kind
    ]


def segments_of(column: Column, rows: Integers) -> tuple[Integers, list[str]]:
    """Each row's segment, and their names. Dates fall into periods."""
    values = pd.Series(column.values[rows])
    if column.kind is Kind.DATE:
        moments = pd.to_datetime(values.round() * 86_400, unit="s")
        periods = [moments.dt.to_period(length) for length in ("D", "M", "Q", "Y")]
        values = next((p for p in periods if p.nunique() <= _MOST_PERIODS), periods[-1])
    parts, found = pd.factorize(values, sort=True)
    text = (
        str
        if column.kind is Kind.DATE
        else Feature(column.name, 0, column.kind, column.levels).text
    )
    names = [text(value) for value in found]
    return np.where(parts < 0, len(names), parts), [*names, "(gap)"] if parts.min() < 0 else names
