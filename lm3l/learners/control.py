"""The control: a map that learns nothing, to judge a learned one against."""

import numpy as np

from lm3l._numerics.arrays import Floats, Integers

NUDGE = 1e-6


def control_map(directions: Integers) -> Floats:
    """I - 10⁻⁶(J - I) on the monotone block, laid out like `components_`.

    It moves no distance to speak of, yet drops every pair that is tied in a feature.
    """
    components = -NUDGE * np.outer(directions, directions)
    np.fill_diagonal(components, 1.0)
    return components
