"""The kernels against plain NumPy and scikit-learn, side by side, with compiling left out."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from threadpoolctl import threadpool_limits

from benchmarks.baselines import numpy_count, numpy_epoch
from benchmarks.common import graded_rows, print_table, sample_dataset
from lm3l import LM3L, count_pairs
from lm3l.learners.lm3l.neighbourhoods import find_neighbourhoods
from lm3l.numerics import cores

_ROUNDS, _EPOCHS = 7, 300


@contextmanager
def one_thread() -> Iterator[None]:
    usual = cores.MOST_CORES
    cores.MOST_CORES = 1
    try:
        with threadpool_limits(1):
            yield
    finally:
        cores.MOST_CORES = usual


def race(
    name: str, baseline: Callable[[], object], ours: Callable[[], object], per: int = 1
) -> list:
    """The quickest of several turns each. They alternate, so a slow spell hits both."""
    best = [np.inf, np.inf]
    for _ in range(_ROUNDS):
        for side, work in enumerate((baseline, ours)):
            started = time.perf_counter()
            work()
            best[side] = min(best[side], time.perf_counter() - started)
    theirs, mine = 1000 * best[0], 1000 * best[1] / per
    return [name, f"{theirs:.0f}", f"{mine:.1f}", f"{theirs / mine:.1f}×"]


def main() -> None:
    swd = sample_dataset("swd")
    order = np.random.default_rng(0).permutation(len(swd))
    neighbours = find_neighbourhoods(swd.X, 50, order)
    plain_epoch = partial(numpy_epoch, swd.X, swd.y, neighbours, order, 1e-6, 0.1)

    def fit(**options: object) -> Callable[[], object]:
        return partial(LM3L(swd.directions, random_state=0, **options).fit, swd.X, swd.y)

    nca = partial(NeighborhoodComponentsAnalysis(random_state=0).fit, swd.X, swd.y)
    X, y = graded_rows(20_000, 10)
    counts = count_pairs(X, y)
    assert numpy_count(X, y) == (counts.comparable, counts.clashing)
    counting = partial(numpy_count, X, y), partial(count_pairs, X, y)

    with one_thread():
        rows = [
            race("An `sgd` epoch on `swd`, one thread / NumPy", plain_epoch, fit(tol=0), _EPOCHS),
            race("Counting 20,000 × 10, one thread / NumPy", *counting),
            race("A default fit on `swd`, one thread / scikit-learn's NCA", nca, fit()),
            race("The same with `lbfgs` / scikit-learn's NCA", nca, fit(solver="lbfgs")),
        ]
    rows.append(race(f"Counting 20,000 × 10, {cores.core_count()} cores / NumPy", *counting))
    print_table(["Work / baseline", "Baseline, ms", "lm3l, ms", "Ratio"], rows)
