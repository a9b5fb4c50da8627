"""`keep` and the L-BFGS solver on the benchmark sets, with one setting for all."""

from functools import partial

import numpy as np

from benchmarks.common import (
    Fold,
    benchmark_sets,
    best_seconds,
    median_vote_error,
    print_table,
    random_folds,
)
from lm3l import LM3L, count_pairs
from lm3l.order.fate import trace_pairs

KEEP = 0.75


def _fitted(fold: Fold, **options: object) -> LM3L:
    return LM3L(fold.train.directions, random_state=0, **options).fit(fold.train.X, fold.train.y)


def _keep_row(folds: list[Fold]) -> list[float]:
    """Shares are of the pairs of all five folds together, but the least kept is of one fold."""
    training, held_out, errors = [], [], []
    for fold in folds:
        learner = _fitted(fold, keep=KEEP)
        errors.append(median_vote_error(fold, learner.components_))
        parts = ((training, fold.train.X, fold.train.y), (held_out, fold.test.X, fold.test.y))
        for fates, X, y in parts:
            before = count_pairs(X, y, fold.train.directions)
            fates.append(trace_pairs(X, learner.transform(X), y, fold.train.directions, before))
    removed = [
        sum(f.clashes_removed for f in fates) / (sum(f.before.clashing for f in fates) or np.nan)
        for fates in (training, held_out)
    ]
    kept_out = sum(f.consistent_kept for f in held_out) / sum(f.before.consistent for f in held_out)
    return [min(f.kept_share for f in training), kept_out, *removed, np.mean(errors)]


def _solver_row(folds: list[Fold]) -> list[float]:
    solvers = ("sgd", "lbfgs")
    fits = [[_fitted(fold, solver=solver) for fold in folds] for solver in solvers]
    theirs, ours = ([min(fit.loss_curve_) for fit in by_fold] for by_fold in fits)
    seconds = [
        sum(best_seconds(partial(_fitted, fold, solver=solver), 2) for fold in folds)
        for solver in solvers
    ]
    errors = [
        np.mean(
            [median_vote_error(f, fit.components_) for f, fit in zip(folds, by_fold, strict=True)]
        )
        for by_fold in fits
    ]
    return [max(np.divide(ours, theirs)), *seconds, *errors]


def benchmark_folds() -> dict[str, list[Fold]]:
    return {name: random_folds(dataset) for name, dataset in benchmark_sets().items()}


def main() -> None:
    folds = benchmark_folds()
    kept = {name: _keep_row(five) for name, five in folds.items()}
    kept["**mean**"] = np.nanmean(list(kept.values()), axis=0).tolist()
    print_table(
        ["Table", "Least kept", "Kept, held out", "Clashes removed", "Removed, held out", "MAE"],
        (
            [name, *("–" if np.isnan(share) else f"{share:.1%}" for share in row[:-1]), row[-1]]
            for name, row in kept.items()
        ),
    )

    solved = {name: _solver_row(five) for name, five in folds.items()}
    means = solved["**mean**"] = np.mean(list(solved.values()), axis=0).tolist()
    header = [
        "Table",
        "Loss, lbfgs / sgd, worst fold",
        "sgd, s",
        "lbfgs, s",
        "sgd MAE",
        "lbfgs MAE",
    ]
    print_table(header, ([name, *row] for name, row in solved.items()))
    print(f"Total time, lbfgs / sgd: {means[2] / means[1]:.2f}")
