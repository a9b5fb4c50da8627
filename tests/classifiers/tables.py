"""Generated tables, small and full of ties."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


@dataclass(frozen=True)
class Table:
    X: np.ndarray
    y: np.ndarray  # Ranks from 0, with none skipped.
    directions: np.ndarray
    queries: np.ndarray  # Some lie outside the range of X.


def noisy_table(seed, n_rows, directions, n_classes, levels=None, noise=0.3):
    random = np.random.default_rng(seed)
    directions = np.array(directions)
    X = random.random((n_rows, len(directions)))
    queries = random.uniform(-0.4, 1.4, (20, len(directions)))
    if levels:
        X, queries = np.round(X * levels) / levels, np.round(queries * levels) / levels
    score = X @ np.where(directions == 0, 0.5, directions) + random.normal(0, noise, n_rows)
    classes = np.argsort(np.argsort(score)) * n_classes // n_rows
    y = np.unique(classes, return_inverse=True)[1]
    return Table(X, y, directions, np.vstack([queries, X[:5]]))


def tables(most_rows=40, most_classes=5):
    return st.builds(
        noisy_table,
        seed=st.integers(0, 2**32 - 1),
        n_rows=st.integers(1, most_rows),
        directions=st.lists(st.sampled_from([1, -1, 0]), min_size=1, max_size=4).filter(any),
        n_classes=st.integers(2, most_classes),
        levels=st.sampled_from([None, 1, 3, 5]),
        noise=st.sampled_from([0.1, 0.5, 3.0]),
    )
