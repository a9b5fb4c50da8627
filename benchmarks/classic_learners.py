"""Accuracy and time of the classic learners beside metric-learn 0.7.0.

metric-learn needs an older scikit-learn, so it gets a virtual environment of its own in
the user's cache folder. That environment runs this file as a script, which is why
nothing of this project is imported at the top.
"""

import importlib
import json
import os
import subprocess
import sys
import time
import venv
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

REFERENCE = ("metric-learn==0.7.0", "scikit-learn==1.5.2")
TABLES = {
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "breast cancer": datasets.load_breast_cancer,
}
SCALERS = {"Scaled to [0, 1]": MinMaxScaler, "Standardised": StandardScaler}
AS_FAST = 0.8  # Processor times on a busy machine differ by about a fifth between runs.
LEAST_SPEEDUPS = {
    "LMNN": 5,
    "NCA": AS_FAST,
    "LFDA": AS_FAST,
    "MLKR": AS_FAST,
    "MMC_Supervised": 5,
    "ITML_Supervised": 5,
    "LSML_Supervised": AS_FAST,
}
MOST_ACCURACY_LOST = 0.02
FOLDS = 5


class Result(NamedTuple):
    accuracy: float
    seconds: float


def main() -> None:
    from benchmarks.common import print_table

    python = _reference_python()
    header = ["Learner, table", "Accuracy", "metric-learn", "Fit, ms", "metric-learn", "Speed-up"]
    for scaler in SCALERS:
        print(f"{scaler}: 3-NN accuracy over {FOLDS} folds, and processor time on one thread\n")
        print_table(
            [*header, "Target"],
            (_row(python, name, table, scaler) for name in LEAST_SPEEDUPS for table in TABLES),
        )


def measure(package: str, name: str, table: str, scaler: str) -> Result:
    """Means over the folds, with default arguments and the fold's number as the seed."""
    learner = getattr(importlib.import_module(package), name)()
    X, y = TABLES[table](return_X_y=True)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y)
    results = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for seed, (train, test) in enumerate(folds):
            if "random_state" in learner.get_params():
                learner.set_params(random_state=seed)
            scaled = SCALERS[scaler]().fit(X[train]).transform(X)
            if seed == 0:  # Compiling and lazy imports happen here, off the clock.
                learner.fit(scaled[train], y[train])
            seconds = _fit_seconds(learner, scaled[train], y[train])
            mapped = learner.transform(scaled)
            vote = KNeighborsClassifier(3).fit(mapped[train], y[train])
            results.append((vote.score(mapped[test], y[test]), seconds))
    return Result(*np.mean(results, axis=0).tolist())


def _fit_seconds(learner: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The quickest fit of those that fill half a second, as one short fit is mostly noise."""
    times: list[float] = []
    while sum(times) < 0.5:
        started = time.process_time()
        learner.fit(X, y)
        times.append(time.process_time() - started)
    return min(times)


def _row(python: Path, name: str, table: str, scaler: str) -> list[object]:
    ours = measure("lm3l", name, table, scaler)
    command = [python, "-I", __file__, "metric_learn", name, table, scaler]
    theirs = Result(*json.loads(subprocess.check_output(command)))
    speedup = theirs.seconds / ours.seconds
    checks = {
        "accuracy": ours.accuracy >= theirs.accuracy - MOST_ACCURACY_LOST,
        "speed": speedup >= LEAST_SPEEDUPS[name],
    }
    missed = " and ".join(check for check, is_met in checks.items() if not is_met)
    return [
        f"{name.removesuffix('_Supervised')}, {table}",
        ours.accuracy,
        theirs.accuracy,
        *(f"{1000 * result.seconds:,.1f}" for result in (ours, theirs)),
        f"{speedup:,.1f}",
        f"**missed {missed}**" if missed else "met",
    ]


def _reference_python() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "lm3l" / f"metric-learn-{sys.implementation.cache_tag}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True, clear=True)
    # The same NumPy and SciPy on both sides, so that only the learners differ.
    shared = [f"{package}=={version(package)}" for package in ("numpy", "scipy")]
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", *REFERENCE, *shared])
    return python


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
