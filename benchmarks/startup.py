"""From launch to the first result, with an empty compile cache."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import Browser, sync_playwright

from benchmarks.common import print_table
from tests.browser.driver import CHROMIUM_FLAGS
from tests.browser.server import DASHBOARD, serving
from tests.conftest import INPUTS

TURNS = 5
LM3L = (sys.executable, "-m", "lm3l")
MINIMAL_APP = """
import plotly.graph_objects as go
import streamlit as st

st.plotly_chart(go.Figure(go.Scatter(y=[1, 3, 2])))
"""


def command_seconds(command: Sequence[str | Path], folder: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def first_plot_seconds(browser: Browser, command: Sequence[str], folder: Path) -> float:
    (folder / "minimal.py").write_text(MINIMAL_APP)
    with browser.new_context() as context:
        page, started = context.new_page(), time.perf_counter()
        with serving(command, folder, folder / "log") as (address, _):
            page.goto(address)
            page.locator(".js-plotly-plot .main-svg").first.wait_for(timeout=120_000)
            return time.perf_counter() - started


def from_cold(timed: Callable[[Path], float]) -> float:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        return timed(Path(folder))


def main() -> None:
    pandas = partial(command_seconds, [sys.executable, "-c", "import pandas"])
    audit = [*LM3L, "audit", INPUTS / "clean.csv", "--target", "rating", "--inverse", "debt"]
    minimal = [sys.executable, "-m", "streamlit", "run", "minimal.py", "--server.address"]
    minimal += ["127.0.0.1", "--browser.gatherUsageStats", "false", "--server.port"]
    rows = []
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        contests = {
            "`lm3l --version`": (pandas, partial(command_seconds, [*LM3L, "--version"])),
            "`lm3l audit`, 40 rows": (pandas, partial(command_seconds, audit)),
            "The first plot": [
                partial(first_plot_seconds, browser, c) for c in (minimal, DASHBOARD)
            ],
        }
        for name, sides in contests.items():
            turns = [[from_cold(side) for side in sides] for _ in range(TURNS)]
            baseline, ours = map(statistics.median, zip(*turns, strict=True))
            rows.append((name, baseline, ours, f"{ours / baseline:.2f}×"))
    print_table(["Work", "Baseline, s", "lm3l, s", "Ratio"], rows)
