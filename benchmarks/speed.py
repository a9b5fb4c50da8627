"""The kernels against plain NumPy and scikit-learn, side by side, with compiling left out."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from benchmarks.baselines import numpy_count, numpy_epoch
from benchmarks.common import (
    graded_rows,
    one_thread,
    print_table,
    quickest_in_turns,
    sample_dataset,
)
from lm3l import LM3L, count_pairs
from lm3l._numerics import threads
from lm3l.learners.lm3l.triplets import find_neighbourhoods
from lm3l.preprocessing.dataset import Dataset

_ROUNDS, _EPOCHS = 7, 300


def race(
    name: str, baseline: Callable[[], object], ours: Callable[[], object], per: int = 1
) -> list:
    best = quickest_in_turns([baseline, ours], _ROUNDS)
    theirs, mine = 1000 * best[0], 1000 * best[1] / per
    return [name, f"{theirs:.0f}", f"{mine:.1f}", f"{theirs / mine:.1f}×"]


def _fit(data: Dataset, **options: object) -> Callable[[], object]:
    return partial(LM3L(data.directions, random_state=0, **options).fit, data.X, data.y)


def _solver_races(name: str) -> list[list]:
    data = sample_dataset(name)
    order = np.random.default_rng(0).permutation(len(data))
    neighbours = find_neighbourhoods(data.X, 50, order)
    plain_epoch = partial(numpy_epoch, data.X, data.y, neighbours, order, 1e-6, 0.1)
    nca = partial(NeighborhoodComponentsAnalysis(random_state=0).fit, data.X, data.y)
    return [
        race(f"An `sgd` epoch on `{name}` / NumPy", plain_epoch, _fit(data, tol=0), _EPOCHS),
        race(f"An `sgd` fit on `{name}` / scikit-learn's NCA", nca, _fit(data)),
        race(f"An `lbfgs` fit on `{name}` / scikit-learn's NCA", nca, _fit(data, solver="lbfgs")),
    ]


def main() -> None:
    X, y = graded_rows(20_000, 10)
    counts = count_pairs(X, y)
    assert numpy_count(X, y) == (counts.comparable, counts.clashing)
    counting = partial(numpy_count, X, y), partial(count_pairs, X, y)

    with one_thread():
        rows = [*_solver_races("swd"), *_solver_races("boston_housing")]
        rows.append(race("Counting 20,000 × 10 / NumPy", *counting))
    rows.append(race(f"The same on {threads.core_count()} cores / NumPy", *counting))
    print_table(["Work / baseline", "Baseline, ms", "lm3l, ms", "Ratio"], rows)
