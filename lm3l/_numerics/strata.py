"""Rows grouped and sampled by class."""

from typing import Any

import numpy as np

from lm3l._numerics.arrays import Integers


def rows_by_class(codes: Integers) -> list[Integers]:
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def sample_rows(y: Integers, most_rows: int, seed: Any) -> Integers:
    """At most `most_rows` row numbers in rising order, with the classes in proportion.

    Room permitting, a rare class keeps two rows, the fewest that make a pair.
    """
    if len(y) <= most_rows:
        return np.arange(len(y))
    from sklearn.utils import check_random_state

    classes = rows_by_class(np.unique(y, return_inverse=True)[1])
    sizes = np.array([len(members) for members in classes])
    assured = np.minimum(sizes, min(2, most_rows // len(classes)))
    spare = (sizes - assured).cumsum()
    # Rounding the running total makes the shares add up exactly.
    quotas = assured + np.diff(spare * (most_rows - assured.sum()) // spare[-1], prepend=0)
    random = check_random_state(seed)
    drawn = [random.choice(*draw, replace=False) for draw in zip(classes, quotas, strict=True)]
    return np.sort(np.concatenate(drawn))
