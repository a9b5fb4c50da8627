"""How often a later file is told to refit, with and without cause, and how the time grows."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import best_seconds, print_table
from lm3l import Grader, monitor
from tests.raw_tables import firm_years

SIZES, MODELS, FILES = (50, 200, 1_000, 5_000), 5, 20
LOWER = {"A": "B", "B": "C", "C": "D", "D": "D"}
CHANGES = {
    "Nothing": lambda f: f,
    "Nothing, and no classes": lambda f: f.drop(columns="grade"),
    "Grades are a class harsher": lambda f: f.assign(grade=f["grade"].map(LOWER)),
    "`debt` no longer matters": lambda f: f.assign(debt=f["debt"].to_numpy()[::-1]),
    "`debt` is up 1.5 deviations, and no classes": lambda f: f.drop(columns="grade").assign(
        debt=f["debt"] + 15
    ),
}


def drawn(rows: int, seed: int) -> pd.DataFrame:
    return firm_years(rows, years=1, seed=seed).drop(columns=["firm", "day"])


def verdict(model: Grader, later: pd.DataFrame) -> str:
    return monitor(model, later, later.get("grade")).verdict


def main() -> None:
    pasts = [drawn(1_000, seed) for seed in range(MODELS)]
    models = [Grader().fit(past.drop(columns="grade"), past["grade"]) for past in pasts]
    rows = []
    for name, change in CHANGES.items():
        said = [
            [
                verdict(model, change(drawn(size, 1_000 * (place + 1) + file)))
                for place, model in enumerate(models)
                for file in range(FILES)
            ]
            for size in SIZES
        ]
        rows.append([name, *(f"{np.mean(np.array(own) == 'refit'):.0%}" for own in said)])
    print_table(["What changed", *(f"{size:,} rows" for size in SIZES)], rows)

    past = firm_years(300, years=4)
    model = Grader().fit(past.drop(columns="grade"), past["grade"])
    files = [firm_years(300, years=years, seed=1) for years in (20, 200)]
    few, many = (best_seconds(partial(verdict, model, file), 3) for file in files)
    print_table(["6,000 rows, s", "60,000 rows, s", "Ratio"], [(few, many, f"{many / few:.1f}×")])


if __name__ == "__main__":
    main()
