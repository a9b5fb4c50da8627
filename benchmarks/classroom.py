"""The dashboard under load: long use, large tables, and the crowd that `crowd` times.

Every loop is bounded, and all traffic goes to a server that this starts on 127.0.0.1.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import print_table
from benchmarks.server import DASHBOARD, serving
from benchmarks.wire import WireVisitor
from lm3l import LM3L, count_pairs, load_table

MARGINS = (0.02, 0.05, 0.2, 0.4, 0.6, 0.8, 1, 1.5, 2, 3)
PAGES = ("data", "", "clashes", "validate", "what_if", "compare", "tune", "playground", "export")
_PAPERS_VALUES = "Reset to the paper's values"
_LEFT_UNPRESSED = ("Run the", "Measure", "Check every", "Trace")


@dataclass(frozen=True)
class Visit:
    shown: list[str]
    expected: list[str]
    text: str
    problems: list[str]
    seconds: float  # From the last move of λ to its counts.
    whole_seconds: float


def invented_table(seed: int, rows: int, features: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    X = random.integers(0, 100, (rows, features))
    merit = X.sum(axis=1) + random.normal(0, 40, rows)
    frame = pd.DataFrame(X, columns=[f"score_{seed}_{place}" for place in range(features)])
    return frame.assign(grade=pd.qcut(merit, 4, labels=False))


def _expected_counts(frame: pd.DataFrame, margin: float) -> list[str]:
    table = load_table(frame, auto=True)
    X, y, directions = table.X, table.y, table.directions
    mapped = LM3L(directions, margin=margin, random_state=0).fit_transform(X, y)
    return [f"{count_pairs(part, y, directions).comparable:,}" for part in (X, mapped)]


def crowd(address: str, size: int = 30) -> list[Visit]:
    """At once, each uploads a table of their own, moves λ twice and reads the counts."""
    tables = [invented_table(seat, 200, 5) for seat in range(size)]
    margins = [MARGINS[seat % len(MARGINS)] for seat in range(size)]
    expected = list(map(_expected_counts, tables, margins))

    def visit(seat: int) -> Visit:
        arrived = time.perf_counter()
        with closing(WireVisitor(address)) as visitor:
            visitor.open("data").upload(
                "marks.csv", tables[seat].to_csv(index=False).encode()
            ).wait()
            own_columns = visitor.text
            visitor.open("").press(_PAPERS_VALUES).set("margin", ["10"])  # Superseded at once.
            started = time.perf_counter()
            visitor.set("margin", [f"{margins[seat]:g}"]).wait(
                lambda: visitor.measure("Comparable")
            )
            ended = time.perf_counter()
            shown = visitor.measure("Comparable")[:2]
            waits = ended - started, ended - arrived
            return Visit(shown, expected[seat], own_columns, visitor.problems, *waits)

    with ThreadPoolExecutor(size) as seats:
        return list(seats.map(visit, range(size)))


def _memory(address: str, server: psutil.Process) -> None:
    def megabytes() -> str:
        return f"{server.memory_info().rss / 2**20:.0f}"

    with closing(WireVisitor(address)) as visitor:
        visitor.open("").press(_PAPERS_VALUES).wait()
        refits, uploads = [megabytes()], []
        for done, (k, margin) in enumerate(product(range(5, 101, 5), MARGINS), 1):
            if margin == MARGINS[0]:
                visitor.set("n_neighbors", [str(k)])
            visitor.set("margin", [f"{margin:g}"]).wait(lambda: visitor.measure("Comparable"))
            refits += [megabytes()] * (done % 40 == 0)
        visitor.open("data").wait()
        uploads.append(megabytes())
        for done in range(1, 51):
            content = invented_table(done, 20_000, 10).to_csv(index=False).encode()
            visitor.upload(f"table_{done}.csv", content).wait()
            uploads += [megabytes()] * (done % 10 == 0)
        assert not visitor.problems
    header = ["Server memory, MB", "Start", *(f"{share}%" for share in range(20, 101, 20))]
    print_table(header, [["200 refits", *refits], ["50 uploads of 20,000 × 10", *uploads]])


def _largest_page(visitor: WireVisitor) -> str:
    """Every page and tab, pressing the buttons that lead to the table's own results."""
    for page in PAGES:
        for tab in [None, *visitor.open(page).wait().tabs]:
            if tab:
                visitor.set(*tab).wait()
            for label, widget in visitor.buttons.items():
                if "-start-" in widget and not label.startswith(_LEFT_UNPRESSED):
                    visitor.press(label).wait()
    return f"{visitor.largest_page / 1e6:.2f}"


def _page_sizes(address: str) -> None:
    rows = []
    with closing(WireVisitor(address)) as visitor:
        visitor.open("data").set("table", "diamonds").open("").set("epochs", ["5"])
        rows.append(["`diamonds`", _largest_page(visitor)])
    with closing(WireVisitor(address)) as visitor:
        wide = invented_table(0, 600, 1).join(
            invented_table(1, 600, 199).drop(columns="grade") // 99
        )
        wide.insert(0, "note", [f"{row} " + "word " * 2_000 for row in range(600)])
        visitor.open("data").upload("wide.csv", wide.to_csv(index=False).encode()).wait()
        visitor.open("").set("epochs", ["5"])
        rows.append(["600 × 200, with 10 kB of text a row", _largest_page(visitor)])
    print_table(["Table", "Largest page, MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with serving(DASHBOARD, Path(folder), log) as (address, process):
            _memory(address, psutil.Process(process.pid))
            _page_sizes(address)
        print(f"Tracebacks in the server's log: {log.read_text().count('Traceback')}")
