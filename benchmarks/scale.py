"""Large tables: growth with the rows, and the cap on anchors."""

import time
import tracemalloc
import warnings

import numpy as np

from benchmarks.common import (
    graded_rows,
    median_vote_error,
    print_table,
    random_folds,
    sample_dataset,
)
from lm3l import LM3L, FitWarning
from lm3l.learners.lm3l.loss import triplet_loss
from lm3l.learners.lm3l.triplets import find_neighbourhoods, gather_triplets
from lm3l.learners.settings import MOST_ANCHORS


def _fit_costs(n_rows: int) -> tuple[float, float, int]:
    X, y = graded_rows(n_rows, 10)
    started = time.perf_counter()
    epochs = LM3L(random_state=0).fit(X, y).n_iter_
    seconds = time.perf_counter() - started
    tracemalloc.start()  # On a second, short fit, since tracing slows the work.
    LM3L(random_state=0, max_iter=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20, epochs


def _growth() -> None:
    _fit_costs(500)
    small, large = _fit_costs(10_000), _fit_costs(100_000)
    print_table(
        ["`LM3L.fit`, 10 features", "10,000 rows", "100,000 rows", "Ratio"],
        (
            [name, f"{first:.{digits}f}", f"{second:.{digits}f}", f"{second / first:.1f}×"]
            for name, digits, first, second in zip(
                ("Seconds", "Peak arrays, MB", "Epochs"), (1, 0, 0), small, large, strict=True
            )
        ),
    )


def _cap() -> None:
    data = sample_dataset("diamonds")
    fold = random_folds(data, 1)[0]
    X, y = fold.train.X, fold.train.y
    everyone = gather_triplets(X, y, find_neighbourhoods(X, 50, np.arange(len(X))), 0.1)
    rows = []
    for cap in (MOST_ANCHORS, len(X)):
        started = time.perf_counter()
        components = (
            LM3L(fold.train.directions, max_anchors=cap, random_state=0).fit(X, y).components_
        )
        seconds = time.perf_counter() - started
        ratio = triplet_loss(everyone, components) / triplet_loss(everyone, np.eye(X.shape[1]))
        rows.append([f"{cap:,}", f"{seconds:.0f}", ratio, median_vote_error(fold, components)])
    header = ["Anchors, first fold of `diamonds`", "Seconds", "Loss ratio, all rows", "Test MAE"]
    print_table(header, rows)


def main() -> None:
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        _growth()
        _cap()
