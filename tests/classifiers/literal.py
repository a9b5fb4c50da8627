"""The definitions, word for word and one row at a time."""

import math
from collections import Counter
from statistics import median_low

import numpy as np


def at_most(a, b, directions):
    return all(sign * u <= sign * v for u, v, sign in zip(a, b, directions, strict=True))


def interval(X, y, directions, query, top):
    rows = list(zip(X, y, strict=True))
    low = max((label for row, label in rows if at_most(row, query, directions)), default=0)
    high = min((label for row, label in rows if at_most(query, row, directions)), default=top)
    return low, high


def nearest(X, query, k, among):
    distances = {row: math.dist(X[row], query) for row in among}
    radius = sorted(distances.values())[:k][-1]
    return [row for row in among if distances[row] <= radius * (1 + 1e-9)]


def majority(labels):
    votes = Counter(labels)
    return min(votes, key=lambda label: (-votes[label], abs(label - median_low(labels)), label))


def shares(labels, n_classes):
    return np.array([list(labels).count(rank) / len(labels) for rank in range(n_classes)])


def median_of(probabilities):
    ranks = range(len(probabilities))
    return next(rank for rank in ranks if sum(probabilities[: rank + 1]) >= 0.5 - 1e-12)


def monotonic_voters(X, labels, directions, query, k, variant, top):
    low, high = interval(X, labels, directions, query, top)
    allowed = [row for row in range(len(X)) if low <= labels[row] <= high]
    if variant == "in-range":
        return nearest(X, query, k, allowed)
    return [row for row in nearest(X, query, k, range(len(X))) if row in allowed]


def fuzzy_probabilities(X, y, directions, queries, k, variant, RCr=0.5, pOR=0.5, m=2):
    n_classes = max(y) + 1
    points = sorted({tuple(row) for row in X})

    def allowed(among, labels, query):
        rows, classes = [points[i] for i in among], [labels[i] for i in among]
        low, high = interval(rows, classes, directions, query, n_classes - 1)
        return [i for i in among if low > high or low <= labels[i] <= high]

    own = [shares(y[(point == X).all(axis=1)], n_classes) for point in points]
    labels = [median_of(frequencies) for frequencies in own]
    memberships = list(own)
    for i, point in enumerate(points):
        if others := [j for j in range(len(points)) if j != i]:
            near = nearest(points, point, k, allowed(others, labels, point))
            around = shares([labels[j] for j in near], n_classes)
            memberships[i] = RCr * own[i] + (1 - RCr) * around
    labels = [median_of(membership) for membership in memberships]

    for query in queries:
        inside = allowed(range(len(points)), labels, query)
        near = nearest(points, query, k, inside if variant == "in-range" else range(len(points)))
        weights = {i: 1 for i in near if math.dist(points[i], query) == 0} or {
            i: (1 if i in inside else pOR) / math.dist(points[i], query) ** (m - 1) for i in near
        }
        yield sum(weights[i] * memberships[i] for i in weights) / sum(weights.values())
