"""The folds that every method is scored on."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lm3l.core.errors import InputError
from lm3l.core.progress import in_steps, stage
from lm3l.core.text import listed
from lm3l.data.dataset import Dataset, fit_encoder, read_features
from lm3l.data.proposals import with_proposals
from lm3l.data.schema import Schema
from lm3l.numerics.arrays import Flags, Floats, Integers, with_gaps
from lm3l.numerics.linear import apply_map
from lm3l.order.pairs import PairCounts, count_ranked

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """Proposals, fills and scales are as the training rows alone dictate."""

    X_train: Floats
    y_train: Integers
    X_test: Floats
    y_test: Integers
    directions: Integers
    trends: Integers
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


def split_rows(y: Integers) -> list[tuple[Integers, Integers]]:
    """Stratified (training rows, test rows), the same whatever the method's seed.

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
    return [(np.flatnonzero(fold_of != f), np.flatnonzero(fold_of == f)) for f in range(n_folds)]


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
    return Fold(X_train, y_train, X_test, y_test, encoder.directions, encoder.trends, *gaps)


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

    def counts_in(split: tuple[Integers, Integers]) -> PairCounts:
        return count_test_pairs(make_fold(dataset, *split, criteria_only=True))

    return pooled_agreement(in_steps(counts_in, split_rows(dataset.y)))


def fold_notices(dataset: Dataset) -> tuple[str, ...]:
    sizes = np.bincount(dataset.y)
    if sizes.max() < FOLDS:
        return (f"No class has {FOLDS} rows, so only {sizes.max()} folds were used.",)
    rare = [name for name, size in zip(dataset.class_names, sizes, strict=True) if size < FOLDS]
    if not rare:
        return ()
    return (f"Some test folds lack a class that has fewer than {FOLDS} rows: {listed(rare)}.",)
