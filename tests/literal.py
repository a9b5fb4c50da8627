"""The definitions, written out as slowly and plainly as possible."""

from itertools import combinations, permutations

import numpy as np
from hypothesis import strategies as st


def is_above(a, b, directions):
    steps = [sign * (p - q) for p, q, sign in zip(a, b, directions, strict=True) if sign]
    return all(step >= 0 for step in steps) and any(step > 0 for step in steps)


def ordered_pairs(X, directions):
    """Every (higher row, lower row)."""
    rows, directions = np.asarray(X).tolist(), np.asarray(directions).tolist()
    return {
        (i, j)
        for i, j in permutations(range(len(rows)), 2)
        if is_above(rows[i], rows[j], directions)
    }


def pair_counts(X, y, directions):
    comparable = ordered_pairs(X, directions)
    monotone = np.asarray(directions) != 0
    twins = [p for p in combinations(range(len(X)), 2) if (X[p[0]] == X[p[1]])[monotone].all()]
    conflicting = [(i, j) for i, j in twins if y[i] != y[j]]
    return {
        "rows": len(X),
        "comparable": len(comparable),
        "clashing": sum(y[high] < y[low] for high, low in comparable),
        "identical": len(twins),
        "conflicting": len(conflicting),
        "inseparable": sum(np.array_equal(X[i], X[j], equal_nan=True) for i, j in conflicting),
        "unequal": sum(a != b for a, b in combinations(y, 2)),
        "agreeing": sum(y[high] > y[low] for high, low in comparable),
    }


def anchor_triplets(y, anchor, neighbours):
    for near, far in permutations(neighbours, 2):
        if y[anchor] <= y[near] < y[far] or y[anchor] >= y[near] > y[far]:
            yield near, far


def anchor_loss(X, y, anchor, neighbours, L, margin):
    square = {row: np.sum((L @ (X[anchor] - X[row])) ** 2) for row in neighbours}
    triplets = anchor_triplets(y, anchor, neighbours)
    return sum(max(0.0, square[near] - square[far] + margin) for near, far in triplets)


def loss(X, y, neighbourhoods, L, margin):
    return sum(anchor_loss(X, y, i, row, L, margin) for i, row in enumerate(neighbourhoods))


@st.composite
def graded_tables(draw, most_rows=40, most_features=5):
    """(X, y, directions) in [0, 1], with ties, duplicates, noise and two classes or more."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_rows, n_features = draw(st.integers(4, most_rows)), draw(st.integers(1, most_features))
    steps = random.choice([1, 2, 4, 9, 1000], n_features)
    X = (random.integers(0, steps + 1, (n_rows, n_features)) / steps).round(12)
    X[random.integers(0, n_rows, n_rows // 4)] = X[random.integers(0, n_rows, n_rows // 4)]
    directions = random.choice([1, -1, 0], n_features)
    directions[random.integers(n_features)] = random.choice([1, -1])
    merit = X @ directions + random.normal(0, draw(st.sampled_from([0.01, 0.3, 10])), n_rows)
    y = merit.argsort().argsort() * draw(st.integers(2, 5)) // n_rows
    return X, y, directions


@st.composite
def tables_with_gaps(draw, **sizes):
    X, y, directions = draw(graded_tables(**sizes))
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    gaps = random.random(X.shape) < draw(st.sampled_from([0.05, 0.2, 0.9]))
    return np.where(gaps, np.nan, X), y, directions
