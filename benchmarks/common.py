"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Sequence

from lm3l.tables.dataset import Dataset
from lm3l.tables.samples import benchmark_names, sample_dataset


def benchmark_sets() -> dict[str, Dataset]:
    return {name: sample_dataset(name) for name in benchmark_names()}


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of several runs, so that compiling and passing noise are left out."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
