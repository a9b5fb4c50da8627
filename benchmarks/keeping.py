"""What autosave costs a slider on 100,000 rows."""

import shutil
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.common import graded_rows, print_table
from benchmarks.responsiveness import WATCH_COUNTS, timed_nudge
from tests.browser.driver import CHROMIUM_FLAGS, Visitor
from tests.browser.server import DASHBOARD, serving

TURNS = 8


def slider(table: Path) -> None:
    """λ moves between two fitted values: the quickest answer, on which a save weighs most."""
    with ExitStack() as stack:
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        visitors = []
        for days in ("0", ""):
            log = table.with_name(f"log-{days}")
            server = serving(DASHBOARD, table.parent, log, LM3L_KEEP_DAYS=days)
            visitor = Visitor(browser, stack.enter_context(server)[0]).open("data").upload(table)
            visitor.go_to("Learn").nudge("margin", 1)
            visitors.append(visitor)
        turns = [
            [timed_nudge(visitor, WATCH_COUNTS, step) for visitor in visitors]
            for step in (-1, 1) * TURNS
        ]
    assert len(list(table.parent.glob("kept/visitors/*.sqlite3"))) == 1
    off, on = map(statistics.median, zip(*turns, strict=True))
    print_table(
        ["A move of λ", "Storage off, s", "On, s", "Ratio"],
        [("Median", off, on, f"{on / off:.2f}×")],
    )


def main() -> None:
    X, y = graded_rows(100_000, 10)
    frame = pd.DataFrame(X.round(4)).add_prefix("x").assign(grade=y)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        frame.to_csv(table, index=False)
        slider(table)
