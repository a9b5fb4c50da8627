"""Which way each feature is meant to move the class."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from lm3l._numerics.arrays import Floats, Integers
from lm3l.core.errors import InputError
from lm3l.core.text import listed

Directions = Sequence[int] | Mapping[str, int] | np.ndarray | None


def resolve_directions(
    directions: Directions, n_features: int, names: Sequence[Hashable] | None = None
) -> Integers:
    """One of 1 (direct), -1 (inverse) or 0 (free) for each column."""
    if directions is None:
        return np.ones(n_features, np.int64)
    if hasattr(directions, "keys"):
        directions = _in_column_order(dict(directions), names)  # type: ignore[arg-type]
    values = np.asarray(directions, dtype=object)
    if values.shape != (n_features,):
        raise InputError(
            f"directions needs one entry for each of the {n_features} feature(s), "
            f"but has {values.size}."
        )
    if wrong := [str(value) for value in values if value not in (1, -1, 0)]:
        raise InputError(
            f"A direction is 1 (direct), -1 (inverse) or 0 (non-monotonic), not {listed(wrong)}."
        )
    if not values.any():
        raise InputError(
            "No feature is monotone, so the rows have no order; give at least one feature "
            "the direction 1 or -1."
        )
    return values.astype(np.int64)


def _in_column_order(
    directions: dict[Hashable, int], names: Sequence[Hashable] | None
) -> list[int]:
    if names is None:
        raise InputError(
            "directions names its columns, but X has no column names; pass a DataFrame, "
            'and in a pipeline call .set_output(transform="pandas").'
        )
    if unknown := [str(name) for name in directions if name not in list(names)]:
        raise InputError(f"directions names {listed(unknown)}, but X has no such column.")
    return [directions.get(name, 0) for name in names]


def flips(directions: Integers) -> Floats:
    """-1 for each inverse column, and 1 for every other."""
    return np.where(directions < 0, -1.0, 1.0)
