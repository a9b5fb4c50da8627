"""The dashboard under load: thirty visitors at once, long use, and large tables.

Every loop is bounded, and all traffic goes to a server that this starts on 127.0.0.1.
"""

import tempfile
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import print_table
from tests.browser.server import DASHBOARD, serving
from tests.browser.wire import MARGINS, PAPERS_VALUES, WireVisitor, crowd, invented_table

PAGES = ("data", "", "clashes", "validate", "what_if", "compare", "tune", "playground", "export")
_LEFT_UNPRESSED = ("Run the", "Measure", "Check every", "Trace")


def _thirty_at_once(address: str) -> None:
    crowd(address, 1)  # Compiles and imports.
    (alone,), visits = crowd(address, 1), crowd(address)
    assert all(visit.shown == visit.expected and not visit.problems for visit in visits)
    waits = [visit.seconds for visit in visits]
    rows = [
        ("Median wait for λ", alone.seconds, np.median(waits)),
        ("Longest wait for λ", alone.seconds, max(waits)),
        ("Until all are done", alone.whole_seconds, max(visit.whole_seconds for visit in visits)),
    ]
    print_table(
        ["Seconds", "One visitor", "Thirty", "Ratio"],
        ([name, f"{one:.1f}", f"{many:.1f}", f"{many / one:.0f}×"] for name, one, many in rows),
    )


def _memory(address: str, server: psutil.Process) -> None:
    def megabytes() -> str:
        return f"{server.memory_info().rss / 2**20:.0f}"

    with closing(WireVisitor(address)) as visitor:
        visitor.open("").press(PAPERS_VALUES).wait()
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
            _thirty_at_once(address)
        print(f"Tracebacks in the server's log: {log.read_text().count('Traceback')}")
