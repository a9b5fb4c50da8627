"""Advice against an exhaustive search on small grids, and against DiCE on wide tables.

`python -m benchmarks.advice FILE ...` uses your own tables for the latter.
"""

import contextlib
import io
import random
import sys
import time
import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from lm3l import advise, load_table
from lm3l.classifiers.registry import CLASSIFIERS, RECOMMENDED
from lm3l.core.locations import APP_FOLDER
from tests.model.exhaustive import DIRECTIONS, against_exhaustive, literal_costs, small_grid
from tests.raw_tables import raw_table

GRIDS, CASES_A_GRID, CASES_A_TABLE = 6, 25, 8


def _on_grids(classifier: str) -> list[object]:
    found = []
    for seed in range(GRIDS):
        X, y = small_grid(seed)
        model = CLASSIFIERS[classifier].make(DIRECTIONS, 0).fit(X, y)
        found.append(against_exhaustive(model, X, seed, CASES_A_GRID))
    every = pd.concat(found)
    sums = every.sum()
    return [
        CLASSIFIERS[classifier].title,
        f"{sums['sound']:.0f} of {sums['options']:.0f}",
        f"{sums['missed']:.0f} of {sums['can']:.0f}",
        f"{sums['proved']:.0f} of {(~every['can']).sum()}",
        float(every["ratio"].mean()),
        float(every["ratio"].max()),
    ]


def _against_dice(name: str, source: Any) -> list[list[object]]:
    """Both may move every column but the categories and the marks of gaps."""
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    table = load_table(source)
    X, y = table.X.reset_index(drop=True), np.unique(table.ranks, return_inverse=True)[1]
    model = CLASSIFIERS[RECOMMENDED].make(table.trends, 0).fit(X, y)
    fixed = [column for column in X if " = " in column or column.endswith(" is missing")]
    moving = [column for column in X if column not in fixed]
    about = dice_ml.Data(dataframe=X.assign(y=y), continuous_features=list(X), outcome_name="y")
    wrapped = dice_ml.Model(model, backend="sklearn")

    def by_dice(method: str, row: int, wanted: int) -> pd.DataFrame:
        explainer, seed = explainers[method], {"random_seed": 0} if method == "random" else {}
        found = explainer.generate_counterfactuals(
            X.iloc[[row]], total_CFs=3, desired_class=wanted, features_to_vary=moving, **seed
        ).cf_examples_list[0]
        options = (
            found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse
        )
        # It rounds the columns that it leaves alone, which is no change to charge for.
        options = options[X.columns].astype(float)
        return options.mask((options - X.iloc[row]).abs() < 1e-4, X.iloc[row], axis=1)

    explainers = {method: dice_ml.Dice(about, wrapped, method) for method in ("random", "genetic")}
    searches = {
        "advise": lambda row, wanted: advise(model, X.iloc[row], to=wanted, fixed=fixed),
        "DiCE, random": lambda row, wanted: by_dice("random", row, wanted),
        "DiCE, genetic": lambda row, wanted: by_dice("genetic", row, wanted),
    }
    now = model.predict(X)
    rows = np.random.default_rng(0).choice(np.flatnonzero(now < now.max()), CASES_A_TABLE, False)
    seconds, costs = pd.DataFrame(dtype=float), pd.DataFrame(dtype=float)
    for row, (search, find) in product(rows, searches.items()):
        random.seed(0)
        started, cost = time.process_time(), np.nan
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(UserConfigValidationException),  # It found none.
        ):
            options = find(row, int(now[row]) + 1)
            cost = min(literal_costs(X, X.iloc[row], options), default=np.nan)
        seconds.loc[row, search], costs.loc[row, search] = time.process_time() - started, cost
    return [
        [
            name,
            search,
            f"{costs[search].count()} of {len(rows)}",
            float(seconds[search].mean()),
            f"{seconds[search].mean() / seconds['advise'].mean():.1f}×",
            f"{(seconds[search] / seconds['advise']).median():.1f}×",
            float((costs[search] / costs["advise"]).mean()),
        ]
        for search in searches
    ]


def main(paths: list[str] | None = None) -> None:
    if not paths:
        header = ["Model", "Sound options", "Missed", "Dead ends proved", "Cost ratio", "Worst"]
        print_table(header, map(_on_grids, ("precedents", "boosting", "median")))
    sources = {path: path for path in paths or []} or {
        "heart": APP_FOLDER / "sample_data" / "heart.csv",
        "generated": raw_table(2_000),
    }
    print_table(
        ["Table", "Search", "Found", "Processor s", "Time ratio", "Its median", "Cost ratio"],
        (row for name, source in sources.items() for row in _against_dice(name, source)),
    )


if __name__ == "__main__":
    main(sys.argv[1:])
