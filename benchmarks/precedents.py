"""Error and order violations of the always-monotone classifiers, and time on a large table."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np

from benchmarks.common import Fold, benchmark_sets, print_table, random_folds, sample_dataset
from lm3l.classifiers.base import OrderedClassifier
from lm3l.classifiers.monotonicity import check_monotonicity
from lm3l.classifiers.precedents import PrecedentClassifier
from lm3l.classifiers.registry import CLASSIFIERS
from lm3l.order.inputs import Directions
from lm3l.order.pairs import count_pairs
from lm3l.order.relabel import relabel
from lm3l.preprocessing.dataset import Dataset

Maker = Callable[[Directions, int], OrderedClassifier]

COMPARED: dict[str, Maker] = {
    "Median vote": CLASSIFIERS["median"].make,
    "Monotone boosting": CLASSIFIERS["boosting"].make,
    "Precedents, no scorecard": lambda directions, seed: PrecedentClassifier(
        directions, scorecard=0, random_state=seed
    ),
    "Precedents": CLASSIFIERS["precedents"].make,
}
WITH_FREE_FEATURES = ("sacramento", "credit")
LARGE = "diamonds"


def main() -> None:
    sets = benchmark_sets()
    print("Mean absolute error\n")
    errors = {name: _errors(dataset) for name, dataset in sets.items()}
    errors["**mean**"] = np.mean(list(errors.values()), axis=0).tolist()
    errors |= {name: _errors(sample_dataset(name)) for name in WITH_FREE_FEATURES}
    print_table(["Table", *COMPARED], ([name, *row] for name, row in errors.items()))

    print("Order violations, over the first fold of each benchmark set\n")
    folds = [_first_fold(dataset) for dataset in sets.values()]
    print_table(
        ["Classifier", "Real cases", "Falls", "Random cases", "Falls"],
        ([entry.title, *_violations(entry.make, folds)] for entry in CLASSIFIERS.values()),
    )

    print(f"The first fold of {LARGE}, in processor seconds\n")
    large = sample_dataset(LARGE)
    fold = _first_fold(large)
    print_table(
        ["Classifier", "MAE", "Fit, s", "Predict, s", "Peak arrays, MB"],
        ([entry.title, *_costs(entry.make, fold)] for entry in CLASSIFIERS.values()),
    )

    table = large.X, large.y, large.directions
    counts, started = count_pairs(*table), time.process_time()
    changed = (relabel(*table) != large.y).sum()
    print(
        f"Relabelling {LARGE}: {counts.clashing + counts.conflicting:,} violating pairs, "
        f"{changed:,} labels changed in {time.process_time() - started:.2f} s"
    )


def _first_fold(dataset: Dataset) -> Fold:
    return random_folds(dataset, 1)[0]


def _fitted(make: Maker, fold: Fold) -> OrderedClassifier:
    return make(fold.train.directions, 0).fit(fold.train.X, fold.train.y)


def _error(model: OrderedClassifier, fold: Fold) -> float:
    return float(np.abs(model.predict(fold.test.X) - fold.test.y).mean())


def _errors(dataset: Dataset) -> list[float]:
    folds = random_folds(dataset)
    by_fold = [[_error(_fitted(make, fold), fold) for make in COMPARED.values()] for fold in folds]
    return np.mean(by_fold, axis=0).tolist()


def _violations(make: Maker, folds: list[Fold]) -> list[str]:
    checks = (
        check_monotonicity(_fitted(make, fold).predict, fold.test.X, fold.train.directions)
        for fold in folds
    )
    counts = [(c.real_trials, c.real_falls, c.random_trials, c.random_falls) for c in checks]
    return [f"{total:,}" for total in np.sum(counts, axis=0)]


def _costs(make: Maker, fold: Fold) -> list[object]:
    started = time.process_time()
    model = _fitted(make, fold)
    fitted = time.process_time()
    error = _error(model, fold)
    seconds = fitted - started, time.process_time() - fitted

    tracemalloc.start()  # On a second run, since tracing slows the work.
    _error(_fitted(make, fold), fold)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [error, *(f"{part:.2f}" for part in seconds), round(peak / 2**20)]
