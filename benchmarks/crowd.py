"""Thirty visitors at once, on this commit and on an earlier one."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.classroom import crowd
from benchmarks.common import print_table
from benchmarks.earlier import EARLIER, unpack_earlier
from benchmarks.server import DASHBOARD, serving
from lm3l.core.locations import APP_FOLDER

_TURNS = 3


def _visit(source: Path, folder: Path) -> list[float]:
    with serving(DASHBOARD, folder, folder / "log", PYTHONPATH=str(source)) as (address, _):
        crowd(address, 1)  # Compiles and imports.
        visits = crowd(address)
    assert not any(visit.problems for visit in visits)
    if source == APP_FOLDER:  # The earlier commit proposes no roles, so its counts differ.
        assert all(visit.shown == visit.expected for visit in visits)
    waits = [visit.seconds for visit in visits]
    return [np.median(waits), max(waits), max(visit.whole_seconds for visit in visits)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        sources = unpack_earlier(Path(name)), APP_FOLDER
        turns = [[_visit(source, Path(name)) for source in sources] for _ in range(_TURNS)]
    names = ("Median wait for λ", "Longest wait for λ", "Until all thirty are done")
    print_table(
        ["Seconds", EARLIER, "Now", "Ratio"],
        (
            [name, f"{then:.1f}", f"{now:.1f}", f"{now / then:.2f}×"]
            for name, then, now in zip(names, *np.median(turns, axis=0), strict=True)
        ),
    )
