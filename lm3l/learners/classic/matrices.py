"""Decompositions that put up with constant and collinear columns."""

from typing import cast

import numpy as np
from scipy.linalg import eigh

from lm3l._numerics.arrays import Floats

NEGLIGIBLE = 1e-10  # As a share of the largest variance.


def centred(X: Floats) -> Floats:
    """X less its mean. Taking a row off first makes a constant column exactly zero."""
    shifted = np.subtract(X, X[0], order="C")
    shifted -= shifted.mean(axis=0)
    return shifted


def whitening(scatter: Floats) -> Floats:
    """W with W @ scatter @ W.T = I, and a row for each direction in which there is spread."""
    # Rank is judged on correlations, so that a feature in small units still counts.
    spread = np.sqrt(np.diag(scatter))
    inverse = np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)
    values, vectors = np.linalg.eigh(scatter * inverse * inverse[:, None])
    kept = values > NEGLIGIBLE * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T * inverse


def discriminants(between: Floats, within: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The ratios of `between` to `within`, largest first, and their directions as rows.

    Directions in which `total` has no spread come last, as zeros.
    """
    ratios, directions = np.zeros(len(total)), np.zeros_like(total)
    white = whitening(total)
    if rank := len(white):
        floor = NEGLIGIBLE * np.eye(rank)  # Classes may have no spread of their own.
        values, vectors = eigh(white @ between @ white.T, white @ within @ white.T + floor)
        ratios[:rank] = np.maximum(values[::-1], 0)
        directions[:rank] = vectors.T[::-1] @ white
    return ratios, with_fixed_signs(directions)


def with_fixed_signs(directions: Floats) -> Floats:
    """Turn each row so that its largest entry is positive."""
    largest = directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)]
    signs: Floats = np.where(largest < 0, -1.0, 1.0)
    return directions * signs[:, None]


def square_root(metric: Floats) -> Floats:
    """A square L with L.T @ L = metric, for a positive semidefinite metric."""
    try:
        return cast(Floats, np.linalg.cholesky(metric).T)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(metric)
        return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
