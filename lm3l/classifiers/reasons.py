"""How any classifier accounts for one prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lm3l._numerics.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Reasons:
    """A classifier fills in what it knows, and a page shows what is filled in."""

    rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # The weightiest first.
    distances: Floats | None = None  # Of rows that voted.
    weights: Floats | None = None  # Of rows that argued for their own class.
    parts: Mapping[str, tuple[float, Floats]] = field(default_factory=dict)  # Share and chances.
