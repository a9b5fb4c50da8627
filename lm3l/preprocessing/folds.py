"""Which rows belong together, and the folds that every method is tested on."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from lm3l._numerics.arrays import Flags, Floats, Integers, apply_map, with_gaps
from lm3l.core.errors import InputError
from lm3l.core.progress import in_steps, stage
from lm3l.core.text import counted, listed, quoted
from lm3l.io.columns import word_column
from lm3l.io.table import Column, Kind
from lm3l.order.pairs import PairCounts, count_ranked
from lm3l.preprocessing.dataset import Dataset, fit_encoder, read_features
from lm3l.preprocessing.encoding import USUAL_MOST_LEVELS, Feature, ordered_values
from lm3l.preprocessing.proposals import with_proposals
from lm3l.preprocessing.schema import Folding, Role, Schema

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


FOLDS = 5
Split = tuple[Integers, Integers]  # Training rows, and test rows.


@dataclass(frozen=True, eq=False)
class Fold:
    """Proposals, fills and scales are as the training rows alone dictate."""

    X_train: Floats
    y_train: Integers
    X_test: Floats
    y_test: Integers
    directions: Integers
    trends: Integers
    sources: tuple[str, ...]  # The feature behind each column.
    gaps_train: Flags | None = None
    gaps_test: Flags | None = None

    @property
    def recorded_train(self) -> Floats:
        return with_gaps(self.X_train, self.gaps_train)

    @property
    def recorded_test(self) -> Floats:
        return with_gaps(self.X_test, self.gaps_test)

    def mapped(self, components: Floats) -> "Fold":
        X_train, X_test = (apply_map(X, components) for X in (self.X_train, self.X_test))
        return replace(self, X_train=X_train, X_test=X_test)


def split_dataset(dataset: Dataset, folding: Folding | None = None) -> list[Split]:
    """As its schema says, unless another `folding` is given."""
    folding = folding or dataset.schema.folding_in_use
    if folding is None:
        return split_rows(dataset.y)
    splits = (
        _split_in_time(moments(dataset, folding.column))
        if folding.is_time
        else _split_groups(group_units(dataset, folding.column))
    )
    if not splits:
        raise InputError(
            f"Every row is in one group of {quoted(folding.column)}, so none can be tested on "
            "another; choose another column.",
            folding.flag,
        )
    return splits


def _split_groups(units: Integers) -> list[Split]:
    """The largest groups are dealt first, each to the fold with the fewest rows."""
    sizes = np.bincount(units)
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    rows_in, fold_of = [0] * FOLDS, np.empty(len(sizes), np.int64)
    for unit in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        fold_of[unit] = fold = rows_in.index(min(rows_in))
        rows_in[fold] += int(sizes[unit])
    return _each_left_out(fold_of[units]) if len(sizes) > 1 else []


def _split_in_time(times: Floats) -> list[Split]:
    """Each stretch but the first is tested on all before it. A row with no time is in none."""
    known = np.sort(times[~np.isnan(times)])
    if len(known) == 0 or known[0] == known[-1]:
        return []
    starts = np.unique(known[np.arange(1, FOLDS + 1) * len(known) // (FOLDS + 1)])
    starts = np.unique(starts.clip(min=known[known > known[0]][0]))
    return [
        (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]


def _each_left_out(fold_of: Integers) -> list[Split]:
    return [
        (np.flatnonzero(fold_of != f), np.flatnonzero(fold_of == f)) for f in np.unique(fold_of)
    ]


def split_rows(y: Integers) -> list[Split]:
    """Stratified, and the same whatever the method's seed.

    They are those of scikit-learn's shuffled `StratifiedKFold`, which takes a second to import.
    """
    n_folds = min(FOLDS, int(np.bincount(y).max()))
    if n_folds < 2:
        raise InputError(
            "Every class has a single row, so predictions cannot be tested; cut the target into "
            "bins or add rows."
        )
    fold_of, random = np.empty(len(y), np.int64), np.random.RandomState(0)
    dealt = 0
    for rank in pd.unique(y):
        members = np.flatnonzero(y == rank)
        folds = np.sort(np.arange(dealt, dealt + len(members)) % n_folds)
        fold_of[members] = random.permutation(folds)
        dealt += len(members)
    return _each_left_out(fold_of)


def make_fold(
    dataset: Dataset, train: Integers, test: Integers, *, criteria_only: bool = False
) -> Fold:
    schema = _schema_from(dataset, train)
    features, values = dataset.features, dataset.values
    if criteria_only or schema != dataset.schema:
        names = schema.criteria_in_use if criteria_only else None
        features, values = read_features(dataset.table, schema, names)
        values = values[dataset.rows]
    encoder = fit_encoder(schema, features, values[train])
    X_train, X_test = (encoder.encode(values[rows]) for rows in (train, test))
    gaps = [encoder.gaps(values[rows]) for rows in (train, test) if not schema.fill_gaps]
    y_train, y_test = dataset.y[train], dataset.y[test]
    sources = tuple(features[column.source].name for column in encoder.columns)
    return Fold(
        X_train, y_train, X_test, y_test, encoder.directions, encoder.trends, sources, *gaps
    )


def _schema_from(dataset: Dataset, train: Integers) -> Schema:
    """Where the training rows are too few to suggest any order, the table's own stands in."""
    key = hash(train.tobytes())
    if key not in dataset.fold_schemas:
        schema = dataset.schema
        with suppress(InputError), stage(0, 0):
            schema = with_proposals(dataset.table, schema, dataset.rows[train])
        dataset.fold_schemas[key] = schema if schema.monotone else dataset.schema
    return dataset.fold_schemas[key]


def pooled_agreement(counts: Iterable[PairCounts]) -> float | None:
    agreeing, clashing = np.sum([(c.agreeing, c.clashing) for c in counts], axis=0).tolist()
    return agreeing / (agreeing + clashing) if agreeing + clashing else None


def count_test_pairs(fold: Fold) -> PairCounts:
    return count_ranked(fold.recorded_test, fold.y_test, fold.directions)


def held_out_agreement(dataset: Dataset) -> float | None:
    """Among the rows of each test fold, under the order that the other rows suggest."""
    if np.bincount(dataset.y).max() < 2:
        return None

    def counts_in(split: Split) -> PairCounts:
        return count_test_pairs(make_fold(dataset, *split, criteria_only=True))

    return pooled_agreement(in_steps(counts_in, split_dataset(dataset)))


def folding_text(folding: Folding | None, quote: Callable[[str], str] = quoted) -> str:
    if folding is None:
        return "at random"
    return f"{'forward in' if folding.is_time else 'by'} {quote(folding.column)}"


def proposal_sentence(folding: Folding) -> str:
    name = quoted(folding.column)
    if folding.is_time:
        return f"{name} holds dates, and random folds learn from the future, which may flatter."
    return f"Rows that share {name} get like classes, and random folds part them, which flatters."


def fold_notices(dataset: Dataset) -> tuple[str, ...]:
    folding = dataset.schema.folding_in_use
    if folding is None:
        return _rare_class_notices(dataset)
    made = f"The folds are made {folding_text(folding)}."
    if not folding.is_time:
        return (made,)
    undated = int(np.isnan(moments(dataset, folding.column)).sum())
    left_out = f" With no time, {counted(undated, 'row')} took no part." if undated else ""
    return (f"{made} The earliest rows are only learned from.{left_out}",)


def _rare_class_notices(dataset: Dataset) -> tuple[str, ...]:
    sizes = np.bincount(dataset.y)
    if sizes.max() < FOLDS:
        return (f"No class has {FOLDS} rows, so only {sizes.max()} folds were used.",)
    rare = [name for name, size in zip(dataset.class_names, sizes, strict=True) if size < FOLDS]
    if not rare:
        return ()
    return (f"Some test folds lack a class that has fewer than {FOLDS} rows: {listed(rare)}.",)
