"""`lm3l fit` on a million rows, beside a tenth of them."""

import json
import os
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import graded_rows, print_table


class _Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    longest_pause: float


def _write_table(n_rows: int, folder: Path) -> None:
    X, y = graded_rows(n_rows, 10)
    table = pd.DataFrame(X.round(6)).add_prefix("score_").assign(grade=y)
    table.to_csv(folder / "table.csv", index=False)


def _fit(folder: Path) -> _Cost:
    command = [sys.executable, "-m", "lm3l", "fit", "table.csv", "--target", "grade", "--json"]
    command += ["--no-auto"]
    screen, terminal = os.openpty()  # A pipe would get a line for each phase, and no bar.
    termios.tcsetwinsize(terminal, (24, 100))
    started, heard = time.perf_counter(), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, cwd=folder) as run:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", 0) as shown:  # Its end is an error.
            while shown.read(4096):
                heard.append(time.perf_counter())
        found, usage = json.load(run.stdout), os.wait4(run.pid, 0)[2]
    assert found["new_pairs"] == 0
    seconds, pause = time.perf_counter() - started, max(np.diff(heard), default=0)
    return _Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10, pause)


def main() -> None:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (100_000, 100_000, 1_000_000):  # The first compiles the kernels.
            _write_table(n_rows, Path(folder))
            costs.append(_fit(Path(folder)))
    names = ("Seconds", "Processor seconds", "Peak memory, MB", "Longest pause in progress, s")
    print_table(
        ["`lm3l fit`, 10 features", "100,000 rows", "1,000,000 rows", "Ratio"],
        (
            [name, f"{few:,.{digits}f}", f"{many:,.{digits}f}", f"{many / few:.1f}×"]
            for name, digits, few, many in zip(names, (0, 0, 0, 1), *costs[1:], strict=True)
        ),
    )
