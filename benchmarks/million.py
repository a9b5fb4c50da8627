"""`lm3l fit` on a million rows, against an earlier commit in the same run."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import graded_rows, print_table
from benchmarks.earlier import EARLIER, unpack_earlier
from lm3l.core.locations import APP_FOLDER


class _Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    longest_pause: float


def _write_table(n_rows: int, folder: Path) -> None:
    X, y = graded_rows(n_rows, 10)
    table = pd.DataFrame(X.round(6)).add_prefix("score_").assign(grade=y)
    table.to_csv(folder / "table.csv", index=False)


def _fit(source: Path, folder: Path) -> tuple[_Cost, list[int]]:
    """The cost, and the counts that both versions must agree on."""
    command = [sys.executable, "-m", "lm3l", "fit", "table.csv", "--target", "grade", "--json"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": folder}
    started, heard = time.perf_counter(), []
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(source)}, **options) as run:
        while run.stderr.read1():
            heard.append(time.perf_counter())
        found, usage = json.load(run.stdout), os.wait4(run.pid, 0)[2]
    seconds, pause = time.perf_counter() - started, max(np.diff(heard), default=0)
    counts = [
        found[m][n] for m in ("before", "after", "control") for n in ("comparable", "clashing")
    ]
    cost = _Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10, pause)
    return cost, [*counts, found["consistent_kept"], found["new_pairs"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, earlier = Path(name), unpack_earlier(Path(name))
        for n_rows in (210_000, 1_000_000):  # The first is only there to compile the kernels.
            _write_table(n_rows, folder)
            (theirs, their_counts), (ours, counts) = _fit(earlier, folder), _fit(APP_FOLDER, folder)
            assert counts == their_counts
    names = ("Seconds", "Processor seconds", "Peak memory, MB", "Longest pause in progress, s")
    print_table(
        ["`lm3l fit`, 1,000,000 × 10", EARLIER, "Now", "Ratio"],
        (
            [name, f"{then:,.{digits}f}", f"{now:,.{digits}f}", f"{now / then:.2f}×"]
            for name, digits, then, now in zip(names, (0, 0, 0, 1), theirs, ours, strict=True)
        ),
    )
