"""Advice by trying every case on a small grid, for tests and benchmarks."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lm3l import advise

DIRECTIONS = {"a": 1, "b": -1, "c": 1, "d": 1, "e": 0}


def small_grid(seed: int, rows: int = 300) -> tuple[pd.DataFrame, np.ndarray]:
    """Five skewed whole-number features, of which two act together and one peaks."""
    draw = np.random.default_rng(seed)
    X = pd.DataFrame(
        draw.binomial(6, draw.uniform(0.3, 0.7, 5), (rows, 5)), columns=list(DIRECTIONS)
    )
    parts = [X["a"], -X["b"], np.minimum(X["c"], X["d"]), X["d"], -(X["e"] - 3).abs()]
    merit = draw.uniform(0.3, 1.5, 5) @ np.array(parts) + draw.normal(0, 0.6, rows)
    return X, np.digitize(merit, np.quantile(merit, [0.25, 0.5, 0.75]))


def literal_costs(X: pd.DataFrame, case: pd.Series, options: pd.DataFrame) -> np.ndarray:
    total = np.zeros(len(options))
    for name in X:
        column = np.sort(X[name].to_numpy())
        values = np.append(options[name].to_numpy(float), case[name])
        ranks = (column.searchsorted(values) + column.searchsorted(values, "right")) / 2 / len(X)
        total += np.where(values[:-1] == values[-1], 0, 0.1 + np.abs(ranks[:-1] - ranks[-1]))
    return total


def random_constraints(
    X: pd.DataFrame, case: pd.Series, draw: np.random.Generator
) -> dict[str, Any]:
    fixed, limited, one_way = draw.permutation(list(X))[:3]
    limits = {limited: (case[limited] - 1, case[limited] + 1), one_way: (case[one_way], None)}
    limits[limited] = tuple(np.clip(limits[limited], X[limited].min(), X[limited].max()))
    return {"fixed": [fixed], "limits": limits} if draw.random() < 0.6 else {}


def every_allowed(
    X: pd.DataFrame, case: pd.Series, fixed: Any = (), limits: Any = None
) -> pd.DataFrame:
    def values(name: str) -> range:
        low, high = (limits or {}).get(name, (X[name].min(), None))
        ends = (
            (case[name], case[name])
            if name in fixed
            else (low, X[name].max() if high is None else high)
        )
        return range(ends[0], ends[1] + 1)

    return pd.DataFrame(product(*map(values, X)), columns=X.columns)


def is_sound(model: Any, case: pd.Series, option: pd.Series, wanted: int) -> bool:
    """It reaches the class, and none of its changes can be dropped."""
    shorter = [option.mask(option.index == name, case) for name in case.index[option != case]]
    ranks = model.predict(pd.DataFrame([option, *shorter]))
    return bool(ranks[0] >= wanted and (ranks[1:] < wanted).all())


def against_exhaustive(model: Any, X: pd.DataFrame, seed: int, cases: int) -> pd.DataFrame:
    draw, records = np.random.default_rng(seed), []
    now = model.predict(X)
    for row in draw.choice(np.flatnonzero(now < now.max()), cases, replace=False):
        case, wanted = X.iloc[row], draw.integers(now[row] + 1, now.max() + 1)
        constraints = random_constraints(X, case, draw)
        options = advise(model, case, to=wanted, **constraints)
        allowed = every_allowed(X, case, **constraints)
        reaching = allowed[model.predict(allowed) >= wanted]
        is_allowed = len(options.merge(allowed)) == len(options) if len(options) else True
        costs = [literal_costs(X, case, rows) for rows in (options, reaching)]
        records.append(
            {
                "options": len(options),
                "sound": sum(is_sound(model, case, o, wanted) for _, o in options.iterrows())
                * is_allowed,
                "can": len(reaching) > 0,
                "missed": len(reaching) > 0 and options.empty,
                "proved": options.empty and options.attrs["is_proof"],
                "ratio": costs[0][0] / costs[1].min() if len(options) else np.nan,
            }
        )
    return pd.DataFrame(records)
