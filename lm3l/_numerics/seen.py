"""What a fitted estimator remembers of each column, so that advice can stay within it."""

import numpy as np

from lm3l._numerics.arrays import Floats

_MOST_VALUES = 5_000


def seen_values(rows: Floats) -> Floats:
    """Each column sorted by itself, so no row is kept. A long one is thinned, but for its ends."""
    if len(rows) > _MOST_VALUES:
        places = np.linspace(0, len(rows) - 1, _MOST_VALUES).astype(np.int64)
        rows = np.vstack([rows[places], rows.min(axis=0), rows.max(axis=0)])
    return np.sort(rows, axis=0)
