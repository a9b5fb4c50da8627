"""From moving λ to the new counts on screen, in Chromium, against the bare fit."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.common import best_seconds, print_table, sample_dataset
from lm3l import LM3L
from tests.browser.driver import CHROMIUM_FLAGS, Visitor
from tests.browser.server import DASHBOARD, serving
from tests.raw_tables import raw_table

MARGINS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0)

# Timed inside the page, from the key press to the frame after the table has changed.
WATCH_COUNTS = """() => {
    const counts = () => document.querySelector('.headline')?.dataset.run;
    const before = counts();
    window.shown = new Promise(resolve => document.addEventListener('keydown', () => {
        const pressed = performance.now();
        const look = () => counts() && counts() !== before
            ? resolve((performance.now() - pressed) / 1000) : requestAnimationFrame(look);
        look();
    }, {once: true, capture: true}));
}"""
# A rerun in which nothing changes, from the key press to the end of the script.
_WATCH_RERUN = """() => {
    const app = document.querySelector('[data-testid=stApp]');
    window.shown = new Promise(resolve => document.addEventListener('keydown', () => {
        const pressed = performance.now();
        new MutationObserver(() => app.dataset.testScriptState === 'notRunning'
            && resolve((performance.now() - pressed) / 1000)
        ).observe(app, {attributeFilter: ['data-test-script-state']});
    }, {once: true, capture: true}));
}"""
_OUTCOME = """Promise.race([window.shown,
    new Promise((_, reject) => setTimeout(reject, 10000, 'The page never changed.'))])"""


def timed_nudge(visitor: Visitor, watch: str, steps: int) -> float:
    visitor.page.evaluate(watch)
    visitor.nudge("margin", steps, wait=False)
    seconds: float = visitor.page.evaluate(_OUTCOME)
    visitor.settle()
    return seconds


def _on_a_wide_table(visitor: Visitor, folder: Path) -> list[float]:
    """The median seconds to the preview, and to the exact figures."""
    raw_table(10_000, trends=25, noise=25).to_csv(folder / "wide.csv", index=False)
    visitor.go_to("Data").upload(folder / "wide.csv").go_to("Learn")
    turns = []
    for _ in MARGINS:
        visitor.page.evaluate(WATCH_COUNTS)
        started = time.perf_counter()
        visitor.nudge("margin", 1, wait=False)
        preview = visitor.page.evaluate(_OUTCOME)
        visitor.page.locator(".headline:not([data-run^=preview])").wait_for()
        turns.append((preview, time.perf_counter() - started))
        visitor.settle()
    return np.median(turns, axis=0).tolist()


def main() -> None:
    data = sample_dataset("machine_cpu")
    learners = (LM3L(data.directions, margin=margin, random_state=0) for margin in MARGINS)
    fit = statistics.median(best_seconds(lambda m=m: m.fit(data.X, data.y)) for m in learners)
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(DASHBOARD, Path(folder), Path(folder) / "log") as (address, _),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        visitor = Visitor(browser, address).open("data").choose("table", "machine_cpu")
        visitor.go_to("Learn").press("The paper's values")
        fresh = statistics.median(timed_nudge(visitor, WATCH_COUNTS, 1) for _ in MARGINS)
        back = statistics.median(timed_nudge(visitor, WATCH_COUNTS, -1) for _ in MARGINS)
        idle = statistics.median(timed_nudge(visitor, _WATCH_RERUN, step) for step in (1, -1) * 4)
        wide = _on_a_wide_table(visitor, Path(folder))
    print_table(
        ["Median of 8", "Seconds"],
        [
            ["The bare fit", fit],
            ["A rerun with nothing to fit, to the end of the page", idle],
            ["A new λ, until its counts are on screen", fresh],
            ["An earlier λ, until its counts are on screen", back],
            ["A new λ on 10,000 × 60, until its preview", wide[0]],
            ["The same, until its exact counts", wide[1]],
            ["New λ / (2 × fit + rerun)", fresh / (2 * fit + idle)],
            ["Preview on 10,000 × 60 / new λ", wide[0] / fresh],
        ],
    )
