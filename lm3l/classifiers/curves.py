"""Piecewise-linear curves that never fall, not even in their last bit.

Rounded +, -, ×, ÷ and √ are monotone by the floating-point standard. Library versions of
exp, log and interpolation make no such promise, so monotone predictions avoid them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lm3l.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight between its rising `knots`, and level beyond them."""

    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        if len(self.knots) == 1:
            return np.full(np.shape(values), self.heights[0])
        values = np.clip(values, self.knots[0], self.knots[-1])
        piece = self.knots[1:-1].searchsorted(values, "right")
        left, right = self.heights[piece], self.heights[piece + 1]
        along = (values - self.knots[piece]) / (self.knots[piece + 1] - self.knots[piece])
        # Rounding could carry the end of one piece past the start of the next.
        lowest, highest = np.minimum(left, right), np.maximum(left, right)
        clipped: Floats = np.clip(left + along * (right - left), lowest, highest)
        return clipped


# Tabulated finely enough to be within 1e-6 and 1e-5 of the true functions.
_GRID = np.arange(-30 * 128, 30 * 128 + 1) / 128
logistic = Curve(_GRID, np.maximum.accumulate(expit(_GRID)))
logarithm = Curve(np.exp(_GRID), _GRID)
