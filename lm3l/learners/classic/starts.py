"""The `init` and `prior` arguments as matrices."""

from typing import Any

import numpy as np
from sklearn.datasets import make_spd_matrix

from lm3l._numerics.arrays import Floats, Integers
from lm3l._numerics.strata import rows_by_class
from lm3l.core.errors import InputError
from lm3l.core.parameters import COUNT
from lm3l.learners.classic.matrices import (
    NEGLIGIBLE,
    centred,
    discriminants,
    whitening,
    with_fixed_signs,
)


def output_size(n_components: Any, n_features: int) -> int:
    if n_components is None:
        return n_features
    if int(COUNT.check("n_components", n_components)) > n_features:
        raise InputError(f"n_components is {n_components}, but X has n_features={n_features}.")
    return int(n_components)


def initial_map(
    init: Any,
    n_components: Any,
    X: Floats,
    classes: Integers | None,
    random: np.random.RandomState,
) -> Floats:
    """The map that a descent starts from. `classes` is None for a continuous target."""
    n_rows, n_features = X.shape
    size = output_size(n_components, n_features)
    if not isinstance(init, str):
        return _given_map(init, n_components, n_features)
    if init == "auto":
        if classes is not None and size <= classes.max():
            init = "lda"
        else:
            init = "pca" if size < min(n_rows, n_features) else "identity"
    if init == "identity":
        return np.eye(size, n_features)
    if init == "random":
        return random.standard_normal((size, n_features))
    if init == "pca":
        rows = centred(X)
        return with_fixed_signs(np.linalg.eigh(rows.T @ rows)[1].T[::-1][:size])
    if init == "lda" and classes is not None:
        return _linear_discriminants(centred(X), classes)[:size]
    lda = "" if classes is None else "'lda', "
    raise InputError(
        f"init must be 'auto', 'pca', {lda}'identity', 'random' or a matrix, not {init!r}."
    )


def initial_metric(
    choice: Any, name: str, X: Floats, random: np.random.RandomState, *, definite: bool
) -> Floats:
    """A Mahalanobis matrix from the argument called `name`."""
    n_features = X.shape[1]
    if not isinstance(choice, str):
        return _given_metric(choice, name, n_features, definite)
    if choice == "identity":
        return np.eye(n_features)
    if choice == "random":
        return make_spd_matrix(n_features, random_state=random)
    if choice == "covariance":
        rows = centred(X)
        white = whitening(rows.T @ rows / (len(rows) - 1))
        if definite and len(white) < n_features:
            raise InputError(
                "The covariance has no inverse, as some columns are constant or collinear; "
                f"drop them or use {name}='identity'."
            )
        return white.T @ white
    raise InputError(
        f"{name} must be 'identity', 'covariance', 'random' or a matrix, not {choice!r}."
    )


def _linear_discriminants(X: Floats, classes: Integers) -> Floats:
    means = np.array([X[rows].mean(axis=0) for rows in rows_by_class(classes)])[classes]
    between, within, total = (part.T @ part / len(X) for part in (means, X - means, X))
    return discriminants(between, within, total)[1]


def _finite_matrix(given: Any, name: str) -> Floats:
    try:
        matrix = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be the name of an option or a matrix.") from error
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise InputError(f"{name} must be the name of an option or a matrix of finite numbers.")
    return matrix


def _given_map(given: Any, n_components: Any, n_features: int) -> Floats:
    matrix = _finite_matrix(given, "init")
    size = n_components or min(len(matrix), n_features)
    if matrix.shape != (size, n_features):
        raise InputError(f"init must have the shape {(size, n_features)}, not {matrix.shape}.")
    return matrix


def _given_metric(given: Any, name: str, n_features: int, definite: bool) -> Floats:
    matrix = _finite_matrix(given, name)
    shape = n_features, n_features
    if matrix.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {matrix.shape}.")
    if not np.allclose(matrix, matrix.T, atol=NEGLIGIBLE * np.abs(matrix).max()):
        raise InputError(f"{name} must be a symmetric matrix.")
    values = np.linalg.eigvalsh(matrix)
    is_semidefinite = values[0] >= -NEGLIGIBLE * values[-1] and np.diag(matrix).min() >= 0
    if not is_semidefinite or (definite and len(whitening(matrix)) < n_features):
        raise InputError(f"{name} must be positive {'definite' if definite else 'semidefinite'}.")
    return (matrix + matrix.T) / 2
