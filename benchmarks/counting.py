"""How the exact counts grow with the rows, on three criteria."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.common import graded_rows, one_thread, print_table, quickest_in_turns
from lm3l import clashes_per_row, count_pairs
from lm3l._numerics.arrays import apply_map
from lm3l.order.fate import trace_pairs


def _works(n_rows: int) -> dict[str, Callable[[], object]]:
    X, y = graded_rows(n_rows, 3)
    untidy = np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X.round(2))
    mapped, before = apply_map(X, np.eye(3) - 0.1), count_pairs(X, y)
    return {
        "`count_pairs`": partial(count_pairs, X, y),
        "The same with ties and gaps": partial(count_pairs, untidy, y),
        "Pairs after a map, kept and new": partial(trace_pairs, X, mapped, y, np.ones(3), before),
        "`clashes_per_row`": partial(clashes_per_row, X, y),
    }


def main() -> None:
    small, large = _works(100_000), _works(1_000_000)

    def row(name: str, suffix: str = "") -> list[str]:
        # Ten small tables a turn, so that both sides run as long and meet the same noise.
        tenfold, many = quickest_in_turns(
            [lambda: [small[name]() for _ in range(10)], large[name]], 5
        )
        few = tenfold / 10
        return [name + suffix, f"{1000 * few:.0f}", f"{1000 * many:.0f}", f"{many / few:.1f}×"]

    rows = [row(name) for name in small]
    with one_thread():
        rows.append(row("`count_pairs`", ", one thread"))
    print_table(["Three criteria", "100,000 rows, ms", "1,000,000 rows, ms", "Ratio"], rows)
