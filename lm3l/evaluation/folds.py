"""The folds that every method is scored on."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from lm3l.errors import InputError, listed
from lm3l.numerics.arrays import Floats, Integers
from lm3l.numerics.linear import apply_map
from lm3l.tables.dataset import Dataset
from lm3l.tables.features import Encoder

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """Gaps are filled and features scaled as the training rows alone dictate."""

    X_train: Floats
    y_train: Integers
    X_test: Floats
    y_test: Integers
    directions: Integers

    def mapped(self, components: Floats) -> "Fold":
        X_train, X_test = (apply_map(X, components) for X in (self.X_train, self.X_test))
        return replace(self, X_train=X_train, X_test=X_test)


def split_rows(y: Integers) -> list[tuple[Integers, Integers]]:
    """Stratified (training rows, test rows), the same whatever the method's seed."""
    n_folds = min(FOLDS, int(np.bincount(y).max()))
    if n_folds < 2:
        raise InputError(
            "Every class has a single row, so predictions cannot be tested; cut the target into "
            "bins or add rows."
        )
    with warnings.catch_warnings():  # `fold_notices` says the same in the user's terms.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return list(StratifiedKFold(n_folds, shuffle=True, random_state=0).split(y, y))


def make_fold(dataset: Dataset, train: Integers, test: Integers) -> Fold:
    encoder = Encoder.fit(dataset.features, dataset.values[train])
    X_train, X_test = (encoder.encode(dataset.values[rows]) for rows in (train, test))
    return Fold(X_train, dataset.y[train], X_test, dataset.y[test], dataset.directions)


def fold_notices(dataset: Dataset) -> tuple[str, ...]:
    sizes = np.bincount(dataset.y)
    if sizes.max() < FOLDS:
        return (f"No class has {FOLDS} rows, so only {sizes.max()} folds were used.",)
    rare = [name for name, size in zip(dataset.class_names, sizes, strict=True) if size < FOLDS]
    if not rare:
        return ()
    return (f"Some test folds lack a class that has fewer than {FOLDS} rows: {listed(rare)}.",)
